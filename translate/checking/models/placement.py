"""Keeps a piece of a model on the devices that the model runs on."""

from collections.abc import Sequence

from jaxlib.mlir import ir

from ...execution.devices import devices_with_own_values
from ...ir import entries_of, entry_function, ops_in, string_attribute
from ...ir.ops.devices import sharding_of
from ...program.dataflow import Link
from ...program.graph import ProgramGraph


def run_on_each_device(module: ir.Module, devices: int) -> None:
    """Make each device run a piece, even one in which they do not talk to each other."""
    if not devices_with_own_values(module):
        integer = ir.IntegerType.get_signless(32)
        for name, count in (("mhlo.num_replicas", devices), ("mhlo.num_partitions", 1)):
            module.operation.attributes[name] = ir.IntegerAttr.get(integer, count)


def keep_shardings(module: ir.Module, graph: ProgramGraph, inputs: Sequence[Link]) -> None:
    """Give a piece's arguments the shardings that the model writes down for them."""
    main, entries = entry_function(module), list(map(_shardings_of, inputs))
    if not any(entries):
        return
    main.attributes["arg_attrs"] = ir.ArrayAttr.get(list(map(ir.DictAttr.get, entries)))
    present = ir.SymbolTable(module.operation)
    for mesh in ops_in(graph.module.body):
        if mesh.name == "sdy.mesh" and string_attribute(mesh, "sym_name") not in present:
            mesh.clone(ip=ir.InsertionPoint(main))
    if (partitions := graph.module.operation.attributes.get("mhlo.num_partitions")) is not None:
        module.operation.attributes["mhlo.num_partitions"] = partitions


def _shardings_of(link: Link) -> dict[str, ir.Attribute]:
    value = link.source.values[link.output]
    if isinstance(value, ir.BlockArgument):
        entries = value.owner.owner.attributes.get("arg_attrs")
        own = entries_of(ir.ArrayAttr(entries)[value.arg_number]) if entries else {}
        return {name: own[name] for name in ("sdy.sharding", "mhlo.sharding") if name in own}
    return {} if (sharding := sharding_of(value)) is None else {"sdy.sharding": sharding}
