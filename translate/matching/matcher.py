"""Pairs the ops of two versions of a program: by dataflow, and then by location.

Several rules find pairs, and each pair is evidence for more. A rule runs only when all the surer ones have
nothing left to do.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence

from ..program.dataflow import Block, Node
from .backward import pair_like_operands, pair_moves_and_constants, pair_replaced, pair_same_operands
from .pairing import Pairing, by_details, by_looks
from .search import pair_control_flow, pair_leftovers, pair_nearest_alike, pair_same_location, pair_unused
from .skeleton import Skeleton

Rule = Callable[[Pairing], None]


def match_nodes(
    old: Sequence[Node],
    new: Sequence[Node],
    values: Mapping[Node, Hashable],
    files: Collection[str] = (),
    known: Iterable[tuple[Node, Node]] = (),
) -> dict[Node, Node]:
    """Match the nodes of two programs: map each new node to the old node that it was, if there is one.

    `values` stands for each node's attributes. A position in one of `files`, the programs' own, counts as no
    location. `known` has the pairs to start from, old first.
    """
    numbers: dict[Hashable, int] = {}
    pairs = Pairing(Skeleton(old, values, files, numbers), Skeleton(new, values, files, numbers))
    _open(pairs, None, None)
    for before, after in known:
        pairs.add(before, after)
    # A constant that a function has only once, such as a weight, is known by its data wherever it is used.
    pairs.add_unique(
        pairs.old.constants,
        pairs.new.constants,
        lambda side, node: (pairs.shared(side, side.function[node]), side.looks[node]),
    )
    _apply_rules(pairs)
    return {after: before for before, after in pairs.found}


def _apply_rules(pairs: Pairing) -> None:
    rules: list[Rule] = [
        _regions_and_callees,
        _same_inputs,
        _like_inputs,
        pair_same_operands,
        pair_like_operands,
        pair_moves_and_constants,
        _other_callees,
        _ties,
        pair_unused,
        pair_same_location,
        pair_control_flow,
        pair_nearest_alike,
        pair_replaced,
        _moves_of_the_same,
        pair_leftovers,
    ]
    # These look at the whole program. Trying them after each new pair would take quadratic time.
    scans = {pair_unused, pair_same_location, pair_control_flow, pair_leftovers}
    resting: dict[Rule, int] = {}
    most = min(len(pairs.old.nodes), len(pairs.new.nodes))
    while (count := len(pairs.found)) < most:
        for rule in rules:
            if rule not in resting:
                rule(pairs)
                if len(pairs.found) > count:
                    break
                if rule in scans:
                    resting[rule] = count
        else:
            if all(since == count for since in resting.values()):
                return
            resting.clear()


def _regions_and_callees(pairs: Pairing) -> None:
    while pairs.unopened:
        before, after = pairs.unopened.popleft()
        _open(pairs, before, after)
        for called, calling in zip(before.callees, after.callees, strict=False):
            if pairs.old.contents.get(called) == pairs.new.contents.get(calling):
                pairs.add(called, calling)


def _open(pairs: Pairing, before: Node | None, after: Node | None) -> None:
    blocks = {block.name: block for block in pairs.old.blocks.get(before, ())}
    for block in pairs.new.blocks.get(after, ()):
        if former := blocks.get(block.name):
            _pair_arguments(pairs, former, block)
            if former.nodes[-1].role == block.nodes[-1].role == "terminator":
                pairs.add(former.nodes[-1], block.nodes[-1])


def _pair_arguments(pairs: Pairing, former: Block, block: Block) -> None:
    old, new = ([node for node in own.nodes if node.role == "argument"] for own in (former, block))
    if [node.outputs for node in old] != [node.outputs for node in new]:
        pairs.add_unique(old, new, lambda _, node: node.place.name or None)
        if len(old) != len(new):
            old, new = pairs.old.needed(old), pairs.new.needed(new)
            if [node.outputs for node in old] != [node.outputs for node in new]:
                # Leave these arguments to be paired through their users.
                return
    for before, after in zip(old, new, strict=True):
        pairs.add(before, after)


def _other_callees(pairs: Pairing) -> None:
    calls = [pair for pair in pairs.fresh("callees") if pair[0].callees]
    called = [pair for old, new in calls for pair in zip(old.callees, new.callees, strict=False)]
    for before, after in sorted(called, key=lambda pair: pair[0].symbol != pair[1].symbol):
        pairs.add(before, after)


def _same_inputs(pairs: Pairing) -> None:
    for old, new in pairs.forward.same():
        if len(old) == len(new) == 1:
            pairs.propose(old[0], new[0])
        elif len(new) == 1 and not any(node in pairs.partner for node in old):
            pairs.propose(pairs.survivor(old, new[0]), new[0])


def _like_inputs(pairs: Pairing) -> None:
    for old, new in pairs.forward.alike():
        count = len(pairs.found)
        pairs.add_unique(old, new, lambda *_: True)
        if len(old) > 1 or len(new) > 1:
            pairs.add_unique(old, new, by_looks, by_details)
        if len(pairs.found) > count:
            return


def _ties(pairs: Pairing) -> None:
    """Pair by location within groups of unequal size, where no user could tell which op is which."""
    for old, new in pairs.forward.ties():
        pairs.add_unique(old, new, lambda side, node: side.location(node) or None)


def _moves_of_the_same(pairs: Pairing) -> None:
    """Pair moves by their operand, where no user led back to them since that user changed."""
    for before, after in pairs.fresh("moved"):
        old, new = (
            [user for user in side.users.get(node, ()) if user in side.moves]
            for side, node in ((pairs.old, before), (pairs.new, after))
        )
        if old and new:
            pairs.add_unique(old, new, by_looks)
