"""Finds ops in a function as it is written, by the names that a drawing of it shows."""

from collections.abc import Callable, Iterable, Sequence

from ..program.dataflow import Node
from ..program.scopes.names import holds_scope, name_stack, scopes_near
from ..program.selection import reach, turned_round


def in_scope(nodes: Sequence[Node], path: str) -> set[Node]:
    """The nodes within a scope such as `layers/3`, at any depth."""
    inside = {scope for scope in {node.scope for node in nodes} if holds_scope(scope, path)}
    # Scopes leave out the start of a name stack, and regions come between its parts.
    named = {node for node in nodes if node.role == "op" and holds_scope(name_stack(node.place.name), path)}
    return with_leaves(named).intersection(nodes) | {node for node in nodes if node.scope in inside}


def with_leaves(nodes: set[Node]) -> set[Node]:
    """Some nodes, and the constants and arguments that they use."""
    return nodes | {link.source for node in nodes for link in node.inputs if link.source.is_leaf}


def nearby_scopes(nodes: Iterable[Node], path: str) -> list[str]:
    """Scopes to suggest when `path` is not found: what can follow its longest start that exists."""
    return scopes_near({node.scope: None for node in nodes}, path)


def find_nodes(functions: Sequence[Sequence[Node]], wanted: str) -> list[Node]:
    """The nodes that `wanted` names, by result, name or location, in the first function that has any."""
    tests: list[Callable[[Node], bool]] = [
        lambda node: node.op_id in (wanted, f"%{wanted}"),
        lambda node: wanted in (node.label, node.place.name),
        lambda node: node.role == "op" and wanted in node.place.text,
    ]
    for test in tests[: 1 if wanted.startswith(("%", "#")) else None]:
        for nodes in functions:
            if found := list(filter(test, nodes)):
                return found
    return []


def neighbourhood(nodes: Sequence[Node], centre: set[Node], radius: int) -> set[Node]:
    """The nodes that feed `centre`, and those that it feeds, up to `radius` steps away.

    A path never turns round, since going up and then down would reach all users of a constant.
    """
    sources = {node: [link.source for link in node.inputs] for node in nodes}
    return reach(centre, sources, radius) | reach(centre, turned_round(sources), radius)
