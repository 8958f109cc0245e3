"""Follows two versions of a program forwards together, to find the ops that take the same values."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping

from ..program.dataflow import Node
from .skeleton import Skeleton

COMMUTATIVE = frozenset({"add", "and", "maximum", "minimum", "multiply", "or", "xor"})

Group = tuple[list[Node], list[Node]]
"""Some old nodes and some new ones."""


class ForwardFlow:
    """Marks the nodes of both versions that are known to give equal values.

    A node gets a mark when it is paired, or when the other version has an op that does the same to operands
    with the same marks. So equal ops share a mark, and their users can go on before anyone knows which of
    them is which.
    """

    def __init__(self, old: Skeleton, new: Skeleton, partner: Mapping[Node, Node]) -> None:
        self._sides, self._partner = (old, new), partner
        self._marks: dict[Node, int] = {}
        self._count = 0
        self._waiting: dict[Node, int] = {}
        self._dependents: dict[Node, list[tuple[int, Node]]] = defaultdict(list)
        self._ready: deque[tuple[int, Node]] = deque()
        self._same: dict[Hashable, Group] = defaultdict(lambda: ([], []))
        self._mark_of_key: dict[Hashable, int] = {}
        self._alike: dict[Hashable, Group] = defaultdict(lambda: ([], []))
        self._unmatched: list[tuple[int, Node]] = []
        self._untried: deque[Hashable] = deque()
        self._ties: list[Group] = []
        for index, side in enumerate(self._sides):
            for node in side.nodes:
                if node.role != "op" or node.symbol or node in side.moves:
                    continue
                needs = {root.source for root in side.roots[node] if root.source not in side.fixed}
                if node.block.owner:
                    needs.add(node.block.owner)
                self._waiting[node] = len(needs)
                for need in needs:
                    self._dependents[need].append((index, node))
                if not needs:
                    self._ready.append((index, node))

    def note_pair(self, before: Node, after: Node) -> None:
        mark = self._marks.get(before) or self._marks.get(after) or self._new_mark()
        for node in (before, after):
            if node not in self._marks:
                self._mark(node, mark)

    def are_apart(self, before: Node, after: Node) -> bool:
        """Whether two nodes have different marks, so that each is known to equal some other op."""
        marks = self._marks.get(before), self._marks.get(after)
        return None not in marks and marks[0] != marks[1]

    def same(self) -> list[Group]:
        """The groups of equal ops that were found or grew since the last call."""
        found: dict[Hashable, Group] = {}
        while self._ready:
            index, node = self._ready.popleft()
            side = self._sides[index]
            key = side.looks[node], side.contents.get(node), self._inputs(side, node, side.fixed)
            group = self._same[key]
            group[index].append(node)
            if not all(group):
                self._unmatched.append((index, node))
                continue
            is_first = key not in self._mark_of_key
            if is_first:
                self._mark_of_key[key] = (
                    self._marks.get(group[0][0]) or self._marks.get(group[1][0]) or self._new_mark()
                )
            found[key] = group
            for member in [*group[0], *group[1]] if is_first else [node]:
                if member not in self._marks:
                    self._mark(member, self._mark_of_key[key])
        self._ties += (group for group in found.values() if len(group[0]) != len(group[1]))
        return list(found.values())

    def alike(self) -> Iterator[Group]:
        """Groups of one kind on the same operands, whose attributes, types or constants differ."""
        for index, node in self._unmatched:
            side = self._sides[index]
            if node not in self._marks and node not in side.fixed:
                key = side.kind[node], self._inputs(side, node, {})
                self._alike[key][index].append(node)
                self._untried.append(key)
        self._unmatched.clear()
        while self._untried:
            old, new = (
                [node for node in nodes if node not in self._marks]
                for nodes in self._alike[self._untried.popleft()]
            )
            if old and new:
                yield old, new

    def ties(self) -> list[Group]:
        """The groups of equal ops, new since the last call, of which one version has more."""
        ties, self._ties = self._ties, []
        return ties

    def _inputs(self, side: Skeleton, node: Node, recipes: Mapping[Node, int]) -> Hashable:
        marks = self._marks
        inputs = [
            (-1 - recipes.get(root.source, 0), 0)
            if root.source in side.fixed
            else (marks[root.source], side.output_number(root))
            for root in side.roots[node]
        ]
        if side.kind[node] in COMMUTATIVE:
            inputs.sort()
        owner = node.block.owner
        return owner and marks[owner], node.block.name, *inputs

    def _new_mark(self) -> int:
        self._count += 1
        return self._count

    def _mark(self, node: Node, mark: int) -> None:
        self._marks[node] = mark
        for index, dependent in self._dependents.get(node, ()):
            self._waiting[dependent] -= 1
            if not self._waiting[dependent]:
                self._ready.append((index, dependent))
