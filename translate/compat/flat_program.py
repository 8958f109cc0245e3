"""`lowering.FlatProgram`: a program's graph, written out in its module."""

from collections.abc import Collection, Iterable
from operator import attrgetter
from typing import NamedTuple

from jaxlib.mlir import ir

from ..core.options import Options
from ..ir import CONSTANTS, Cutter, Value, body_of, copy_module, entry_function, ops_in
from ..lowering import inline_calls
from ..program.dataflow import DataflowReader, Node
from ..program.graph import ProgramGraph, address_of
from ..program.pieces import cut, divide, origin_of
from ..program.scopes.groups import assign_scopes
from ..program.scopes.layers import Layer
from ..program.selection import select
from ..program.unrolling import unroll


class Cut(NamedTuple):
    """Some ops, with the values that they take from the others and give to them."""

    ops: list[ir.Operation]
    inputs: list[Value]
    outputs: list[Value]


class FlatProgram:
    """The entry function with its calls inlined, and with `unrolling` its counted loops too.

    Making one changes `module`. Use it within `working_on(module)`.
    """

    def __init__(
        self,
        module: ir.Module,
        entry: str | None = None,
        *,
        unrolling: bool = False,
        with_origins: bool = True,
    ) -> None:
        self.module, self.main = module, entry_function(module, entry)
        graph = ProgramGraph.of(copy_module(module), entry)
        self._graph = graph.unrolled if unrolling else graph
        kept = set(map(address_of, self._graph.ops))
        inline_calls(module, composites=False, entry=self.main)
        ops = [op for op in ops_in(body_of(self.main))[:-1] if op.name not in CONSTANTS]
        for node, op in zip(graph.body.ops, ops, strict=False):
            if address_of(node) not in kept:
                unroll(op, graph.trip_count(node) or 0)
        self.flow = DataflowReader().read(self.main)
        self._flat = dict(zip(self._graph.body.nodes, self.flow.blocks[0].nodes, strict=False))
        self._own = {flat: node for node, flat in self._flat.items()}
        self.paths = {self._flat[node]: path for node, path in self._graph.paths.items()}
        self.nodes = list(self.paths)
        self.origins = {flat: origin_of(node) for flat, node in self._own.items() if node.op and with_origins}
        for flat, node in self._own.items():
            flat.place = flat.place._replace(name=node.place.name)
            flat.op_id = (node.frame.entry_id or node.op_id) if with_origins else flat.op_id
        assign_scopes(self.flow)
        self.cutter = Cutter(module)

    @property
    def arguments(self) -> list[Value]:
        return list(body_of(self.main).arguments)

    @property
    def results(self) -> list[Value]:
        return list(ops_in(body_of(self.main))[-1].operands)

    def selected(self, options: Options) -> list[Node]:
        chosen = select(self._graph, options).outermost(self._graph)
        return [node for node in self.nodes if self._own[node] in chosen]

    def pieces(self, by: str, depth: int = 0, among: Collection[Node] | None = None) -> list[Layer]:
        kept, layers = set(self.nodes if among is None else among), divide(self._graph, by, depth)
        narrowed = (
            Layer(name, [self._flat[node] for node in nodes if self._flat[node] in kept])
            for name, nodes in layers
        )
        return [layer for layer in narrowed if layer.nodes]

    def cut(self, nodes: Iterable[Node], *, only_final: bool = False, with_weights: bool = False) -> Cut:
        own = sorted(map(self._own.__getitem__, nodes), key=attrgetter("index"))
        piece = cut(self._graph, own, only_final=only_final, with_weights=with_weights)
        inputs, outputs = (
            [self._flat[link.source].values[link.output] for link in links]
            for links in (piece.inputs, piece.outputs)
        )
        return Cut([self._flat[node].operation for node in own], inputs, outputs)

    def module_of(self, cut: Cut) -> ir.Module:
        return self.cutter.ops(*cut)
