"""Runs a program whose checks, prints, probes or divisions the host must see as they happen.

The stretches between them go to the runner. The loops, branches and calls around them are stepped through.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np
from jaxlib.mlir import ir

from stablehlo_translate.execution.runner import Runner, Store
from stablehlo_translate.execution.stepper import Stepper, Values
from stablehlo_translate.ir import CONTROL_FLOW, CallGraph, error_at, string_attribute
from stablehlo_translate.program.dataflow import Block, Node
from stablehlo_translate.program.graph import ProgramGraph
from stablehlo_translate.program.pieces import Piece, cut, piece_of

from .taps import Taps, is_tap

_DRIVEN = CONTROL_FLOW | {"func.func"}


def can_be_watched(op: ir.Operation) -> bool:
    """Whether the host can drive all the ops around `op`. It cannot drive a reducer's body, for example."""
    parent = op.parent
    while parent is not None and parent.name != "builtin.module":
        if parent.name not in _DRIVEN:
            return False
        parent = parent.parent
    return True


class WatchedRun:
    def __init__(
        self, module: ir.Module, watched: Collection[ir.Operation], runner: Runner, taps: Taps
    ) -> None:
        self._module, self._calls, self._runner, self._taps = module, CallGraph(module), runner, taps
        self._marked = _with_surroundings(self._calls, watched)
        self._functions: dict[ir.Operation, tuple[Block, Stepper]] = {}
        self._for_the_host: set[Piece] = set()

    def call(self, function: ir.Operation, arguments: Values) -> Values:
        # A graph for each function, since a call may recurse.
        if function not in self._functions:
            graph = ProgramGraph(self._module, [function], follows_calls=False)
            stepper = Stepper(self._runner, partial(self._plan, graph), partial(self._perform, function))
            self._functions[function] = graph.body, stepper
        body, stepper = self._functions[function]
        return stepper.run_block(body, arguments, Store())

    def _plan(self, graph: ProgramGraph, block: Block) -> list[Piece]:
        pieces: list[Piece] = []
        stretch: list[Node] = []
        for node in block.ops:
            if node.op in self._marked:
                # A division is only looked at here; the engine still does it.
                is_division = node.label in ("stablehlo.divide", "stablehlo.remainder")
                piece = piece_of(graph, [node], node.takes, [] if is_division else node.results)
                self._for_the_host.add(piece)
                pieces += [*_stretch(graph, stretch), piece]
                stretch = [node] if is_division else []
            else:
                stretch.append(node)
        return [*pieces, *_stretch(graph, stretch)]

    def _perform(self, function: ir.Operation, piece: Piece, store: Store) -> Values:
        operands = [store[link] for link in piece.inputs]
        if piece not in self._for_the_host:
            return self._runner.execute(piece, operands)
        (node,), op = piece.nodes, piece.nodes[0].operation
        if is_tap(op):
            return [[leaf] for leaf in self._taps.run(op, [leaf for value in operands for leaf in value])]
        if callee := self._calls.callee(op):
            return self.call(callee, operands)
        if node.regions:
            return self._functions[function][1].run_regions(node, operands[: len(op.operands)], store)
        is_zero = ~operands[1][0].astype(bool)
        if is_zero.any():
            index = list(map(int, np.unravel_index(np.argmax(is_zero), is_zero.shape)))
            raise error_at(op, f"integer division by zero in '{op.name}', at index {index}")
        return []


def _stretch(graph: ProgramGraph, nodes: list[Node]) -> list[Piece]:
    """Consecutive ops that the engine runs as one program."""
    return [replace(cut(graph, nodes, with_weights=True), key=nodes[0])] if nodes else []


def _with_surroundings(calls: CallGraph, watched: Collection[ir.Operation]) -> set[ir.Operation]:
    """The watched ops, the ops around them, and the calls that lead to them."""
    marked: set[ir.Operation] = set()
    pending = list(watched)
    while pending:
        op = pending.pop()
        if op not in marked and op.name != "builtin.module":
            marked.add(op)
            pending += filter(None, [op.parent])
            if op.name == "func.func":
                pending += filter(can_be_watched, calls.calls_to[string_attribute(op, "sym_name")])
    return marked
