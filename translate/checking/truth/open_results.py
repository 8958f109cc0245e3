"""The results that the spec leaves to the backend, and that therefore cannot be wrong.

Overflow, division by zero and the like are errors, whose outcome the spec's section "Errors" leaves open.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...evaluator.definitions import DEFINITIONS
from ...evaluator.evaluation import Op
from ...evaluator.ops.indexing import scatter_targets
from ...evaluator.ops.sorting import comes_first
from ...tensors.dtypes import Arrays, float_limits, integer_range, is_inexact, kind_of, widened
from ...tensors.lazy import blocks
from .subjects import Subject, as_subject
from .sums import of_magnitudes

_OVERFLOWING: dict[str, Any] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "negate": np.negative,
    "abs": np.abs,
    "power": np.power,
    "chlo.square": np.square,
}


_IDENTITIES = {"add": 0, "multiply": 1, "xor": 0}


def open_mask(op: Op, operands: Arrays, value: NDArray[Any], *, wraps: bool) -> NDArray[np.bool_]:
    """A mask of the elements where any result is right. `value` is the first result, to which it broadcasts.

    With `wraps`, unsigned integers must wrap around, as random generators need.
    """
    subject = as_subject(op)
    if subject.combiner in _IDENTITIES and any(
        operands[position] != _IDENTITIES[subject.combiner] for position in subject.initial_values
    ):
        # A backend may fold it in any number of times.
        return np.array(True)
    if subject.name == "scatter" and subject.combiner in ("pick", "other"):
        count = len(operands) // 2
        targets = scatter_targets(op, value.shape, operands[count], operands[count + 1].shape)
        return np.asarray(np.bincount(targets[targets >= 0], minlength=value.size).reshape(value.shape) > 1)
    if subject.name == "reduce_precision" and not op.integer("mantissa_bits"):
        # With no mantissa, a NaN has the bits of an infinity.
        return np.asarray(np.isnan(operands[0]))
    if subject.name == "cholesky":
        triangle = np.tri(value.shape[-1], dtype=bool)
        return np.asarray(
            ~(triangle if op.flag("lower") else triangle.T) | np.isnan(value).any((-1, -2), keepdims=True)
        )
    if subject.name == "convert" and operands[0].dtype.kind == "c" and value.dtype.kind != "c":
        operands = [operands[0].real]
    if subject.kind != "exact" and len(operands) and operands[0].dtype.kind == "c":
        return np.asarray(~np.isfinite(value) | _on_a_branch_cut(subject.name, operands, value))
    if subject.kind in ("sum", "product"):
        return _may_leave_its_range(op, operands)
    is_open = _by_element(subject, operands, value, wraps)
    if subject.name in ("negate", "imag") and value.dtype.name == "float8_e8m0fnu":
        # That type has no sign and no zero.
        return np.array(True)
    if subject.kind in ("arithmetic", "function") and kind_of(value.dtype) == "float" and value.itemsize == 1:
        lacks_nan, definition = (
            not np.isnan(np.array(np.nan).astype(value.dtype)),
            DEFINITIONS.get(subject.op.name),
        )
        if lacks_nan and definition and subject.is_elementwise and subject.name != "convert":
            is_open = is_open | np.isnan(
                definition.function(op, *(own.astype(np.float64) for own in operands))
            )
        # Most of these types have no infinity, and then nothing says what an overflow gives.
        return np.asarray(
            is_open | ~(np.abs(value.astype(np.float32)) < float(float_limits(value.dtype).max))
        )
    return is_open


def tie_runs(op: Op, results: Arrays) -> NDArray[Any] | None:
    """For a sort's results: a number shared by each run of neighbours whose order is open, if any is."""
    axis = op.integer("dimension", -1)
    rows = [np.moveaxis(result, axis, -1) for result in results]
    earlier, later = [row[..., :-1] for row in rows], [row[..., 1:] for row in rows]
    before, after = comes_first(op, earlier, later), comes_first(op, later, earlier)
    # A comparator such as >= puts each of two equal values first, so even a stable sort may swap them.
    is_tie = before & after if op.flag("is_stable") else before == after
    return np.moveaxis(np.insert(~is_tie, 0, False, -1).cumsum(-1), -1, axis) if is_tie.any() else None


def _on_a_branch_cut(name: str, operands: Arrays, value: NDArray[Any]) -> NDArray[np.bool_]:
    """Where a complex function jumps, and the spec does not say which side counts."""
    if name == "atan2":
        squares = operands[0] ** 2 + operands[1] ** 2
        return np.asarray(np.isclose(np.abs(value.real), np.pi) | ((squares.imag == 0) & (squares.real < 0)))
    if name in ("cbrt", "log", "log2", "log_plus_one", "power", "rsqrt", "sqrt"):
        base = operands[0]
        return np.asarray((base.imag == 0) & np.signbit(base.imag) & (base.real < -(name == "log_plus_one")))
    return np.array(False)


def _may_leave_its_range(op: Op, operands: Arrays) -> NDArray[np.bool_]:
    """Where some order of the terms overflows or underflows. A float sum's tolerance sees to that."""
    is_sum, kind = as_subject(op).kind == "sum", kind_of(op.dtype)
    if kind == "bool" or (is_sum and kind != "integer"):
        return np.array(False)
    if is_sum:
        return np.asarray(of_magnitudes(op, operands) >= integer_range(op.dtype)[1])
    largest = of_magnitudes(op, operands, lambda sizes: np.where((sizes > 1) & (sizes < np.inf), sizes, 1))
    if kind == "integer":
        return np.asarray(largest >= integer_range(op.dtype)[1])
    smallest = of_magnitudes(op, operands, lambda sizes: np.where((sizes > 0) & (sizes < 1), sizes, 1))
    limits = float_limits(op.dtype)
    return np.asarray((largest > float(limits.max)) | (smallest < float(limits.smallest_normal)))


def _by_element(subject: Subject, operands: Arrays, value: NDArray[Any], wraps: bool) -> NDArray[np.bool_]:
    if not (subject.is_elementwise and _may_be_open(subject.name, operands[0].dtype, value.dtype)):
        return np.array(False)
    flat, is_open = [operand.reshape(-1) for operand in operands], np.empty(value.size, bool)
    for block in blocks(value.size):
        is_open[block] = _open_elements(
            subject.name, [operand[block] for operand in flat], value.dtype, wraps
        )
    return is_open.reshape(value.shape)


def _may_be_open(name: str, operand: np.dtype[Any], result: np.dtype[Any]) -> bool:
    """Whether this elementwise op can have results that the spec leaves open."""
    if name == "convert":
        return kind_of(result) != "bool" and not _holds_the_range_of(result, operand)
    if kind_of(result) == "integer":
        return name in (*_OVERFLOWING, "divide", "remainder") or name.startswith("shift")
    return name == "remainder"


def _open_elements(name: str, operands: Arrays, result: np.dtype[Any], wraps: bool) -> NDArray[np.bool_]:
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
