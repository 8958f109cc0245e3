"""Divides a model into the steps of its check."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from ...core.call import Call
from ...core.contributions import CustomCall
from ...core.op_classes import TO_FULL, TO_SHARD
from ...core.shared_options import LayerOptions
from ...execution.capabilities import acts_outside
from ...ir import error_at
from ...lowering import meaning_of, target_of
from ...program.dataflow import Link, Node, with_regions
from ...program.graph import ProgramGraph
from ...program.pieces import Piece, cut, divide
from ...program.scopes.layers import Layer

_RUN_WITHOUT_A_MEANING = ("lapack_", "mhlo.", "SPMD", "xla.sdy.")


def steps_of(call: Call, graph: ProgramGraph) -> tuple[ProgramGraph, list[Piece]]:
    """The steps that the flags ask for, and the graph that they are cut from."""
    layering = call.options(LayerOptions)
    graph = graph if layering.by == "model" else graph.unrolled
    if not graph.body.ops:
        raise error_at(graph.main, "the model has no ops to check")
    layers = divide(graph, layering.by or "layer", layering.depth)
    if layering.by != "model":
        layers = [part for layer in layers for part in _around_obstacles(layer, call.registry.custom_calls)]
    return graph, [cut(graph, nodes, name) for name, nodes in _with_whole_manual_regions(graph, layers)]


def _obstacle_in(outer: Node, meanings: Mapping[str, CustomCall]) -> Node | None:
    """The op, or the first within it, that the reference will hardly be able to run."""
    for node in with_regions([outer]):
        target = target_of(node.operation) if node.role == "op" else ""
        is_unknown = (
            target and not target.startswith(_RUN_WITHOUT_A_MEANING) and not meaning_of(target, meanings)
        )
        if is_unknown or (node.role == "op" and acts_outside(node.operation)):
            return node
    return None


def _around_obstacles(layer: Layer, meanings: Mapping[str, CustomCall]) -> Iterator[Layer]:
    """Such an op becomes a step of its own, so that the rest of its layer can be judged."""
    runs = [
        (obstacle, list(nodes))
        for obstacle, nodes in groupby(layer.nodes, lambda own: _obstacle_in(own, meanings))
    ]
    for number, (obstacle, nodes) in enumerate(runs, 1):
        name = f"{layer.name} #{number}" if number > 1 else layer.name
        what = obstacle and (target_of(obstacle.operation) or obstacle.label.removeprefix("stablehlo."))
        yield Layer(f"{name}/{what}" if what and runs[1:] else name, nodes)


def _with_whole_manual_regions(graph: ProgramGraph, layers: Sequence[Layer]) -> Iterator[Layer]:
    """Within one of GSPMD's manual regions each device has its own values, so no step may end there."""
    waiting: list[Layer] = []
    local: set[Link] = set()
    pending: set[Node] = set()
    for layer in layers:
        waiting.append(layer)
        for node in layer.nodes:
            pending.discard(node)
            target = target_of(node.operation)
            is_local = target == TO_SHARD or (
                local and target != TO_FULL and not local.isdisjoint(node.takes)
            )
            # The call before a region says how its tensor is cut.
            if is_local or target == "Sharding":
                local.update(node.results if is_local else ())
                users = (user for result in node.results for user in graph.users.get(result, ()))
                own = (user for user in users if user.block is node.block and user.role == "op")
                pending.update(user for user in own if is_local or target_of(user.operation) == TO_SHARD)
        if not pending:
            name = " to ".join(dict.fromkeys([waiting[0].name, layer.name]))
            yield Layer(name, [node for own in waiting for node in own.nodes])
            waiting = []
