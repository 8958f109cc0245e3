"""Ops that talk between devices. Each case runs on four replicas."""

from typing import Any

from jaxlib.mlir import ir

from ...ir import Builder, Value, create, with_shape
from ..element_types import COMMON
from ..forms import Writer, axis_of, element_of, form, matrix, require, sizes_of
from .reductions import combining

_REPLICAS = 4
_GROUPS = (((0, 1, 2, 3),), ((0, 1), (2, 3)), ((2, 0), (3, 1)))
_SHAPES = ((4, 8), (), (4,), (0, 4), (36, 132))
_COMBINERS = ("add", "maximum", "minimum", "multiply")
_TYPES = (*COMMON, "i4", "i16", "ui16", "ui64", "f8E4M3FN", "f8E5M2", "complex<f64>")
Groups = tuple[tuple[int, ...], ...]


def _on_replicas(writer: Writer) -> None:
    writer.module.operation.attributes["mhlo.num_replicas"] = ir.Attribute.parse(f"{_REPLICAS} : i32")


def _among(writer: Writer, groups: Groups, global_ids: bool = False) -> dict[str, Any]:
    _on_replicas(writer)
    attributes: dict[str, Any] = {"replica_groups": matrix(groups, len(groups[0]))}
    if global_ids:
        attributes["channel_handle"] = ir.Attribute.parse("#stablehlo.channel_handle<handle = 1, type = 1>")
        attributes["use_global_device_ids"] = ir.UnitAttr.get()
    return attributes


def _resized(x: Value, **factors: tuple[int, int]) -> ir.Type:
    """The type of `x` with one axis `divided` and one `multiplied`, each given with its factor."""
    shape = sizes_of(x)
    for how, (axis, factor) in factors.items():
        require(how == "multiplied" or shape[axis] % factor == 0)
        shape[axis] = shape[axis] * factor if how == "multiplied" else shape[axis] // factor
    return with_shape(x.type, shape)


@form("replica_id partition_id", ("ui32",), ((),))
def device_id(writer: Writer, _: Value) -> Value:
    _on_replicas(writer)
    return writer.op(writer.name)


@form("all_gather", _TYPES, _SHAPES, groups=_GROUPS, axis=("last", "first"), global_ids=(False, True))
def all_gather(writer: Writer, x: Value, groups: Groups, axis: str, global_ids: bool) -> Value:
    dimension = axis_of(x, axis)
    require(sizes_of(x)[dimension])
    type_ = _resized(x, multiplied=(dimension, len(groups[0])))
    return writer.op(
        "all_gather", x, type_=type_, all_gather_dim=dimension, **_among(writer, groups, global_ids)
    )


@form("all_reduce", _TYPES, _SHAPES, groups=_GROUPS, combiner=_COMBINERS, global_ids=(False, True))
@form("collective_reduce", _TYPES, _SHAPES, groups=_GROUPS, combiner=_COMBINERS)
def all_reduce(
    writer: Writer, x: Value, groups: Groups, combiner: str, global_ids: bool = False
) -> list[Value]:
    region = combining(combiner, element_of(x))
    return writer.with_regions(writer.name, [x], [x.type], [region], **_among(writer, groups, global_ids))


@form(
    "reduce_scatter",
    _TYPES,
    _SHAPES,
    groups=_GROUPS,
    axis=("last", "first"),
    combiner=_COMBINERS,
    global_ids=(False, True),
)
def reduce_scatter(
    writer: Writer, x: Value, groups: Groups, axis: str, combiner: str, global_ids: bool
) -> list[Value]:
    dimension = axis_of(x, axis)
    require(sizes_of(x)[dimension])
    return writer.with_regions(
        "reduce_scatter",
        [x],
        [_resized(x, divided=(dimension, len(groups[0])))],
        [combining(combiner, element_of(x))],
        scatter_dimension=dimension,
        **_among(writer, groups, global_ids),
    )


@form(
    "all_to_all", _TYPES, _SHAPES, groups=_GROUPS, split_axis=("last", "first"), concat_axis=("last", "first")
)
def all_to_all(writer: Writer, x: Value, groups: Groups, split_axis: str, concat_axis: str) -> Value:
    split, joined, count = axis_of(x, split_axis), axis_of(x, concat_axis), len(groups[0])
    return writer.op(
        "all_to_all",
        x,
        type_=_resized(x, divided=(split, count), multiplied=(joined, count)),
        split_dimension=split,
        concat_dimension=joined,
        split_count=count,
        **_among(writer, groups),
    )


@form("collective_broadcast", _TYPES, _SHAPES, groups=(*_GROUPS, ((2, 1),)))
def collective_broadcast(writer: Writer, x: Value, groups: Groups) -> Value:
    return writer.op("collective_broadcast", x, type_=x.type, **_among(writer, groups))


_PAIRS = (((0, 1), (1, 2), (2, 3), (3, 0)), ((0, 2), (2, 0)), ((1, 1), (3, 0)))


@form("collective_permute", _TYPES, _SHAPES, pairs=_PAIRS)
def collective_permute(writer: Writer, x: Value, pairs: Groups) -> Value:
    _on_replicas(writer)
    return writer.op("collective_permute", x, type_=x.type, source_target_pairs=matrix(pairs))


@form("async_start async_done", ("f32", "i32"), _SHAPES[:1])
def asynchronous(writer: Writer, x: Value) -> Value:
    def started(inner: Builder, value: Value) -> list[Value]:
        region = combining("add", element_of(x))
        return inner.with_regions("all_reduce", [value], [x.type], [region], **_among(writer, _GROUPS[0]))

    future = ir.Type.parse(f"!stablehlo.future<{x.type}>")
    (pending,) = writer.with_regions("async_start", [x], [future], [([x.type], started)])
    return create("stablehlo.async_done", [pending], [x.type], at=writer.at).result
