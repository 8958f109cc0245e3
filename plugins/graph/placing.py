"""Finds the box of each op that a report speaks of, and those of the calls that lead to that occurrence."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from stablehlo_translate.ir import op_kind
from stablehlo_translate.program.dataflow import holders_of
from stablehlo_translate.program.graph import ON_SCALARS, call_places
from stablehlo_translate.schemas import report_pb2

from .model import Box, Drawing


@dataclass(eq=False)
class OpResult:
    """What a report says of one op on one path of calls."""

    op: report_pb2.Op
    occurrence: report_pb2.Occurrence
    result: report_pb2.Result
    step: report_pb2.Step | None = None
    is_culprit: bool = False
    is_placed: bool = False


@dataclass
class Placed:
    """The findings of one drawing, by box."""

    ops: dict[Box, list[OpResult]] = field(default_factory=lambda: defaultdict(list))
    calls: dict[Box, list[OpResult]] = field(default_factory=lambda: defaultdict(list))
    """Those of the ops that a call runs."""
    guessed_calls: dict[Box, list[OpResult]] = field(default_factory=lambda: defaultdict(list))
    """Those that it may run, where an older report or another program leaves open which call it was."""


def findings_of(report: report_pb2.Report) -> Iterator[OpResult]:
    steps, culprits = {step.name: step for step in report.steps}, list(report.culprit_ops)
    for result in report.results:
        for place in result.occurrences:
            own = report_pb2.Op(
                function=place.function,
                op_id=place.op_id,
                op_name=result.op_name,
                location=place.location,
                call_path=place.call_path,
            )
            yield from (OpResult(op, place, result, steps.get(place.location)) for op in place.ops or [own])
            if place.location == report.culprit:
                # They may lie in a loop, of which a step lists only the `while`.
                yield from (OpResult(op, place, result, steps.get(place.location), True) for op in culprits)


def place(step: Drawing, findings: Sequence[OpResult], *, was_checked: bool) -> Placed:
    """The names of values and the places of calls mean something only in the program that `was_checked`."""
    placed, calls = Placed(), _CallBoxes(step)
    for box, found in _boxes_of(step, findings, was_checked):
        placed.ops[box] += found
        for finding in found:
            finding.is_placed = True
    for finding in findings:
        boxes, is_certain = calls.on_path(finding.op) if was_checked else [], True
        if not boxes and finding.is_placed:
            boxes, is_certain = calls.leading_to(finding)
        for box in boxes:
            (placed.calls if is_certain else placed.guessed_calls)[box].append(finding)
    return placed


def _boxes_of(
    step: Drawing, findings: Sequence[OpResult], was_checked: bool
) -> Iterator[tuple[Box, list[OpResult]]]:
    sites: dict[tuple[str, ...], list[OpResult]] = defaultdict(list)
    for finding in findings:
        op = finding.op
        sites[op.function, op.op_id, op.op_name, _without_folders(op.location)].append(finding)
    boxes: dict[tuple[str, ...], list[Box]] = defaultdict(list)
    for graph in step.graphs:
        for box in graph.boxes:
            if any(op_kind(holder.label) in ON_SCALARS for holder in holders_of(box.node)):
                continue
            location = _without_folders(box.node.place.text)
            if was_checked and (found := sites.pop((graph.function, box.op_id, box.label, location), None)):
                yield box, found
            else:
                boxes[graph.function, op_kind(box.label), location].append(box)
    # A pass or another form renames the values. Then an op is known by its kind, its location and its turn.
    located: dict[tuple[str, ...], list[list[OpResult]]] = defaultdict(list)
    for (function, _, name, location), found in sorted(sites.items(), key=lambda site: _turn(site[0][1])):
        located[function, op_kind(name), location].append(found)
    for key, candidates in located.items():
        alike = sorted(boxes.get(key, []), key=lambda box: _turn(box.op_id))
        if len(alike) == len(candidates) and was_checked:
            yield from zip(alike, candidates, strict=True)
        elif key[2] != "unknown" and len({own.result.id for found in candidates for own in found}) == 1:
            yield from ((box, [own for found in candidates for own in found]) for box in alike)


def _turn(op_id: str) -> int:
    return int(number[0]) if (number := re.search(r"\d+", op_id)) else 0


class _CallBoxes:
    def __init__(self, step: Drawing) -> None:
        self._by_place: dict[tuple[str, str, int], Box] = {}
        self._callers = step.callers()
        for graph in step.graphs:
            calls = (
                box for box in graph.boxes if box.callees and op_kind(box.label) in ("call", "composite")
            )
            for box, (callee, number) in call_places((box, box.callees[0]) for box in calls).items():
                self._by_place[graph.function, callee, number] = box
        self._entries = [graph.function for graph in step.graphs if graph.function not in self._callers]

    def on_path(self, op: report_pb2.Op) -> list[Box]:
        for entry in self._entries if op.call_path else ():
            functions = (entry, *(call.callee for call in op.call_path))
            keys = [
                (own, call.callee, call.number) for own, call in zip(functions, op.call_path, strict=False)
            ]
            if all(key in self._by_place for key in keys):
                return [self._by_place[key] for key in keys]
        return []

    def leading_to(self, finding: OpResult) -> tuple[list[Box], bool]:
        """The calls that can lead to an op, told apart by their locations; and whether only one path does."""
        locations = set(map(_without_folders, finding.occurrence.calls))
        functions, boxes = [finding.op.function], []
        for function in functions:
            callers = self._callers.get(function, [])
            named = [pair for pair in callers if _without_folders(pair[1].node.place.text) in locations]
            for caller, box in named or callers:
                boxes.append(box)
                functions += [] if caller in functions else [caller]
        return boxes, len(boxes) == len(functions) - 1


def _without_folders(location: str) -> str:
    """A location without its file's folders, which may differ with the working directory."""
    name, bracket, position = location.rpartition(" (")
    if re.search(r":\d+:\d+\)?$", position):
        position = re.split(r"[/\\]", position)[-1]
    return name + bracket + position
