"""Where a result is wrong, as a report records it."""

from stablehlo_translate.schemas import report_pb2

from ..tensors import Comparison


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
