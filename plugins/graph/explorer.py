"""Writes Model Explorer's format, which `model_explorer/graph_builder.py` defines."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePath
from typing import Any

from stablehlo_translate.program.dataflow import Scope

from .colours import Colouring, borders_of, fill_of
from .model import Box, Drawing, Graph
from .totals import totals_of

Json = dict[str, Any]

_MOST_LISTED_CALLS = 5000


def to_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), check_circular=False, allow_nan=False)


def collection_of(steps: Sequence[Drawing], colouring: Colouring) -> Json:
    graphs = []
    for step in steps:
        links = _links(step)
        graphs += [_graph(step, graph, links[graph.function], colouring) for graph in step.graphs]
    if len(steps) > 1:
        return {"label": f"{len(steps)} steps", "graphs": graphs, "graphSorting": "name_asc"}
    return {"label": PurePath(steps[0].file).name or steps[0].file, "graphs": graphs}


@lru_cache(maxsize=4096)
def namespace_of(scope: Scope) -> str:
    """A scope as a namespace for the viewer.

    The viewer splits at a slash unless a backslash comes first, and drops all before a semicolon.
    """
    names = (re.sub(r"\\$", r"\\ ", name).replace("/", r"\/").replace(";", ",") for name in scope)
    return "/".join(names)


def _graph(step: Drawing, graph: Graph, links: set[str], colouring: Colouring) -> Json:
    found: Json = {
        "id": step.graph_id(graph.function),
        "nodes": [_node(box, step, links, colouring) for box in graph.boxes],
        "groupNodeAttributes": {"": {"program": step.label, **graph.attributes}}
        | {namespace_of(scope): figures for scope, figures in totals_of(graph).items()},
        # By default the viewer hides ops with names such as "Const".
        "nodeLabelsToHide": [],
    }
    borders = borders_of(graph)
    for colour in sorted(set(borders.values())):
        names = sorted(namespace_of(scope) for scope, own in borders.items() if own == colour)
        pattern = "|".join(re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", name) for name in names)
        config = {"namespaceRegex": f"^(?:{pattern})$", "borderColor": colour, "textColor": colour}
        found.setdefault("groupNodeConfigs", []).append(config)
    return found


def _node(box: Box, step: Drawing, links: set[str], colouring: Colouring) -> Json:
    attributes: list[Json] = [{"key": key, "value": text} for key, text in box.attributes.items()]
    attributes += (
        {"key": "op id", "value": box.op_id},
        {"key": "source location", "value": box.node.place.text},
    )
    if box.original:
        attributes.append({"key": "stands for", "value": {"type": "node_ids", "nodeIds": [box.original.id]}})
    found: Json = {
        "id": box.id,
        "label": box.label,
        "namespace": namespace_of(box.scope),
        "attrs": attributes,
        "incomingEdges": [
            {"sourceNodeId": source.id, "sourceNodeOutputId": str(output), "targetNodeInputId": str(index)}
            for index, (source, output, _) in enumerate(box.inputs)
        ],
        "inputsMetadata": [
            _metadata(index, "__tensor_tag", tag) if tag else _metadata(index, "type", source.outputs[output])
            for index, (source, output, tag) in enumerate(box.inputs)
        ],
        "outputsMetadata": [_metadata(index, "tensor_shape", text) for index, text in enumerate(box.outputs)],
    }
    if box.callees:
        found["subgraphIds"] = [step.graph_id(callee) for callee in box.callees if callee in links]
    if fill := fill_of(box, colouring):
        found["style"] = {"backgroundColor": fill}
    return found


@lru_cache(maxsize=4096)
def _metadata(index: int, key: str, text: str) -> Json:
    # The viewer rewrites a `tensor_shape` by dropping its first ">", which would maim other types.
    if key == "tensor_shape" and not re.fullmatch(r"tensor<[^<>]*>", text):
        key = "shape"
    return {"id": str(index), "attrs": [{"key": key, "value": text}]}


def _links(step: Drawing) -> dict[str, set[str]]:
    """The callees that each function may link to.

    The viewer's menu lists every path of calls, so a recursive call would hang it, and so would
    the millions of paths through a deep stack of shared helpers.
    """
    callees = {
        graph.function: list(dict.fromkeys(name for box in graph.boxes for name in box.callees))
        for graph in step.graphs
    }
    links: dict[str, set[str]] = {}
    listed: dict[str, int] = {}
    pending = list(reversed(callees))
    while pending:
        function = pending[-1]
        if function not in links:
            links[function] = set()
            pending += (callee for callee in callees[function] if callee in callees and callee not in links)
        elif pending.pop() not in listed:
            size = 1
            for callee in callees[function]:
                if callee in listed and (listed[callee] == 1 or size + listed[callee] <= _MOST_LISTED_CALLS):
                    links[function].add(callee)
                    size += listed[callee]
            listed[function] = size
    return links
