"""Ops that read or write at positions that their operands give."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jaxlib.mlir._mlir_libs import _stablehlo

from ...tensors import kind_of
from ..definitions import defines
from ..evaluation import Op
from ..numbers import Array, convert, native, sliding_windows
from .reductions import simple_combiner, windows_of

_FAR = 2**62
"""An index that is out of any range, but that an offset cannot make overflow."""


def _as_indices(array: Array) -> Array:
    array = convert(array, native(array.dtype))
    return (np.minimum(array, _FAR) if array.dtype == np.uint64 else array).astype(np.int64).clip(-_FAR, _FAR)


def _window(shape: Sequence[int], start_indices: Sequence[Array], sizes: Sequence[int]) -> tuple[Any, ...]:
    triples = zip(shape, start_indices, sizes, strict=True)
    starts = (min(max(int(start), 0), length - size) for length, start, size in triples)
    return (*(slice(start, start + size) for start, size in zip(starts, sizes, strict=True)), ...)


@defines("dynamic_slice")
def dynamic_slice(op: Op, operand: Array, *start_indices: Array) -> Array:
    return np.asarray(operand[_window(operand.shape, start_indices, op.integers("slice_sizes"))])


@defines("dynamic_update_slice", "move")
def dynamic_update_slice(_: Op, operand: Array, update: Array, *start_indices: Array) -> Array:
    result = operand.copy()
    result[_window(operand.shape, start_indices, update.shape)] = update
    return result


def _full_start_indices(
    indices: Array,
    rank: int,
    index_vector_dim: int,
    index_map: Sequence[int],
    batching: Iterable[tuple[int, int]],
) -> list[Array]:
    """For each axis of the operand, `full_start_index + full_batching_index` of every index vector."""
    vectors = _as_indices(indices)
    vectors = vectors[None] if index_vector_dim == indices.ndim else np.moveaxis(vectors, index_vector_dim, 0)
    starts = [np.zeros((), np.int64)] * rank
    for axis, component in zip(index_map, vectors, strict=True):
        starts[axis] = component
    positions = np.indices(vectors.shape[1:], sparse=True)
    for axis, indices_axis in batching:
        starts[axis] = positions[indices_axis - (indices_axis > index_vector_dim)]
    return [np.broadcast_to(start, vectors.shape[1:]) for start in starts]


def _batch_shape(indices: Array, index_vector_dim: int) -> list[int]:
    return [size for axis, size in enumerate(indices.shape) if axis != index_vector_dim]


@defines("gather dynamic_gather")
def gather(op: Op, operand: Array, start_indices: Array, slice_sizes: Array | None = None) -> Array:
    numbers = op.numbers("dimension_numbers", _stablehlo.GatherDimensionNumbers)
    sizes = op.integers("slice_sizes") if slice_sizes is None else slice_sizes.tolist()
    dropped = [*numbers.collapsed_slice_dims, *numbers.operand_batching_dims]
    batch = _batch_shape(start_indices, numbers.index_vector_dim)
    shape = [*batch, *(size for axis, size in enumerate(sizes) if axis not in dropped)]
    if operand.size and all(shape) and operand.ndim:
        batching = zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True)
        starts = _full_start_indices(
            start_indices, operand.ndim, numbers.index_vector_dim, numbers.start_index_map, batching
        )
        slices = sliding_windows(operand, (max(size, 1) for size in sizes))
        result = slices[
            tuple(start.clip(0, count - 1) for start, count in zip(starts, slices.shape, strict=False))
        ].reshape(shape)
    else:
        result = np.broadcast_to(np.zeros((), operand.dtype) if operand.ndim else operand, shape)
    return np.moveaxis(np.asarray(result), range(len(batch), len(shape)), list(numbers.offset_dims))


def scatter_targets(
    op: Op, shape: Sequence[int], scatter_indices: Array, updates_shape: Sequence[int]
) -> Array:
    """For each update, the flat `result_index` that it goes to; -1 if that is out of bounds."""
    numbers = op.numbers("scatter_dimension_numbers", _stablehlo.ScatterDimensionNumbers)
    batching = zip(numbers.input_batching_dims, numbers.scatter_indices_batching_dims, strict=True)
    starts = _full_start_indices(
        scatter_indices,
        len(shape),
        numbers.index_vector_dim,
        numbers.scattered_dims_to_operand_dims,
        batching,
    )
    positions, window_dims = np.indices(updates_shape, sparse=True), numbers.update_window_dims
    offsets, inserted = (
        (positions[axis] for axis in window_dims),
        [*numbers.inserted_window_dims, *numbers.input_batching_dims],
    )
    flat, is_in_bounds = np.zeros((), np.int64), np.array(True)
    for axis, (size, start) in enumerate(zip(shape, starts, strict=True)):
        index = np.expand_dims(start, window_dims) + (0 if axis in inserted else next(offsets))
        flat, is_in_bounds = flat * size + index, is_in_bounds & (index >= 0) & (index < size)
    return np.broadcast_to(np.where(is_in_bounds, flat, -1), updates_shape).reshape(-1)


def scattered(
    op: Op, region: int, inputs: Sequence[Array], targets: Array, updates: Sequence[Array]
) -> list[Array]:
    """Combine each update, in order, into the element of `inputs` that `targets` names, if any."""
    dtypes, shape, is_kept = op.region_dtypes(region), inputs[0].shape, targets >= 0
    targets, updates = (
        targets[is_kept],
        [convert(own, dtype).reshape(-1)[is_kept] for own, dtype in zip(updates, dtypes, strict=False)],
    )
    if ufunc := simple_combiner(op, region):
        working = dtypes[0] if kind_of(dtypes[0]) == "float" else native(dtypes[0])
        result = convert(convert(inputs[0], dtypes[0]), working).flatten()
        ufunc.at(result, targets, convert(updates[0], working))
        return [op.rounded(result.reshape(shape))]
    results = [convert(own, dtype).flatten() for own, dtype in zip(inputs, dtypes, strict=False)]
    # In each round, an element takes at most one update.
    order = np.argsort(targets, kind="stable")
    turns = np.arange(order.size) - np.searchsorted(targets[order], targets[order])
    by_turn = order[np.argsort(turns, kind="stable")]
    for chosen in np.split(by_turn, np.cumsum(np.bincount(turns))[:-1]):
        where = targets[chosen]
        combined = op.on_elements(region, *(own[where] for own in results), *(own[chosen] for own in updates))
        for result, values in zip(results, combined, strict=True):
            result[where] = values
    return [op.rounded(result.reshape(shape), index) for index, result in enumerate(results)]


@defines("scatter")
def scatter(op: Op, *operands: Array) -> list[Array]:
    count = len(operands) // 2
    inputs, scatter_indices, updates = operands[:count], operands[count], operands[count + 1 :]
    return scattered(
        op, 0, inputs, scatter_targets(op, inputs[0].shape, scatter_indices, updates[0].shape), updates
    )


@defines("select_and_scatter")
def select_and_scatter(op: Op, operand: Array, source: Array, init_value: Array) -> list[Array]:
    operand = convert(operand, op.region_dtypes(0)[0])
    values = windows_of(op, operand, np.zeros((), operand.dtype))
    positions = windows_of(op, np.arange(operand.size).reshape(operand.shape), -1)
    selected, target = np.zeros(source.shape, operand.dtype), np.full(source.shape, -1)
    for offset in np.ndindex(values.shape[operand.ndim :]):
        value, position = values[(..., *offset)], positions[(..., *offset)]
        (keeps,) = op.on_elements(0, selected, value)
        # Padding is never selected.
        is_taken = (position >= 0) & ((target < 0) | ~keeps)
        selected, target = np.where(is_taken, value, selected), np.where(is_taken, position, target)
    return scattered(op, 1, [np.broadcast_to(init_value, operand.shape)], target.reshape(-1), [source])
