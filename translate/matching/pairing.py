"""The pairs that the matching has found so far, and what its rules share."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from ..program.dataflow import Node
from .forward import ForwardFlow, Group
from .skeleton import Skeleton

MOST_STEPPED_OVER = 32
"""How many unpaired ops a rule looks past."""

Key = Callable[[Skeleton, Node], Hashable]
"""What two ops must share to be paired by some rule. None keeps an op out of it."""


class Pairing:
    def __init__(self, old: Skeleton, new: Skeleton) -> None:
        self.old, self.new = old, new
        self.partner: dict[Node, Node] = {}
        """Maps each paired node, old or new, to the other of its pair."""
        self.found: list[tuple[Node, Node]] = []
        """Each old node with its new one, in the order in which they were paired."""
        self.forward = ForwardFlow(old, new, self.partner)
        self._seen: dict[str, int] = defaultdict(int)
        self.unopened: deque[tuple[Node, Node]] = deque()
        """The pairs whose regions and callees are still to be paired."""
        self._names = [{node.place.name for node in side.nodes} for side in (old, new)]
        self._is_edited = Counter(old.looks.values()) != Counter(new.looks.values())

    def add(self, before: Node, after: Node) -> bool:
        if before in self.partner or after in self.partner:
            return False
        self.partner[before], self.partner[after] = after, before
        self.found.append((before, after))
        if before in self.old.blocks or before.callees:
            self.unopened.append((before, after))
        self.forward.note_pair(before, after)
        return True

    def propose(self, before: Node, after: Node) -> bool:
        """Pair two nodes, unless their names say that one of them is gone, or new, and the other is not."""
        names = before.place.name, after.place.name
        are_named = all(names) and before.role == after.role == "op"
        if self._is_edited and are_named and (names[0] in self._names[1]) != (names[1] in self._names[0]):
            return False
        return self.add(before, after)

    def fresh(self, rule: str) -> Iterator[tuple[Node, Node]]:
        """The pairs that a rule has not seen yet, with those that are made meanwhile."""
        while self._seen[rule] < len(self.found):
            self._seen[rule] += 1
            yield self.found[self._seen[rule] - 1]

    def offer_again(self, rule: str) -> None:
        """Puts back the pair that `fresh` gave this rule last."""
        self._seen[rule] -= 1

    def free(self, nodes: Iterable[Node]) -> list[Node]:
        return [node for node in nodes if node not in self.partner]

    def groups(self, old: Iterable[Node], new: Iterable[Node], key: Key) -> list[Group]:
        """The unpaired nodes that share a key, where both versions have some."""
        groups: dict[Hashable, Group] = defaultdict(lambda: ([], []))
        for index, (side, nodes) in enumerate(((self.old, old), (self.new, new))):
            for node in self.free(nodes):
                groups[key(side, node)][index].append(node)
        return [group for shared, group in groups.items() if shared is not None and all(group)]

    def add_unique(self, old: Sequence[Node], new: Sequence[Node], *keys: Key) -> None:
        for key in keys:
            for before, after in self.groups(old, new, key):
                if len(before) == len(after) == 1:
                    self.propose(before[0], after[0])

    def add_in_order(self, key: Key) -> None:
        for old, new in self.groups(self.old.nodes, self.new.nodes, key):
            if len(old) == len(new):
                for before, after in zip(old, new, strict=True):
                    self.propose(before, after)

    def shared(self, side: Skeleton, node: Node | None) -> Node | None:
        """One name for both nodes of a pair. An unpaired node equals nothing in the other version."""
        return node if node is None or side is self.old else self.partner.get(node, node)

    def block(self, side: Skeleton, node: Node) -> Hashable:
        """One name for a node's block in both versions."""
        return self.shared(side, node.block.owner), node.block.name

    def survivor(self, duplicates: Sequence[Node], merged: Node) -> Node:
        """The duplicate that lives on as `merged`: that with its location, else the first, as in CSE."""
        location = self.new.location(merged)
        located = [node for node in duplicates if location and self.old.location(node) == location]
        return min(located or duplicates, key=self.old.position.__getitem__)


def by_looks(side: Skeleton, node: Node) -> Hashable:
    return side.looks[node]


def by_details(side: Skeleton, node: Node) -> Hashable:
    return side.details[node]
