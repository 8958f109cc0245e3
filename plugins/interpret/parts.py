"""Runs a program in parts when its weights would not fit in memory together."""

from collections.abc import Sequence
from operator import attrgetter

from jaxlib.mlir import ir

from stablehlo_translate import usable_memory
from stablehlo_translate.core.limits import COPIES_OF_AN_INPUT, fits_in_memory
from stablehlo_translate.execution.ordering import just_in_time
from stablehlo_translate.execution.runner import Runner, Store
from stablehlo_translate.execution.stepper import Values
from stablehlo_translate.ir import byte_size, devices_needed, has_side_effects, walk
from stablehlo_translate.program.dataflow import Node
from stablehlo_translate.program.graph import ProgramGraph
from stablehlo_translate.program.pieces import cut
from stablehlo_translate.tensors import LazyTensor

_PARTS_IN_MEMORY = 16


def is_too_large(module: ir.Module, arguments: Sequence[LazyTensor]) -> bool:
    """Whether a program needs to be run in parts, and can be."""
    if fits_in_memory(sum(argument.nbytes for argument in arguments)):
        return False
    return devices_needed(module) == 1 and not any(map(has_side_effects, walk(module.operation)))


def run_in_parts(graph: ProgramGraph, arguments: Sequence[LazyTensor], runner: Runner) -> Values:
    """Run a program in parts, each of which reads only its own weights."""
    body, most_bytes = graph.body, usable_memory() // COPIES_OF_AN_INPUT // _PARTS_IN_MEMORY
    taken = {node: [link for link in node.takes if link.source.role != "constant"] for node in body.ops}
    parts: list[list[Node]] = [[]]
    size = 0
    for node in just_in_time(body.ops, taken.__getitem__, attrgetter("results")):
        own = sum(byte_size(link.type) for link in taken[node] if link.source.role == "argument")
        if size and own and size + own > most_bytes:
            parts.append([])
            size = 0
        parts[-1].append(node)
        size += own
    store = Store()
    store.put_lazy(body.arguments, arguments)
    return runner.run(
        [cut(graph, part, with_weights=True) for part in parts if part], store, results=body.returned
    )
