"""Elementwise ops whose results are exact, or rounded once."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...ir import is_resource, to_numpy
from ..definitions import DEFINITIONS, CannotEvaluateError, Kind, defines, elementwise
from ..evaluation import Op
from ..numbers import Array, convert, native, total_order, with_precision

_AS_IN_NUMPY: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "add": np.add,
    "ceil": np.ceil,
    "floor": np.floor,
    "imag": np.imag,
    "is_finite": np.isfinite,
    "multiply": np.multiply,
    "negate": np.negative,
    "real": np.real,
    "round_nearest_even": np.rint,
    "sqrt": np.sqrt,
    "subtract": np.subtract,
    "chlo.conj": np.conj,
    "chlo.is_inf": np.isinf,
    "chlo.is_neg_inf": np.isneginf,
    "chlo.is_pos_inf": np.isposinf,
    "chlo.square": np.square,
}
_DIRECTIONS = {name.upper(): getattr(operator, name) for name in ("eq", "ne", "ge", "gt", "le", "lt")}


def as_in_numpy(functions: Mapping[str, Callable[..., Any]], kind: Kind) -> None:
    for name, function in functions.items():
        elementwise(name, kind)(lambda _, *operands, function=function: function(*operands))


as_in_numpy(_AS_IN_NUMPY, "arithmetic")


@elementwise("divide")
def divide(_: Op, lhs: Array, rhs: Array) -> Array:
    if lhs.dtype.kind in "fc":
        return np.asarray(lhs / rhs)
    # Towards zero. A divisor of zero is an error with an open result; this gives all ones.
    return np.where(rhs == 0, ~np.zeros_like(lhs), (lhs - np.fmod(lhs, rhs)) // rhs)


@elementwise("remainder")
def remainder(_: Op, lhs: Array, rhs: Array) -> Array:
    if lhs.dtype.kind == "c":
        raise CannotEvaluateError("the spec does not define the remainder of complex numbers")
    return np.where((rhs == 0) & (lhs.dtype.kind != "f"), lhs, np.fmod(lhs, rhs))


@elementwise("fma", "function")
def fma(_: Op, a: Array, b: Array, c: Array) -> Array:
    return np.asarray(a * b + c)


@elementwise("maximum")
def maximum(_: Op, lhs: Array, rhs: Array) -> Array:
    return _with_zeros_ordered(np.maximum(lhs, rhs), lhs, rhs, np.logical_and)


@elementwise("minimum")
def minimum(_: Op, lhs: Array, rhs: Array) -> Array:
    return _with_zeros_ordered(np.minimum(lhs, rhs), lhs, rhs, np.logical_or)


def _with_zeros_ordered(result: Array, lhs: Array, rhs: Array, is_negative: np.ufunc) -> Array:
    """IEEE 754 puts -0 below +0, and numpy does not."""
    if lhs.dtype.kind != "f" or not (are_equal := lhs == rhs).any():
        return result
    return np.where(
        are_equal, np.where(is_negative(np.signbit(lhs), np.signbit(rhs)), -abs(lhs), abs(lhs)), result
    )


@elementwise("clamp")
def clamp(op: Op, min_: Array, operand: Array, max_: Array) -> Array:
    return minimum(op, maximum(op, operand, min_), max_)


@elementwise("compare")
def compare(op: Op, lhs: Array, rhs: Array) -> Array:
    if op.choice("compare_type") == "TOTALORDER" and lhs.dtype.kind == "f":
        lhs, rhs = total_order(lhs), total_order(rhs)
    return np.asarray(_DIRECTIONS[op.choice("comparison_direction")](lhs, rhs))


@elementwise("select", "move")
def select(_: Op, pred: Array, on_true: Array, on_false: Array) -> Array:
    return np.where(pred, on_true, on_false)


@elementwise("sign")
def sign(_: Op, operand: Array) -> Array:
    if operand.dtype.kind == "c":
        return np.where(np.isnan(operand), complex(np.nan, np.nan), np.sign(operand))
    return np.where(operand == 0, operand, np.sign(operand))


@elementwise("round_nearest_afz")
def round_nearest_afz(_: Op, operand: Array) -> Array:
    whole = np.trunc(operand)
    return np.where(np.abs(operand - whole) >= 0.5, whole + np.sign(operand), whole)


@elementwise("complex")
def complex_(_: Op, lhs: Array, rhs: Array) -> Array:
    # Not `lhs + 1j * rhs`, which turns an infinite part into NaN.
    result = np.empty(np.broadcast_shapes(lhs.shape, rhs.shape), np.result_type(lhs, np.complex64))
    result.real, result.imag = lhs, rhs
    return result


@elementwise("convert", "own")
def convert_(op: Op, operand: Array) -> Array:
    return op.rounded(operand)


@elementwise("reduce_precision", "own")
def reduce_precision(op: Op, operand: Array) -> Array:
    operand = convert(operand, op.dtype if op.dtype.itemsize > 1 else native(op.dtype))
    return op.rounded(with_precision(operand, op.integer("exponent_bits"), op.integer("mantissa_bits")))


@elementwise("constant chlo.constant arith.constant", "own")
def constant(op: Op) -> Array:
    value = op.operation.attributes["value"]
    # A weight that stays in its file must not be kept.
    return to_numpy(value) if is_resource(value) else op.once("value", lambda _: to_numpy(value))


@defines("chlo.constant_like")
def constant_like(op: Op, operand: Array) -> Array:
    value: Any = op.operation.attributes["value"]
    return np.broadcast_to(op.rounded(np.array(value.value)), operand.shape)


def _broadcasting(name: str) -> None:
    """Define `chlo.broadcast_NAME`, whose `broadcast_dimensions` place the operand of the lower rank."""

    def broadcast(op: Op, *operands: Array) -> Array:
        rank, dimensions = max(operand.ndim for operand in operands), op.integers("broadcast_dimensions")
        added = [axis for axis in range(rank) if axis not in dimensions]
        operands = tuple(
            np.expand_dims(own, added) if dimensions and own.ndim < rank else own for own in operands
        )
        plain = DEFINITIONS.get(f"stablehlo.{name}") or DEFINITIONS[f"chlo.{name}"]
        results: Array = op.process.by_definition(plain, op, np.broadcast_arrays(*operands))[0]
        return results

    defines(f"chlo.broadcast_{name}")(broadcast)


for (
    _name
) in """add and atan2 compare complex divide maximum minimum multiply next_after or polygamma power remainder
    select shift_left shift_right_arithmetic shift_right_logical subtract xor zeta""".split():  # noqa: SIM905
    _broadcasting(_name)
