"""The results that the spec leaves to the backend, and that therefore cannot be wrong.

Overflow, division by zero and the like are errors, whose outcome the spec's section "Errors" leaves open.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...tensors.dtypes import Arrays, float_limits, integer_range, is_inexact, kind_of, widened

_OVERFLOWING: dict[str, Any] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "negate": np.negative,
    "abs": np.abs,
    "power": np.power,
    "chlo.square": np.square,
}


def may_be_open(name: str, operand: np.dtype[Any], result: np.dtype[Any]) -> bool:
    """Whether this elementwise op can have results that the spec leaves open."""
    if name == "convert":
        return kind_of(result) != "bool" and not _holds_the_range_of(result, operand)
    if kind_of(result) == "integer":
        return name in (*_OVERFLOWING, "divide", "remainder") or name.startswith("shift")
    return name == "remainder"


def open_elements(name: str, operands: Arrays, result: np.dtype[Any], *, wraps: bool) -> NDArray[np.bool_]:
    """A mask of the elements of an elementwise op's result that the spec leaves open.

    With `wraps`, unsigned integers must wrap around, as random generators need.
    """
    first, last = widened(operands[0]), widened(operands[-1])
    must_wrap = wraps and result.name.startswith("uint") and not is_inexact(operands[0].dtype)
    if name == "convert":
        return np.zeros(first.shape, bool) if must_wrap else ~_can_hold(result, first.real)
    if is_inexact(result):
        # A backend may find a remainder from the rounded quotient, which near a whole number is one off.
        quotient, eps = np.abs(first / last), float(float_limits(result).eps)
        distance = np.abs(quotient - np.rint(quotient))
        is_near = (distance <= 2 * eps * quotient) & ((distance > 0) | (quotient * eps > 0.25))
        return np.asarray((is_near | np.isinf(last)) & np.isfinite(first))
    lowest, highest = integer_range(result)
    if name.startswith("shift"):
        return np.asarray((last < 0) | (last >= (highest - lowest).bit_length()))
    if name in ("divide", "remainder"):
        return np.asarray((last == 0) | ((first == lowest) & (last == -1)))
    if must_wrap:
        return np.zeros(first.shape, bool)
    # A 64-bit result near the end of its range cannot be told from one beyond it, so both count as open.
    exact = _OVERFLOWING[name](*(widened(operand).astype(np.float64) for operand in operands))
    margin = 4096 if highest > 2**53 else 0
    is_open = ~((exact >= lowest + margin * (lowest < 0)) & (exact <= highest - margin))
    if margin and name == "subtract" and not lowest:
        is_open |= first < last
    return np.asarray(is_open | (last < 0) if name == "power" else is_open)


def _holds_the_range_of(dtype: np.dtype[Any], other: np.dtype[Any]) -> bool:
    if is_inexact(other):
        return (
            is_inexact(dtype)
            and dtype.itemsize > 1
            and float(float_limits(dtype).max) >= float(float_limits(other).max)
        )
    return bool(
        _can_hold(
            dtype, np.array(integer_range(other), object).astype(np.uint64 if other.kind == "u" else np.int64)
        ).all()
    )


def _can_hold(dtype: np.dtype[Any], values: NDArray[Any]) -> NDArray[np.bool_]:
    if not is_inexact(dtype):
        whole, (lowest, highest) = (
            np.trunc(values) if values.dtype.kind == "f" else values,
            integer_range(dtype),
        )
        return np.asarray((whole >= lowest) & (whole < highest + 1))
    limits = float_limits(dtype)
    is_in_range = (values >= float(limits.min)) & (values <= float(limits.max))
    # The smallest floats lack infinities, and some lack NaN.
    back = values.astype(limits.dtype).astype(np.float64)
    return np.asarray(
        is_in_range | (np.isinf(values) & (back == values)) | (np.isnan(values) & np.isnan(back))
    )
