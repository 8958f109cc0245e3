"""Narrows the drawing to one function, one scope, or the neighbourhood of one op."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from stablehlo_translate import Call, TranslateError

from . import GraphOptions
from .grouping import common_prefix, name_stack, split_path
from .model import Graph, Node, Scope, Step

_MOST_LISTED = 12


def select(call: Call, steps: list[Step]) -> list[Step]:
    options = call.options(GraphOptions)
    if options.graph_function is not None:
        name = options.graph_function.removeprefix("@")
        known = _listing(f"@{graph.function}" for step in steps for graph in step.graphs)
        problem = f"no function @{name}", f"the functions are {known}"
        steps = _narrow(call, steps, lambda graph: graph.nodes if graph.function == name else [], *problem)
    if options.graph_scope is not None:
        wanted = split_path(options.graph_scope)
        problem = f"no scope '{options.graph_scope}'", _nearby_scopes(steps, wanted)
        steps = _narrow(call, steps, lambda graph: _in_scope(graph, wanted), *problem)
    if options.graph_around is not None:
        centre = _find(call, steps, options.graph_around)
        problem = f"no op '{options.graph_around}'", "name a result, such as %12, or a part of a location"
        steps = _narrow(call, steps, lambda graph: _around(graph, centre, options.graph_radius), *problem)
    if options.graph_scope is not None or options.graph_around is not None:
        for step in steps:
            for graph in step.graphs:
                _drop_outer_groups(graph)
    return steps


def _narrow(
    call: Call, steps: Sequence[Step], keep: Callable[[Graph], list[Node]], missing: str, hint: str
) -> list[Step]:
    narrowed = [
        replace(step, graphs=[replace(graph, nodes=nodes) for graph in step.graphs if (nodes := keep(graph))])
        for step in steps
    ]
    if not any(step.graphs for step in narrowed):
        raise TranslateError(f"there is {missing} to draw", hint=hint)
    for step in narrowed:
        if not step.graphs:
            call.report(f"{step.label} is left out: it has {missing}", "warning")
    return [step for step in narrowed if step.graphs]


def _in_scope(graph: Graph, wanted: Scope) -> list[Node]:
    inside = {scope for scope in {node.scope for node in graph.nodes} if _end_of(wanted, scope)}
    # The groups leave out the start of a name stack, and regions come between its parts.
    stacks = ((node, name_stack(node.place.name)) for node in graph.nodes if node.role == "op")
    named = {node for node, stack in stacks if _end_of(wanted, stack)}
    named |= {edge.source for node in named for edge in node.inputs if edge.source.is_leaf}
    return [node for node in graph.nodes if node.scope in inside or node in named]


def _end_of(wanted: Scope, scope: Scope) -> int | None:
    """Where the first run of `wanted` within `scope` ends."""
    ends = range(len(wanted), len(scope) + 1)
    return next((end for end in ends if scope[end - len(wanted) : end] == wanted), None)


def _nearby_scopes(steps: Sequence[Step], wanted: Scope) -> str:
    """What could follow the longest start of `wanted` that exists."""
    scopes = dict.fromkeys(node.scope for step in steps for graph in step.graphs for node in graph.nodes)
    for length in reversed(range(len(wanted))):
        start = wanted[:length]
        ends = ((scope, _end_of(start, scope)) for scope in scopes)
        names = [
            "/".join((*start, scope[end])) for scope, end in ends if end is not None and end < len(scope)
        ]
        if names:
            return f"there are {_listing(names)}"
    return "this program has no groups"


def _find(call: Call, steps: Sequence[Step], wanted: str) -> str:
    """The id of the op, which finds it in the other steps too."""
    tests: list[Callable[[Node], bool]] = [
        lambda node: node.op_id in (wanted, f"%{wanted}"),
        lambda node: wanted in (node.label, node.place.name),
        lambda node: node.role == "op" and wanted in node.place.text,
    ]
    for test in tests[: 1 if wanted.startswith(("%", "#")) else None]:
        for graph in (graph for step in steps for graph in step.graphs):
            if found := [node for node in graph.nodes if test(node)]:
                if len(found) > 1:
                    first = f"{found[0].op_id} at {found[0].place.text}"
                    call.report(f"'{wanted}' matches {len(found)} ops; drawing around the first, {first}")
                return found[0].id
    return ""


def _around(graph: Graph, centre: str, radius: int) -> list[Node]:
    """What feeds the op and what it feeds. Going up and then down would reach all users of a constant."""
    start = {node for node in graph.nodes if node.id == centre}
    sources = {node: [edge.source for edge in node.inputs] for node in graph.nodes}
    users: dict[Node, list[Node]] = defaultdict(list)
    for node, feeding in sources.items():
        for source in feeding:
            users[source].append(node)
    kept = _reach(start, sources, radius) | _reach(start, users, radius)
    return [node for node in graph.nodes if node in kept]


def _reach(start: set[Node], neighbours: Mapping[Node, list[Node]], radius: int) -> set[Node]:
    reached, front = set(start), start
    while front and radius:
        front = {each for node in front for each in neighbours.get(node, ())} - reached
        reached |= front
        radius -= 1
    return reached


def _drop_outer_groups(graph: Graph) -> None:
    """One box around everything says as much as five."""
    shared = common_prefix(node.scope for node in graph.nodes)
    if shared:
        graph.attributes = {"scope": "/".join(shared), **graph.attributes}
        for node in graph.nodes:
            node.scope = node.scope[len(shared) - 1 :]


def _listing(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - _MOST_LISTED
    return ", ".join(distinct[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")
