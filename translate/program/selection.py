"""The one selector. It carries out `--op`, `--location`, `--scope`, `--from` and `--to` everywhere."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import NamedTuple

from ..core.diagnostics import TranslateError
from ..core.op_classes import PREPARING
from ..core.options import Options
from ..core.shared_options import SELECTING_OPTIONS, OpFilters, RangeOptions, ScopeOptions
from ..ir import string_attribute
from .dataflow import Node, Scope, holders_of, nodes_within, with_regions
from .graph import ProgramGraph, address_of
from .scopes.names import holds_scope, joined_name, name_stack, scopes_near, split_path

_MOST_LISTED = 8
_POSITION = re.compile(r"^[^(]*:\d+:\d+$| \(.*:\d+:\d+\)$")


class NotFoundError(TranslateError):
    """The user named a scope or an op that the program does not have."""


class Selection(NamedTuple):
    """The ops that the flags select, at any depth, in order."""

    graph: ProgramGraph
    """The unrolled graph if the flags name something that only it has, such as one iteration."""
    ops: list[Node]

    def among(self, graph: ProgramGraph) -> list[Node]:
        """The same ops in the rolled or the unrolled graph."""
        if graph is self.graph:
            return self.ops
        addresses = set(map(address_of, self.ops))
        return [node for node in graph.ops if address_of(node) in addresses]

    def outermost(self, graph: ProgramGraph) -> set[Node]:
        """The ops of the entry's own block that it takes to have them all: loops and branches come whole."""
        loops = [node for node in self.ops if node.regions and not node.block.owner]
        whole = Selection(self.graph, self.ops if graph is self.graph else [*self.ops, *with_regions(loops)])
        return {[node, *holders_of(node)][-1] for node in whole.among(graph)}


def is_selecting(options: Options) -> bool:
    return any(options(group) != group() for group in SELECTING_OPTIONS)


def select(graph: ProgramGraph, options: Options) -> Selection:
    """The ops that the selecting flags keep. A scope or an op that does not exist is a `NotFoundError`."""
    scope, ends, filters = options(ScopeOptions).scope, options(RangeOptions), options(OpFilters)
    selection = Selection(graph.rolled, graph.rolled.ops)
    if scope is not None or ends != RangeOptions():
        views = [graph.rolled, graph.unrolled]
        # The names that we make up for groups mean what they do in --list-layers.
        if scope is not None and not is_authors_scope(graph.rolled, scope):
            views.reverse()
        try:
            selection = _placed(views[0], scope, ends)
        except NotFoundError:
            selection = _placed(views[1], scope, ends)
    if filters == OpFilters():
        return selection
    kept = (
        node
        for node in selection.ops
        if selects(filters, node.label, _texts([*node.frame.calls, node.place.text]), _targets(node))
    )
    return selection._replace(ops=list(kept))


def selects_stored(
    options: Options, op_name: str, targets: Sequence[str], places: Iterable[Sequence[str]]
) -> bool:
    """Whether the flags keep a stored bundle. Each place has an occurrence's calls, and then its location."""
    scope = options(ScopeOptions).scope
    return any(
        selects(options(OpFilters), op_name, _texts(locations), targets)
        and (scope is None or is_in_scope(scope, locations) or holds_scope(split_path(locations[-1]), scope))
        for locations in places
    )


def selects(filters: OpFilters, op_name: str, locations: Iterable[str], targets: Iterable[str] = ()) -> bool:
    """Whether `--op` and `--location` keep an op, given its own location and those of its callers.

    A custom call also answers to its target.
    """
    patterns = [pattern.strip() for listed in filters.op for pattern in listed.split(",")]
    names = (op_name, op_name.partition(".")[2], *filter(None, targets))
    if patterns and not any(fnmatchcase(name, pattern) for pattern in patterns for name in names):
        return False
    return filters.location is None or any(re.search(filters.location, text) for text in locations)


def is_in_scope(scope: str, locations: Sequence[str]) -> bool:
    """Whether an op lies in a scope, by the described locations of its calls and then its own."""
    return holds_scope(name_stack(_name_in(locations)), scope)


def is_authors_scope(graph: ProgramGraph, scope: str) -> bool:
    """Whether the program's own names have this scope, and not only the groups that we find."""
    return bool(graph.paths) and any(
        holds_scope(stack, scope) for stack in {name_stack(node.place.name) for node in graph.ops}
    )


def named_nodes(nodes: Sequence[Node], wanted: str, paths: Mapping[Node, Scope]) -> list[Node]:
    """The nodes that `wanted` names: by result, else by whole name or scope, else by part of a location."""
    tests: list[Callable[[Node], bool]] = [
        lambda node: (node.frame.entry_id or node.op_id) in (wanted, f"%{wanted}"),
        lambda node: any(holds_scope(scope, wanted) for scope in (split_path(node.place.name), paths[node])),
        lambda node: wanted in node.place.text,
    ]
    found = (list(filter(test, nodes)) for test in tests[: 1 if wanted.startswith(("%", "#")) else None])
    return next(filter(None, found), [])


def reach(start: set[Node], neighbours: Mapping[Node, list[Node]], radius: int) -> set[Node]:
    reached, front = set(start), start
    while front and radius:
        front = {other for node in front for other in neighbours.get(node, ())} - reached
        reached |= front
        radius -= 1
    return reached


def _name_in(locations: Sequence[str]) -> str:
    return joined_name([_POSITION.sub("", text) for text in locations])


def _texts(locations: Sequence[str]) -> Iterator[str]:
    yield from locations
    yield _name_in(locations)


def _targets(node: Node) -> list[str]:
    return [string_attribute(node.operation, "call_target_name")]


def _placed(graph: ProgramGraph, scope: str | None, ends: RangeOptions) -> Selection:
    found = [] if scope is None else [_in_scope(graph, scope)]
    found += [] if ends == RangeOptions() else [_between(graph.paths, ends)]
    kept = (
        node
        for node in graph.ops
        if all(node in nodes or not nodes.isdisjoint(holders_of(node)) for nodes in found)
    )
    return Selection(graph, list(kept))


def _in_scope(graph: ProgramGraph, wanted: str) -> set[Node]:
    paths = graph.paths
    spellings = {node: (paths.get(node, ()), node.scope, name_stack(node.place.name)) for node in graph.ops}
    for node in paths:
        # An op without a name borrows its user's scope, but a loop must not bring other scopes along.
        if not spellings[node][2] and any(
            spellings[inner][2] for inner in nodes_within(node) if inner.index >= 0
        ):
            spellings[node] = ((), (), ())
    known = {scope: None for own in spellings.values() for scope in own}
    if not (holding := {scope for scope in known if holds_scope(scope, wanted)}):
        length = len(split_path(wanted))
        runs = {"/".join(scope[start : start + length]) for scope in known for start in range(len(scope))}
        near = get_close_matches(wanted, sorted(runs), _MOST_LISTED // 2, 0.7) or scopes_near(known, wanted)
        hint = f"the nearest are {', '.join(near[:_MOST_LISTED])}; --list-layers shows more"
        raise NotFoundError(f"there is no scope '{wanted}'", hint=hint if near else "it has no scopes")
    return {node for node, own in spellings.items() if not holding.isdisjoint(own)}


def _between(paths: Mapping[Node, Scope], ends: RangeOptions) -> set[Node]:
    sources = {node: [link.source for link in node.takes if link.source in paths] for node in paths}
    between = set(paths)
    for wanted, neighbours in ((ends.from_, turned_round(sources)), (ends.to, sources)):
        if wanted is not None:
            between &= reach(_named(paths, wanted), neighbours, len(paths))
    if not between:
        raise TranslateError(f"nothing leads from '{ends.from_}' to '{ends.to}'")
    # With the ops that only reshape its weights, those keep their names.
    preparing: set[Node] = set()
    for node in paths:
        if node.label in PREPARING and preparing.issuperset(sources[node]):
            preparing.add(node)
    feeding = {node: [source for source in sources[node] if source in preparing] for node in paths}
    return reach(between, feeding, len(paths))


def turned_round(sources: Mapping[Node, list[Node]]) -> dict[Node, list[Node]]:
    """The users of each node, given the nodes that each uses."""
    users: dict[Node, list[Node]] = defaultdict(list)
    for node, feeding in sources.items():
        for source in feeding:
            users[source].append(node)
    return users


def _named(paths: Mapping[Node, Scope], wanted: str) -> set[Node]:
    if found := named_nodes(list(paths), wanted, paths):
        return set(found)
    names = (
        (node.frame.entry_id or node.op_id) if wanted.startswith("%") else node.place.name for node in paths
    )
    hint = "name a result, such as %12, or a part of a location, outside any branch or open-ended loop"
    if near := get_close_matches(wanted, sorted(set(filter(None, names))), 3, 0.3):
        hint += f"; the nearest are {', '.join(near)}"
    raise NotFoundError(f"there is no op '{wanted}'", hint=hint)
