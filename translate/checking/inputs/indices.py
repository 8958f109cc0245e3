"""The operands that are indices: which values are in range, and what the op assumes of them."""

import math
from typing import Any, NamedTuple

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo
from numpy.typing import NDArray

from ...ir import Value, is_set, shape_of


class Indices(NamedTuple):
    """An operand of index vectors, each of which has a component for some axes of the indexed tensor."""

    shape: tuple[int, ...]
    sizes: tuple[int, ...]
    """The sizes of the indexed axes."""
    windows: tuple[int, ...]
    """How many elements are read or written along each of those axes, from the index on."""
    vector_axis: int
    """The operand's axis along which a vector's components lie; its rank if it has no such axis."""
    batch_axes: tuple[int, ...] = ()
    significance: tuple[int, ...] = (0,)
    """The components in the order in which they are sorted."""
    are_unique: bool = False
    are_sorted: bool = False

    @property
    def bounds(self) -> list[int]:
        """For each component, the bound below which an index is in range."""
        return [size - window + 1 for size, window in zip(self.sizes, self.windows, strict=True)]

    def as_vectors(self, array: NDArray[Any]) -> NDArray[np.int64]:
        """A copy of the operand's array, with the axes batch, vector and component."""
        moved = array.reshape(self._full_shape).transpose(self._permutation)
        batches = math.prod(self.shape[axis] for axis in self.batch_axes)
        return moved.astype(np.int64).reshape(batches, -1, len(self.sizes))

    def from_vectors(self, vectors: NDArray[Any], like: NDArray[Any]) -> NDArray[Any]:
        """Undo `as_vectors`, sorting the vectors if the op assumes that they are sorted."""
        if self.are_sorted:
            order = np.lexsort([vectors[..., component] for component in reversed(self.significance)])
            vectors = np.take_along_axis(vectors, order[..., None], axis=1)
        moved = vectors.reshape([self._full_shape[axis] for axis in self._permutation])
        return moved.transpose(np.argsort(self._permutation)).reshape(like.shape).astype(like.dtype)

    def repaired(
        self, array: NDArray[Any], random: np.random.Generator, *, distinct: bool = False
    ) -> NDArray[Any]:
        """The same indices if they are as the op assumes, and otherwise new ones that are."""
        if not array.size:
            return array
        vectors = self.as_vectors(array)
        cells = [max(1, size // window) for size, window in zip(self.sizes, self.windows, strict=True)]
        if self.are_unique or (distinct and vectors.shape[1] <= math.prod(cells)):
            for batch in vectors:
                if len(batch) > 1 and (max(self.windows) > 1 or len(np.unique(batch, axis=0)) < len(batch)):
                    # If there are too few places, the rest lie beyond the end, where a scatter drops them.
                    rows = max(cells[0], -(-len(batch) // math.prod(cells[1:])))
                    chosen = random.choice(rows * math.prod(cells[1:]), len(batch), replace=False)
                    batch[:] = np.stack(np.unravel_index(chosen, [rows, *cells[1:]]), axis=1) * self.windows
        return self.from_vectors(vectors, array)

    def are_kept_by(self, array: NDArray[Any]) -> bool:
        """Whether some indices are as unique and as sorted as the op assumes."""
        if not (self.are_unique or self.are_sorted):
            return True
        return np.array_equal(self.repaired(array, np.random.default_rng(0)), array)

    @property
    def _full_shape(self) -> tuple[int, ...]:
        return self.shape if self.vector_axis < len(self.shape) else (*self.shape, 1)

    @property
    def _permutation(self) -> list[int]:
        others = (
            axis for axis in range(len(self._full_shape)) if axis not in (*self.batch_axes, self.vector_axis)
        )
        return [*self.batch_axes, *others, self.vector_axis]


def indices_of(op: ir.Operation) -> dict[int, Indices]:
    """The op's index operands, by position."""
    name, operands = op.name.removeprefix("stablehlo."), list(op.operands)
    if name == "case":
        return {0: Indices((), (len(op.regions),), (1,), 0)}
    if name in ("dynamic_slice", "dynamic_update_slice"):
        sizes, window = _sizes(operands[0]), _sizes(op.result if name == "dynamic_slice" else operands[1])
        first = len(operands) - len(window)
        return {first + axis: Indices((), (size,), (window[axis],), 0) for axis, size in enumerate(sizes)}
    if name == "gather":
        gather = _stablehlo.GatherDimensionNumbers(op.attributes["dimension_numbers"])
        position, axes, vector_axis = 1, gather.start_index_map, gather.index_vector_dim
        window, batch_axes = (
            list(ir.DenseI64ArrayAttr(op.attributes["slice_sizes"])),
            gather.start_indices_batching_dims,
        )
    elif name == "scatter":
        scatter = _stablehlo.ScatterDimensionNumbers(op.attributes["scatter_dimension_numbers"])
        position, axes, vector_axis = (
            len(operands) // 2,
            scatter.scattered_dims_to_operand_dims,
            scatter.index_vector_dim,
        )
        spans = (_sizes(operands[-1])[axis] for axis in scatter.update_window_dims)
        collapsed = (*scatter.inserted_window_dims, *scatter.input_batching_dims)
        window = [1 if axis in collapsed else next(spans) for axis in range(len(_sizes(operands[0])))]
        batch_axes = scatter.scatter_indices_batching_dims
    else:
        return {}
    if not axes:
        return {}
    indices = Indices(
        tuple(_sizes(operands[position])),
        tuple(_sizes(operands[0])[axis] for axis in axes),
        tuple(window[axis] for axis in axes),
        vector_axis,
        tuple(batch_axes),
        tuple(np.argsort(axes).tolist()),
        is_set(op, "unique_indices"),
        is_set(op, "indices_are_sorted"),
    )
    return {position: indices}


def _sizes(value: Value) -> list[int]:
    return [size or 1 for size in shape_of(value.type)]
