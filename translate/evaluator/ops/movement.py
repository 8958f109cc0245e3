"""Ops that only place elements, or make them from their positions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ir import error_at, shape_of
from ...ir.types import bounded_shape
from ..definitions import defines
from ..evaluation import Op
from ..numbers import Array, sliced


def padded(
    operand: Array, value: Any, low: Sequence[int], high: Sequence[int], interior: Sequence[int]
) -> Array:
    """The spec's `pad`. Negative padding removes elements."""
    if not any((*low, *high, *interior)):
        return operand
    shape, sources, targets = [], [], []
    for size, before, after, gap in zip(operand.shape, low, high, interior, strict=True):
        step = gap + 1
        shape.append(max(0, before + size + max(size - 1, 0) * gap + after))
        # The elements that land within the result.
        first = max(0, -(before // step))
        count = max(0, min(size, -((before - shape[-1]) // step)) - first)
        sources.append(slice(first, first + count))
        targets.append(slice(before + first * step, before + (first + count) * step, step))
    result = np.full(shape, value, operand.dtype)
    result[tuple(targets)] = operand[tuple(sources)]
    return result


@defines("pad", "move")
def pad(op: Op, operand: Array, padding_value: Array) -> Array:
    return padded(
        operand,
        padding_value,
        *map(op.integers, ("edge_padding_low", "edge_padding_high", "interior_padding")),
    )


@defines("dynamic_pad", "move")
def dynamic_pad(_: Op, operand: Array, padding_value: Array, *sides: Array) -> Array:
    return padded(operand, padding_value, *(side.tolist() for side in sides))


@defines("broadcast_in_dim dynamic_broadcast_in_dim", is_elementwise=True)
def broadcast_in_dim(op: Op, operand: Array, output_dimensions: Array | None = None) -> Array:
    if not op.shape:
        return operand
    dimensions, shape = (
        op.integers("broadcast_dimensions"),
        list(op.shape if output_dimensions is None else output_dimensions.tolist()),
    )
    for size, axis in zip(operand.shape, dimensions, strict=True):
        shape[axis] = size if shape[axis] < 0 else shape[axis]
    added = [axis for axis in range(len(shape)) if axis not in dimensions]
    return np.broadcast_to(np.expand_dims(operand.transpose(np.argsort(dimensions)), added), shape)


@defines("broadcast")
def broadcast(op: Op, operand: Array) -> Array:
    return np.broadcast_to(operand, (*op.integers("broadcast_sizes"), *operand.shape))


@defines("reshape", is_elementwise=True)
def reshape(op: Op, operand: Array) -> Array:
    is_scalar = op.once("is_scalar", lambda own: not op.shape and not shape_of(own.operands[0].type))
    return operand if is_scalar else operand.reshape(op.shape)


@defines("dynamic_reshape")
def dynamic_reshape(_: Op, operand: Array, output_shape: Array) -> Array:
    return operand.reshape(output_shape.tolist())


@defines("transpose")
def transpose(op: Op, operand: Array) -> Array:
    return operand.transpose(op.integers("permutation"))


@defines("reverse")
def reverse(op: Op, operand: Array) -> Array:
    return np.flip(operand, tuple(op.integers("dimensions")))


@defines("concatenate", "move")
def concatenate(op: Op, *inputs: Array) -> Array:
    return np.concatenate(inputs, op.integer("dimension"))


@defines("slice")
def slice_(op: Op, operand: Array) -> Array:
    return sliced(operand, map(slice, *map(op.integers, ("start_indices", "limit_indices", "strides"))))


@defines("real_dynamic_slice")
def real_dynamic_slice(_: Op, operand: Array, *bounds: Array) -> Array:
    return sliced(operand, map(slice, *(bound.tolist() for bound in bounds)))


@defines("iota dynamic_iota")
def iota(op: Op, output_shape: Array | None = None) -> Array:
    shape, axis = op.shape if output_shape is None else output_shape.tolist(), op.integer("iota_dimension")
    along = op.rounded(np.arange(shape[axis]))
    return np.broadcast_to(along.reshape(shape[axis], *[1] * (len(shape) - axis - 1)), shape)


@defines("get_dimension_size")
def get_dimension_size(op: Op, operand: Array) -> Array:
    return np.array(operand.shape[op.integer("dimension")], op.dtype)


@defines("set_dimension_size")
def set_dimension_size(op: Op, operand: Array, size: Array) -> Array:
    """A value of bounded size is held at its true size."""
    bound = bounded_shape(op.operation.result.type)[op.integer("dimension")]
    if not 0 <= int(size) <= (operand.shape[op.integer("dimension")] if bound is None else bound):
        raise error_at(op.operation, f"the size {int(size)} is negative, or beyond the bound")
    none = [0] * operand.ndim
    change = [
        int(size) - own if axis == op.integer("dimension") else 0 for axis, own in enumerate(operand.shape)
    ]
    return padded(operand, np.zeros((), operand.dtype), none, change, none)
