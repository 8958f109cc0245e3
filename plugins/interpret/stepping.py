"""Runs a program whose checks, prints, probes or divisions the host must see as they happen.

The stretches between them go to the engine. Loops, branches and calls around them are driven here.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from stablehlo_translate import Executable
from stablehlo_translate.ir import (
    Excerpter,
    Value,
    body_of,
    callee_name,
    constant_value,
    error_at,
    free_values,
    functions_of,
    ops_in,
    to_numpy,
    walk,
)

from ..backends.api import leaf_types
from .taps import Taps, is_tap

Leaves = list[NDArray[Any]]
"""One value: a tensor is one array, a tuple several, a token none."""

_DRIVEN = ("stablehlo.while", "stablehlo.case", "stablehlo.if", "func.func")


def can_be_watched(op: ir.Operation) -> bool:
    """Whether the host can drive everything around `op`. A reducer's body, for one, it cannot."""
    parent = op.parent
    while parent is not None and parent.name != "builtin.module":
        if parent.name not in _DRIVEN:
            return False
        parent = parent.parent
    return True


def group_leaves(arrays: Sequence[NDArray[Any]], values: Sequence[Value]) -> list[Leaves]:
    given = iter(arrays)
    return [[next(given) for _ in leaf_types(value.type)] for value in values]


class _Stretch:
    """Consecutive ops that the engine runs as one program."""

    def __init__(
        self, ops: list[ir.Operation], excerpter: Excerpter, compile: Callable[[ir.Module], Executable]
    ) -> None:
        self._ops, self._excerpter, self._compile = ops, excerpter, compile
        inside = {each for op in ops for each in walk(op)}
        self.inputs = [each for each in free_values(ops) if constant_value(each) is None]
        self.outputs: list[Value] = [
            result
            for op in ops
            for result in op.results
            if any(use.owner.operation not in inside for use in result.uses)
        ]

    @cached_property
    def executable(self) -> Executable:
        return self._compile(self._excerpter.ops(self._ops, self.inputs, self.outputs))


class Stepper:
    def __init__(
        self,
        module: ir.Module,
        watched: Collection[ir.Operation],
        compile: Callable[[ir.Module], Executable],
        taps: Taps,
    ) -> None:
        self._functions = functions_of(module)
        self._excerpter = Excerpter(module)
        self._compile = compile
        self._taps = taps
        self._steps: dict[ir.Operation, list[_Stretch | ir.Operation]] = {}
        self._marked = _with_surroundings(module, watched)

    def run(self, block: ir.Block, arguments: Sequence[Leaves], values: dict[Value, Leaves]) -> list[Leaves]:
        values.update(zip(block.arguments, arguments, strict=True))

        def get(value: Value) -> Leaves:
            attribute = None if value in values else constant_value(value)
            return values[value] if attribute is None else [to_numpy(attribute)]

        terminator = block.operations[len(block.operations) - 1].operation
        if terminator not in self._steps:
            self._steps[terminator] = self._plan(ops_in(block)[:-1])
        for step in self._steps[terminator]:
            if isinstance(step, _Stretch):
                results = step.executable([leaf for each in step.inputs for leaf in get(each)])
                values.update(zip(step.outputs, group_leaves(results, step.outputs), strict=True))
            else:
                given = self._carry_out(step, [get(each) for each in step.operands], values)
                values.update(zip(step.results, given, strict=False))
        return [get(each) for each in terminator.operands]

    def _plan(self, ops: list[ir.Operation]) -> list[_Stretch | ir.Operation]:
        steps: list[_Stretch | ir.Operation] = []
        stretch: list[ir.Operation] = []
        for op in ops:
            if op in self._marked:
                steps += [*self._stretch(stretch), op]
                # A division is only looked at here; the engine still does it.
                stretch = [op] if op.name in ("stablehlo.divide", "stablehlo.remainder") else []
            elif len(op.results) != 1 or constant_value(op.result) is None:
                stretch.append(op)
        return [*steps, *self._stretch(stretch)]

    def _stretch(self, ops: list[ir.Operation]) -> list[_Stretch]:
        return [_Stretch(ops, self._excerpter, self._compile)] if ops else []

    def _carry_out(
        self, op: ir.Operation, operands: list[Leaves], values: dict[Value, Leaves]
    ) -> list[Leaves]:
        if is_tap(op):
            return [[each] for each in self._taps.run(op, [leaf for each in operands for leaf in each])]
        if callee := callee_name(op):
            return self.run(body_of(self._functions[callee]), operands, {})
        if op.name == "stablehlo.while":
            while self.run(body_of(op, 0), operands, values)[0][0]:
                operands = self.run(body_of(op, 1), operands, values)
            return operands
        if len(op.regions):
            return self.run(body_of(op, branch_taken(op, operands[0][0])), [], values)
        is_zero = ~operands[1][0].astype(bool)
        if is_zero.any():
            index = list(map(int, np.unravel_index(np.argmax(is_zero), is_zero.shape)))
            raise error_at(op, f"integer division by zero in '{op.name}', at index {index}")
        return []


def branch_taken(op: ir.Operation, selector: NDArray[Any]) -> int:
    """Which region of an `if` or a `case` runs."""
    if op.name == "stablehlo.if":
        return 0 if selector else 1
    return int(selector) if 0 <= selector < len(op.regions) else len(op.regions) - 1


def _with_surroundings(module: ir.Module, watched: Collection[ir.Operation]) -> set[ir.Operation]:
    """The watched ops, the ops around them, and the calls that lead to them."""
    functions = functions_of(module)
    calls = [(op, functions.get(name)) for op in walk(module.operation) if (name := callee_name(op))]
    marked: set[ir.Operation] = set()
    pending = list(watched)
    while pending:
        op = pending.pop()
        if op not in marked and op.name != "builtin.module":
            marked.add(op)
            pending += filter(None, [op.parent])
            if op.name == "func.func":
                pending += (call for call, callee in calls if callee == op and can_be_watched(call))
    return marked
