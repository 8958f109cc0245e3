"""A short way to write several StableHLO ops."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo

from ..types import dtype_of
from ..walking import Value, body_of, ops_in
from .building import clone, constant, create
from .conversions import converted, with_shape

Body: TypeAlias = Callable[..., Sequence[Value]]
"""Fills a region: it takes a `Builder` and the region's arguments, and gives the values to return."""


class Builder:
    """Makes StableHLO ops before the op `at`, or at the end of the block `at`. Shapes must be static."""

    def __init__(self, at: ir.Operation | ir.Block) -> None:
        self.at = at

    def op(
        self,
        name: str,
        *operands: Value,
        type_: ir.Type | None = None,
        **attributes: int | Sequence[int] | ir.Attribute,
    ) -> Value:
        """Make a `stablehlo.NAME` op and return its result, as in `op("transpose", x, permutation=[1, 0])`.

        Its type is inferred unless `type_` gives it. Integers, and lists of them, become i64 attributes.
        """
        if wrong := [operand for operand in operands if not isinstance(operand, ir.Value)]:
            raise TypeError(
                f"'{name}' takes values of the program, not {wrong[0]!r}; full() makes a constant"
            )
        given = {key: _as_attribute(value) for key, value in attributes.items()}
        return create(
            f"stablehlo.{name}", operands, None if type_ is None else [type_], given, at=self.at
        ).result

    def full(self, number: complex, type_: ir.Type) -> Value:
        """A constant of this tensor type, with one number everywhere."""
        return constant(np.array(number).astype(dtype_of(type_)), type_, at=self.at)

    def convert(self, value: Value, element: ir.Type) -> Value:
        """The value with elements of another type."""
        return converted(value, element, at=self.at)

    def reshape(self, value: Value, shape: Sequence[int]) -> Value:
        """The same elements in another shape."""
        return self.op("reshape", value, type_=with_shape(value.type, shape))

    def broadcast(self, value: Value, shape: Sequence[int], axes: Sequence[int] = ()) -> Value:
        """The value repeated to fill `shape`, in which its own axes are `axes`."""
        return self.op(
            "broadcast_in_dim", value, type_=with_shape(value.type, shape), broadcast_dimensions=axes
        )

    def slice(self, value: Value, axis: int, start: int, limit: int) -> Value:
        """The elements from `start` up to `limit` along one axis."""
        limits = list(ir.ShapedType(value.type).shape)
        starts = [0] * len(limits)
        starts[axis], limits[axis] = start, limit
        return self.op("slice", value, start_indices=starts, limit_indices=limits, strides=[1] * len(limits))

    def compare(self, left: Value, direction: str, right: Value) -> Value:
        """Compare two values element by element. `direction` is EQ, NE, LT, LE, GT or GE."""
        attribute = _stablehlo.ComparisonDirectionAttr.get(direction)
        return self.op("compare", left, right, comparison_direction=attribute)

    def reduce(self, name: str, value: Value, axes: Sequence[int], start: complex = 0) -> Value:
        """Combines the elements along `axes` with the op `name`, such as "add"."""
        scalar = with_shape(value.type, [])
        kept = [size for axis, size in enumerate(ir.ShapedType(value.type).shape) if axis not in axes]
        (result,) = self.with_regions(
            "reduce",
            [value, self.full(start, scalar)],
            [with_shape(value.type, kept)],
            [([scalar, scalar], lambda inner, left, right: [inner.op(name, left, right)])],
            dimensions=axes,
        )
        return result

    def inline(self, function: ir.Operation, *arguments: Value) -> list[Value]:
        """Copy a function's ops here and return its results. It may take only the first of `arguments`."""
        values: dict[Value, Value] = dict(zip(body_of(function).arguments, arguments, strict=False))
        *ops, terminator = ops_in(body_of(function))
        for op in ops:
            clone(op, values, at=self.at)
        return [values.get(value, value) for value in terminator.operands]

    def with_regions(
        self,
        name: str,
        operands: Sequence[Value],
        types: Sequence[ir.Type],
        regions: Sequence[tuple[Sequence[ir.Type], Body]],
        **attributes: int | Sequence[int] | ir.Attribute,
    ) -> list[Value]:
        """Make an op that has regions, such as `while` or `sort`, and return its results.

        Each region is the types of its arguments, and a function that takes a `Builder` and those
        arguments, and gives the values that the region returns.
        """
        given = {key: _as_attribute(value) for key, value in attributes.items()}
        op = create(f"stablehlo.{name}", operands, types, given, at=self.at, regions=len(regions))
        with op.location:
            for region, (arguments, fill) in zip(op.regions, regions, strict=True):
                block = region.blocks.append(*arguments)
                create("stablehlo.return", fill(Builder(block), *block.arguments), at=block)
        return list(op.results)


def _as_attribute(value: int | Sequence[int] | ir.Attribute) -> ir.Attribute:
    if isinstance(value, ir.Attribute):
        return value
    if isinstance(value, bool):
        return ir.BoolAttr.get(value)
    if isinstance(value, int):
        return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), value)
    return ir.DenseI64ArrayAttr.get(list(value))
