"""A program as plain nodes and edges, which outlive its module."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from jaxlib.mlir import ir

from stablehlo_translate.ir import FilePosition

Scope = tuple[str, ...]
"""The names of the groups around a node, outermost first."""
Role = Literal["op", "constant", "argument", "terminator", "stand-in"]


class Place(NamedTuple):
    """What a location says."""

    text: str = "unknown"
    name: str = ""
    position: FilePosition | None = None
    """Only of a location without a name, since finding it in a call stack is slow."""


class Edge(NamedTuple):
    source: "Node"
    output: int
    tag: str = ""
    """What the edge is, if it is not an operand."""


class Verdict(NamedTuple):
    """What `--check-ops` found for an op."""

    status: str
    error: float | None


@dataclass(slots=True, eq=False)
class Node:
    label: str
    role: Role
    op_id: str
    """The printer's name for its first result, as in bundles and reports."""
    outputs: list[str]
    """The types of its results."""
    attributes: dict[str, str]
    place: Place
    block: "Block | None" = None
    location: ir.Location | None = None
    """Kept only until the node has its scope, since it keeps a whole context alive."""
    inputs: list[Edge] = field(default_factory=list)
    callees: tuple[str, ...] = ()
    scope: Scope = ()
    id: str = ""
    """Unique in its graph, and shared with the same op in other steps."""
    original: "Node | None" = None
    """What a stand-in stands for."""
    verdict: Verdict | None = None

    @property
    def is_leaf(self) -> bool:
        """Whether it only hands a value to others."""
        return self.role in ("constant", "argument", "stand-in")


@dataclass(slots=True, eq=False)
class Block:
    owner: Node | None
    """The op whose region holds it; None in a function's own body."""
    name: Scope
    nodes: list[Node] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Graph:
    """One function."""

    function: str
    nodes: list[Node]
    blocks: list[Block]
    """Each comes after the block of its owner."""
    attributes: dict[str, str]


@dataclass(slots=True, eq=False)
class Step:
    """One program. Its entry function comes first."""

    file: str
    label: str
    graphs: list[Graph]
    title: str = ""
    """What tells it from the other steps; empty if it is alone."""

    def graph_id(self, function: str) -> str:
        return f"{self.title} @{function}" if self.title else function
