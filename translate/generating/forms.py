"""How an op states its valid forms: the types and shapes that it takes, and the choices in its attributes."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from jaxlib.mlir import ir

from ..ir import Builder, Value, body_of, constant, dtype_of, element_type_name, with_shape
from ..tensors.dtypes import identity_of
from .element_types import element_named, wider_than

Shape = tuple[int, ...]
WriteT = TypeVar("WriteT", bound=Callable[..., Value | Sequence[Value]])

SHAPES: Sequence[Shape] = ((5, 7), (), (0, 3), (1, 1), (67,), (2, 3, 1, 5), (33, 130))
"""Ordinary, rank 0, empty, sizes of 1, odd, of a higher rank, and beyond a tile."""


class Form(NamedTuple):
    """The ways to write one op. The first type, shape and value of each choice are its defaults.

    A case's id is made from what differs from those. So add to the end, and never change what a value means.
    """

    op: str
    write: Callable[..., Value | Sequence[Value]]
    """Takes a `Writer`, the op's main operand, and each choice as a keyword. It gives the results."""
    types: Sequence[str]
    """Of the main operand, like `shapes`."""
    shapes: Sequence[Shape]
    choices: Mapping[str, Sequence[Any]]
    in_each_type: Sequence[str]
    """The choices whose meaning depends on the type, so that no type speaks for another."""


FORMS: list[Form] = []


def form(
    ops: str,
    types: Sequence[str],
    shapes: Sequence[Shape] = SHAPES,
    *,
    in_each_type: Sequence[str] = (),
    **choices: Sequence[Any],
) -> Callable[[WriteT], WriteT]:
    """Register a function as the way to write these ops. It finds which one is meant in `writer.name`."""

    def register(write: WriteT) -> WriteT:
        FORMS.extend(Form(op, write, types, shapes, choices, in_each_type) for op in ops.split())
        return write

    return register


class UnsuitableError(Exception):
    """The spec has no op with this operand and these choices."""


def require(condition: object) -> None:
    if not condition:
        raise UnsuitableError


class Writer(Builder):
    """Writes the op `name` at the end of a function, which gains the further operands as arguments."""

    def __init__(self, module: ir.Module, function: ir.Operation, name: str) -> None:
        super().__init__(body_of(function))
        self.module, self.name, self._body = module, name, body_of(function)

    def fill(self, region: Builder, x: Value, number: int) -> Value:
        """Write what a loop's body or a branch does to `x`. Regions with other numbers must differ.

        It moves the elements along by `number` places. That shows which region ran, exactly and in any type.
        """
        if (count := math.prod(sizes_of(x))) < 2:
            return x
        flat, cut = region.reshape(x, [count]), number % count
        parts = region.slice(flat, 0, cut, count), region.slice(flat, 0, 0, cut)
        return region.reshape(region.op("concatenate", *parts, dimension=0), sizes_of(x))

    def operand(self, type_: ir.Type) -> Value:
        return self._body.add_argument(type_, ir.Location.unknown())

    def like(self, value: Value, shape: Sequence[int] | None = None) -> Value:
        """Another operand with the same element type, and by default the same shape."""
        return self.operand(value.type if shape is None else with_shape(value.type, shape))

    def numbers(self, values: Sequence[Any]) -> Value:
        """A constant with sizes or amounts, as the dynamic ops take them."""
        return constant(np.array(values, np.int64), tensor(np.shape(values), "i64"), at=self.at)

    def identity(self, combiner: str, value: Value) -> Value:
        """The constant from which a reduction of `value` starts."""
        scalar = with_shape(value.type, [])
        return constant(identity_of(combiner, dtype_of(scalar)), scalar, at=self.at)


def tensor(shape: Sequence[int], element: str) -> ir.Type:
    return ir.RankedTensorType.get(list(shape), element_named(element))


def sizes_of(value: Value) -> list[int]:
    return list(ir.ShapedType(value.type).shape)


def element_of(value: Value, *, wider: bool = False) -> str:
    """The name of a value's element type, or of the wider one in which such values are added up."""
    name = element_type_name(value.type)
    if wider and (name := wider_than(name) or "") == "":
        raise UnsuitableError
    return name


def axis_of(value: Value, which: str) -> int:
    """The "first", "middle" or "last" axis. The first and the middle must be axes of their own."""
    rank = len(sizes_of(value))
    require(rank >= {"last": 1, "first": 2, "middle": 3}[which])
    return {"last": rank - 1, "first": 0, "middle": rank // 2}[which]


def per_axis(values: Sequence[Any], rank: int, others: Any) -> list[Any]:
    """Give the last axes `values`, and those before them `others`."""
    return [*[others] * rank, *values][len(values) :]


def enum(kind: str, name: str) -> ir.Attribute:
    return ir.Attribute.parse(f"#stablehlo<{kind} {name}>")


def matrix(rows: Sequence[Sequence[int]], columns: int = 2) -> ir.Attribute:
    """A table of integers, as paddings and groups of devices are written."""
    listed = str([list(row) for row in rows]) if rows else ""
    return ir.Attribute.parse(f"dense<{listed}> : tensor<{len(rows)}x{columns}xi64>")
