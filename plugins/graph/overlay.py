"""Puts a report on a drawing."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

from stablehlo_translate import UsageError
from stablehlo_translate.reports.results import kind_of, layout_of
from stablehlo_translate.schemas import report_pb2

from .colours import Colouring, is_failure
from .model import Drawing
from .placing import OpResult, findings_of, place
from .shares import Shares
from .statuses import mark_statuses, status_at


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
    by_model: dict[str, list[OpResult]] = defaultdict(list)
    for finding in (every := list(findings_of(report))):
        by_model[finding.occurrence.model].append(finding)
    relevant: set[OpResult] = set()
    for step in steps:
        same_file = [model for model in by_model if PurePath(model).name == PurePath(step.label).name]
        models = [step.label] if step.label in by_model else same_file
        was_checked = len(models) == 1 or len(by_model) == len(steps) == 1
        findings = [finding for model in models or by_model for finding in by_model[model]]
        placed = place(step, findings, was_checked=was_checked)
        if layout_of(report) == "benchmark":
            Shares(report).mark(step, placed, findings)
        else:
            mark_statuses(placed, report.last_phase)
        relevant.update(findings if was_checked else ())
    if not any(finding.is_placed for finding in every):
        return "no op of this program is in the report"
    shown = {id(finding.occurrence) for finding in every if finding.is_placed}
    lost = [
        finding
        for finding in every
        if finding in relevant and id(finding.occurrence) not in shown and is_failure(status_at(finding))
    ]
    if not lost:
        return ""
    count, first = len({id(finding.occurrence) for finding in lost}), lost[0].op
    return f"{count} failure(s), such as {first.op_name} at {first.location}, fit no op here; see the report"
