"""Ops that make tensors, or move their elements by fixed amounts."""

import math

import numpy as np

from ...evaluator.numbers import convert
from ...ir import Value, constant, dtype_of, with_shape
from ..element_types import ANY, NUMBER, QUANTIZED
from ..forms import SHAPES, Writer, axis_of, form, per_axis, require, sizes_of

_MOVED = ANY + QUANTIZED
_CUBES = ((3, 4, 5), *SHAPES)


@form("constant", ANY, splat=(False, True))
def constant_(writer: Writer, x: Value, splat: bool) -> Value:
    shape, dtype = sizes_of(x), dtype_of(x.type)
    numbers = np.resize([1] if splat else [1, 0, 2, 1, 3, 0, 0], shape) * (1 - 2j if dtype.kind == "c" else 1)
    return constant(convert(np.asarray(numbers), dtype), x.type, at=writer.at)


@form(
    "iota dynamic_iota",
    NUMBER,
    ((3, 2, 2), (0, 3), (1, 1), (67,), (33, 130)),
    axis=("last", "first", "middle"),
)
def iota(writer: Writer, x: Value, axis: str) -> Value:
    operands = [writer.numbers(sizes_of(x))] if writer.name == "dynamic_iota" else []
    return writer.op(writer.name, *operands, type_=x.type, iota_dimension=axis_of(x, axis))


@form("get_dimension_size", ANY, _CUBES, axis=("last", "first", "middle"))
def get_dimension_size(writer: Writer, x: Value, axis: str) -> Value:
    return writer.op("get_dimension_size", x, dimension=axis_of(x, axis))


@form(
    "broadcast_in_dim dynamic_broadcast_in_dim",
    _MOVED,
    ((3, 1, 5), *SHAPES),
    new_axis=("first", "last", "middle", "none", "empty"),
    stretches=(False, True),
    transposes=(False, True),
)
def broadcast_in_dim(writer: Writer, x: Value, new_axis: str, stretches: bool, transposes: bool) -> Value:
    sizes = [4 if stretches and size == 1 else size for size in sizes_of(x)]
    order: list[int | None] = list(range(len(sizes)))[:: -1 if transposes else 1]  # type: ignore[assignment]
    if new_axis != "none":
        order.insert({"last": len(sizes), "middle": len(sizes) // 2}.get(new_axis, 0), None)
    shape = [(0 if new_axis == "empty" else 2) if axis is None else sizes[axis] for axis in order]
    return writer.op(
        writer.name,
        x,
        *([writer.numbers(shape)] if "dynamic" in writer.name else []),
        type_=with_shape(x.type, shape),
        broadcast_dimensions=[order.index(axis) for axis in range(len(sizes))],
    )


@form("reshape dynamic_reshape", _MOVED, to=("reversed", "flat", "with ones"))
def reshape(writer: Writer, x: Value, to: str) -> Value:
    sizes = sizes_of(x)
    shape = {"reversed": sizes[::-1], "flat": [math.prod(sizes)], "with ones": [1, *sizes, 1]}[to]
    operands = [writer.numbers(shape)] if "dynamic" in writer.name else []
    return writer.op(writer.name, x, *operands, type_=with_shape(x.type, shape))


@form("transpose", _MOVED, _CUBES, order=("reversed", "same", "first two", "last two", "left", "right"))
def transpose(writer: Writer, x: Value, order: str) -> Value:
    axes = list(range(len(sizes_of(x))))
    orders = {
        "reversed": axes[::-1],
        "same": axes,
        "first two": axes[:2][::-1] + axes[2:],
        "last two": axes[:-2] + axes[-2:][::-1],
        "left": axes[1:] + axes[:1],
        "right": axes[-1:] + axes[:-1],
    }
    return writer.op("transpose", x, permutation=orders[order])


def axes_named(x: Value, which: str) -> list[int]:
    """One axis as `axis_of` names it, or "all", "none", or the two "outer" ones, out of order."""
    if which in ("all", "none"):
        return list(range(len(sizes_of(x)))) if which == "all" else []
    return [axis_of(x, "last"), axis_of(x, "first")] if which == "outer" else [axis_of(x, which)]


@form("reverse", _MOVED, _CUBES, axes=("all", "last", "first", "middle", "outer", "none"))
def reverse(writer: Writer, x: Value, axes: str) -> Value:
    return writer.op("reverse", x, dimensions=axes_named(x, axes))


@form("concatenate", _MOVED, _CUBES, axis=("last", "first", "middle"), count=(2, 1, 3, 9), size=(3, 0, 1))
def concatenate(writer: Writer, x: Value, axis: str, count: int, size: int) -> Value:
    shape, dimension = sizes_of(x), axis_of(x, axis)
    shape[dimension] = size
    others = [writer.like(x, shape) for _ in range(count - 1)]
    return writer.op("concatenate", x, *others, dimension=dimension)


@form(
    "slice",
    _MOVED,
    start=((0, 1), (2, 0), (1, 3)),
    cut=((1, 0), (0, 2), (0, 99)),
    strides=((1, 1), (1, 2), (3, 1), (2, 99)),
)
def slice_(
    writer: Writer, x: Value, start: tuple[int, ...], cut: tuple[int, ...], strides: tuple[int, ...]
) -> Value:
    shape = sizes_of(x)
    starts = np.minimum(per_axis(start, len(shape), 0), shape).astype(int)
    limits = np.maximum(np.subtract(shape, per_axis(cut, len(shape), 0)), starts).astype(int)
    return writer.op(
        "slice",
        x,
        start_indices=starts.tolist(),
        limit_indices=limits.tolist(),
        strides=per_axis(strides, len(shape), 1),
    )


@form(
    "pad dynamic_pad",
    ANY,
    low=((0, 1), (2, 0), (0, -2), (-1, 3)),
    high=((1, 0), (0, 3), (-2, 0), (1, -3)),
    interior=((0, 0), (0, 1), (2, 1)),
)
def pad(
    writer: Writer, x: Value, low: tuple[int, ...], high: tuple[int, ...], interior: tuple[int, ...]
) -> Value:
    sizes = sizes_of(x)
    lows, highs, gaps = (per_axis(amounts, len(sizes), 0) for amounts in (low, high, interior))
    shape = [
        before + size + max(size - 1, 0) * gap + after
        for size, before, after, gap in zip(sizes, lows, highs, gaps, strict=True)
    ]
    require(min(shape, default=0) >= 0)
    value, type_ = writer.like(x, []), with_shape(x.type, shape)
    if writer.name == "dynamic_pad":
        require(sizes)
        return writer.op("dynamic_pad", x, value, *map(writer.numbers, (lows, highs, gaps)), type_=type_)
    return writer.op("pad", x, value, edge_padding_low=lows, edge_padding_high=highs, interior_padding=gaps)
