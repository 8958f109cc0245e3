"""Ops that take indices as operands."""

from typing import Any, NamedTuple

from jaxlib.mlir._mlir_libs import _stablehlo

from ...ir import Value, with_shape
from ..element_types import ANY
from ..forms import Writer, element_of, form, require, sizes_of, tensor
from .reductions import combining

_INDEX_TYPES = ("i32", "i64", "ui32", "i8", "ui8", "i16", "ui64")
_TABLES = ((13, 7, 4), (1, 1), (67,), (13, 0), (2, 3, 1, 5), (33, 130))
_LAYOUT: dict[str, Any] = {
    "index_type": _INDEX_TYPES,
    "indexed_axes": (1, 2),
    "swaps_indices": (False, True),
    "index_vector": ("last", "first", "implicit"),
    "collapses": (True, False),
    "whole_rows": (True, False),
    "window_axes": ("last", "first", "between"),
    "batches": (False, True),
    "sorted": (False, True),
}


def _window_of(x: Value, window: str) -> list[int]:
    return [
        {"half": -(-size // 2), "whole": size, "one": min(size, 1), "empty": 0}[window]
        for size in sizes_of(x)
    ]


@form(
    "dynamic_slice dynamic_update_slice",
    ANY,
    window=("half", "whole", "one", "empty"),
    index_type=_INDEX_TYPES,
)
def dynamic_slice(writer: Writer, x: Value, window: str, index_type: str) -> Value:
    sizes = _window_of(x, window)
    update = [writer.like(x, sizes)] if writer.name == "dynamic_update_slice" else []
    starts = [writer.operand(tensor([], index_type)) for _ in sizes]
    if update:
        return writer.op(writer.name, x, *update, *starts)
    # The engine cannot read its own text of one of rank 0.
    require(sizes)
    return writer.op(writer.name, x, *starts, slice_sizes=sizes)


class _Layout(NamedTuple):
    """What a gather shares with the scatter that undoes it."""

    indices: Value
    slice_sizes: list[int]
    shape: list[int]
    """Of the gather's result, and of the scatter's updates."""
    numbers: tuple[Any, ...]
    """The fields of their dimension numbers, which are alike in meaning and order."""


def _laid_out(writer: Writer, x: Value, chosen: dict[str, Any]) -> _Layout:
    sizes, first = sizes_of(x), int(chosen["batches"])
    # Only two indices can be swapped.
    indexed = list(range(first, first + (2 if chosen["swaps_indices"] else chosen["indexed_axes"])))
    require(indexed[-1] < len(sizes) and all(sizes[: indexed[-1] + 1]))
    require(len(indexed) == 1 or chosen["index_vector"] != "implicit")
    collapsed = indexed if chosen["collapses"] else []
    slice_sizes = _window_of(x, "whole" if chosen["whole_rows"] else "half")
    for axis in range(indexed[-1] + 1):
        slice_sizes[axis] = 1 if axis < first or axis in collapsed else min(2, sizes[axis])
    window = [size for axis, size in enumerate(slice_sizes) if axis >= first and axis not in collapsed]
    batch = [3, sizes[0] if first else 2]
    before = {"last": 2, "first": 0, "between": 1}[chosen["window_axes"]]
    vector = {"last": [*batch, len(indexed)], "first": [len(indexed), *batch], "implicit": batch}
    is_first = chosen["index_vector"] == "first"
    numbers = (
        list(range(before, before + len(window))),
        collapsed,
        [0] * first,
        [1 + is_first] * first,
        indexed[:: -1 if chosen["swaps_indices"] else 1],
        0 if is_first else 2,
    )
    indices = writer.operand(tensor(vector[chosen["index_vector"]], chosen["index_type"]))
    return _Layout(indices, slice_sizes, [*batch[:before], *window, *batch[before:]], numbers)


@form("gather", ANY, _TABLES, **_LAYOUT)
@form("dynamic_gather", ANY, _TABLES, collapses=(True, False), batches=(False, True))
def gather(writer: Writer, x: Value, **chosen: Any) -> Value:
    chosen = {name: values[0] for name, values in _LAYOUT.items()} | chosen
    layout = _laid_out(writer, x, chosen)
    attributes = {
        "dimension_numbers": _stablehlo.GatherDimensionNumbers.get(*layout.numbers),
        "indices_are_sorted": chosen["sorted"],
    }
    type_ = with_shape(x.type, layout.shape)
    if writer.name == "gather":
        return writer.op(
            "gather", x, layout.indices, type_=type_, slice_sizes=layout.slice_sizes, **attributes
        )
    return writer.op(
        writer.name, x, layout.indices, writer.numbers(layout.slice_sizes), type_=type_, **attributes
    )


@form(
    "scatter",
    ANY,
    _TABLES,
    **_LAYOUT,
    combiner=("add", "replace", "multiply", "maximum", "minimum"),
    unique=(False, True),
    inputs=(1, 2),
    widens=(False, True),
)
def scatter(
    writer: Writer, x: Value, combiner: str, unique: bool, inputs: int, widens: bool, **chosen: Any
) -> list[Value]:
    layout, element = _laid_out(writer, x, chosen), element_of(x, wider=widens)
    # Updates that must not overlap need room, or else must fall wholly outside.
    require(tuple(sizes_of(x)) == _TABLES[0] or chosen["collapses"] or not (unique or combiner == "replace"))
    operands = [x, *(writer.like(x) for _ in range(inputs - 1))]
    updates = [writer.like(x, layout.shape) for _ in operands]
    return writer.with_regions(
        "scatter",
        [*operands, layout.indices, *updates],
        [tensor(sizes_of(x), element)] * inputs,
        [combining(combiner, element, inputs)],
        scatter_dimension_numbers=_stablehlo.ScatterDimensionNumbers.get(*layout.numbers),
        indices_are_sorted=chosen["sorted"],
        unique_indices=unique,
    )
