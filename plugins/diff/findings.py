"""What a diff of two programs found, op by op. The text and the JSON are both made from it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

from stablehlo_translate.matching.attribute_text import simplify
from stablehlo_translate.matching.changes import Change, ProgramDiff
from stablehlo_translate.program.dataflow import Node

from .details import Detail, Narrator, Resize, phrase, resizes_of, sizes_of
from .versions import Version


@dataclass(frozen=True)
class Difference:
    """An op that was added, removed or changed. `node` lies in `version`: the new one, if it has it."""

    version: Version
    node: Node
    before: Node | None = None
    details: list[Detail] = field(default_factory=list)

    @property
    def op(self) -> str:
        """The op's name; its old name, if it became another op."""
        return "argument" if self.node.role == "argument" else (self.before or self.node).label


class SignatureChange(NamedTuple):
    """A changed argument or result of the entry. Index and type are None in the version that lacks it."""

    what: str
    name: str
    old_index: int | None
    new_index: int | None
    old: str | None
    new: str | None


class Findings:
    def __init__(self, old: Version, new: Version, notes: list[str]) -> None:
        self.old, self.new, self.notes = old, new, notes
        self._comparison = found = ProgramDiff(old.outline, new.outline, {old.program.name, new.program.name})
        self.is_same = found.is_same
        self.signature = [*self._arguments(), *self._results()]
        self.added = _whole(new, found.added)
        self.removed = _whole(old, found.removed)
        resizes = {
            resize
            for changes in found.changed.values()
            for change in changes
            if change.what == "type"
            for resize in resizes_of(change.old, change.new)
        }
        narrator = Narrator(resizes, self._batch())
        self.changed = [
            Difference(
                new, node, found.former[node], list(narrator.details(found.former[node], node, changes))
            )
            for node, changes in found.changed.items()
        ]
        self.module = list(map(_of_module, found.module_changes))

    @property
    def count(self) -> int:
        return len(self.added) + len(self.removed) + len(self.changed)

    @property
    def not_compared(self) -> list[str]:
        """The weights that have no data in either program."""
        old, new = self.old.outline.missing, self.new.outline.missing
        pairs = self._comparison.former
        return [
            name or "__elided__" for node, names in new.items() if pairs.get(node) in old for name in names
        ]

    def _arguments(self) -> Iterator[SignatureChange]:
        old = {node: index for index, node in enumerate(self.old.arguments)}
        for index, (node, name) in enumerate(self.new.arguments.items()):
            before = self._comparison.pairs.get(node)
            if before not in old or before is None:
                yield SignatureChange("argument", name, None, index, None, node.outputs[0])
                continue
            was, changes = old.pop(before), self._comparison.changed.get(node, ())
            if any(change.what in ("type", "order") for change in changes):
                yield SignatureChange("argument", name, was, index, before.outputs[0], node.outputs[0])
        for node, index in old.items():
            yield SignatureChange("argument", self.old.arguments[node], index, None, node.outputs[0], None)

    def _results(self) -> Iterator[SignatureChange]:
        for index, (old, new) in enumerate(zip_longest(self.old.results, self.new.results)):
            if old != new:
                yield SignatureChange("result", "", index if old else None, index if new else None, old, new)

    def _batch(self) -> Resize | None:
        """The batch size's change: in the first dimension of an argument and a result, and no other."""
        leading: dict[str, set[Resize]] = {"argument": set(), "result": set()}
        others: set[Resize] = set()
        for change in self.signature:
            pairs = list(zip(sizes_of(change.old or ""), sizes_of(change.new or ""), strict=False))
            leading[change.what].update(pair for pair in pairs[:1] if pair[0] != pair[1])
            others.update(pairs[1:])
        found = (leading["argument"] & leading["result"]) - others
        return found.pop() if len(found) == 1 else None


def _whole(version: Version, nodes: list[Node]) -> list[Difference]:
    """Findings for added or removed nodes, but not for the arguments of a region that came or went whole."""
    every = set(nodes)
    return [
        Difference(version, node) for node in nodes if node.op is not None or node.block.owner not in every
    ]


def _of_module(change: Change) -> Detail:
    shown = change._replace(old=simplify(change.old), new=simplify(change.new))
    text = phrase(shown.name, shown.old, shown.new)
    return Detail(shown, text, (text,))
