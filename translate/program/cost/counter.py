"""What ops cost to run, found from their types alone: flops, bytes moved, and the memory that is live."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from jaxlib.mlir import ir

from ...core.op_classes import CONTROL_FLOW, ELEMENTWISE, RESHAPING
from ...ir import (
    CallGraph,
    Value,
    body_of,
    byte_size,
    callee_name,
    describe_location,
    element_count,
    element_type_name,
    leaf_types,
    string_attribute,
)
from ..dataflow import Block, Link, Node
from ..graph import ProgramGraph
from .flops import flops_of
from .liveness import Liveness

_HANDING_ON = {
    *(f"stablehlo.{name}" for name in ("after_all", "create_token", "get_tuple_element", "tuple")),
    *(
        "stablehlo.optimization_barrier",
        "sdy.sharding_constraint",
        "sdy.sharding_group",
        "sdy.reshard",
        "sdy.constant",
    ),
}
_MARKS = {"Sharding", "shape_assertion"}
_PICKING = {
    f"stablehlo.{name}"
    for name in ("slice", "dynamic_slice", "real_dynamic_slice", "gather", "dynamic_gather")
}
_HOLDING_CODE = CONTROL_FLOW | {"mhlo.fusion", "sdy.manual_computation", "sdy.named_computation"}
_DECIDED_BY_TYPES = ELEMENTWISE | RESHAPING
_NARROW = re.compile(r"(?:!quant\.\w+<)?[a-z]+([2-7])(?!\d)")


class Work(NamedTuple):
    """The number, flops and bytes moved of some ops, each counted as often as it runs."""

    ops: int = 0
    flops: int = 0
    bytes: int = 0

    def plus(self, other: "Work", times: int = 1) -> "Work":
        return Work(self[0] + times * other[0], self[1] + times * other[1], self[2] + times * other[2])


class Gap(NamedTuple):
    """Something that a count had to leave out or to assume."""

    reason: str
    location: str


@dataclass(slots=True)
class Cost:
    """The arithmetic, memory traffic and peak memory that it takes to run some ops."""

    kinds: dict[str, Work] = field(default_factory=dict)
    """The work that each kind of op does, by the op's name."""
    gaps: list[Gap] = field(default_factory=list)
    """What could not be counted exactly, and why."""
    peak_bytes: int = 0
    """The most bytes that are live at once, besides arguments and constants."""

    @staticmethod
    def of_all(costs: Iterable["Cost"]) -> "Cost":
        """The cost of running several parts one after another."""
        whole = Cost()
        for cost in costs:
            whole.add(cost)
        whole.gaps = list(dict.fromkeys(whole.gaps))
        return whole

    @property
    def total(self) -> Work:
        """The work of all kinds of op together."""
        return Work(*map(sum, zip(*self.kinds.values(), strict=True)))

    def add(self, other: "Cost", times: int = 1) -> None:
        """Add the cost of something that runs afterwards, `times` times."""
        for name, work in other.kinds.items():
            self.kinds[name] = self.kinds.get(name, Work()).plus(work, times)
        self.gaps += other.gaps
        self.peak_bytes = max(self.peak_bytes, other.peak_bytes)


class CostCounter:
    """Counts the costs of one module's functions. Each op is taken alone, as if nothing were fused."""

    def __init__(self, module: ir.Module) -> None:
        self._module, self._calls = module, CallGraph(module)
        self._functions: dict[str, Cost] = {}
        self._blocks: dict[Block, Cost] = {}
        self._sizes: dict[ir.Type, int | None] = {}
        self._constants: dict[ir.Attribute, int] = {}
        self._simple: dict[tuple[object, ...], tuple[Work, int]] = {}
        self._splats: dict[Link, int] = {}

    def of_function(self, function: ir.Operation) -> Cost:
        """The cost of one run of a function, its callees included."""
        return Cost.of_all(self.of_each_op(function))

    def of_each_op(self, function: ir.Operation) -> list[Cost]:
        """The cost of each op in a function's own body, except the return.

        An op's peak includes what is kept for later ops.
        """
        # Callees first, since calls can nest deeper than Python does.
        *callees, _ = self._calls.callees_first([string_attribute(function, "sym_name")])
        for name in (name for name in callees if name not in self._functions):
            self._functions[name] = Cost.of_all(self._of_body(self._calls.functions[name]))
        return self._of_body(function)

    def of_graph(self, graph: ProgramGraph) -> dict[Node, Cost]:
        """The cost of each op and constant in the own block of a graph's entry."""
        for node in graph.nodes:
            if node.role == "constant":
                self._note_constant(node)
        # Innermost first, since regions can nest deeper than Python does too.
        for block in (block for node in reversed(graph.nodes) for block in node.regions):
            self._blocks[block] = Cost.of_all(self._of_block(graph, block).values())
        return self._of_block(graph, graph.body)

    def resident_bytes(self, function: ir.Operation) -> int:
        """The bytes of a function's arguments, and of the constants met in counting so far."""
        return self.bytes_of(body_of(function).arguments) + sum(self._constants.values())

    def bytes_of(self, values: Iterable[Value | Link]) -> int:
        """The bytes that these values take, with narrow numbers packed. A dynamic shape counts as 0."""
        return sum(self._size(value) or 0 for value in values)

    def _of_body(self, function: ir.Operation) -> list[Cost]:
        return list(self.of_graph(ProgramGraph(self._module, [function], follows_calls=False)).values())

    def _of_block(self, graph: ProgramGraph, block: Block) -> dict[Node, Cost]:
        costs, live = {}, Liveness()
        for node in block.nodes:
            if node.role == "constant":
                costs[node] = Cost()
                live.step((), {}, {})
            elif node.label in _DECIDED_BY_TYPES:
                costs[node], size = self._of_simple_op(graph, node)
                live.step(node.takes, {Link(node, 0): size}, {})
            elif node.role == "op":
                costs[node], shared = self._of_op(graph, node)
                made = {link: self._size(link) or 0 for link in node.results if link not in shared}
                live.step(node.takes, made, shared)
        live.step(block.returned, {}, {})
        for cost, (kept, made_bytes) in zip(costs.values(), live.bytes_at_each_step(), strict=False):
            cost.peak_bytes = kept + max(made_bytes, cost.peak_bytes)
        for node in costs:
            if node.label not in _DECIDED_BY_TYPES and len(node.operation.successors):
                costs[node].gaps.append(_gap(node, "each block of a region is counted once"))
        return costs

    def _of_op(self, graph: ProgramGraph, node: Node) -> tuple[Cost, dict[Link, list[Link]]]:
        """An op's cost, and its results that are no new data, each with the operands that hold it."""
        op, name, results = node.operation, node.label, node.results
        operands = [link for link in node.inputs if not link.tag]
        target = string_attribute(op, "call_target_name") if name.endswith(".custom_call") else ""
        if name in _HANDING_ON or target in _MARKS:
            are_paired = len(operands) == len(results)
            return Cost(), {link: [operands[link.output]] if are_paired else operands for link in results}
        regions = [self._blocks[block] for block in node.regions]
        if name == "stablehlo.while":
            carried = zip(results, operands, node.regions[1].arguments, node.regions[1].returned, strict=True)
            unchanged = {result: [operand] for result, operand, taken, given in carried if taken == given}
            cost = _of_loop(node, *regions, trips=graph.trip_count(node))
            # What the last trip gave is live while this one makes its own.
            cost.peak_bytes += self.bytes_of(link for link in results if link not in unchanged)
            return cost, unchanged
        if name in _HOLDING_CODE:
            return _of_choice(node, regions), {}
        if (callee := callee_name(op)) is not None:
            if not (known := regions[:1] or list(filter(None, [self._functions.get(callee)]))):
                return Cost(
                    gaps=[_gap(node, f"@{callee} is recursive or has no body, so it is left out")]
                ), {}
            return Cost.of_all(known), {}
        sizes = [self._size(link) for link in (*dict.fromkeys(operands), *results)]
        if None in sizes:
            return Cost({name: Work(1)}, [_gap(node, "an op of dynamic shape is left out")]), {}
        flops, moved = flops_of(op, [region.total.flops for region in regions]), sum(filter(None, sizes))
        if name in _PICKING:
            moved = 2 * self.bytes_of(results) + self.bytes_of(operands[1:])
        elif name == "stablehlo.dynamic_update_slice":
            moved = self.bytes_of(operands[1:2]) + self.bytes_of(operands[1:])
        elif name == "stablehlo.scatter":
            moved = self.bytes_of(operands[len(results) :]) + 2 * self.bytes_of(operands[len(results) + 1 :])
        cost = Cost({name: Work(1, flops or 0, moved)}, [gap for region in regions for gap in region.gaps])
        if flops is None:
            cost.gaps.append(_gap(node, f"the flops of {f'@{target}' if target else name} are unknown"))
        return cost, {}

    def _of_simple_op(self, graph: ProgramGraph, node: Node) -> tuple[Cost, int]:
        """The cost and result size of an op that its types decide. Most ops are of a few such kinds."""
        key = (node.label, node.outputs[0], *map(self._size, dict.fromkeys(node.takes)))
        if (known := self._simple.get(key)) is None:
            cost, size = self._of_op(graph, node)[0], self._size(Link(node, 0)) or 0
            if cost.gaps:
                return cost, size
            known = self._simple[key] = cost.kinds[node.label], size
        return Cost({node.label: known[0]}), known[1]

    def _note_constant(self, node: Node) -> None:
        data, link = node.operation.attributes["value"], Link(node, 0)
        size = self._size(link) or 0
        if (
            isinstance(data, ir.DenseElementsAttr)
            and data.is_splat
            and (count := element_count(link.type) or 0) > 1
        ):
            size = self._splats[link] = -(-size // count)
        self._constants[data] = size

    def _size(self, value: Value | Link) -> int | None:
        if isinstance(value, Link) and value in self._splats:
            return self._splats[value]
        type_ = value.type
        try:
            return self._sizes[type_]
        except KeyError:
            sizes = [_packed_size(leaf) for leaf in leaf_types(type_)]
            return self._sizes.setdefault(type_, None if None in sizes else sum(filter(None, sizes)))


def _of_loop(loop: Node, *regions: Cost, trips: int | None) -> Cost:
    cost = Cost()
    if trips is None:
        cost.gaps.append(_gap(loop, "a loop with an unknown number of trips is counted once"))
    cost.add(regions[0], 1 if trips is None else trips + 1)
    if trips != 0:
        cost.add(regions[1], trips or 1)
    return cost


def _of_choice(node: Node, regions: list[Cost]) -> Cost:
    """The cost of an op that runs one of its regions, taken as that of the dearest."""
    dearest = max(regions, key=lambda region: (region.total.flops, region.total.bytes))
    gaps = [gap for region in regions for gap in region.gaps]
    if len({region.total for region in regions}) > 1:
        gaps.append(_gap(node, "of several branches, the one with the most flops is counted"))
    if node.label == "sdy.manual_computation":
        gaps.append(_gap(node, "of a manual computation, one device's part is counted"))
    return Cost(dearest.kinds, gaps, max(region.peak_bytes for region in regions))


def _packed_size(tensor: ir.Type) -> int | None:
    if (count := element_count(tensor)) is None:
        return None
    narrow = _NARROW.match(element_type_name(tensor))
    return -(-count * int(narrow[1]) // 8) if narrow else byte_size(tensor)


def _gap(node: Node, reason: str) -> Gap:
    return Gap(reason, describe_location(node.located(node.operation.location)))
