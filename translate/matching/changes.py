"""What differs between two programs.

The matching is a guess, but this is not: every pair is checked in full. With nothing added, removed or
changed, the pairs prove that one program is the other with other names and in another order.
"""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Literal, NamedTuple

from ..ir import CONSTANTS, op_kind
from ..program.dataflow import Link, Node
from .congruence import congruent_pairs
from .matcher import match_nodes
from .outline import Outline

_MOST_SKIPPED = 64


class Change(NamedTuple):
    """One way in which an op differs from what it was. `old` or `new` is empty if it had or has none."""

    what: Literal["op", "type", "attribute", "weight", "operand", "swap", "callee", "region", "order"]
    """The part of the op that differs."""
    name: str = ""
    """The name of the attribute, or the number of the result or operand."""
    old: str = ""
    new: str = ""


class ProgramDiff:
    """The ops that were added, removed and changed between the outlines of two programs.

    `files` names the programs' own files, since a position in one of them is no location.

    `by_name` pairs functions with their namesakes first, as suits dumps that each hold a part of one program.
    """

    def __init__(
        self, old: Outline, new: Outline, files: Collection[str] = (), *, by_name: bool = False
    ) -> None:
        self.old, self.new = old, new
        values = {
            node: frozenset(own.items()) for side in (old, new) for node, own in side.attributes.items()
        }
        known = _namesakes(old, new) if by_name else congruent_pairs(old, new) or _same_symbols(old, new)
        self.pairs = match_nodes(old.flow.nodes, new.flow.nodes, values, files, known)
        """Maps each node of the new program to the old node that it was, if there is one."""
        in_place = list(self._constants_in_place())
        self._part_unused_constants(in_place)
        self.former = dict(self.pairs)
        """`pairs`, and also the repeats of constants, so that several new nodes may map to one old one."""
        kept = {*self.pairs.values(), *self._share_constants(in_place)}
        self.added = [node for node in new.flow.nodes if node not in self.former]
        """The nodes that only the new program has."""
        self.removed = [node for node in old.flow.nodes if node not in kept]
        """The nodes that only the old program has."""
        self._gone = set(self.removed)
        self.module_changes = list(_attribute_changes(old.module_attributes, new.module_attributes))
        """The changes to the module's own attributes."""
        reordered = set(self._reordered())
        self.changed: dict[Node, list[Change]] = {}
        """The changes to each node that differs, keyed by the new node."""
        for node in new.flow.nodes:
            if before := self.former.get(node):
                changes = list(self._changes(before, node))
                if node in reordered:
                    changes.append(Change("order"))
                if changes:
                    self.changed[node] = changes

    @property
    def is_same(self) -> bool:
        """Whether nothing was added, removed or changed."""
        return not (self.added or self.removed or self.changed or self.module_changes)

    def _constants_in_place(self) -> Iterator[tuple[Node, Node]]:
        """The old and the new constant, wherever an operand of a pair is one in both programs."""
        for after, before in self.pairs.items():
            old, new = _operands(before), _operands(after)
            for was, now in zip(old, new, strict=True) if len(old) == len(new) else ():
                if self.old.constant(was.source) and self.new.constant(now.source):
                    yield was.source, now.source

    def _part_unused_constants(self, in_place: Sequence[tuple[Node, Node]]) -> None:
        """Unpair an unused constant from one that lives on in use, or it would pass for a mere repeat."""
        used = {
            link.source for side in (self.old, self.new) for node in side.flow.nodes for link in node.inputs
        }
        living = {node for pair in in_place if self._are_equal(*pair) for node in pair}
        for pair in list(self.pairs.items()):
            if not living.isdisjoint(pair) and not used.issuperset(pair):
                del self.pairs[pair[0]]

    def _share_constants(self, in_place: Sequence[tuple[Node, Node]]) -> Iterator[Node]:
        """Gives each new constant the old one whose place it took. Yields the old ones that live on."""
        for before, after in in_place:
            former = self.former.setdefault(after, before)
            if self._are_equal(before, after) or self.old.constant(before) == self.old.constant(former):
                yield before

    def _are_equal(self, before: Node, after: Node) -> bool:
        return self.old.constant(before) == self.new.constant(after)

    def _changes(self, before: Node, after: Node) -> Iterator[Change]:
        old, new = self.old.attributes[before], self.new.attributes[after]
        if before.label != after.label and after.role != "argument":
            if is_stored_apart(before, after):
                old, new = ({"value": own["value"]} if "value" in own else {} for own in (old, new))
            elif not CONSTANTS.issuperset((before.label, after.label)):
                # Its attributes and operands are those of another kind of op, and do not compare.
                yield Change("op", "", before.label, after.label)
                yield from _type_changes(before, after)
                return
        if before.outputs != after.outputs:
            yield from _type_changes(before, after)
        if old != new:
            yield from _attribute_changes(old, new)
        if after.role != "argument":
            yield from self._operand_changes(before, after)
        if (before.callees or after.callees) and tuple(map(self.pairs.get, after.callees)) != before.callees:
            names = (", ".join(f"@{callee.symbol}" for callee in node.callees) for node in (before, after))
            yield Change("callee", "", *names)
        # A constant means the same wherever it stands.
        if after.role != "constant" and not self._is_in_place(before, after):
            yield Change("region", "", _region(before), _region(after))

    def _is_in_place(self, before: Node, after: Node) -> bool:
        owner = after.block.owner
        was = self.pairs.get(owner, owner) if owner else None
        return was is before.block.owner and before.block.name == after.block.name

    def _operand_changes(self, before: Node, after: Node) -> Iterator[Change]:
        old, new = _operands(before), _operands(after)
        if len(old) != len(new):
            yield Change("operand", "", str(len(old)), str(len(new)))
            return
        others = [index for index in range(len(old)) if not self._is_same(old[index], new[index])]
        if len(others) == 2 and self._is_swap(
            [old[index] for index in others], [new[index] for index in others]
        ):
            yield Change("swap", "{} and {}".format(*others))
            return
        for index in others:
            if not self._is_explained(old[index], new[index]):
                yield Change("operand", str(index), _value(old[index]), _value(new[index]))

    def _is_swap(self, old: Sequence[Link], new: Sequence[Link]) -> bool:
        crossed = [pair for pair in zip(old, reversed(new), strict=True) if not self._is_same(*pair)]
        return len(crossed) < 2 and all(self._is_explained(*pair) for pair in crossed)

    def _is_same(self, was: Link, now: Link) -> bool:
        before, after = was.source, now.source
        if self.pairs.get(after) is before:
            return was.output == now.output
        # If the new constant's data has changed, that is told of the constant itself.
        value = self.old.constant(before)
        former = self.former.get(after)
        is_replaced = former is not None and after.role == "constant" and value == self.old.constant(former)
        return value is not None and (is_replaced or value == self.new.constant(after))

    def _is_explained(self, was: Link, now: Link) -> bool:
        """Whether the new source only follows from ops that came or went, which are told of anyway."""
        before, after = was.source, now.source
        if before.role == after.role == "constant":
            return before in self._gone and after not in self.former
        if after not in self.former:
            return True
        if before not in self._gone:
            return False
        if after.role == "constant" or (before.label, before.outputs) == (after.label, after.outputs):
            return True
        skipped = [before]
        for node in skipped:
            if len(skipped) < _MOST_SKIPPED and node in self._gone:
                skipped += (link.source for link in node.inputs)
        return self.former[after] in skipped

    def _reordered(self) -> Iterator[Node]:
        """The fewest arguments, and ops with side effects, that must have moved among their like."""
        positions = {node: index for index, node in enumerate(self.old.flow.nodes)}
        for block in self.new.flow.blocks:
            paired = [node for node in block.nodes if node in self.pairs]
            for nodes in (
                [node for node in paired if node.role == "argument"],
                [
                    node
                    for node in paired
                    if node in self.new.ordered and self.pairs[node] in self.old.ordered
                ],
            ):
                ranks = [positions[self.pairs[node]] for node in nodes]
                if ranks != sorted(ranks):
                    in_order = _longest_rising(ranks)
                    yield from (node for index, node in enumerate(nodes) if index not in in_order)


def is_stored_apart(before: Node, after: Node) -> bool:
    """Whether one op is the other in VHLO, or in another version of VHLO.

    The attributes of two such ops cannot be compared.
    """
    labels = before.label, after.label
    is_vhlo = any(label.startswith("vhlo.") for label in labels)
    return is_vhlo and labels[0] != labels[1] and op_kind(labels[0]) == op_kind(labels[1])


def _namesakes(old: Outline, new: Outline) -> list[tuple[Node, Node]]:
    before, after = ({node: node.symbol for node in side.flow.nodes if node.symbol} for side in (old, new))
    return _by_key(before, after) or _same_symbols(old, new)


def _same_symbols(old: Outline, new: Outline) -> list[tuple[Node, Node]]:
    """Pair public symbols by name. If one public function is then left on each side, it was renamed."""
    before, after = ({node: _path(side, node) for node in side.names} for side in (old, new))
    pairs = _by_key(before, after)
    paired = {node for pair in pairs for node in pair}
    gone, come = (
        [node for node in side.names if node not in paired and node in side.blocks] for side in (old, new)
    )
    return [*pairs, (gone[0], come[0])] if len(gone) == len(come) == 1 else pairs


def _by_key(old: Mapping[Node, Hashable], new: Mapping[Node, Hashable]) -> list[tuple[Node, Node]]:
    """Pair nodes by key. Several with one key, as in two nested modules, are paired in order."""
    waiting: dict[Hashable, deque[Node]] = defaultdict(deque)
    for node, key in old.items():
        waiting[key].append(node)
    return [(waiting[key].popleft(), node) for node, key in new.items() if waiting[key]]


def _path(side: Outline, node: Node | None) -> tuple[str, ...]:
    return (*_path(side, node.block.owner), side.names.get(node, "")) if node else ()


def _attribute_changes(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Change]:
    for name in sorted({*old, *new}):
        if old.get(name) != new.get(name):
            yield Change("attribute", name, old.get(name, ""), new.get(name, ""))


def _type_changes(before: Node, after: Node) -> Iterator[Change]:
    for index, types in enumerate(zip_longest(before.outputs, after.outputs, fillvalue="")):
        if types[0] != types[1]:
            yield Change("type", str(index), *types)


def _operands(node: Node) -> list[Link]:
    return [link for link in node.inputs if not link.tag]


def _value(link: Link) -> str:
    source = link.source
    name = f"{source.op_id}#{link.output}" if len(source.outputs) > 1 else source.op_id
    return name if source.role == "argument" else f"{name} ({op_kind(source.label)})"


def _region(node: Node) -> str:
    owner = node.block.owner
    if owner is None or owner.symbol:
        return f"@{owner.symbol}" if owner else "the module"
    return f"{' '.join(node.block.name)} of {op_kind(owner.label)} {owner.op_id}"


def _longest_rising(ranks: Sequence[int]) -> set[int]:
    """The indices of a longest subsequence that rises."""
    ends: list[int] = []
    previous: dict[int, int] = {}
    for index, rank in enumerate(ranks):
        length = bisect_left(ends, rank, key=ranks.__getitem__)
        previous[index] = ends[length - 1] if length else -1
        ends[length : length + 1] = [index]
    chosen, index = set(), ends[-1]
    while index >= 0:
        chosen.add(index)
        index = previous[index]
    return chosen
