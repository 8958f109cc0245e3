"""Cuts a function into layers: by its name scopes, else by the names of its weights, else by its repeats."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from ...core.op_classes import PREPARING
from ..dataflow import Dataflow, Node, Scope
from .names import common_prefix, name_stack
from .repeats import widths_between
from .training import PHASES, UPDATE, is_training_step, training_paths

_NUMBERED = re.compile(r"((?:[^:#]*[^:#\d])?)\d+")
_SMALLEST_INNER_LAYER = 30


class Layer(NamedTuple):
    """Some ops of a function that one scope names, and that can run together."""

    name: str
    nodes: list[Node]


def paths_of(flow: Dataflow, argument_names: Mapping[Node, Sequence[str]]) -> dict[Node, Scope]:
    """The names of the groups around each op of a function's own body. `assign_scopes` must have run."""
    owners = {block.owner for block in flow.blocks}
    ops = [node for node in flow.blocks[0].nodes if node.role == "op"]
    if is_training_step(ops):
        return training_paths(ops, flow.blocks[0].returned, argument_names)
    paths = {node: node.scope[:-1] if node in owners else node.scope for node in ops}
    if _is_mostly_numbered([name_stack(node.place.name) for node in ops]):
        return paths
    by_weights = paths_by_weights(ops, argument_names)
    return by_weights if _is_mostly_numbered(list(by_weights.values())) else paths


def layers_of(paths: Mapping[Node, Scope], depth: int = 0) -> list[Layer]:
    """Group ops into layers by their paths, in an order that can run. `depth` cuts that many levels finer."""
    lengths: dict[Node, int] = {}
    if {path[:1] for path in paths.values()} <= {(phase,) for phase in PHASES} and is_training_step(
        list(paths)
    ):
        return _layers_of_training(paths, depth)
    _choose(list(paths), paths, 0, len(paths), lengths, is_numbered=False)
    return grouped({node: path[: lengths[node] + depth] for node, path in paths.items()})


def _layers_of_training(paths: Mapping[Node, Scope], depth: int) -> list[Layer]:
    """The same layers in both passes, and each parameter's update. A part that recurs says where it lies."""
    lengths = {node: len(path) for node, path in paths.items()}
    within = {node: path[1:] for node, path in paths.items() if path[0] != UPDATE}
    _choose(list(within), within, 0, len(within), lengths, is_numbered=False)
    cut = {node: path[: lengths[node] + depth + 1] for node, path in paths.items()}
    layers, earlier = grouped(cut), ""
    for index, (name, nodes) in enumerate(layers):
        if name == (plain := "/".join(cut[nodes[-1]])):
            earlier = plain
        elif all(other != f"{plain} after {earlier}" for other, _ in layers):
            layers[index] = Layer(f"{plain} after {earlier}", nodes)
    return layers


def grouped(paths: Mapping[Node, Scope]) -> list[Layer]:
    """Make a layer of the ops that share a path, or several layers if other ops must run between them."""
    runs: list[tuple[Scope, list[Node]]] = []
    loose: list[Node] = []
    spans = [(path, list(nodes)) for path, nodes in groupby(paths, paths.__getitem__)]
    for index, (path, nodes) in enumerate(spans):
        is_between = index + 1 < len(spans) and spans[index + 1][0][: len(path)] == path
        if is_between and all(node.label in PREPARING for node in nodes):
            loose += nodes
        else:
            _add_run(runs, path, [*loose, *nodes])
            loose = []
    seen: Counter[Scope] = Counter()
    layers = []
    for path, nodes in runs:
        seen[path] += 1
        layers.append(
            Layer(("/".join(path) or "main") + (f" #{seen[path]}" if seen[path] > 1 else ""), nodes)
        )
    return layers


def _add_run(runs: list[tuple[Scope, list[Node]]], path: Scope, nodes: list[Node]) -> None:
    """Add nodes as a run, joined to their path's last one if what lies between can go before or after."""
    index = next((index for index in reversed(range(len(runs))) if runs[index][0] == path), None)
    if index is not None:
        earlier, between = runs[index][1], [node for _, members in runs[index + 1 :] for node in members]
        if _sources(nodes).isdisjoint(between):
            earlier += nodes
            return
        if _sources(between).isdisjoint(earlier):
            nodes = runs.pop(index)[1] + nodes
    runs.append((path, nodes))


def _sources(nodes: Sequence[Node]) -> set[Node]:
    return {source for node in nodes for source in sources_of(node)}


def sources_of(node: Node) -> list[Node]:
    """The nodes in a node's own block whose values it takes, or that its regions take."""
    sources, pending, seen = [], [node], {node}
    while pending:
        for link in pending.pop().inputs:
            if link.source.block is node.block:
                sources.append(link.source)
            elif link.source.block.owner is not None:
                inner = [other for other in link.source.block.nodes if other not in seen] if link.tag else []
                seen.update(inner)
                pending += inner
    return sources


def _choose(
    nodes: list[Node],
    paths: Mapping[Node, Scope],
    level: int,
    total: int,
    lengths: dict[Node, int],
    *,
    is_numbered: bool,
) -> None:
    """Sets for each node how much of its path names its layer."""
    children: dict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        lengths[node] = level
        if len(paths[node]) > level:
            children[paths[node][level]].append(node)
    sizes = _numbered_sizes([paths[node][level:] for node in nodes])
    if is_numbered:
        # A numbered group is cut further only if it is mostly layers, like a stage of blocks.
        is_cut = sum(size for size in sizes if size >= _SMALLEST_INNER_LAYER) > 0.8 * len(nodes)
    else:
        is_cut = 2 * len(nodes) > total or 2 * sum(sizes) > len(nodes)
    numbered = _numbered(list(children))
    for name, members in children.items() if is_cut else ():
        _choose(members, paths, level + 1, total, lengths, is_numbered=name in numbered)


def _numbered(names: Sequence[str]) -> set[str]:
    """The names that differ from another only in a number at the end, as `layers.0` and `layers.1` do."""
    stems = {name: match[1] for name in set(names) if (match := _NUMBERED.fullmatch(name))}
    counts = Counter(stems.values())
    return {name for name, stem in stems.items() if counts[stem] > 1}


def _numbered_sizes(paths: Sequence[Scope]) -> list[int]:
    """How many paths each of the outermost numbered groups has."""
    children: dict[str, list[Scope]] = defaultdict(list)
    for path in filter(None, paths):
        children[path[0]].append(path[1:])
    numbered = _numbered(list(children))
    return [
        size
        for name, rest in children.items()
        for size in ([len(rest)] if name in numbered else _numbered_sizes(rest))
    ]


def _is_mostly_numbered(paths: Sequence[Scope]) -> bool:
    return 2 * sum(_numbered_sizes(paths)) > len(paths)


def paths_by_weights(ops: list[Node], argument_names: Mapping[Node, Sequence[str]]) -> dict[Node, Scope]:
    """Give each op a path from the names of the weights: an op on `h.3.mlp.weight` lies in `h/3/mlp`.

    The ops between two such ops are divided where the fewest values cross.
    """
    anchors, argument_names = [], dict(argument_names)
    for position, node in enumerate(ops):
        names = (tuple(argument_names.get(link.source, ())[1:-1]) for link in node.inputs)
        if path := next(filter(None, names), None):
            anchors.append((position, path))
            if node.label == "stablehlo.convert":
                # The weight in another type is still that weight.
                argument_names[node] = argument_names[node.inputs[0].source]
    if len(anchors) < 2:
        return {}
    widths = widths_between(ops)
    paths = [anchors[0][1]] * (anchors[0][0] + 1)
    for (start, before), (stop, after) in pairwise(anchors):
        cut = min(range(start + 1, stop + 1), key=widths.__getitem__)
        level = len(common_prefix([before, after])) + 1
        # Within a layer, what lies between two weights belongs to neither.
        if level > _through_first_number(before) > 0:
            sides = [side[: level - (len(side) == level)] for side in (before, after)]
        else:
            sides = [side[: max(level, _through_first_number(side))] for side in (before, after)]
        paths += [sides[0]] * (cut - start - 1) + [sides[1]] * (stop - cut) + [after]
    paths += [anchors[-1][1]] * (len(ops) - len(paths))
    return dict(zip(ops, paths, strict=True))


def _through_first_number(path: Scope) -> int:
    """How many parts of a path there are up to and including its first numbered one; 0 if there is none."""
    return next((length for length, part in enumerate(path, 1) if _NUMBERED.fullmatch(part)), 0)
