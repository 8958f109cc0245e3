"""Ops whose region combines or compares scalars."""

from collections.abc import Sequence
from typing import Any

from jaxlib.mlir import ir

from ...ir import Builder, Value, with_shape
from ...ir.editing.builder import Body
from ..element_types import ANY, BOOLEAN, COMPLEX, FLOAT, INTEGER, ORDERED, REAL
from ..forms import (
    SHAPES,
    Writer,
    axis_of,
    element_of,
    enum,
    form,
    matrix,
    per_axis,
    require,
    sizes_of,
    tensor,
)
from .movement import axes_named
from .windows import DILATIONS, PADDINGS, STRIDES, count_windows

Region = tuple[Sequence[ir.Type], Body]
_IMAGES = ((2, 7, 8), (), (0, 3), (1, 1), (67,), (2, 3, 4, 5), (33, 130))


def combining(combiner: str, element: str, inputs: int = 1) -> Region:
    """A region that combines each of several pairs with one op, or keeps the second to "replace"."""
    require(element in INTEGER + BOOLEAN or combiner not in ("and", "or", "xor"))
    require(element not in COMPLEX or combiner not in ("maximum", "minimum"))

    def body(inner: Builder, *values: Value) -> list[Value]:
        pairs = zip(values[:inputs], values[inputs:], strict=True)
        return [new if combiner == "replace" else inner.op(combiner, old, new) for old, new in pairs]

    return [tensor([], element)] * (2 * inputs), body


def _larger_with_its_index(inner: Builder, a: Value, i: Value, b: Value, j: Value) -> list[Value]:
    is_earlier = inner.op("and", inner.compare(a, "EQ", b), inner.compare(i, "LT", j))
    keeps = inner.op("or", inner.op("or", inner.compare(a, "GT", b), inner.compare(a, "NE", a)), is_earlier)
    return [inner.op("select", keeps, a, b), inner.op("select", keeps, i, j)]


@form(
    "reduce",
    ANY,
    ((3, 4, 5), *SHAPES, (3, 0), (2, 4099)),
    combiner=("add", "maximum", "minimum", "multiply", "and", "or", "xor", "argmax"),
    axes=("last", "first", "middle", "all", "outer", "none"),
    initial=("constant", "argument"),
    inputs=(1, 2),
    widens=(False, True),
    in_each_type=["combiner"],
)
def reduce(
    writer: Writer, x: Value, combiner: str, axes: str, initial: str, inputs: int, widens: bool
) -> list[Value]:
    dimensions, element = axes_named(x, axes) if sizes_of(x) else [], element_of(x, wider=widens)
    kept = [size for axis, size in enumerate(sizes_of(x)) if axis not in dimensions]
    if combiner == "argmax":
        require(element in REAL and len(dimensions) == inputs == 1 and initial == "constant" and not widens)
        index = tensor([], "i32")
        places = writer.op("iota", type_=with_shape(index, sizes_of(x)), iota_dimension=dimensions[0])
        return writer.with_regions(
            "reduce",
            [x, places, writer.identity("maximum", x), writer.identity("minimum", places)],
            [tensor(kept, element), tensor(kept, "i32")],
            [([tensor([], element), index] * 2, _larger_with_its_index)],
            dimensions=dimensions,
        )
    # Nothing tells the maker of inputs what the identity of a region with several ops is.
    require(inputs == 1 or initial == "constant")
    region, operands = combining(combiner, element, inputs), [x, *(writer.like(x) for _ in range(inputs - 1))]
    start = writer.identity(combiner, x) if initial == "constant" else writer.like(x, [])
    return writer.with_regions(
        "reduce",
        [*operands, *[start] * inputs],
        [tensor(kept, element)] * inputs,
        [region],
        dimensions=dimensions,
    )


def _windows(x: Value, chosen: dict[str, Any]) -> tuple[list[int], dict[str, Any]]:
    """The shape with an element for each window, and the attributes that describe the windows."""
    rank = len(sizes_of(x))
    names = ("window_dimensions", "window_strides", "padding", "base_dilations", "window_dilations")
    spread = {
        name: per_axis(chosen.get(name, ()), rank, (0, 0) if name == "padding" else 1) for name in names
    }
    attributes = {name: spread[name] for name in chosen} | {"padding": matrix(spread["padding"])}
    return count_windows(sizes_of(x), *spread.values()), attributes


@form(
    "reduce_window",
    ANY,
    _IMAGES,
    combiner=("add", "maximum", "minimum", "multiply"),
    window_dimensions=((2, 3), (1, 1), (2, 1, 2), (7, 8)),
    window_strides=STRIDES,
    padding=PADDINGS,
    base_dilations=DILATIONS,
    window_dilations=DILATIONS,
    inputs=(1, 2),
    widens=(False, True),
)
def reduce_window(
    writer: Writer, x: Value, combiner: str, inputs: int, widens: bool, **chosen: Any
) -> list[Value]:
    (shape, attributes), element = _windows(x, chosen), element_of(x, wider=widens)
    region, operands = combining(combiner, element, inputs), [x, *(writer.like(x) for _ in range(inputs - 1))]
    starts = [writer.identity(combiner, x)] * inputs
    return writer.with_regions(
        "reduce_window", [*operands, *starts], [tensor(shape, element)] * inputs, [region], **attributes
    )


@form(
    "select_and_scatter",
    REAL,
    _IMAGES,
    select=("GE", "LE", "GT"),
    combiner=("add", "maximum"),
    window_dimensions=((2, 3), (1, 1), (2, 1, 2)),
    window_strides=STRIDES,
    padding=(*PADDINGS[:2], ((0, 1), (2, 0)), PADDINGS[-1]),
)
def select_and_scatter(writer: Writer, x: Value, select: str, combiner: str, **chosen: Any) -> list[Value]:
    (shape, attributes), scalar = _windows(x, chosen), with_shape(x.type, [])
    selecting: Region = ([scalar] * 2, lambda inner, a, b: [inner.compare(a, select, b)])
    return writer.with_regions(
        "select_and_scatter",
        [x, writer.like(x, shape), writer.identity(combiner, x)],
        [x.type],
        [selecting, combining(combiner, element_of(x))],
        **attributes,
    )


@form(
    "sort",
    ORDERED,
    ((3, 4, 19), *SHAPES[2:]),
    axis=("last", "first", "middle", "negative"),
    direction=("LT", "GT"),
    stable=(False, True),
    carried=(0, 1, 2),
    total_order=(False, True),
)
def sort(
    writer: Writer, x: Value, axis: str, direction: str, stable: bool, carried: int, total_order: bool
) -> list[Value]:
    require(sizes_of(x) and (element_of(x) in FLOAT or not total_order))
    operands = [x, *(writer.operand(tensor(sizes_of(x), name)) for name in ("i32", "f32")[:carried])]
    attributes = {"comparison_direction": enum("comparison_direction", direction)}
    attributes |= {"compare_type": enum("comparison_type", "TOTALORDER")} if total_order else {}
    scalars = [with_shape(value.type, []) for value in operands for _ in range(2)]
    return writer.with_regions(
        "sort",
        operands,
        [value.type for value in operands],
        [(scalars, lambda inner, a, b, *_: [inner.op("compare", a, b, type_=None, **attributes)])],
        dimension=-len(sizes_of(x)) if axis == "negative" else axis_of(x, axis),
        is_stable=stable,
    )


@form("map", ORDERED, body=("maximum", "compare"))
def map_(writer: Writer, x: Value, body: str) -> list[Value]:
    def mapped(inner: Builder, a: Value, b: Value) -> list[Value]:
        return [inner.compare(a, "LT", b) if body == "compare" else inner.op(body, a, b)]

    return writer.with_regions(
        "map",
        [x, writer.like(x)],
        [tensor(sizes_of(x), "i1") if body == "compare" else x.type],
        [([with_shape(x.type, [])] * 2, mapped)],
        dimensions=range(len(sizes_of(x))),
    )
