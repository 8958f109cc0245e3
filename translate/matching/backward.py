"""The matching rules that go backwards from a pair of ops, to pair the ops that give the same operand."""

from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from ..program.dataflow import Link, Node
from .forward import COMMUTATIVE
from .pairing import MOST_STEPPED_OVER, Pairing
from .skeleton import Skeleton


def pair_same_operands(pairs: Pairing) -> None:
    for before, after in _roots(pairs, "same"):
        if pairs.old.looks[before] == pairs.new.looks[after]:
            _pair_sources(pairs, before, after)


def pair_like_operands(pairs: Pairing) -> None:
    for before, after in _roots(pairs, "like"):
        if pairs.old.kind[before] == pairs.new.kind[after] and _pair_sources(pairs, before, after):
            return


def pair_moves_and_constants(pairs: Pairing) -> None:
    """Pair the moves and constants that feed paired ops.

    It goes in the program's order, so that a constant that was shared out goes to its first user.
    """
    users = sorted(pairs.fresh("moves"), key=lambda pair: pairs.old.position[pair[0]])
    for is_exact in (True, False):
        pending = users[::-1]
        while pending:
            for old, new in _operands(pairs, *pending.pop()):
                after = new.source if is_exact else _past_added_moves(pairs, old.source, new.source)
                found = None if after in pairs.partner else _former(pairs, old, after, is_exact)
                if found and _pair_sources(pairs, found, after):
                    pending.append((pairs.partner[after], after))
        users += pairs.fresh("moves")


def pair_replaced(pairs: Pairing) -> None:
    """Pair an op with one of another kind that lies between the same operands and the same user."""

    def sources(side: Skeleton, node: Node) -> set[Node | None]:
        return {pairs.shared(side, root) for root in side.variable_roots(node)}

    for before, after in _roots(pairs, "replaced"):
        is_same_place = sources(pairs.old, before) == sources(pairs.new, after)
        if is_same_place and before.role == after.role == "op" and before.outputs == after.outputs:
            pairs.propose(before, after)


def _operands(pairs: Pairing, before: Node, after: Node) -> Iterable[tuple[Link, Link]]:
    old, new = pairs.old.operands[before], pairs.new.operands[after]
    if len(old) != len(new):
        old, new = pairs.old.carried(before), pairs.new.carried(after)
    if len(old) != len(new):
        return _aligned(old, new, pairs.old, pairs.new)
    if len(old) == 2 and pairs.old.kind[before] in COMMUTATIVE:
        crossed = _agreement(pairs, old[0], new[1]) + _agreement(pairs, old[1], new[0])
        if crossed > _agreement(pairs, old[0], new[0]) + _agreement(pairs, old[1], new[1]):
            return zip(old, reversed(new), strict=True)
    return zip(old, new, strict=True)


def _agreement(pairs: Pairing, old: Link, new: Link) -> int:
    before, after = pairs.old.root(old).source, pairs.new.root(new).source
    if before in pairs.partner or after in pairs.partner:
        return 4 if pairs.partner.get(before) is after else 0
    is_fixed = before in pairs.old.fixed
    return (is_fixed == (after in pairs.new.fixed)) * (1 + (pairs.old.kind[before] == pairs.new.kind[after]))


def _roots(pairs: Pairing, rule: str) -> Iterator[tuple[Node, Node]]:
    """The unpaired ops that give the same operand of a pair, past any moves."""
    partner = pairs.partner
    for user, later in pairs.fresh(rule):
        if user in pairs.old.moves or all(root.source in partner for root in pairs.old.roots[user]):
            continue
        for old, new in _operands(pairs, user, later):
            before, after = _level(pairs, pairs.old.root(old).source, pairs.new.root(new).source)
            if before in partner or after in partner or pairs.forward.are_apart(before, after):
                continue
            fixed = (before in pairs.old.fixed) + (after in pairs.new.fixed)
            if not fixed or (fixed == 1 and pairs.old.looks[before] == pairs.new.looks[after]):
                yield before, after


def _level(pairs: Pairing, before: Node, after: Node) -> tuple[Node, Node]:
    """Step back along the longer of two chains, so that like ops are paired.

    Of `x * y * 1`, the first product lives on as `x * y`, though the second gave the value.
    """
    old, new = pairs.old.variable_roots(before), pairs.new.variable_roots(after)
    if len(old) == 1 < len(new) and pairs.old.kind[old[0]] == pairs.new.kind[after]:
        return old[0], after
    if len(new) == 1 < len(old) and pairs.new.kind[new[0]] == pairs.old.kind[before]:
        return before, new[0]
    return before, after


def _pair_sources(pairs: Pairing, before: Node, after: Node) -> bool:
    duplicates = pairs.old.duplicates[pairs.old.value[before]]
    is_merged = len(duplicates) > 1 and len(pairs.new.duplicates[pairs.new.value[after]]) == 1
    # If the first of them has a partner, the others were not merged into it but went their own ways.
    if (
        is_merged
        and duplicates[0] not in pairs.partner
        and before.role != "argument"
        and before not in pairs.old.blocks
    ):
        block = pairs.block(pairs.new, after)
        beside = [node for node in duplicates if pairs.block(pairs.old, node) == block]
        before = pairs.survivor(beside or [before], after)
    return pairs.propose(before, after)


def _past_added_moves(pairs: Pairing, before: Node, after: Node) -> Node:
    """The op just like `before` that some new moves lead back to, if there is one; otherwise `after`."""
    node, looks = after, pairs.old.looks[before]
    while node in pairs.new.moves and node not in pairs.partner and pairs.new.looks[node] != looks:
        node = pairs.new.operands[node][0].source
    is_found = pairs.new.looks[node] == looks and not (node in pairs.partner or before in pairs.partner)
    return node if is_found else after


def _former(pairs: Pairing, operand: Link, after: Node, is_exact: bool) -> Node | None:
    """What `after` was, if it is a move or fixed, and took the place of this operand."""
    old, new = pairs.old, pairs.new
    if after not in new.moves and after not in new.fixed:
        return None
    before = old.passed.get(operand.source, operand).source
    while before in old.moves and old.looks[before] != new.looks[after] and old.is_idle(before):
        before = old.operands[before][0].source
    if before in pairs.partner or (before not in old.moves and before not in old.fixed):
        return None
    if old.looks[before] == new.looks[after]:
        return before
    if is_exact:
        return None
    if after in new.moves and before in old.moves and old.kind[before] == new.kind[after]:
        return before
    upstream = [before]
    for node in upstream:
        if old.looks[node] == new.looks[after]:
            return node
        sources = pairs.free(link.source for link in old.operands[node])
        if len(upstream) < MOST_STEPPED_OVER:
            upstream += (source for source in sources if source in old.moves or source in old.fixed)
    if after in new.moves and before in old.moves:
        return before if before.outputs == after.outputs else None
    is_folded = after.role == "constant" and old.root(Link(before, 0)).source in old.fixed
    is_replaced = before.role == after.role == "op" and before.outputs == after.outputs
    is_replaced &= before not in old.moves and after not in new.moves
    return before if old.kind[before] == new.kind[after] or is_folded or is_replaced else None


def _aligned(old: list[Link], new: list[Link], before: Skeleton, after: Skeleton) -> list[tuple[Link, Link]]:
    """Pair up the operands of two lists of unequal length, by the looks of the ops that give them."""
    looks = [before.looks.get(link.source) for link in old], [after.looks.get(link.source) for link in new]
    runs = SequenceMatcher(None, *looks).get_matching_blocks()
    return [(old[a + offset], new[b + offset]) for a, b, size in runs for offset in range(size)]
