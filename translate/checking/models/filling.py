"""Writes what the check of a model found into its report."""

import hashlib
from collections.abc import Sequence
from typing import cast

from stablehlo_translate.schemas import report_pb2

from ...execution.trials import Verdict
from ...program.pieces import Piece, op_fields
from ...reports import as_text, has_failed
from ...tensors import Deviation
from ..mismatches import mismatch_of, run_of
from .blame import Blame
from .step import Step


def fill_report(
    report: report_pb2.Report, model: str, steps: Sequence[Step], whole: Step, blame: Blame
) -> None:
    for step in (*steps, *filter(None, [blame.loop])):
        add_step(report, model, step)
    fill_from(report.whole, whole)
    report.is_disputed |= any(review.is_dispute for review in blame.reviews)
    report.confirmed_by = blame.reviews[-1].confirmed_by if blame.reviews else ""
    if culprit := blame.culprit:
        report.culprit_steps.extend(as_text(piece.name) for piece in culprit.steps)
        report.culprit, report.culprit_edge_case = report.culprit_steps[0], culprit.checker.edge_case
        report.culprit_parts.extend(culprit.parts)
        report.culprit_ops.extend(ops_of(culprit.finding.piece))
        report.culprit_passes.extend(map(as_text, culprit.passes.names))
        report.culprit_passes_only_together, report.passes_tried = culprit.passes[1:3]
        if mismatch := mismatch_of(culprit.finding.verdict.comparison):
            report.culprit_mismatch.CopyFrom(mismatch)
        report.culprit_is_loop_itself = blame.loop is not None


def content_id(kind: str, text: bytes) -> str:
    return f"{kind}-{hashlib.sha256(text).hexdigest()[:10]}"


def ops_of(piece: Piece) -> list[report_pb2.Op]:
    return [report_pb2.Op(**op_fields(node)) for node in piece.nodes]


def fill_step(
    step: report_pb2.Step, name: str, verdict: Verdict, *measured: tuple[Deviation, Deviation] | None
) -> None:
    """Fill in a step. `measured` has its error and noise on true values, and then in a row."""
    step.name, step.status = as_text(name), status_number(verdict)
    said = verdict.stderr.splitlines()[-1:] if verdict.cause_in_stderr else []
    step.message = as_text(": ".join([verdict.message, *said]))
    fields = ((step.isolated, step.noise), (step.accumulated, step.accumulated_noise))
    for pair, figures in zip(fields, measured, strict=True):
        for field, figure in zip(pair, figures or (), strict=False):
            field.CopyFrom(report_pb2.Error(**figure._asdict()))


def status_number(verdict: Verdict) -> report_pb2.Status:
    return cast(report_pb2.Status, report_pb2.Status.Value(verdict.status))


def fill_from(step: report_pb2.Step, done: Step) -> None:
    fill_step(step, done.finding.piece.name, done.verdict, done.finding.figures, done.accumulated)
    step.op_count, step.edge_runs = len(done.finding.piece.nodes), done.edge_runs
    step.failed_edge_cases.extend(failure.checker.edge_case for failure in done.edge_failures)
    step.edge_failures.extend(
        run_of(failure.finding.verdict, edge_case=failure.checker.edge_case) for failure in done.edge_failures
    )


def add_step(report: report_pb2.Report, model: str, done: Step) -> None:
    """Add a step to the report, and to the result that it shares with equal steps."""
    (piece, _, _, figures), verdict = done.finding, done.verdict
    fill_from(step := report.steps.add(id=content_id("step", done.text)), done)
    if done.is_not_finite[0] and not report.first_not_finite_on_backend:
        report.first_not_finite_on_backend = step.name
    if done.is_not_finite[1] and not report.first_not_finite_on_reference:
        report.first_not_finite_on_reference = step.name
    result = next((result for result in report.results if result.id == step.id), None)
    if result is None:
        op_name = piece.nodes[0].label if len(piece.nodes) == 1 else "layer"
        result = report.results.add(
            id=step.id, op_name=op_name, status=step.status, message=step.message, phase=verdict.phase
        )
    if has_failed(step) and not result.HasField("failed_occurrence"):
        result.status, result.message, result.phase = step.status, step.message, verdict.phase
        result.failed_occurrence, result.stderr = len(result.occurrences), as_text(verdict.stderr)
    if figures:
        result.max_abs_error = max(result.max_abs_error, step.isolated.max_abs_error)
    result.runs.add(status=step.status, occurrence=len(result.occurrences))
    result.occurrences.add(model=model, location=step.name, status=step.status, ops=ops_of(piece))
