"""`--engine=auto`: the reference engine when it can run the program and would be quick, or else XLA."""

import math
from collections.abc import Sequence

from jaxlib.mlir import ir

from stablehlo_translate.execution.capabilities import unsupported_by_reference
from stablehlo_translate.ir import (
    CONSTANTS,
    CONTRACTIONS,
    body_of,
    callee_name,
    constant_value,
    devices_needed,
    element_count,
    functions_of,
    ops_in,
    terms_summed,
    to_numpy,
)

from .checks import name_of

MOST_STEPS = 500_000
"""The most scalar steps for the reference engine. They take it about as long as XLA takes to start."""
_STEPS_FOR_AN_OP = 10
_ASSUMED_ITERATIONS = 1000
_DEEPEST = 100


def reason_for_xla(module: ir.Module, entry: ir.Operation, ops: Sequence[ir.Operation]) -> str:
    """Why the reference engine will not do; empty if it will. `ops` are those that the engine must run."""
    if any(op.name == "interpreter.run_parallel" for op in ops):
        return ""
    if (count := devices_needed(module)) > 1:
        return f"the program is for {count} devices"
    lowerable = ("chlo.", "sdy.")
    if op := unsupported_by_reference([op for op in ops if not op.name.startswith(lowerable)]):
        return f"the reference engine cannot run '{name_of(op)}'"
    steps = _Cost(module).of_region(entry, 0, 0)
    return f"the reference engine would take about {steps:,} steps" if steps > MOST_STEPS else ""


class _Cost:
    """Counts the scalar steps that the reference engine would take."""

    def __init__(self, module: ir.Module) -> None:
        self._functions = functions_of(module)
        self._known: dict[str, int] = {}

    def of_region(self, op: ir.Operation, index: int, depth: int) -> int:
        if depth > _DEEPEST:
            return MOST_STEPS + 1
        return sum(self._of(op_inside, depth + 1) for op_inside in ops_in(body_of(op, index)))

    def _of(self, op: ir.Operation, depth: int) -> int:
        if (callee := callee_name(op) or "") in self._functions:
            if callee not in self._known:
                self._known[callee] = 0
                self._known[callee] = self.of_region(self._functions[callee], 0, depth)
            return self._known[callee]
        name = op.name.removeprefix("stablehlo.")
        inner = sum(self.of_region(op, index, depth) for index in range(len(op.regions)))
        if name == "while":
            return inner * _iterations(op)
        if name in ("case", "if"):
            return inner
        counts = [element_count(value.type) or 0 for value in (*op.results, *op.operands)]
        if not len(op.results) or op.name in CONSTANTS:
            return 0
        if op.name in CONTRACTIONS:
            return counts[0] * terms_summed(op)
        if name in ("reduce_window", "select_and_scatter") and "window_dimensions" in op.attributes:
            window = math.prod(ir.DenseI64ArrayAttr(op.attributes["window_dimensions"]))
            return counts[0] * window * max(1, inner // _STEPS_FOR_AN_OP)
        if name in ("sort", "fft", "triangular_solve"):
            inner = (inner + _STEPS_FOR_AN_OP) * max(counts).bit_length()
        elements = max(counts) if inner else counts[0]
        # CHLO's functions expand into dozens of ops.
        weight = 50 if op.name.startswith("chlo.") else max(1, inner // _STEPS_FOR_AN_OP)
        return _STEPS_FOR_AN_OP + elements * weight


def _iterations(loop: ir.Operation) -> int:
    """Estimate a loop's iterations from the constant that its condition compares with."""
    for op in ops_in(body_of(loop, 0)):
        bound = constant_value(op.operands[1]) if op.name == "stablehlo.compare" else None
        if isinstance(bound, ir.DenseIntElementsAttr) and "LT" in str(op.attributes["comparison_direction"]):
            return max(1, int(to_numpy(bound).flat[0])) if len(bound) else 1
    return _ASSUMED_ITERATIONS
