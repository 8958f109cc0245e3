"""Recasts a program that is already partitioned, which XLA would want to partition again."""

import math

import numpy as np
from jaxlib.mlir import ir

from ...core.op_classes import COLLECTIVES
from ...ir import Builder, dense_from_numpy, device_grid, is_partitioned, replace_op, walk
from ...ir.ops.devices import device_groups
from .annotations import drop_annotations


def partitions_to_replicas(module: ir.Module) -> None:
    """Make each device a replica of its own, if the program is what one of several partitions runs."""
    grid = device_grid(module)
    if grid.partitions == 1 or not is_partitioned(module):
        return
    for op in [op for op in walk(module.operation) if op.name.endswith("_id") or op.name in COLLECTIVES]:
        if op.name in ("stablehlo.replica_id", "stablehlo.partition_id"):
            build, operation = Builder(op), "divide" if op.name == "stablehlo.replica_id" else "remainder"
            device = build.op("replica_id", type_=op.result.type)
            replace_op(op, [build.op(operation, device, build.full(grid.partitions, device.type))])
        elif op.name in COLLECTIVES:
            _join(op, device_groups(op, module, grid))
    drop_annotations(module)
    count = ir.IntegerAttr.get(ir.IntegerType.get_signless(32), math.prod(grid))
    module.operation.attributes["mhlo.num_replicas"] = count


def _join(op: ir.Operation, groups: list[list[int]]) -> None:
    width = max(map(len, groups), default=2)
    table = np.array([group + [-1] * (width - len(group)) for group in groups], np.int64).reshape(-1, width)
    name = "source_target_pairs" if "source_target_pairs" in op.attributes else "replica_groups"
    type_ = ir.RankedTensorType.get(list(table.shape), ir.IntegerType.get_signless(64))
    op.attributes[name] = dense_from_numpy(table, type_)
    for name in ("channel_handle", "use_global_device_ids"):
        if name in op.attributes:
            del op.attributes[name]
