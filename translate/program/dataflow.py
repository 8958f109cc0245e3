"""Nodes, and the dataflow of one function as it is written, in whatever dialect. `graph` unfolds these."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal, NamedTuple

from jaxlib.mlir import ir

from ..ir import FilePosition, Value, file_position, op_kind, shorten, value_name, walk, without_vhlo
from ..ir.locations import name_and_description

Scope = tuple[str, ...]
"""The names of the groups around a node, outermost first."""

_TERMINATORS = ("return", "yield", "condition")
_REGION_NAMES = {
    "while": ("cond", "body"),
    "if": ("then", "else"),
    "select_and_scatter": ("select", "scatter"),
}
_HAND_OPERANDS_TO_REGIONS = ("while", "manual_computation", "named_computation")


class Place(NamedTuple):
    """An op's location as plain data: a line that describes it, its name, and its file position."""

    text: str = "unknown"
    name: str = ""
    position: FilePosition | None = None
    """Set only for a location without a name, since finding the position in a call stack is slow."""


class Link(NamedTuple):
    """One result of a node, as another node's input."""

    source: "Node"
    output: int
    tag: str = ""
    """The name of the region that it comes from, if it is not an operand."""

    @property
    def type(self) -> ir.Type:
        type_: ir.Type = self.source.values[self.output].type
        return type_


class CallPlace(NamedTuple):
    """A call by its place in its function. Unlike its id and its location, that is the same in every form."""

    callee: str
    number: int
    """Which of the function's calls to `callee` it is."""


@dataclass(slots=True, eq=False)
class Frame:
    """One way in which the entry reaches a function's ops: a path of calls, perhaps within one iteration."""

    function: str = ""
    site: "Node | None" = None
    """The call or the loop, as it is written, that leads here from `outer`."""
    outer: "Frame | None" = None
    calls: tuple[str, ...] = ()
    """The described locations of the calls, outermost first."""
    caller: ir.Location | None = None
    """The same as one call stack."""
    iteration: ir.Location | None = None
    """Names the iteration, within a loop that is unrolled."""
    path: int = 0
    """Equal for frames that differ at most in their iteration."""
    entry_id: str = ""
    """The `op_id` of the outermost call."""
    is_decomposition: bool = False
    """Whether it lies within a composite, and so is no part of the ops around that."""
    call_path: tuple[CallPlace, ...] = ()


_AS_WRITTEN = Frame()


@dataclass(slots=True, eq=False)
class Node:
    """An op or a block's argument: as it is written in a function, or one occurrence in a `ProgramGraph`."""

    op: ir.Operation | None
    """The op, or None for an argument. It is valid only while you hold its module, unlike other fields."""
    label: str
    """The op's name; or an argument's, such as `%arg3 q_proj.kernel`."""
    role: Literal["op", "constant", "argument", "terminator"]
    op_id: str
    """The printer's name for its first result, as in bundles and reports."""
    outputs: list[str]
    """The types of its results."""
    place: Place
    block: "Block"
    inputs: list[Link] = field(default_factory=list)
    """Links to the nodes whose results it uses."""
    scope: Scope = ()
    """The names of the groups around the node; empty until `assign_scopes` has run."""
    symbol: str = ""
    """The name of a function or a mesh. Only an `Outline` has such nodes."""
    callees: tuple["Node", ...] = ()
    """In an `Outline`, the symbols that its attributes refer to."""
    values: Sequence[Value] = ()
    """The values of the IR that it defines."""
    results: Sequence[Link] = ()
    """A link to each of those."""
    regions: Sequence["Block"] = ()
    """The blocks of its regions. In a graph there is one for each region, or for a composite's function."""
    takes: Sequence[Link] = ()
    """Its operands, and then the values that its regions capture. Only a graph fills it in."""
    site: "Node | None" = None
    """For an occurrence, the node as it is written."""
    frame: Frame = _AS_WRITTEN
    index: int = -1
    """Its place among the `ops` of a graph."""

    @property
    def is_leaf(self) -> bool:
        """Whether it is a constant or an argument, which only hands a value to others."""
        return self.role in ("constant", "argument")

    @property
    def operation(self) -> ir.Operation:
        """The op of a node that is no argument."""
        assert self.op is not None
        return self.op

    def located(self, location: ir.Location) -> ir.Location:
        """The location of this node's op, or of one within it, as if its frame were written out."""
        for caller in (self.frame.caller, self.frame.iteration):
            location = location if caller is None else ir.Location.callsite(location, [caller])
        return location

    def forget_ir(self) -> None:
        """Drop all references to the IR, since even one keeps its whole context in memory."""
        self.op, self.values = None, ()


@dataclass(slots=True, eq=False)
class Block:
    owner: Node | None
    """The op whose region holds it; None in a function's own body."""
    name: Scope
    """Empty for a function's own body, and for the function of a composite."""
    nodes: list[Node] = field(default_factory=list)
    region: int = 0

    @property
    def arguments(self) -> list[Link]:
        return [Link(node, 0) for node in takewhile(lambda node: node.role == "argument", self.nodes)]

    @property
    def ops(self) -> list[Node]:
        """Its nodes but for arguments, constants and the terminator."""
        return [node for node in self.nodes if node.role == "op"]

    @property
    def returned(self) -> list[Link]:
        return self.nodes[-1].inputs if self.nodes and self.nodes[-1].role == "terminator" else []


@dataclass(slots=True, eq=False)
class Dataflow:
    """The nodes of a function in the program's order, and the blocks that hold them."""

    nodes: list[Node] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    """The blocks. Each comes after the block that holds its owning op."""


class DataflowReader:
    """Builds the `Dataflow` of functions.

    Use one reader for all the functions of a module: it spells each type and location out only once.
    """

    def __init__(self) -> None:
        self._types: dict[ir.Type, str] = {}
        self._places: dict[ir.Attribute, Place] = {}
        self._stacks: dict[ir.Attribute, str] = {}

    def read(self, root: ir.Operation, ops: Sequence[ir.Operation] | None = None) -> Dataflow:
        """The dataflow of a function, or of some `ops` in the body of `root`."""
        self._flow, self._state = Dataflow(), ir.AsmState(root, use_local_scope=True)
        self._block_of: dict[ir.Block, Block] = {}
        self._links: dict[Value, Link] = {}
        self._add_regions(root, None)
        every = walk(root)[1:] if ops is None else [inner for op in ops for inner in walk(op)]
        added = [self._add_op(op, index) for index, op in enumerate(every, 1)]
        # Only now, since an op may come before the one whose result it uses.
        links = self._links
        for node, op in zip(added, every, strict=True):
            node.inputs = list(filter(None, map(links.get, op.operands)))
        for block in self._flow.blocks:
            join_region(block)
        return self._flow

    def _add_op(self, op: ir.Operation, index: int) -> Node:
        name, results = op.name, list(op.results)
        node = self._add_node(op, name, results, op.location, self._block_of[op.block])
        node.op_id = node.op_id or f"#{index}"
        if len(op.regions):
            self._add_regions(op, node)
        elif op_kind(name) == "constant" and not len(op.operands):
            node.role = "constant"
        elif not results and (op_kind(name) in _TERMINATORS or op.has_trait(ir.IsTerminatorTrait)):
            node.role = "terminator"
        return node

    def _add_regions(self, op: ir.Operation, owner: Node | None) -> None:
        for index, region in enumerate(op.regions):
            for number, engine_block in enumerate(region.blocks):
                name = (_region_name(op, index),) if owner else ()
                block = Block(owner, (*name, f"^bb{number}") if len(region.blocks) > 1 else name, [], index)
                self._flow.blocks.append(block)
                if owner:
                    owner.regions = (*owner.regions, block)
                self._block_of[engine_block] = block
                for argument in engine_block.arguments:
                    node = self._add_node(None, "", [argument], argument.location, block)
                    node.label = node.op_id if owner else _argument_label(node)

    def _add_node(
        self,
        op: ir.Operation | None,
        label: str,
        results: Sequence[Value],
        location: ir.Location,
        block: Block,
    ) -> Node:
        op_id = value_name(results[0], self._state) if results else ""
        types = [self._types.get(type_ := result.type) or self._spelled(type_) for result in results]
        node = Node(op, label, "argument" if op is None else "op", op_id, types, self._place(location), block)
        node.values, node.results = results, links_to(node)
        for result, link in zip(results, node.results, strict=False):
            self._links[result] = link
        block.nodes.append(node)
        self._flow.nodes.append(node)
        return node

    def _spelled(self, type_: ir.Type) -> str:
        whole = without_vhlo(str(type_))
        if (text := shorten(whole)) != whole:
            # Types that differ must never read the same.
            text += f" (hash {hashlib.sha256(whole.encode()).hexdigest()[:32]})"
        self._types[type_] = text
        return text

    def _place(self, location: ir.Location) -> Place:
        key = location.attr
        place = self._places.get(key)
        if place is None:
            name, text = name_and_description(location, self._stacks)
            place = self._places[key] = Place(text, name, None if name else file_position(location))
        return place


def links_to(node: Node) -> list[Link]:
    if len(node.outputs) == 1:
        # Nearly every node, and so worth sparing the slow constructor.
        return [tuple.__new__(Link, (node, 0, ""))]
    return [Link(node, output) for output in range(len(node.outputs))]


def nodes_within(node: Node, *, decompositions: bool = False) -> list[Node]:
    """All that a node's regions hold, in order. What a composite stands for comes only if asked for."""
    found: list[Node] = []
    pending = [node]
    while pending:
        found.append(inner := pending.pop())
        blocks = (block for block in reversed(inner.regions) if block.name or decompositions)
        pending += (own for block in blocks for own in reversed(block.nodes))
    return found[1:]


def with_regions(nodes: Iterable[Node]) -> list[Node]:
    """Some nodes, each followed by all that its regions hold."""
    return [inner for node in nodes for inner in ((node, *nodes_within(node)) if node.regions else (node,))]


def free_links(nodes: Sequence[Node]) -> list[Link]:
    """What some nodes take from others, in order of first use."""
    inside = set(nodes)
    links = (link for node in nodes if node.role != "argument" for link in node.inputs if not link.tag)
    return [link for link in dict.fromkeys(links) if link.source not in inside]


def holders_of(node: Node) -> Iterator[Node]:
    """The ops whose regions hold a node, innermost first."""
    while node.block.owner:
        node = node.block.owner
        yield node


def join_region(block: Block) -> None:
    """Link what a region takes from its op's operands, and what it gives back."""
    if (owner := block.owner) is None or not block.nodes:
        return
    arguments = [node for node in block.nodes if node.role == "argument"]
    operands = [link for link in owner.inputs if not link.tag]
    if op_kind(owner.label) in _HAND_OPERANDS_TO_REGIONS and len(arguments) == len(operands):
        for argument, operand in zip(arguments, operands, strict=True):
            argument.inputs = [operand]
    if not block.nodes[-1].outputs:
        owner.inputs.append(Link(block.nodes[-1], 0, block.name[0]))


def _region_name(op: ir.Operation, index: int) -> str:
    kind, count = op_kind(op.name), len(op.regions)
    names = _REGION_NAMES.get(kind, ("body",))
    if kind == "case":
        return f"branch {index}"
    return names[index] if len(names) == count else f"region {index}"


def _argument_label(node: Node) -> str:
    """A short label, such as `%arg3 q_proj.kernel` for `params['layers']['0']['q_proj']['kernel']`."""
    words = re.findall(r"\w+", node.place.name)
    return shorten(f"{node.op_id} {'.'.join(words[-2:])}".rstrip(), 60)
