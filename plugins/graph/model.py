"""What is drawn: boxes and arrows, which outlive their module."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from stablehlo_translate.matching.outline import Outline
from stablehlo_translate.program.dataflow import Node, Scope

Mark = Literal["", "added", "changed", "removed", "changed in the callee"]


class OpStatus(NamedTuple):
    """What a report says of an op."""

    status: str
    error: float | None
    time: float | None = None
    flops: float | None = None
    """`time` and `flops` are the op's shares of the model's total; or its layer's."""
    step: str = ""
    """The step or the layer that the figures are of, if they are not the op's own."""


class Charge(NamedTuple):
    """The time and the flops of one occurrence of an op or a layer, each with the model's total."""

    key: int
    seconds: tuple[float, float] | None
    flops: tuple[float, float] | None
    is_whole: bool = True
    """Whether all of the layer runs within the function that is drawn."""


class ListedChange(NamedTuple):
    """One op that a step changed, added or removed."""

    mark: Mark
    text: str
    before: "Box | None"
    after: "Box | None"
    earlier: "Drawing"


class Arrow(NamedTuple):
    source: "Box"
    output: int
    tag: str = ""
    """What the arrow is, if it is not an operand."""


@dataclass(slots=True, eq=False)
class Box:
    """A node as it is drawn; or a stand-in, which repeats one result of that node beside its users."""

    node: Node
    label: str
    role: str
    """The node's role, or "stand-in"."""
    op_id: str
    outputs: list[str]
    scope: Scope
    twin: Node
    """The same op in its step's outline, if the step has one."""
    attributes: dict[str, str] = field(default_factory=dict)
    inputs: list[Arrow] = field(default_factory=list)
    callees: tuple[str, ...] = ()
    id: str = ""
    """An id that is unique in the graph, and shared with the same op in other steps."""
    original: "Box | None" = None
    """For a stand-in, the box that it repeats."""
    verdict: OpStatus | None = None
    charges: Sequence[Charge] = ()
    is_selected: bool = False
    """Whether `--scope` selects an occurrence of the op, or it is a call that leads to one."""
    mark: Mark = ""
    """How the op differs from the step before, or else from the next."""


@dataclass(slots=True, eq=False)
class Graph:
    """The drawing of one function."""

    function: str
    boxes: list[Box]
    attributes: dict[str, str]
    cut: Collection[int] = ()
    """The keys of the charges whose boxes are not all drawn."""

    @property
    def nodes(self) -> list[Node]:
        return [box.node for box in self.boxes]


@dataclass(slots=True, eq=False)
class Drawing:
    """The graphs of one program, among the programs that are drawn. Its entry function comes first."""

    file: str
    label: str
    graphs: list[Graph]
    outline: Outline | None = None
    """The program's outline, for comparing it with other steps."""
    is_dump: bool = False
    title: str = ""
    """A title that tells it from the other steps; empty if it is alone."""
    differences: list[ListedChange] = field(default_factory=list)

    def graph_id(self, function: str) -> str:
        return f"{self.title} @{function}" if self.title else function

    def callers(self) -> dict[str, list[tuple[str, Box]]]:
        """The calls to each function, each with the function that it lies in."""
        callers: dict[str, list[tuple[str, Box]]] = {}
        for graph in self.graphs:
            for box in graph.boxes:
                for callee in box.callees:
                    callers.setdefault(callee, []).append((graph.function, box))
        return callers
