"""Ops that talk between devices, or with the host. Devices are counted replica by replica."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo

from ...ir import DeviceGrid, dtype_of, error_at, result_tensors
from ...ir.ops.devices import device_groups
from ..definitions import defines
from ..evaluation import Op
from ..numbers import Array, convert


def _groups(op: Op) -> list[list[int]]:
    grid, module = op.process.network.grid, op.process.evaluator.module
    groups = op.once(grid, lambda own: device_groups(own, module, grid))
    if max(map(max, filter(None, groups)), default=0) >= math.prod(grid):
        raise error_at(op.operation, f"this names more devices than the {math.prod(grid)} that run it")
    return groups


def _exchanged(op: Op, operands: Sequence[Array]) -> tuple[list[tuple[Array, ...]], int]:
    """Each operand as every process of this one's group has it, and this one's place in that group."""
    network, device = op.process.network, op.process.device
    group = next((group for group in _groups(op) if device in group), None)
    if group is None:
        return [(np.zeros_like(operand),) for operand in operands], 0
    operands = list(map(convert, operands, map(op.process.mode.held, op.written.operand_dtypes)))
    for other in group:
        network.send((device, other), operands)
    received = [network.receive((other, device), device, op.operation) for other in group]
    return list(zip(*received, strict=True)), group.index(device)


def _reduced(op: Op, values: Sequence[Array], result: int) -> Array:
    total, *rest = (convert(value, op.region_dtypes(0)[0]) for value in values)
    for value in rest:
        (total,) = op.on_elements(0, total, value)
    return op.rounded(total, result)


def _roots(op: Op, operands: Sequence[Array]) -> tuple[Sequence[Array], list[int]]:
    """The operands that are data, each with the place in its group of the process that is its root."""
    return (
        (operands[:-1], operands[-1].tolist())
        if op.flag("has_dynamic_root")
        else (operands, [0] * len(operands))
    )


@defines("all_gather")
def all_gather(op: Op, *operands: Array) -> list[Array]:
    return [np.concatenate(values, op.integer("all_gather_dim")) for values in _exchanged(op, operands)[0]]


@defines("all_reduce")
def all_reduce(op: Op, *operands: Array) -> list[Array]:
    return [_reduced(op, values, index) for index, values in enumerate(_exchanged(op, operands)[0])]


@defines("cross-replica-sum", "arithmetic")
def cross_replica_sum(op: Op, operand: Array) -> Array:
    return np.asarray(np.sum(_exchanged(op, [operand])[0][0], 0, operand.dtype))


@defines("reduce_scatter")
def reduce_scatter(op: Op, operand: Array) -> Array:
    (values,), place = _exchanged(op, [operand])
    return np.split(_reduced(op, values, 0), len(values), op.integer("scatter_dimension"))[place]


@defines("all_to_all")
def all_to_all(op: Op, *operands: Array) -> list[Array]:
    exchanged, place = _exchanged(op, operands)
    count, split, concat = map(op.integer, ("split_count", "split_dimension", "concat_dimension"))
    return [
        np.concatenate([np.split(own, count, split)[place] for own in values], concat) for values in exchanged
    ]


@defines("collective_broadcast")
def collective_broadcast(op: Op, *operands: Array) -> list[Array]:
    data, roots = _roots(op, operands)
    return [values[root % len(values)] for values, root in zip(_exchanged(op, data)[0], roots, strict=True)]


@defines("collective_reduce")
def collective_reduce(op: Op, *operands: Array) -> list[Array]:
    data, roots = _roots(op, operands)
    exchanged, place = _exchanged(op, data)
    totals = [_reduced(op, values, index) for index, values in enumerate(exchanged)]
    return [
        total if root == place else np.zeros_like(total) for total, root in zip(totals, roots, strict=True)
    ]


@defines("collective_permute")
def collective_permute(op: Op, operand: Array) -> Any:
    network, device = op.process.network, op.process.device
    for source, target in _groups(op):
        if source == device:
            network.send((source, target), operand)
    source_of = {target: source for source, target in _groups(op)}
    return (
        network.receive((source_of[device], device), device, op.operation)
        if device in source_of
        else np.zeros_like(operand)
    )


@defines("replica_id")
def replica_id(op: Op) -> Array:
    return np.array(op.process.device // op.process.network.grid.partitions, op.dtype)


@defines("partition_id")
def partition_id(op: Op) -> Array:
    return np.array(op.process.device % op.process.network.grid.partitions, op.dtype)


def _channels(op: Op, side: int) -> list[Hashable]:
    """The channels on which this process sends (side 0) or receives (side 1)."""
    handle = _stablehlo.ChannelHandle(op.operation.attributes["channel_handle"]).handle
    if op.flag("is_host_transfer") or not op.integers("source_target_pairs"):
        return [handle]
    return [(handle, *pair) for pair in _groups(op) if pair[side] == op.process.device]


@defines("send")
def send(op: Op, *inputs: Any) -> None:
    for channel in _channels(op, 0):
        op.process.network.send(channel, inputs[:-1])


@defines("recv")
def recv(op: Op, token: None) -> list[Any]:
    if channels := _channels(op, 1):
        return [*op.process.network.receive(channels[0], op.process.device, op.operation), token]
    return [*(np.zeros(type_.shape, dtype_of(type_)) for type_ in result_tensors(op.operation)), token]


@defines("infeed")
def infeed(op: Op, token: None) -> list[Any]:
    if not op.process.network.infeed:
        raise error_at(op.operation, "cannot run 'stablehlo.infeed' here: nothing is at the other end")
    return [*op.process.network.infeed.popleft(), token]


@defines("outfeed")
def outfeed(_: Op, *inputs: Any) -> None:
    return None


@defines("interpreter.run_parallel")
def run_parallel(op: Op, *inputs: Any) -> list[Any]:
    """The op with which StableHLO's own tests run a function on each device of a grid."""
    process, attributes = op.process, op.operation.attributes
    rows = [
        [ir.FlatSymbolRefAttr(name).value for name in ir.ArrayAttr(row)]
        for row in ir.ArrayAttr(attributes["programs"])
    ]
    programs, given = [name for row in rows for name in row], iter(inputs)
    arguments = [[next(given) for _ in process.evaluator.graph_of(name).body.arguments] for name in programs]
    feeds = ir.ArrayAttr(attributes["infeed"]) if op.has("infeed") else ()
    queue = [process.call(ir.FlatSymbolRefAttr(name).value, []) for name in feeds]
    results = process.evaluator.run_parallel(
        DeviceGrid(len(rows), len(rows[0])), programs, arguments, process.mode, queue
    )
    return [value for own in results for value in own]
