"""Marks the ops with what a report says of them."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from stablehlo_translate import UsageError
from stablehlo_translate.ir import op_kind, shorten
from stablehlo_translate.reports.results import kind_of, layout_of
from stablehlo_translate.schemas import report_pb2

from .colours import CALLEE_FAILED, CULPRIT, FAILS_ELSEWHERE, NOT_RUN, Colouring, has_failed, is_failure
from .model import Box, Drawing, OpStatus
from .shares import Shares


@dataclass(eq=False)
class _Finding:
    """What a report says of one op on one path of calls."""

    op: report_pb2.Op
    occurrence: report_pb2.Occurrence
    result: report_pb2.Result
    step: report_pb2.Step | None = None
    is_culprit: bool = False
    is_placed: bool = False


def colouring_for(report: report_pb2.Report, wanted: Colouring | None) -> Colouring:
    """The colouring that is wanted, or the default. One that the report has no figures for is refused."""
    offered: tuple[Colouring, ...] = (
        ("time", "flops", "status") if layout_of(report) == "benchmark" else ("status", "error")
    )
    if wanted is not None and wanted not in offered:
        raise UsageError(f"for a report of --{kind_of(report)}, --graph-color is one of {', '.join(offered)}")
    return wanted or offered[0]


def mark_ops(steps: Sequence[Drawing], report: report_pb2.Report) -> str:
    """Mark each box with what the report says of its op. Returns a warning for the user, or nothing."""
    by_model: dict[str, list[_Finding]] = defaultdict(list)
    for finding in (every := list(_findings(report))):
        by_model[finding.occurrence.model].append(finding)
    relevant: set[_Finding] = set()
    shares = Shares(report) if layout_of(report) == "benchmark" else None

    def mark(box: Box, findings: Sequence[_Finding]) -> None:
        for finding in findings:
            finding.is_placed = True
        if shares:
            shares.mark(box, [(finding.result, finding.occurrence) for finding in findings])
        else:
            _mark(box, findings, report.last_phase)

    for step in steps:
        same_file = [model for model in by_model if PurePath(model).name == PurePath(step.label).name]
        models = [step.label] if step.label in by_model else same_file
        # The names of values mean something only in the very program that was checked.
        was_checked = len(models) == 1 or len(by_model) == len(steps) == 1
        findings = [finding for model in models or by_model for finding in by_model[model]]
        _mark_step(step, findings, was_checked, mark)
        if shares and was_checked:
            _mark_timed_calls(step, findings, shares)
        _mark_calls(step)
        relevant.update(findings if was_checked else ())
    if not any(finding.is_placed for finding in every):
        return "no op of this program is in the report"
    shown = {id(finding.occurrence) for finding in every if finding.is_placed}
    lost = [
        finding
        for finding in every
        if finding in relevant
        and id(finding.occurrence) not in shown
        and is_failure(_status_at(finding.occurrence, finding.result))
    ]
    if not lost:
        return ""
    count, first = len({id(finding.occurrence) for finding in lost}), lost[0].op
    return f"{count} failure(s), such as {first.op_name} at {first.location}, fit no op here; see the report"


def _findings(report: report_pb2.Report) -> Iterator[_Finding]:
    steps = {step.name: step for step in report.steps}
    for result in report.results:
        for place in result.occurrences:
            own = report_pb2.Op(
                function=place.function, op_id=place.op_id, op_name=result.op_name, location=place.location
            )
            for op in place.ops or [own]:
                is_culprit = place.location in report.culprit_steps and op in report.culprit_ops
                yield _Finding(op, place, result, steps.get(place.location), is_culprit)


def _mark_step(
    step: Drawing,
    findings: Sequence[_Finding],
    was_checked: bool,
    mark: Callable[[Box, Sequence[_Finding]], None],
) -> None:
    sites: dict[tuple[str, ...], list[_Finding]] = defaultdict(list)
    for finding in findings:
        op = finding.op
        sites[op.function, op.op_id, op.op_name, _without_folders(op.location)].append(finding)
    boxes: dict[tuple[str, ...], list[Box]] = defaultdict(list)
    for graph in step.graphs:
        for box in graph.boxes:
            location = _without_folders(box.node.place.text)
            if was_checked and (found := sites.pop((graph.function, box.op_id, box.label, location), None)):
                mark(box, found)
            elif location != "unknown":
                boxes[graph.function, op_kind(box.label), location].append(box)
    # A pass, on either side, renames the values. Then an op is known by its kind and its location.
    located: dict[tuple[str, ...], list[list[_Finding]]] = defaultdict(list)
    for (function, _, name, location), found in sites.items():
        located[function, op_kind(name), location].append(found)
    for key, candidates in located.items():
        alike = boxes.get(key, [])
        if len(alike) == len(candidates) and was_checked:
            pairs = list(zip(alike, candidates, strict=True))
        elif len({finding.result.id for found in candidates for finding in found}) == 1:
            pairs = [(box, [finding for found in candidates for finding in found]) for box in alike]
        else:
            pairs = []
        for box, found in pairs:
            mark(box, found)


def _mark_timed_calls(step: Drawing, findings: Sequence[_Finding], shares: Shares) -> None:
    """A call gets the sum of the ops that it runs, if its location tells it from the other calls."""
    calls: dict[str, list[Box]] = defaultdict(list)
    for box in (box for graph in step.graphs for box in graph.boxes if box.label == "func.call"):
        calls[_without_folders(box.node.place.text)].append(box)
    within: dict[str, list[_Finding]] = defaultdict(list)
    for finding in findings:
        for location in finding.occurrence.calls:
            within[_without_folders(location)].append(finding)
    for location, found in within.items():
        if len(calls[location]) == 1:
            shares.mark(calls[location][0], [(finding.result, finding.occurrence) for finding in found])


def _mark_calls(step: Drawing) -> None:
    """Lead the reader from the entry function to a failure in a callee."""
    callers: dict[str, list[tuple[str, Box]]] = defaultdict(list)
    for graph in step.graphs:
        for box in graph.boxes:
            for callee in box.callees:
                callers[callee].append((graph.function, box))
    failing = [graph.function for graph in step.graphs if any(map(has_failed, graph.boxes))]
    while failing:
        for function, box in callers.pop(failing.pop(), ()):
            if box.verdict is None:
                box.verdict = OpStatus(CALLEE_FAILED, None)
                box.attributes = {"check status": CALLEE_FAILED} | box.attributes
                failing.append(function)


def _without_folders(location: str) -> str:
    """A location without its file's folders, which may differ with the working directory."""
    name, bracket, position = location.rpartition(" (")
    if re.search(r":\d+:\d+\)?$", position):
        position = re.split(r"[/\\]", position)[-1]
    return name + bracket + position


def _mark(box: Box, findings: Sequence[_Finding], last_phase: str) -> None:
    """Mark a box with the worst finding that ran. An op in a function has a finding for each call."""
    rated = [(_status_at(finding.occurrence, finding.result), finding) for finding in findings]
    status, worst = min(
        rated, key=lambda pair: (not is_failure(pair[0]), pair[0] in (NOT_RUN, FAILS_ELSEWHERE))
    )
    if worst.step is not None:
        _mark_with_step(box, status, worst.step, is_culprit=any(finding.is_culprit for finding in findings))
        return
    result = worst.result
    has_figures = status == _name_of(result.status)
    error = result.max_abs_error if has_figures and result.HasField("max_abs_error") else None
    # A mismatch without a figure is one of NaNs, infinities or types.
    box.verdict = OpStatus(status, math.inf if error is None and status == "MISMATCH" else error)
    ran = sum(own not in (NOT_RUN, FAILS_ELSEWHERE) for own, _ in rated)
    remarks = {
        "known failure": result.known_failure and is_failure(status),
        {"compile": "only compiled", "run": "results not compared"}.get(last_phase, ""): status == "PASSED",
        f"run in {ran} of {len(rated)} calls": 0 < ran < len(rated),
        f"weak: {result.weakness}": result.weakness and has_figures,
    }
    found = {
        "check status": status + "".join(f" ({text})" for text, holds in remarks.items() if text and holds),
        "check bundle": result.id,
    }
    for key in ("max_abs_error", "max_rel_error", "pcc"):
        if has_figures and result.HasField(key):
            found[f"check {key}"] = f"{getattr(result, key):.6g}"
    if has_figures and result.message:
        found["check message"] = shorten(result.message)
    box.attributes = found | box.attributes


def _mark_with_step(box: Box, status: str, step: report_pb2.Step, *, is_culprit: bool) -> None:
    """Give an op the verdict of its step. The few ops that fail by themselves stand out."""
    error = step.isolated.relative_error if step.HasField("isolated") else None
    box.verdict = OpStatus(CULPRIT if is_culprit else status, math.inf if step.isolated.not_finite else error)
    found = {"check status": box.verdict.status, "check step": step.name}
    for key, figures in (
        ("isolated", step.isolated),
        ("accumulated", step.accumulated),
        ("noise", step.noise),
    ):
        if figures.ByteSize():
            found[f"check {key}"] = f"{figures.relative_error:.3g}"
    box.attributes = (
        found | ({"check message": shorten(step.message)} if step.message else {}) | box.attributes
    )


def _status_at(occurrence: report_pb2.Occurrence, result: report_pb2.Result) -> str:
    status = _name_of(result.status)
    if not occurrence.status:
        # An older report, of a check that ran only the first occurrence.
        is_unproven = status == "PASSED" and result.phase == "compare" and occurrence != result.occurrences[0]
        return NOT_RUN if is_unproven else status
    if is_failure(status) and not result.HasField("failed_occurrence"):
        return status
    if occurrence.status == report_pb2.NOT_RUN:
        return FAILS_ELSEWHERE if is_failure(status) else NOT_RUN
    return _name_of(occurrence.status)


def _name_of(status: report_pb2.Status) -> str:
    return report_pb2.Status.Name(status) if status in report_pb2.Status.values() else "UNKNOWN"
