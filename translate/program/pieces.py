"""A piece is an op, a layer, a selection or a model: a standalone module, with its place in the graph."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from jaxlib.mlir import ir

from ..core.shared_options import BundleOptions
from ..ir import element_count, has_data
from .dataflow import Link, Node, free_links, holders_of, nodes_within, with_regions
from .graph import ProgramGraph
from .scopes.layers import Layer, layers_of


@dataclass(eq=False)
class Piece:
    """Some ops as a standalone module, with the values that they take and give in the original program."""

    inputs: Sequence[Link]
    outputs: Sequence[Link]
    module: Callable[[], ir.Module]
    """Makes the module, which a backend then uses up."""
    key: Hashable = None
    """Pieces with equal keys are compiled once. Without one, the executable is not kept."""
    also_reads: Sequence[Link] = ()
    """Other values that must be kept until it has run."""
    nodes: Sequence[Node] = ()
    name: str = ""


class Origin(NamedTuple):
    """Where an op stands in the program as it was given."""

    function: str
    op_id: str
    op_name: str
    location: str


class Placement(NamedTuple):
    """Where one occurrence of an op lies, and how often it runs."""

    layer: str
    runs: int
    """How often it runs in one run of the model; 0 in a branch, a composite or a loop of unknown length."""
    is_counted_loop: bool = False
    """Whether it is a loop whose ops have known `runs`, so that they can stand for it."""


def origin_of(node: Node) -> Origin:
    return Origin(node.frame.function, node.op_id, node.label, node.place.text)


def op_fields(node: Node) -> dict[str, Any]:
    """An op as an `Op` of a manifest or a report."""
    return origin_of(node)._asdict() | call_path_field(node)


def call_path_field(node: Node) -> dict[str, Any]:
    return {"call_path": [call._asdict() for call in path]} if (path := node.frame.call_path) else {}


def cut(
    graph: ProgramGraph,
    nodes: Collection[Node],
    name: str = "",
    *,
    only_final: bool = False,
    with_weights: bool = False,
) -> Piece:
    """Make a piece of some ops, in their order. Large constants are inputs, unless `with_weights`.

    It gives what other ops use. `only_final` leaves out the results that its own ops use too, since giving
    those would stop them being fused.
    """
    chosen = set(nodes)
    nodes = [node for node in nodes if chosen.isdisjoint(holders_of(node))]
    inputs = [link for link in free_links(with_regions(nodes)) if not _stays(link, with_weights)]
    inside = chosen.union(*(nodes_within(node, decompositions=True) for node in nodes if node.regions))
    outputs = []
    for result in (result for node in nodes for result in node.results):
        outside = [user for user in graph.users.get(result, ()) if user not in inside]
        if outside and (
            not only_final
            or len(outside) == len(graph.users[result])
            or any(user.role == "terminator" for user in outside)
        ):
            outputs.append(result)
    outputs = outputs or [result for result in nodes[-1].results if not graph.users.get(result)]
    return piece_of(graph, nodes, inputs, outputs, name)


def piece_of(
    graph: ProgramGraph,
    nodes: Sequence[Node],
    inputs: Sequence[Link],
    outputs: Sequence[Link],
    name: str = "",
) -> Piece:
    return Piece(inputs, outputs, partial(graph.module_of, nodes, inputs, outputs), nodes=nodes, name=name)


def divide(graph: ProgramGraph, by: str, depth: int = 0) -> list[Layer]:
    """Divide the entry's own ops `by` "op", "layer" or "model", in an order in which the parts can run."""
    if not (ops := graph.body.ops):
        return []
    if by != "op":
        return layers_of(graph.paths, depth) if by == "layer" else [Layer("model", ops)]
    layers, counts = [], Counter[str]()
    for node in ops:
        own = f"{node.label.removeprefix('stablehlo.')} {node.frame.entry_id or node.op_id}"
        counts[name := "/".join([*graph.paths[node], own])] += 1
        layers.append(Layer(name if counts[name] == 1 else f"{name} #{counts[name]}", [node]))
    return layers


def place_occurrences(module: ir.Module, entry: str | None) -> list[Placement]:
    """The layer and number of runs of each op's occurrence, by its `index` in a manifest."""
    graph = ProgramGraph.of(module, entry)
    placed = {node: Placement(name, 1) for name, nodes in divide(graph, "layer") for node in nodes}
    for node in graph.ops:
        trips = graph.trip_count(node) if node.label == "stablehlo.while" else None
        own = placed[node] = placed[node]._replace(is_counted_loop=trips is not None)
        for block in node.regions:
            # The condition runs once more than the body.
            times = 0 if trips is None else trips + (block.region == 0)
            placed.update(dict.fromkeys(block.ops, Placement(own.layer, own.runs * times)))
    return [placed[node] for node in graph.ops]


def is_small_constant(node: Node, most_elements: int) -> bool:
    """Whether a node is a constant that stays in the pieces that use it. A larger one is a weight."""
    if node.role != "constant":
        return False
    data = node.operation.attributes["value"]
    if isinstance(data, ir.DenseElementsAttr) and data.is_splat:
        return True
    return (element_count(node.values[0].type) or 0) <= most_elements and has_data(data)


def _stays(link: Link, with_weights: bool) -> bool:
    if with_weights:
        return link.source.role == "constant"
    return is_small_constant(link.source, BundleOptions.max_constant_elements)
