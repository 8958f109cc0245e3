"""A collective as plain ops, given the value that each device of a group holds."""

from collections.abc import Sequence
from functools import reduce

from jaxlib.mlir import ir

from ...ir import ELEMENTWISE, Builder, Value, body_of, clone, error_at, ops_in


def exchanged(op: ir.Operation, sent: Sequence[Value], build: Builder) -> list[Value]:
    """What each device of one group receives."""

    def axis(name: str) -> int:
        return ir.IntegerAttr(op.attributes[name]).value

    kind, count = op.name.removeprefix("stablehlo."), len(sent)
    if kind == "collective_broadcast" and "has_dynamic_root" not in op.attributes:
        return [sent[0]] * count
    if kind == "all_gather":
        return [joined(sent, axis("all_gather_dim"), build)] * count
    if kind == "all_to_all":
        split = axis("split_dimension")
        received = ([piece(value, split, index, count, build) for value in sent] for index in range(count))
        return [joined(pieces, axis("concat_dimension"), build) for pieces in received]
    if kind not in ("all_reduce", "reduce_scatter"):
        raise error_at(op, f"cannot drop the shardings: this '{op.name}' has no plain form here")
    total = _reduced(op, sent, build)
    if kind == "all_reduce":
        return [total] * count
    return [piece(total, axis("scatter_dimension"), index, count, build) for index in range(count)]


def piece(value: Value, axis: int, index: int, count: int, build: Builder) -> Value:
    """One of `count` equal parts along an axis."""
    length = ir.ShapedType(value.type).shape[axis] // count
    return value if count == 1 else build.slice(value, axis, index * length, (index + 1) * length)


def joined(values: Sequence[Value], axis: int, build: Builder) -> Value:
    return values[0] if len(values) == 1 else build.op("concatenate", *values, dimension=axis)


def _reduced(op: ir.Operation, sent: Sequence[Value], build: Builder) -> Value:
    """Combine the devices' values with the op's reducer, which may have several ops and a wider type."""
    body = body_of(op)
    *inner, terminator = ops_in(body)
    scalar, shape = ir.ShapedType(body.arguments[0].type), ir.ShapedType(sent[0].type).shape
    wide = [build.convert(value, scalar.element_type) for value in sent]
    if (
        len(inner) == 1
        and inner[0].name in ELEMENTWISE
        and list(inner[0].operands) == list(body.arguments)
        and list(terminator.operands) == list(inner[0].results)
    ):
        return reduce(lambda left, right: build.op(inner[0].name.partition(".")[2], left, right), wide)

    def combine(within: Builder, *arguments: Value) -> list[Value]:
        values: dict[Value, Value] = dict(zip(body.arguments, arguments, strict=True))
        for step in inner:
            clone(step, values, at=within.at)
        return [values.get(value, value) for value in terminator.operands]

    return reduce(
        lambda left, right: build.with_regions(
            "map", [left, right], [left.type], [([scalar, scalar], combine)], dimensions=range(len(shape))
        )[0],
        wide,
    )
