"""The parts of a training step: each layer's forward and backward pass, and each parameter's update."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

from ..dataflow import Link, Node, Scope
from .names import common_prefix, name_stack, split_path

FORWARD, BACKWARD, UPDATE = PHASES = ("forward", "backward", "update")

_TRANSFORMED = re.compile(r"(?:jvp|transpose|vmap)\((.*)\)")
_NO_PART_OF_THE_MODEL = re.compile(r"jit\(.*\)|checkpoint|rematted_computation|closed_call|while|body")


def is_training_step(ops: Sequence[Node]) -> bool:
    """Whether some ops have the names that JAX gives to a backward pass."""
    return any("transpose(jvp(" in node.place.name for node in ops)


def training_paths(
    ops: Sequence[Node], returned: Sequence[Link], argument_names: Mapping[Node, Sequence[str]]
) -> dict[Node, Scope]:
    """Give each op a path that starts with its phase."""
    passes = {node: path for node in ops if (path := _in_a_pass(name_stack(node.place.name)))}
    # The name of the model's own class adds nothing.
    shared = common_prefix(path[1:2] for path in passes.values() if len(path) > 1)
    if (
        sum(len(path) > 2 for path in passes.values()) * 2 > len(passes)
        and shared[:1]
        and shared[0][:1].isupper()
    ):
        passes = {node: (path[0], *path[2:]) for node, path in passes.items()}
    _name_the_loss(passes)
    users: dict[Node, list[Node]] = defaultdict(list)
    for node in ops:
        for link in node.takes or node.inputs:
            users[link.source].append(node)
    for node in reversed(ops):
        if node not in passes and (user := next((own for own in users[node] if own in passes), None)):
            passes[node] = passes[user]
    updates = _updates([node for node in ops if node not in passes], users, returned, argument_names, passes)
    return {node: passes.get(node) or (UPDATE, *updates.get(node, ("all parameters",))) for node in ops}


def _in_a_pass(stack: Scope) -> Scope:
    """The path of an op of the forward or the backward pass; empty for any other."""
    if not any("jvp(" in part for part in stack):
        return ()
    parts: list[str] = []
    for part in stack:
        while inner := _TRANSFORMED.fullmatch(part):
            part = inner[1]
        parts += (own for own in split_path(part) if not _NO_PART_OF_THE_MODEL.fullmatch(own))
    return (BACKWARD if any(part.startswith("transpose(") for part in stack) else FORWARD, *parts)


def _name_the_loss(passes: dict[Node, Scope]) -> None:
    """The loss is what has no scope, between the model's forward pass and its backward pass."""
    nodes, paths = list(passes), list(passes.values())
    named = [index for index, path in enumerate(paths) if len(path) > 1]
    for before, after in pairwise(named):
        if (paths[before][0], paths[after][0]) == (FORWARD, BACKWARD):
            passes.update((node, (*passes[node], "loss")) for node in nodes[before + 1 : after])


def _updates(
    ops: Sequence[Node],
    users: Mapping[Node, list[Node]],
    returned: Sequence[Link],
    argument_names: Mapping[Node, Sequence[str]],
    passes: Mapping[Node, Scope],
) -> dict[Node, Scope]:
    """The name of the one parameter that each op helps to update, if there is just one.

    A parameter is an argument that the passes use, and that leads to one result of its own type.
    """
    reached: dict[Node, frozenset[Link]] = {}
    given: dict[Node, set[Link]] = defaultdict(set)
    for link in returned:
        given[link.source].add(link)

    def results_of(node: Node) -> frozenset[Link]:
        return frozenset(given[node]).union(*(reached.get(user, ()) for user in users.get(node, ())))

    for node in reversed(ops):
        reached[node] = results_of(node)
    names: dict[Link, Scope] = {}
    for argument, parts in argument_names.items():
        new = [
            link for link in results_of(argument) if link.source.outputs[link.output] == argument.outputs[0]
        ]
        if len(new) == 1 and any(user in passes for user in users.get(argument, ())):
            names[new[0]] = tuple(parts[1:] or parts or [argument.op_id])
    updates: dict[Node, Scope] = {}
    for node in ops:
        # The optimizer's state is stored by ops that lead to no parameter, but follow from those that do.
        own = {names[link] for link in reached[node] if link in names} or {
            updates[link.source] for link in node.inputs if link.source in updates
        }
        if len(own) == 1:
            updates[node] = own.pop()
    return updates
