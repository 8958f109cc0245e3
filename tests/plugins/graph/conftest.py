import json
import re
from collections import defaultdict

import pytest

from stablehlo_translate import translate


class Drawn:
    """One graph of the JSON, checked for what the viewer relies on."""

    def __init__(self, graph):
        self.json, self.id, self.nodes = graph, graph["id"], graph["nodes"]
        self.by_id = {node["id"]: node for node in self.nodes}
        assert len(self.by_id) == len(self.nodes)
        self.children = defaultdict(set)
        for node in self.nodes:
            node["attrs"] = {each["key"]: each["value"] for each in node["attrs"]}
            path = tuple(filter(None, re.split(r"(?<!\\)/", node["namespace"])))
            for depth, child in enumerate([*path, ("node", node["id"])]):
                self.children[path[:depth]].add(child)
            assert all(edge["sourceNodeId"] in self.by_id for edge in node["incomingEdges"])
        assert max(map(len, self.children.values()), default=0) <= 300

    @property
    def labels(self):
        return [node["label"] for node in self.nodes]

    def all(self, label):
        return [node for node in self.nodes if node["label"] == label]

    def one(self, label):
        (node,) = self.all(label)
        return node

    def sources(self, node):
        return [self.by_id[edge["sourceNodeId"]] for edge in node["incomingEdges"]]

    def feeding(self, label):
        return [source["label"] for source in self.sources(self.one(label))]

    def groups(self, *path):
        return {child for child in self.children[path] if isinstance(child, str)}


@pytest.fixture
def draw():
    """The graphs of some inputs, after any translations that come first."""

    def draw(inputs, *before, **options):
        graphs = json.loads(translate(inputs, *before, "graph", **options).data)["graphs"]
        ids = {graph["id"] for graph in graphs}
        assert len(ids) == len(graphs)
        assert all(ids.issuperset(node.get("subgraphIds", ())) for each in graphs for node in each["nodes"])
        return [Drawn(graph) for graph in graphs]

    return draw


@pytest.fixture
def chain():
    """A program in which each op takes the one before. Each is `kind` or `(kind, location)`."""

    def chain(ops):
        lines, last = ["func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {"], "%x"
        for index, op in enumerate(ops):
            kind, location = (op, "") if isinstance(op, str) else (op[0], f" loc({op[1]})")
            operands = f"{last}, %x" if kind in ("add", "multiply") else last
            lines.append(f"  %v{index} = stablehlo.{kind} {operands} : tensor<2xf32>{location}")
            last = f"%v{index}"
        return "\n".join([*lines, f"  return {last} : tensor<2xf32>", "}", ""])

    return chain


@pytest.fixture
def hostile():
    """A name full of what pages, DOT and SVG take for markup; and a program that has it everywhere."""
    name = "</script><script>window.pwned=1</script><!-- \"q\" 'a' \\N &lt; {{main}} é"
    literal = '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'
    scope = literal[1:-1].replace("/", "|")
    program = f"""
func.func @main(%x: tensor<f32>) -> tensor<f32> {{
  %a = stablehlo.abs %x {{note = {literal}}} : tensor<f32> loc("{scope}/abs")
  %b = call @{literal}(%a) : (tensor<f32>) -> tensor<f32> loc("{scope}/call")
  return %b : tensor<f32>
}}
func.func private @{literal}(%x: tensor<f32>) -> tensor<f32> {{
  return %x : tensor<f32> loc("bell\\07")
}}
"""
    return name, program
