"""How a run failed and where its result is wrong, as a report records it."""

from typing import Any

from stablehlo_translate.schemas import report_pb2

from ..execution.trials import Verdict
from ..reports import as_text
from ..tensors import Comparison


def run_of(verdict: Verdict, **inputs: Any) -> report_pb2.Run:
    """One run, with its figures if it failed. `inputs` are the fields that say what it ran on."""
    if not verdict.failed:
        return report_pb2.Run(status=verdict.status, **inputs)
    return report_pb2.Run(
        status=verdict.status,
        message=as_text(verdict.message),
        max_abs_error=verdict.comparison.max_abs_error,
        max_rel_error=verdict.comparison.max_rel_error,
        mismatch=mismatch_of(verdict.comparison),
        **inputs,
    )


def mismatch_of(comparison: Comparison) -> report_pb2.Mismatch | None:
    if (error_map := comparison.error_map) is None:
        return None
    worst = (
        report_pb2.Element(
            index=wrong.position, expected=wrong.expected, found=wrong.found, allowed_error=wrong.allowed
        )
        for wrong in comparison.worst
    )
    shares = (float(f"{share:.2g}") for share in error_map.shares)
    return report_pb2.Mismatch(
        result=comparison.result, shape=error_map.shape, worst=worst, shares=shares, columns=error_map.columns
    )
