"""The matching rules for ops that the dataflow does not lead to: unused, or with changed neighbours."""

from collections.abc import Hashable, Mapping, Sequence

from ..program.dataflow import Node
from .pairing import MOST_STEPPED_OVER, Key, Pairing, by_details, by_looks
from .skeleton import STEERING, Skeleton


def pair_unused(pairs: Pairing) -> None:
    """Pair the ops without users, such as those with side effects, by all that leads to them."""
    recipes: dict[Node, int] = {}
    numbers: dict[Hashable, int] = {}
    for side in (pairs.old, pairs.new):
        for node in pairs.free(side.nodes):
            sources = [
                (pairs.shared(side, source) if source in pairs.partner else recipes.get(source), output)
                for source, output, _ in side.operands[node]
            ]
            callees = [pairs.shared(side, callee) for callee in node.callees if callee in pairs.partner]
            users = len(side.users.get(node, ()))
            recipe = (side.looks[node], side.contents.get(node), users, *sources, *callees)
            recipes[node] = numbers.setdefault(recipe, len(numbers))

    def key(side: Skeleton, node: Node) -> Hashable:
        if node in side.users or node.role == "argument":
            return None
        return pairs.block(side, node), recipes[node]

    for old, new in pairs.groups(pairs.old.nodes, pairs.new.nodes, key):
        for before, after in zip(old, new, strict=False):
            pairs.add(before, after)


def pair_same_location(pairs: Pairing) -> None:
    def located(*parts: Key) -> Key:
        def key(side: Skeleton, node: Node) -> Hashable:
            if node.role != "op" or not side.location(node):
                return None
            return pairs.shared(side, side.function[node]), *(part(side, node) for part in parts)

        return key

    old, new, count = pairs.free(pairs.old.nodes), pairs.free(pairs.new.nodes), len(pairs.found)
    for key in (
        located(Skeleton.location, by_looks),
        located(Skeleton.location, lambda side, node: side.kind[node]),
        # A trip through HLO may keep the name and lose the line.
        located(lambda _, node: node.place.name or node, by_looks),
    ):
        pairs.add_unique(old, new, key)
        if len(pairs.found) > count:
            return
    for before, after in pairs.groups(old, new, located(Skeleton.location)):
        # Of the ops that one became, the last gives its result.
        if len(before) == 1 and before[0].outputs == after[-1].outputs:
            pairs.add(before[0], after[-1])


def pair_control_flow(pairs: Pairing) -> None:
    """Pair the loops and branches whose operands have changed, if their block has as many as before."""

    def key(side: Skeleton, node: Node) -> Hashable:
        return (pairs.block(side, node), side.kind[node]) if side.kind[node] in STEERING else None

    pairs.add_in_order(key)


def pair_nearest_alike(pairs: Pairing) -> None:
    """Pair like ops downstream or upstream of each pair, past a few that were added or removed."""
    for before, after in pairs.fresh("nearest"):
        for is_downstream in (True, False):
            old = _reach(pairs, pairs.old, before, is_downstream)
            new = _reach(pairs, pairs.new, after, is_downstream) if old else {}
            for key in (by_looks, by_details):
                nearest = [
                    (old[former[0]] + new[later[0]], former[0], later[0])
                    for former, later in pairs.groups(old, new, key)
                    if _stands_out(former, old)
                    and _stands_out(later, new)
                    and pairs.block(pairs.old, former[0]) == pairs.block(pairs.new, later[0])
                ]
                if nearest and pairs.propose(*min(nearest, key=lambda found: found[0])[1:]):
                    pairs.offer_again("nearest")
                    return


def _reach(pairs: Pairing, side: Skeleton, start: Node, is_downstream: bool) -> dict[Node, int]:
    """The unpaired ops, but for moves, that unpaired ops lead to; nearest first, with the distance."""
    if start in side.fixed:
        return {}
    distances, pending = {start: 0}, [start]
    for node in pending:
        onward = side.users.get(node, []) if is_downstream else [link.source for link in side.operands[node]]
        for reached in pairs.free(onward):
            if reached not in distances and len(distances) <= MOST_STEPPED_OVER:
                distances[reached] = distances[node] + (reached not in side.moves)
                pending.append(reached)
    ops = (node for node in pending[1:] if node.role == "op" and node not in side.moves)
    return {
        node: distances[node] for node in sorted(ops, key=distances.__getitem__) if node not in side.fixed
    }


def pair_leftovers(pairs: Pairing) -> None:
    """Pair what is left: functions of one name, arguments of one type, equal constants, unused ops."""

    def key(side: Skeleton, node: Node) -> Hashable:
        place = pairs.block(side, node)
        if node.symbol:
            return place, node.symbol
        if node.role == "argument":
            return place, *node.outputs
        if node.role == "constant":
            return place, side.looks[node]
        return None if node in side.users else (place, side.kind[node])

    pairs.add_in_order(key)


def _stands_out(candidates: Sequence[Node], distances: Mapping[Node, int]) -> bool:
    return len(candidates) == 1 or distances[candidates[0]] < distances[candidates[1]]
