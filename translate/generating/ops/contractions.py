"""Matrix products and convolutions."""

from collections.abc import Sequence
from typing import Any

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo

from ...ir import Value
from ..element_types import ANY, NUMBER
from ..forms import Writer, element_of, enum, form, matrix, per_axis, require, sizes_of, tensor
from .windows import DILATIONS, PADDINGS, STRIDES, count_windows

_PRECISIONS = ("DEFAULT", "HIGH", "HIGHEST")


def _precision(name: str) -> dict[str, Any]:
    return {} if name == "DEFAULT" else {"precision_config": ir.ArrayAttr.get([enum("precision", name)] * 2)}


@form(
    "dot_general",
    ANY,
    ((3, 4, 5), (5, 7), (7,), (), (0, 3), (3, 0), (1, 1), (33, 130), (2, 4099)),
    batch_axes=(0, 1, 2),
    contracted_axes=(1, 0, 2),
    rhs_free_axes=(1, 0, 2),
    lhs_order=("batch first", "contracted first", "batch last"),
    rhs_order=("batch first", "contracted last", "batch last"),
    precision=_PRECISIONS,
    algorithm=("none", "f32", "bf16", "tf32"),
    widens=(False, True),
    in_each_type=["widens"],
)
def dot_general(
    writer: Writer,
    x: Value,
    batch_axes: int,
    contracted_axes: int,
    rhs_free_axes: int,
    lhs_order: str,
    rhs_order: str,
    precision: str,
    algorithm: str,
    widens: bool,
) -> Value:
    sizes = sizes_of(x)
    batch, summed = list("ab"[:batch_axes]), list("kl"[: contracted_axes if sizes else 0])
    require(len(batch + summed) <= len(sizes))
    rows, columns = list("mnopqr"[: len(sizes) - len(batch + summed)]), list("xy"[:rhs_free_axes])
    left = {
        "batch first": batch + rows + summed,
        "contracted first": summed + batch + rows,
        "batch last": rows + summed + batch[::-1],
    }[lhs_order]
    right = {
        "batch first": batch + summed + columns,
        "contracted last": batch + columns + summed[::-1],
        "batch last": summed + columns + batch,
    }[rhs_order]
    size = {"x": 6 if max(sizes, default=0) < 100 else 67, "y": 2, **dict(zip(left, sizes, strict=True))}
    attributes = _precision(precision)
    if algorithm != "none":
        require(element_of(x) == "f32" and not attributes and not widens)
        attributes["algorithm"] = ir.Attribute.parse(
            f"#stablehlo.dot_algorithm<lhs_precision_type = {algorithm}, rhs_precision_type = {algorithm}, "
            "accumulation_type = f32, lhs_component_count = 1, rhs_component_count = 1, "
            "num_primitive_operations = 1, allow_imprecise_accumulation = false>"
        )
    numbers: list[Any] = [list(map(side.index, axes)) for axes in (batch, summed) for side in (left, right)]
    return writer.op(
        "dot_general",
        x,
        writer.like(x, [size[axis] for axis in right]),
        type_=tensor([size[axis] for axis in batch + rows + columns], element_of(x, wider=widens)),
        dot_dimension_numbers=_stablehlo.DotDimensionNumbers.get(*numbers),
        **attributes,
    )


def _axes(layout: str, spatial: int) -> list[str]:
    """The axes of a layout such as "b01f", where "01" is all the spatial ones, and "10" those reversed."""
    digits = "".join(map(str, range(spatial)))
    return list(layout.replace("01", digits) if "01" in layout else layout.replace("10", digits[::-1]))


def _in_layout(axes: Sequence[str], spatial: Sequence[int], **others: int) -> list[int]:
    return [spatial[int(axis)] if axis.isdigit() else others[axis] for axis in axes]


_CONVOLUTION: dict[str, Any] = {
    "window": ((3, 2), (1, 1)),
    "window_strides": STRIDES,
    "padding": PADDINGS,
    "lhs_dilation": DILATIONS,
    "rhs_dilation": ((1, 1), (1, 2), (2, 3)),
    "window_reversal": ((False, False), (True, False), (True, True)),
    "feature_groups": (1, 2, "depthwise"),
    "batch_groups": (1, 2),
    "input_layout": ("b01f", "bf01", "f10b"),
    "kernel_layout": ("01io", "oi01", "i10o"),
    "output_layout": ("b01f", "bf01", "10bf"),
    "precision": _PRECISIONS,
    "widens": (False, True),
}
_IMAGES = ((2, 6, 8, 4), (3, 5), (1, 9, 3), (0, 5, 5, 2), (1, 3, 2, 1), (1, 5, 4, 3, 2), (1, 17, 35, 33))


@form("convolution", NUMBER, _IMAGES, **_CONVOLUTION, in_each_type=["widens"])
@form("dynamic_conv", NUMBER, _IMAGES[:1], padding=PADDINGS, window_strides=STRIDES, lhs_dilation=DILATIONS)
def convolution(writer: Writer, x: Value, **chosen: Any) -> Value:
    chosen = {name: values[0] for name, values in _CONVOLUTION.items()} | chosen
    rank = len(sizes_of(x)) - 2
    require(rank >= (writer.name == "dynamic_conv"))
    layouts = [_axes(chosen[f"{name}_layout"], rank) for name in ("input", "kernel", "output")]
    size = dict(zip(layouts[0], sizes_of(x), strict=True))
    groups = size["f"] if chosen["feature_groups"] == "depthwise" else chosen["feature_groups"]
    batch_groups = chosen["batch_groups"]
    require(groups and size["f"] % groups == size["b"] % batch_groups == 0 and 1 in (groups, batch_groups))
    names = ("window", "window_strides", "padding", "lhs_dilation", "rhs_dilation")
    spread = {name: per_axis(chosen[name], rank, (0, 0) if name == "padding" else 1) for name in names}
    counts = count_windows([size[str(axis)] for axis in range(rank)], *spread.values())
    outputs, padding = 3 * groups * batch_groups, spread.pop("padding")
    kernel = writer.like(x, _in_layout(layouts[1], spread.pop("window"), i=size["f"] // groups, o=outputs))
    shape = _in_layout(layouts[2], counts, b=size["b"] // batch_groups, f=outputs)
    numbers = "#stablehlo.conv<[{}]x[{}]->[{}]>".format(*map(", ".join, layouts))
    attributes = {
        **spread,
        **_precision(chosen["precision"]),
        "window_reversal": ir.DenseBoolArrayAttr.get(per_axis(chosen["window_reversal"], rank, False)),
        "dimension_numbers": ir.Attribute.parse(numbers),
        "feature_group_count": groups,
        "batch_group_count": batch_groups,
    }
    type_ = tensor(shape, element_of(x, wider=chosen["widens"]))
    if writer.name == "convolution":
        return writer.op("convolution", x, kernel, type_=type_, padding=matrix(padding), **attributes)
    return writer.op("dynamic_conv", x, kernel, writer.numbers(padding), type_=type_, **attributes)
