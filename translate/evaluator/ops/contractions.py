"""Dots and convolutions. Each sums its products in at least f32, and rounds the sum once."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from jaxlib.mlir._mlir_libs import _chlo, _stablehlo

from ...ir import string_attribute
from ...ir.ops.contractions import algorithm_of
from ...tensors import kind_of
from ..definitions import defines
from ..evaluation import Op
from ..numbers import Array, DType, convert, native, num_bits, wider, with_precision
from .movement import padded
from .reductions import windows

_BLOCK_ELEMENTS = 1 << 21
"""How much of an operand is widened or unfolded at a time."""
_FEW_TERMS = 4
_MOST_LONG_PRODUCTS = 100_000_000
"""The most products that are summed in `longdouble`, which has no fast library. More are summed in f64."""


def _rounded_operands(op: Op, lhs: Array, rhs: Array) -> list[Array]:
    """The operands in the precision that the dot's algorithm, or the run's mode, gives them."""
    mode = op.process.mode
    if mode.dot_bits:
        bits = [mode.dot_bits(op.operation)] * 2
    elif (algorithm := op.once("algorithm", algorithm_of)) and mode.held(op.dtype) == op.dtype:
        bits = list(algorithm.operand_bits)
    else:
        return [lhs, rhs]
    return [
        own
        if count is None or kind_of(own.dtype) != "float"
        else with_precision(convert(own, native(own.dtype)), 99, count)
        for own, count in zip((lhs, rhs), bits, strict=True)
    ]


def _summing_type(op: Op, lhs: Array, rhs: Array, terms: int, products: int) -> DType:
    dtype: DType = np.result_type(op.working(), *map(op.working, op.written.operand_dtypes[:2]))
    if op.working().kind in "iu":
        # The library's floats are far quicker, and exact as long as no sum needs more than their 53 bits.
        is_exact = num_bits(lhs.dtype) + num_bits(rhs.dtype) + terms.bit_length() <= 53
        return np.dtype(np.float64 if is_exact else np.int64)
    if dtype in (np.longdouble, np.clongdouble) and products > _MOST_LONG_PRODUCTS:
        return np.dtype(np.complex128 if dtype.kind == "c" else np.float64)
    return dtype


def _finished(op: Op, sums: Array) -> Array:
    return op.rounded(sums.astype(np.int64) if op.working().kind in "iu" else sums)


def _dot(
    op: Op, lhs: Array, rhs: Array, batching: Sequence[Sequence[int]], contracting: Sequence[Sequence[int]]
) -> Array:
    """The spec's `dot_general`, before rounding. Each of the lists has the lhs's axes and then the rhs's."""
    matrices, free = [], []
    for operand, batch, summed in zip((lhs, rhs), batching, contracting, strict=True):
        groups = (batch, [axis for axis in range(operand.ndim) if axis not in (*batch, *summed)], summed)
        sizes = [[operand.shape[axis] for axis in group] for group in groups]
        matrices.append(
            operand.transpose([axis for group in groups for axis in group]).reshape(
                list(map(math.prod, sizes))
            )
        )
        free += sizes[1]
    (count, rows, terms), columns = matrices[0].shape, matrices[1].shape[1]
    dtype = _summing_type(op, lhs, rhs, terms, count * rows * terms * columns)
    left, result = convert(matrices[0], dtype), np.empty((count, rows, columns), dtype)
    step = max(64, _BLOCK_ELEMENTS // max(1, count * terms))
    for block in (slice(start, start + step) for start in range(0, columns, step)):
        right = convert(matrices[1][:, block], dtype)
        if terms <= _FEW_TERMS:
            # One by one, as the spec writes it, so that the last bits do not depend on the library.
            result[..., block] = sum(
                _product(left[..., term, None], right[:, None, :, term]) for term in range(terms)
            )
        else:
            np.matmul(_dense(left), _dense(right).swapaxes(1, 2), out=result[..., block])
    return result.reshape([*(lhs.shape[axis] for axis in batching[0]), *free])


def _product(lhs: Array, rhs: Array) -> Array:
    """A product that is rounded once. A complex one has sums in it."""
    return np.asarray(
        np.multiply(lhs, rhs, dtype=wider(lhs.dtype) if lhs.dtype.kind == "c" else None), lhs.dtype
    )


def _dense(matrices: Array) -> Array:
    """Matrices that the linear algebra library takes. Others get a slow loop."""
    return matrices if min(matrices.strides[1:]) == matrices.itemsize else np.ascontiguousarray(matrices)


def _axes(numbers: Any, kind: str) -> list[list[int]]:
    return [getattr(numbers, f"{side}_{kind}_dimensions") for side in ("lhs", "rhs")]


@defines("dot_general")
def dot_general(op: Op, lhs: Array, rhs: Array) -> Array:
    numbers = op.numbers("dot_dimension_numbers", _stablehlo.DotDimensionNumbers)
    lhs, rhs = _rounded_operands(op, lhs, rhs)
    return _finished(op, _dot(op, lhs, rhs, _axes(numbers, "batching"), _axes(numbers, "contracting")))


@defines("dot")
def dot(op: Op, lhs: Array, rhs: Array) -> Array:
    lhs, rhs = _rounded_operands(op, lhs, rhs)
    return _finished(op, _dot(op, lhs, rhs, [[], []], [[lhs.ndim - 1], [0]]))


@defines("einsum unary_einsum", "arithmetic")
def einsum(op: Op, *operands: Array) -> Array:
    operands = tuple(convert(own, np.result_type(own, op.working())) for own in operands)
    return np.asarray(np.einsum(string_attribute(op.operation, "einsum_config"), *operands))


@defines("chlo.ragged_dot")
def ragged_dot(op: Op, lhs: Array, rhs: Array, group_sizes: Array) -> Array:
    """Each group of the lhs's ragged axis meets its own part of the rhs, or gives its own result."""
    numbers = op.numbers("ragged_dot_dimension_numbers", _chlo.RaggedDotDimensionNumbers)
    batching, contracting = _axes(numbers, "batching"), _axes(numbers, "contracting")
    (ragged,), (lhs, rhs) = numbers.lhs_ragged_dimensions, _rounded_operands(op, lhs, rhs)
    if ragged in batching[0]:
        return _finished(op, _dot(op, lhs, rhs, batching, contracting))
    free = [axis for axis in range(lhs.ndim) if axis not in (*batching[0], *contracting[0])]
    peers = contracting[0] if ragged in contracting[0] else free
    # The sizes may differ along the batch axes, and along those before the ragged one.
    outer = [*batching[0], *peers[: peers.index(ragged)]][: group_sizes.ndim - 1]
    ends = np.cumsum(group_sizes, -1, np.int64)
    groups = (np.arange(lhs.shape[ragged])[:, None] >= ends[..., None, :]).sum(-1)
    groups = np.expand_dims(
        groups.transpose(np.argsort([*outer, ragged])),
        [axis for axis in range(lhs.ndim) if axis not in (*outer, ragged)],
    )
    zero, indices = np.zeros((), lhs.dtype), range(group_sizes.shape[-1])
    if ragged in contracting[0]:
        others = [axis for axis in range(rhs.ndim) if axis not in (*batching[1], *contracting[1])]
        shared = groups.transpose([*batching[0], *contracting[0], *free]).squeeze(tuple(range(-len(free), 0)))
        of_rhs = shared.reshape(*shared.shape, *[1] * len(others)).transpose(
            np.argsort([*batching[1], *contracting[1], *others])
        )
        parts = [
            (np.where(groups == index, lhs, zero), np.where(of_rhs == index, rhs, np.zeros((), rhs.dtype)))
            for index in indices
        ]
        return _finished(op, np.stack([_dot(op, *part, batching, contracting) for part in parts]))
    (group_axis,) = numbers.rhs_group_dimensions
    batching[1], contracting[1] = (
        [axis - (axis > group_axis) for axis in axes] for axes in (batching[1], contracting[1])
    )
    of_rows = groups.transpose([*batching[0], *free, *contracting[0]]).squeeze(
        tuple(range(-len(contracting[0]), 0))
    )
    result = np.zeros((), op.working())
    for index in indices:
        part = _finished(op, _dot(op, lhs, rhs.take(index, group_axis), batching, contracting))
        result = np.where(
            of_rows.reshape(*of_rows.shape, *[1] * (part.ndim - of_rows.ndim)) == index,
            convert(part, op.working()),
            result,
        )
    return op.rounded(result)


@defines("convolution dynamic_conv")
def convolution(op: Op, lhs: Array, rhs: Array, padding: Array | None = None) -> Array:
    numbers = op.numbers("dimension_numbers", _stablehlo.ConvDimensionNumbers)
    lhs, rhs = _rounded_operands(op, lhs, rhs)
    # As [batch, *spatial, feature], and as [*spatial, input feature, output feature].
    lhs = lhs.transpose(
        numbers.input_batch_dimension, *numbers.input_spatial_dimensions, numbers.input_feature_dimension
    )
    rhs = rhs.transpose(
        *numbers.kernel_spatial_dimensions,
        numbers.kernel_input_feature_dimension,
        numbers.kernel_output_feature_dimension,
    )
    rhs = np.flip(
        rhs, tuple(axis for axis, is_reversed in enumerate(op.integers("window_reversal")) if is_reversed)
    )
    ones, terms = [1] * (lhs.ndim - 2), math.prod(rhs.shape[:-1])
    dtype = _summing_type(op, lhs, rhs, terms, abs(math.prod(op.shape)) * terms)
    pairs = op.integers("padding", [[0, 0]] * len(ones)) if padding is None else padding.tolist()
    low, high = np.array([[0, 0], *pairs, [0, 0]], int).T.tolist()
    gaps = [0, *(dilation - 1 for dilation in op.integers("lhs_dilation", ones)), 0]
    steps = ([1, *op.integers(name, ones), 1] for name in ("window_strides", "rhs_dilation"))
    view = windows(padded(convert(lhs, dtype), 0, low, high, gaps), [1, *rhs.shape[:-2], 1], *steps)
    result = _grouped_products(
        view, convert(rhs, dtype), op.integer("feature_group_count", 1), op.integer("batch_group_count", 1)
    )
    axes = [
        numbers.output_batch_dimension,
        *numbers.output_spatial_dimensions,
        numbers.output_feature_dimension,
    ]
    return _finished(op, result).transpose(np.argsort(axes))


def _grouped_products(view: Array, kernel: Array, feature_groups: int, batch_groups: int) -> Array:
    """Multiply each window by the kernel. A group of the features, or of the batch, meets its own filters."""
    rank, groups = kernel.ndim - 2, feature_groups * batch_groups
    places, terms, filters = (
        view.shape[1 : rank + 1],
        math.prod(kernel.shape[:-1]),
        kernel.shape[-1] // groups,
    )
    batch = view.shape[0] // batch_groups
    result = np.zeros((batch, *places, groups, filters), kernel.dtype)
    if result.size and terms:
        # As [batch, *places, batch group, feature group, *window, feature].
        view = np.moveaxis(view.squeeze((rank + 2, -1)), rank + 1, -1)
        view = view.reshape(batch_groups, batch, *view.shape[1:-1], feature_groups, kernel.shape[-2])
        view = np.moveaxis(view, (0, -2), (rank + 1, rank + 2))
        matrices = np.ascontiguousarray(kernel.reshape(terms, groups, filters).swapaxes(0, 1))
        for block in _blocks(result.shape[:-2], _BLOCK_ELEMENTS // (terms * groups)):
            rows = np.ascontiguousarray(view[block]).reshape(-1, groups, terms).swapaxes(0, 1)
            result[block] = np.matmul(rows, matrices).swapaxes(0, 1).reshape(result[block].shape)
    return result.reshape(batch, *places, groups * filters)


def _blocks(shape: Sequence[int], most: int) -> Iterator[tuple[slice, ...]]:
    """Cut a shape into blocks of at most `most` positions, or of one."""
    inner = math.prod(shape[1:])
    step = max(1, most // inner)
    for start in range(0, shape[0], step):
        for rest in _blocks(shape[1:], most) if inner > max(most, 1) else [()]:
            yield (slice(start, start + step), *rest)
