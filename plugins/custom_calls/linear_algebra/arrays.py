"""Values of a program with numpy's operators, so that an algorithm reads as its formulas do.

All axes but the last two are batches. A vector is a matrix of one row or one column.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from jaxlib.mlir import ir

from stablehlo_translate.ir import Builder, Value, dtype_of, with_shape

from ..sorting import stable_sort

ROWS, COLUMNS = -2, -1
Operand: TypeAlias = "Array | float"


@dataclass
class Cursor:
    """Where new ops go. All the arrays of one call share it, and it moves into a loop's body and back."""

    build: Builder


def _binary(name: str, *, is_swapped: bool = False) -> Callable[["Array", Operand], "Array"]:
    def apply(array: "Array", other: Operand) -> "Array":
        left, right = _alike(array, *([other, array] if is_swapped else [array, other]))
        build = array.cursor.build
        return array.like(build.compare(left, name, right) if name.isupper() else build.op(name, left, right))

    return apply


@dataclass(frozen=True, eq=False)
class Array:
    cursor: Cursor
    value: Value

    __add__, __radd__, __sub__ = _binary("add"), _binary("add"), _binary("subtract")
    __mul__, __rmul__, __truediv__ = _binary("multiply"), _binary("multiply"), _binary("divide")
    __rsub__, __rtruediv__ = _binary("subtract", is_swapped=True), _binary("divide", is_swapped=True)
    __lt__, __le__, __gt__, __ge__, equals = map(_binary, ("LT", "LE", "GT", "GE", "EQ"))
    __and__, __or__ = _binary("and"), _binary("or")

    def __neg__(self) -> "Array":
        return self.op("negate")

    def __invert__(self) -> "Array":
        return self.op("not")

    def __abs__(self) -> "Array":
        return self.op("abs")

    def like(self, value: Value) -> "Array":
        return Array(self.cursor, value)

    def op(self, name: str, *others: "Array", **attributes: int | Sequence[int]) -> "Array":
        operands = (own.value for own in (self, *others))
        return self.like(self.cursor.build.op(name, *operands, type_=None, **attributes))

    @property
    def shape(self) -> list[int]:
        return list(ir.ShapedType(self.value.type).shape)

    @property
    def element(self) -> ir.Type:
        return ir.ShapedType(self.value.type).element_type

    @property
    def is_complex(self) -> bool:
        return isinstance(self.element, ir.ComplexType)

    @property
    def epsilon(self) -> float:
        return float(np.finfo(dtype_of(self.value.type)).eps)

    @property
    def real(self) -> "Array":
        return self.op("real") if self.is_complex else self

    @property
    def imag(self) -> "Array":
        return self.op("imag") if self.is_complex else self.full(0)

    @property
    def conjugate(self) -> "Array":
        return self.real.op("complex", -self.imag) if self.is_complex else self

    @property
    def transposed(self) -> "Array":
        *batch, rows, columns = range(len(self.shape))
        return self.op("transpose", permutation=[*batch, columns, rows])

    @property
    def adjoint(self) -> "Array":
        return self.transposed.conjugate

    def converted(self, element: ir.Type) -> "Array":
        return self.like(self.cursor.build.convert(self.value, element))

    def broadcast(self, shape: Sequence[int]) -> "Array":
        if self.shape == list(shape):
            return self
        return self.like(self.cursor.build.broadcast(self.value, shape, range(len(self.shape))))

    def full(self, number: float, size: Sequence[int] | None = None) -> "Array":
        """A constant of this type and these batches. `size` is its rows and columns."""
        shape = self.shape if size is None else [*self.shape[:-2], *size]
        return self.like(self.cursor.build.full(number, with_shape(self.value.type, shape)))

    def index(self, axis: int) -> "Array":
        """The number of each row, as a column; or of each column, as a row."""
        shape = [*self.shape[:-2], 1, 1]
        shape[axis] = self.shape[axis]
        type_ = ir.RankedTensorType.get(shape, ir.IntegerType.get_signless(32))
        return self.like(self.cursor.build.op("iota", type_=type_, iota_dimension=axis % len(shape)))

    @property
    def on_diagonal(self) -> "Array":
        return self.index(ROWS).equals(self.index(COLUMNS))

    def identity(self, rows: int, columns: int) -> "Array":
        return where(self.full(0, [rows, columns]).on_diagonal, self.full(1, [1, 1]), 0)

    @property
    def diagonal(self) -> "Array":
        """As a row."""
        return where(self.on_diagonal, self, 0).reduce("add", ROWS)

    def reduce(self, name: str, *axes: int, start: float = 0) -> "Array":
        """Keeps the axes, with a size of 1."""
        shape, build = self.shape, self.cursor.build
        for axis in axes:
            shape[axis] = 1
        reduced = build.reduce(name, self.value, [axis % len(shape) for axis in axes], start)
        return self.like(build.reshape(reduced, shape))

    def part(self, axis: int, start: int, limit: int) -> "Array":
        return self.like(self.cursor.build.slice(self.value, axis, start, limit))

    def take(self, axis: int, position: "Array") -> "Array":
        """One row or column. `position` is a scalar."""
        sizes, starts = self.shape, [position.full(0)] * len(self.shape)
        sizes[axis], starts[axis] = 1, position
        return self.op("dynamic_slice", *starts, slice_sizes=sizes)

    def resized(self, rows: int, columns: int) -> "Array":
        """Cut, or padded with zeros."""
        array = self
        for axis, size in ((ROWS, rows), (COLUMNS, columns)):
            missing = array.shape[-2:]
            missing[axis] = size - missing[axis]
            if missing[axis] > 0:
                array = joined(axis, array, array.full(0, missing))
            elif missing[axis] < 0:
                array = array.part(axis, 0, size)
        return array


def _alike(model: Array, *operands: Operand) -> list[Value]:
    """The operands in one type, and in one shape with `model`."""
    arrays = [own for own in operands if isinstance(own, Array)]
    shape = list(np.broadcast_shapes(*(tuple(own.shape) for own in (model, *arrays))))
    element = max(arrays, key=lambda own: own.is_complex).element
    return [
        own.converted(element).broadcast(shape).value
        if isinstance(own, Array)
        else model.cursor.build.full(own, ir.RankedTensorType.get(shape, element))
        for own in operands
    ]


def where(condition: Array, yes: Operand, no: Operand) -> Array:
    chosen = _alike(condition, yes, no)
    spread = condition.broadcast(ir.ShapedType(chosen[0].type).shape)
    return condition.like(condition.cursor.build.op("select", spread.value, *chosen))


def unless_zero(divisor: Array) -> Array:
    return where(divisor.equals(0), 1, divisor)


def joined(axis: int, *parts: Array) -> Array:
    first, *others = [own for own in parts if own.shape[axis]] or parts[:1]
    return first.op("concatenate", *others, dimension=axis % len(first.shape))


def loop(
    count: int, carried: Sequence[Array], step: Callable[..., Sequence[Array]], *, while_first: bool = False
) -> list[Array]:
    """Call `step(j, *carried)` for j below `count`; with `while_first`, only while `carried[0]` is true."""
    if count <= 0:
        return list(carried)
    cursor, counter = carried[0].cursor, ir.RankedTensorType.get([], ir.IntegerType.get_signless(32))
    outer, start = cursor.build, [cursor.build.full(0, counter), *(own.value for own in carried)]

    def goes_on(inner: Builder, *values: Value) -> list[Value]:
        is_early = inner.compare(values[0], "LT", inner.full(count, counter))
        return [inner.op("and", is_early, values[1]) if while_first else is_early]

    def body(inner: Builder, *values: Value) -> list[Value]:
        cursor.build = inner
        j, *state = (Array(cursor, value) for value in values)
        return [own.value for own in (j + 1, *step(j, *state))]

    types = [value.type for value in start]
    results = outer.with_regions("while", start, types, [(types, goes_on), (types, body)])
    cursor.build = outer
    return [Array(cursor, value) for value in results[1:]]


def sorted_columns(keys: Array, direction: str, matrix: Array) -> Array:
    """A matrix with its columns in the order of a row of keys. `direction` is LT for a rising one."""
    if matrix.is_complex:
        # Few backends sort complex numbers.
        real, imaginary = (sorted_columns(keys, direction, own) for own in (matrix.real, matrix.imag))
        return real.op("complex", imaginary)
    _, ordered = stable_sort(
        matrix.cursor.build,
        [keys.broadcast(matrix.shape).value, matrix.value],
        len(matrix.shape) - 1,
        lambda inner, left, right, *_: [inner.compare(left, direction, right)],
    )
    return matrix.like(ordered)
