"""How many devices a program is for, and which of them each collective joins."""

import math
import re
from typing import Any, NamedTuple, cast

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo

from ...core.op_classes import COLLECTIVES, PER_DEVICE
from ..constants import to_numpy
from ..walking import Value, entries_of, is_set, string_attribute, walk

_MESH_AXES = re.compile(r'mesh<\[((?:"[^"]*"=\d+(?:, )?)*)\]')
_TILES = re.compile(r"devices=\[([\d,]+)\]")
_MAY_SPAN_BOTH = ("stablehlo.all_gather", "stablehlo.all_reduce", "stablehlo.reduce_scatter")
"""The collectives whose groups list replicas even with a channel, unless they say `use_global_device_ids`."""
_COLLECTIVE_NAME = re.compile(
    r"(?i)nccl|shmem|^mpi_|collective|all[-_]?(reduce|gather|to[-_]all)|reduce[-_]?scatter"
)
_COLLECTIVE_SETTING = re.compile(
    "replica_groups|source_target_pairs|channel_id|collective_id|has_communication"
)


class DeviceGrid(NamedTuple):
    """How many replicas and partitions a program runs on. Each replica runs on every partition."""

    replicas: int
    partitions: int


def devices_needed(module: ir.Module) -> int:
    """How many devices the program is written for, by its attributes, shardings and collectives."""
    return math.prod(device_grid(module))


def device_grid(module: ir.Module) -> DeviceGrid:
    """The replicas and partitions that a module declares, or more if shardings or collectives name more."""
    declared = {
        kind: number.value
        for kind in ("replicas", "partitions")
        if isinstance(number := module.operation.attributes.get(f"mhlo.num_{kind}"), ir.IntegerAttr)
    }
    least = {"replicas": 1, "partitions": 1, "devices": 1} | declared
    for op in walk(module.operation):
        kind, count = "devices", 1
        if op.name in COLLECTIVES:
            if isinstance(links := _links(op), ir.DenseElementsAttr):
                kind, count = _listed_by(op), int(to_numpy(links).max(initial=0)) + 1
        elif op.name in ("sdy.mesh", "sdy.manual_computation"):
            count = _mesh_size(str(op.attributes["mesh" if op.name == "sdy.mesh" else "out_shardings"]))
        elif "partitions" not in declared:
            kind, count = "partitions", _most_tiles(op)
        least[kind] = max(least[kind], count)
    replicas = max(least["replicas"], 1)
    return DeviceGrid(replicas, max(least["partitions"], -(-least["devices"] // replicas)))


def is_partitioned(module: ir.Module) -> bool:
    """Whether a module is what each device runs, as after XLA's partitioner, not what all do together."""
    ops = walk(module.operation)
    has_manual_parts = any(
        op.name == "sdy.manual_computation"
        or "manual" in string_attribute(op, "mhlo.sharding")
        or string_attribute(op, "call_target_name").startswith("xla.sdy.")
        for op in ops
    )
    return not has_manual_parts and any(op.name in PER_DEVICE for op in ops)


def is_foreign_collective(op: ir.Operation) -> bool:
    """Whether an op talks between devices, and is none of StableHLO's or Shardy's collectives.

    A custom call can only be judged by its name and its settings.
    """
    name = op.name
    if name in ("stablehlo.send", "stablehlo.recv"):
        return not is_set(op, "is_host_transfer")
    if name == "stablehlo.custom_call":
        settings = (str(op.attributes.get(key)) for key in ("backend_config", "mhlo.backend_config"))
        return bool(
            _COLLECTIVE_NAME.search(string_attribute(op, "call_target_name"))
            or any(map(_COLLECTIVE_SETTING.search, settings))
        )
    return not name.startswith(("stablehlo.", "sdy.")) and bool(_COLLECTIVE_NAME.search(name))


def device_groups(op: ir.Operation, module: ir.Module, grid: DeviceGrid) -> list[list[int]]:
    """The groups that a collective joins, or a permute's pairs. Devices are counted replica by replica."""
    links, kind = _links(op), _listed_by(op)
    if isinstance(links, ir.DenseElementsAttr):
        groups = [[member for member in row if member >= 0] for row in to_numpy(links).tolist()]
    else:
        groups = _groups_along_axes(_stablehlo.ReplicaGroupMeshAxesAttr(links), module)
    devices = np.arange(math.prod(grid)).reshape(grid)
    if not groups and "source_target_pairs" not in op.attributes:
        groups = [list(range(devices.size if kind == "devices" else getattr(grid, kind)))]
    if kind == "devices":
        return groups
    if kind == "partitions":
        return [replica[group].tolist() for replica in devices for group in groups]
    if _has_channel(op):
        return [devices[group].T.ravel().tolist() for group in groups]
    return [partition[group].tolist() for partition in devices.T for group in groups]


def sharding_of(value: Value) -> ir.Attribute | None:
    """Shardy's sharding of a region's argument or an op's result, if it is written down."""
    if isinstance(value, ir.BlockArgument):
        owner = value.owner.owner.operation
        if "in_shardings" in owner.attributes:
            return _within(owner, value.arg_number)
        if owner.name == "stablehlo.while":
            return sharding_of(owner.results[value.arg_number])
        entries = owner.attributes.get("arg_attrs")
        return entries_of(ir.ArrayAttr(entries)[value.arg_number]).get("sdy.sharding") if entries else None
    from jaxlib.mlir._mlir_libs import _sdy

    result: Any = ir.OpResult(value)
    for name in ("out_sharding", "sharding", "sdy.sharding", "out_shardings"):
        found: Any = result.owner.attributes.get(name)
        if found is not None and _sdy.TensorShardingPerValueAttr.isinstance(found):
            found = _sdy.TensorShardingPerValueAttr(found).shardings[result.result_number]
        if found is not None:
            return cast(ir.Attribute, found)
    return None


def _within(computation: ir.Operation, operand: int) -> ir.Attribute:
    """The sharding of an operand within a named or manual computation, where its manual axes are gone."""
    from jaxlib.mlir._mlir_libs import _sdy

    sdy: Any = _sdy
    outer = sdy.TensorShardingAttr(
        sdy.TensorShardingPerValueAttr(computation.attributes["in_shardings"]).shardings[operand]
    )
    manual = (
        list(sdy.ManualAxesAttr(computation.attributes["manual_axes"]))
        if "manual_axes" in computation.attributes
        else []
    )

    def free(axes: Any) -> list[ir.Attribute]:
        return [axis for axis in axes if sdy.AxisRefAttr(axis).name not in manual]

    dimensions = [
        sdy.DimensionShardingAttr.get(free(own.axes), own.is_closed, context=computation.context)
        for own in map(sdy.DimensionShardingAttr, outer.dimension_shardings)
    ]
    axes = free(outer.replicated_axes), free(outer.unreduced_axes)
    return cast(
        ir.Attribute,
        sdy.TensorShardingAttr.get(outer.mesh_or_ref, dimensions, *axes, context=computation.context),
    )


def mesh_of(mesh: Any, module: ir.Module) -> tuple[dict[str, int], list[int]]:
    """The size of each axis of a mesh, given itself or by name, and its devices in order."""
    if isinstance(mesh, ir.FlatSymbolRefAttr):
        mesh = ir.SymbolTable(module.operation)[mesh.value].attributes["mesh"]
    if _stablehlo.MeshAttr.isinstance(mesh):
        mesh = _stablehlo.MeshAttr(mesh)
        axes = map(_stablehlo.MeshAxisAttr, mesh.axes)
        devices = [] if mesh.device_ids is None else to_numpy(mesh.device_ids).ravel().tolist()
    else:
        from jaxlib.mlir._mlir_libs import _sdy

        mesh = _sdy.MeshAttr(mesh)
        axes, devices = map(_sdy.MeshAxisAttr, mesh.axes), mesh.device_ids  # type: ignore[arg-type]
    sizes = {axis.name: axis.size for axis in axes}
    return sizes, list(devices or range(math.prod(sizes.values())))


def _groups_along_axes(groups: Any, module: ir.Module) -> list[list[int]]:
    """The groups of devices that differ only along the named axes, of which the first is the major one."""
    sizes, devices = mesh_of(groups.mesh, module)
    places = dict(zip(sizes, np.unravel_index(np.arange(len(devices)), list(sizes.values())), strict=True))
    rank, count = np.zeros(len(devices), int), 1
    for axis in map(_stablehlo.AxisRefAttr, groups.axes):
        sub_axis: Any = axis.sub_axis_info
        part: Any = sub_axis and _stablehlo.SubAxisInfoAttr(sub_axis)
        before, size = (part.pre_size, part.size) if part else (1, sizes[axis.name])
        stride = sizes[axis.name] // (before * size)
        along = places[axis.name] // stride % size
        places[axis.name] = places[axis.name] - along * stride
        rank, count = rank * size + along, count * size
    order = np.lexsort([rank, *reversed(places.values())])
    return list(np.array(devices)[order].reshape(-1, count).tolist())


def _links(op: ir.Operation) -> Any:
    return op.attributes.get("replica_groups", op.attributes.get("source_target_pairs"))


def _has_channel(op: ir.Operation) -> bool:
    channel = op.attributes.get("channel_handle")
    return channel is not None and _stablehlo.ChannelHandle(channel).handle > 0


def _listed_by(op: ir.Operation) -> str:
    """What the numbers in a collective's groups count, as the spec defines it for each."""
    if "use_global_device_ids" in op.attributes:
        return "devices"
    return "partitions" if _has_channel(op) and op.name not in _MAY_SPAN_BOTH else "replicas"


def _mesh_size(text: str) -> int:
    found = _MESH_AXES.search(text)
    return math.prod(map(int, re.findall(r'"=(\d+)', found[1]))) if found else 1


def _most_tiles(op: ir.Operation) -> int:
    """Into how many pieces GSPMD's shardings cut the op's values."""
    shardings = string_attribute(op, "mhlo.sharding")
    if op.name == "func.func":
        sides = (op.attributes.get(name) for name in ("arg_attrs", "res_attrs"))
        entries = (entry for side in sides if isinstance(side, ir.ArrayAttr) for entry in side)
        shardings = "".join(str(entries_of(entry).get("mhlo.sharding")) for entry in entries)
    return max((math.prod(map(int, tiles.split(","))) for tiles in _TILES.findall(shardings)), default=1)
