"""JAX's `ragged_all_to_all` as plain ops, given the operands that each device of a group holds."""

from collections.abc import Sequence

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo

from ...ir import Builder, Value, entries_of, error_at, string_attribute, to_numpy
from ...ir.editing.conversions import with_shape
from .collectives import joined, piece


def ragged_groups(op: ir.Operation) -> list[list[int]]:
    """The groups of devices that a `ragged_all_to_all` joins; empty for any other op."""
    if op.name != "stablehlo.custom_call" or string_attribute(op, "call_target_name") != "ragged_all_to_all":
        return []
    for settings in map(op.attributes.get, ("backend_config", "mhlo.backend_config")):
        if isinstance(settings, ir.DictAttr) and (groups := entries_of(settings).get("replica_groups")):
            return list(to_numpy(groups).tolist())
    return []


def exchanged_ragged(op: ir.Operation, held: Sequence[Sequence[Value]], build: Builder) -> list[Value]:
    """What each device gets. `held` has each operand as the devices hold it.

    A sender's offsets and sizes list the same number of slices for each receiver, in order.
    """
    count = len(held[0])
    if len(held) != 6 or _shape(held[2][0])[0] % count:
        raise error_at(op, f"expected 6 operands, with the same number of slices for each of {count} devices")
    operands, outputs, *tables, _ = held
    index, slices, rows = ir.IntegerType.get_signless(32), _shape(tables[0][0])[0], _shape(operands[0])[0]
    starts, sizes, targets = (
        build.reshape(build.convert(joined(table, 0, build), index), [count, slices]) for table in tables
    )
    everything = joined(operands, 0, build)
    senders = build.op("iota", type_=starts.type, iota_dimension=0)
    starts = build.op("add", starts, build.op("multiply", senders, build.full(rows, starts.type)))
    received = []
    for device, output in enumerate(outputs):
        own = [piece(table, 1, device, count, build) for table in (starts, sizes, targets)]
        sources = _sources(own, _shape(output)[0], build)
        is_written = build.compare(sources, "GE", build.full(0, sources.type))
        mask = build.broadcast(is_written, _shape(output), [0])
        received.append(build.op("select", mask, _rows(everything, sources, build), output))
    return received


def _sources(slices: Sequence[Value], rows: int, build: Builder) -> Value:
    """For each row of a receiver's output, the row of all senders' operands that it gets, or -1."""
    shape = [*_shape(slices[0]), rows]
    start, size, target = (build.broadcast(value, shape, [0, 1]) for value in slices)
    within = build.op("subtract", build.op("iota", type_=start.type, iota_dimension=2), target)
    is_inside = build.op(
        "and", build.compare(within, "GE", build.full(0, within.type)), build.compare(within, "LT", size)
    )
    sources = build.op("select", is_inside, build.op("add", start, within), build.full(-1, within.type))
    return build.reduce("maximum", sources, [0, 1], -1)


def _rows(value: Value, numbers: Value, build: Builder) -> Value:
    _, *rest = _shape(value)
    axes = _stablehlo.GatherDimensionNumbers.get(
        offset_dims=list(range(1, 1 + len(rest))),
        collapsed_slice_dims=[0],
        operand_batching_dims=[],
        start_indices_batching_dims=[],
        start_index_map=[0],
        index_vector_dim=1,
    )
    type_ = with_shape(value.type, [*_shape(numbers), *rest])
    return build.op("gather", value, numbers, type_=type_, dimension_numbers=axes, slice_sizes=[1, *rest])


def _shape(value: Value) -> list[int]:
    return list(ir.ShapedType(value.type).shape)
