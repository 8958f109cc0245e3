"""Finds which op is which, if one program is another with other names and in another order.

It sorts the nodes of both into classes by their looks, and splits the classes by their neighbours until no
more split (colour refinement). Nodes that still share a class are twins, which can trade places.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from ..ir import CONSTANTS
from ..program.dataflow import Node
from .outline import Outline


def congruent_pairs(old: Outline, new: Outline) -> list[tuple[Node, Node]]:
    """Pair each old node with its new one, except the constants in use. Empty if the programs differ."""
    looks = _looks(old), _looks(new)
    if Counter(looks[0].values()) != Counter(looks[1].values()):
        return []
    return _Partition(*looks).pairs()


def _looks(side: Outline) -> dict[Node, Hashable]:
    """A key for each node's looks. A constant is part of its users' keys, so its repeats do not count."""
    used = {link.source for node in side.flow.nodes for link in node.inputs}
    values = {node: value for node in used if (value := side.constant(node))}
    looks: dict[Node, Hashable] = {}
    for block in side.flow.blocks:
        rank = 0
        for node in block.nodes:
            if node not in values:
                is_ranked = node.role == "argument" or node in side.ordered
                rank += is_ranked
                looks[node] = (
                    node.role if node.role == "argument" or node.label in CONSTANTS else node.label,
                    frozenset(side.attributes[node].items()),
                    *node.outputs,
                    block.name,
                    is_ranked * rank,
                    *(values.get(link.source) for link in node.inputs),
                )
    return looks


class _Partition:
    def __init__(self, old: dict[Node, Hashable], new: dict[Node, Hashable]) -> None:
        self._old = old
        self._neighbours: dict[Node, list[tuple[Node, int]]] = defaultdict(list)
        self._classes: list[dict[Node, None]] = []
        self._class_of: dict[Node, int] = {}
        self._pending: list[int] = []
        roles: dict[Hashable, int] = {}
        alike: dict[Hashable, list[Node]] = defaultdict(list)
        for side in (old, new):
            for node, looks in side.items():
                alike[looks].append(node)
                operands = (((index, link.output), link.source) for index, link in enumerate(node.inputs))
                for role, other in (*operands, *enumerate(node.callees), ("owner", node.block.owner)):
                    if other in side:
                        number = roles.setdefault(role, len(roles) + 1)
                        self._neighbours[node].append((other, number))
                        self._neighbours[other].append((node, -number))
        for nodes in alike.values():
            self._split_off(nodes)

    def pairs(self) -> list[tuple[Node, Node]]:
        if not self._refine():
            return []
        for members in self._classes:
            if len(members) > 2:
                old, new = (
                    [node for node in members if (node in self._old) == wanted] for wanted in (True, False)
                )
                later = iter(new)
                for before in old:
                    # Each choice may settle those of the others.
                    if before in members and len(members) > 2:
                        self._split_off([before, next(node for node in later if node in members)])
                        if not self._refine():
                            return []
        return [(a, b) if a in self._old else (b, a) for a, b in self._classes]

    def _split_off(self, nodes: Iterable[Node]) -> None:
        members = dict.fromkeys(nodes)
        for node in members:
            if node in self._class_of:
                del self._classes[self._class_of[node]][node]
            self._class_of[node] = len(self._classes)
        self._pending.append(len(self._classes))
        self._classes.append(members)

    def _refine(self) -> bool:
        """Split classes until none splits.

        False as soon as one has more nodes of one program than the other.
        """
        while self._pending:
            roles: dict[Node, list[int]] = defaultdict(list)
            for node in self._classes[self._pending.pop()]:
                for neighbour, role in self._neighbours[node]:
                    roles[neighbour].append(role)
            parts: dict[int, dict[Hashable, list[Node]]] = defaultdict(lambda: defaultdict(list))
            for node, own in roles.items():
                parts[self._class_of[node]][*sorted(own)].append(node)
            for number, by_roles in parts.items():
                for nodes in sorted(by_roles.values(), key=len):
                    if 2 * sum(node in self._old for node in nodes) != len(nodes):
                        return False
                    if len(nodes) < len(self._classes[number]):
                        self._split_off(nodes)
        return True
