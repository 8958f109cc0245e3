"""The `check` ops and custom calls, with upstream's tolerances."""

from typing import Any

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from stablehlo_translate.ir import error_at, string_attribute

from .printer import format_element

_OP_TOLERANCE, _OP_ULPS = 1e-4, 1
_CUSTOM_CALL_TOLERANCES = {"check.expect_almost_eq": 1e-3, "check.eq": 1e-4}
_CUSTOM_CALL_ULPS = 3

CHECKS = frozenset(
    {
        "check.eq",
        "check.expect_almost_eq",
        "check.expect_almost_eq_const",
        "check.expect_close",
        "check.expect_eq",
        "check.expect_eq_const",
        "check.expect_serialized_eq",
    }
)


def name_of(op: ir.Operation) -> str:
    """The op's name; of a custom call, its target."""
    return string_attribute(op, "call_target_name") if op.name == "stablehlo.custom_call" else op.name


def check(op: ir.Operation, actual: NDArray[Any], expected: NDArray[Any]) -> None:
    """Raise an error at `op` unless the values agree as it demands."""
    name = name_of(op)
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        found, wanted = (f"{array.dtype}{list(array.shape)}" for array in (actual, expected))
        raise error_at(op, f"{name} failed: the types differ: {found} (actual) vs {wanted} (expected)")
    is_float = "float" in actual.dtype.name or actual.dtype.kind == "c"
    is_call = op.name == "stablehlo.custom_call"
    pairs = (
        [(actual.real, expected.real), (actual.imag, expected.imag)]
        if actual.dtype.kind == "c"
        else [(actual, expected)]
    )
    if name == "check.expect_close" and is_float:
        most = _CUSTOM_CALL_ULPS if is_call else _ulp_bound(op, "max_ulp_difference", _OP_ULPS)
        least = _ulp_bound(op, "min_ulp_difference", 0)
        distance = np.maximum.reduce([_ulps(*pair) for pair in pairs])
        wrong = (distance > most) | (distance < least)
        allowed = f"a tolerance of {least} to {most} ULP" if least else f"a tolerance of {most} ULP"
    elif is_float and ("almost" in name or name == "check.eq"):
        tolerance = _CUSTOM_CALL_TOLERANCES[name] if is_call else _number(op, "tolerance", _OP_TOLERANCE)
        wrong = np.logical_or.reduce([_differ(*pair, tolerance) for pair in pairs])
        allowed = f"tolerance {tolerance:g}"
    else:
        wrong = np.logical_or.reduce(
            [_differ(*pair, 0.0) if is_float else pair[0] != pair[1] for pair in pairs]
        )
        allowed = "tolerance 0"
    if not wrong.any():
        return
    index = np.unravel_index(np.argmax(wrong), actual.shape)
    found, wanted = (format_element(array[index], op.operands[0].type) for array in (actual, expected))
    raise error_at(
        op,
        f"{name} failed: Element values don't match with {allowed}: {found} (actual) vs {wanted} (expected) "
        f"at index {list(map(int, index))}; {np.count_nonzero(wrong)} of {actual.size} differ",
    )


def _number(op: ir.Operation, name: str, default: float) -> float:
    attribute = op.attributes.get(name)
    if attribute is None:
        return default
    if not isinstance(attribute, ir.FloatAttr | ir.IntegerAttr):
        raise error_at(op, f"'{name}' must be a number, found {attribute}")
    return attribute.value


def _ulp_bound(op: ir.Operation, name: str, default: int) -> int:
    """Read a bound in ULPs as unsigned. A number written without a type is an i64, which reads as signed."""
    return int(_number(op, name, default)) % 2**64


def _differ(actual: NDArray[Any], expected: NDArray[Any], tolerance: float) -> NDArray[np.bool_]:
    with np.errstate(all="ignore"):
        a, b = actual.astype(np.float64), expected.astype(np.float64)
        return np.asarray(~((a == b) | (np.isnan(a) & np.isnan(b)) | (np.abs(a - b) <= tolerance)))


def _ulps(actual: NDArray[Any], expected: NDArray[Any]) -> NDArray[np.uint64]:
    """How many floats lie between each pair of elements; the largest uint64 if just one is not finite."""
    with np.errstate(all="ignore"):
        # Without its sign, a float's bits count the floats below it.
        a, b = (
            np.asarray(np.abs(array)).view(f"u{array.itemsize}").astype(np.uint64)
            for array in (actual, expected)
        )
        x, y = actual.astype(np.float64), expected.astype(np.float64)
        distance = np.where(np.signbit(x) == np.signbit(y), np.maximum(a, b) - np.minimum(a, b), a + b)
    unlike = np.where(_differ(actual, expected, 0.0), np.iinfo(np.uint64).max, np.uint64(0))
    return np.where(np.isfinite(x) & np.isfinite(y), distance, unlike)
