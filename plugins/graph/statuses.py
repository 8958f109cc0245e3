"""Marks ops and calls with their statuses in a check."""

import math
from collections.abc import Sequence

from stablehlo_translate.ir import shorten
from stablehlo_translate.reports import status_of
from stablehlo_translate.schemas import report_pb2

from .colours import CALLEE_FAILED, CULPRIT, FAILS_ELSEWHERE, NOT_RUN, TO_THE_CULPRIT, is_failure
from .model import Box, OpStatus
from .placing import OpResult, Placed

_MOST_NAMED = 3


def mark_statuses(placed: Placed, last_phase: str) -> None:
    for box, findings in placed.ops.items():
        _mark(box, findings, last_phase)
    for box in dict.fromkeys([*placed.calls, *placed.guessed_calls]):
        if box.verdict is None or any(finding.is_culprit for finding in placed.calls[box]):
            _mark_call(box, placed.calls[box], placed.guessed_calls[box])


def _mark_call(box: Box, findings: Sequence[OpResult], guessed: Sequence[OpResult]) -> None:
    """Mark a call by the occurrences that it runs, which leads from the entry function to a failure."""
    failed = [own for own in (*findings, *guessed) if own.is_culprit or is_failure(status_at(own))]
    if any(finding.is_culprit for finding in failed):
        status = TO_THE_CULPRIT
    elif failed:
        status = CALLEE_FAILED
    elif findings and all(status_at(finding) == "PASSED" for finding in findings):
        status = "PASSED"
    else:
        return
    box.verdict = OpStatus(status, None, step=next((own.step.name for own in failed if own.step), ""))
    is_guess = failed and all(finding in guessed for finding in failed)
    box.attributes.pop("check status", None)
    box.attributes = {
        "check status": status + (", in this call or another" if is_guess else "")
    } | box.attributes


def _mark(box: Box, findings: Sequence[OpResult], last_phase: str) -> None:
    """Mark a box with the worst finding that ran. An op in a function has a finding for each call."""
    rated = [(status_at(finding), finding) for finding in findings]
    status, worst = min(
        rated,
        key=lambda pair: (
            not pair[1].is_culprit,
            not is_failure(pair[0]),
            pair[0] in (NOT_RUN, FAILS_ELSEWHERE),
        ),
    )
    box.attributes = _calls_that_fail(rated) | box.attributes
    if worst.step is not None:
        _mark_with_step(box, status, worst.step, is_culprit=worst.is_culprit)
        return
    result = worst.result
    has_figures = status == status_of(result)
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


def _calls_that_fail(rated: Sequence[tuple[str, OpResult]]) -> dict[str, str]:
    """A function is drawn once, so an op that fails in only some of its calls says in which."""
    uses = {id(finding.occurrence): (status, finding) for status, finding in rated}.values()
    failed = [finding.occurrence for status, finding in uses if is_failure(status)]
    if not 0 < len(failed) < len(uses):
        return {}
    names = ", ".join(place.calls[-1] if place.calls else place.location for place in failed[:_MOST_NAMED])
    return {"check fails in": shorten(f"{len(failed)} of its {len(uses)} uses: {names}")}


def _mark_with_step(box: Box, status: str, step: report_pb2.Step, *, is_culprit: bool) -> None:
    """Give an op the verdict of its step. The few ops that fail by themselves stand out."""
    error = step.isolated.relative_error if step.HasField("isolated") else None
    box.verdict = OpStatus(
        CULPRIT if is_culprit else status, math.inf if step.isolated.not_finite else error, step=step.name
    )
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


def status_at(finding: OpResult) -> str:
    occurrence, result = finding.occurrence, finding.result
    status = status_of(result)
    if not occurrence.status:
        # An older report, of a check that ran only the first occurrence.
        is_unproven = status == "PASSED" and result.phase == "compare" and occurrence != result.occurrences[0]
        return NOT_RUN if is_unproven else status
    if is_failure(status) and not result.HasField("failed_occurrence"):
        return status
    if occurrence.status == report_pb2.NOT_RUN:
        return FAILS_ELSEWHERE if is_failure(status) else NOT_RUN
    return status_of(occurrence)
