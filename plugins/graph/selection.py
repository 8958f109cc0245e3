"""Narrows the drawing to one function, one scope, or the neighbourhood of one op."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from stablehlo_translate import Call, ScopeOptions, TranslateError
from stablehlo_translate.matching.neighbourhood import (
    find_nodes,
    in_scope,
    nearby_scopes,
    neighbourhood,
    with_leaves,
)
from stablehlo_translate.program.dataflow import Node
from stablehlo_translate.program.scopes.names import common_prefix, holds_scope, name_stack

from . import GraphOptions
from .model import Drawing, Graph

_MOST_LISTED = 12


def select(call: Call, steps: list[Drawing]) -> list[Drawing]:
    options = call.options(GraphOptions)
    options = replace(options, graph_scope=call.options(ScopeOptions).scope or options.graph_scope)
    if options.graph_function is not None:
        name = options.graph_function.removeprefix("@")
        known = _listing(f"@{graph.function}" for step in steps for graph in step.graphs)
        problem = f"no function @{name}", f"the functions are {known}"
        steps = _narrow(
            call, steps, lambda graph: set(graph.nodes) if graph.function == name else set(), *problem
        )
    if (path := options.graph_scope) is not None:
        near = nearby_scopes((node for step in steps for graph in step.graphs for node in graph.nodes), path)
        problem = (
            f"no scope '{path}'",
            f"there are {_listing(near)}" if near else "this program has no groups",
        )
        steps = _narrow(
            call,
            steps,
            partial(_in_scope, path),
            *problem,
        )
    if options.graph_around is not None:
        centre = _find(call, steps, options.graph_around)
        problem = f"no op '{options.graph_around}'", "name a result, such as %12, or a part of a location"
        steps = _narrow(call, steps, lambda graph: _around(graph, centre, options.graph_radius), *problem)
    if options.graph_scope is not None or options.graph_around is not None:
        for step in steps:
            for graph in step.graphs:
                _drop_outer_groups(graph)
    return steps


def _in_scope(path: str, graph: Graph) -> set[Node]:
    """What a scope means in every other command; or else the groups of the drawing that have its name."""
    drawn, selected = in_scope(graph.nodes, path), {box.node for box in graph.boxes if box.is_selected}
    if any(holds_scope(name_stack(node.place.name), path) for node in selected):
        drawn = {
            node
            for node in drawn
            if node.role != "op" and (not node.block.owner or node.block.owner in selected)
        }
    return drawn | with_leaves(selected)


def _narrow(
    call: Call, steps: Sequence[Drawing], keep: Callable[[Graph], set[Node]], missing: str, hint: str
) -> list[Drawing]:
    def narrow(graph: Graph) -> Graph:
        kept = keep(graph)
        lost = (charge.key for box in graph.boxes if box.node not in kept for charge in box.charges)
        return replace(graph, boxes=[box for box in graph.boxes if box.node in kept], cut={*graph.cut, *lost})

    narrowed = [
        replace(step, graphs=[graph for graph in map(narrow, step.graphs) if graph.boxes]) for step in steps
    ]
    if not any(step.graphs for step in narrowed):
        raise TranslateError(f"there is {missing} to draw", hint=hint)
    for step in narrowed:
        if not step.graphs:
            call.report(f"{step.label} is left out: it has {missing}", "warning")
    return [step for step in narrowed if step.graphs]


def _find(call: Call, steps: Sequence[Drawing], wanted: str) -> str:
    """The id of the box that `wanted` names, which finds the same op in the other steps too."""
    graphs = [graph for step in steps for graph in step.graphs]
    found = find_nodes([graph.nodes for graph in graphs], wanted)
    if len(found) > 1:
        first = f"{found[0].op_id} at {found[0].place.text}"
        call.report(f"'{wanted}' matches {len(found)} ops; drawing around the first, {first}")
    return next((box.id for graph in graphs for box in graph.boxes if box.node in found[:1]), "")


def _around(graph: Graph, centre: str, radius: int) -> set[Node]:
    return neighbourhood(graph.nodes, {box.node for box in graph.boxes if box.id == centre}, radius)


def _drop_outer_groups(graph: Graph) -> None:
    """Keep only the innermost of the groups that hold everything, since the others add nothing."""
    shared = common_prefix(box.scope for box in graph.boxes)
    if shared:
        graph.attributes = {"scope": "/".join(shared), **graph.attributes}
        for box in graph.boxes:
            box.scope = box.scope[len(shared) - 1 :]


def _listing(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - _MOST_LISTED
    return ", ".join(distinct[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")
