"""Estimates how long StableHLO's interpreter would take. It does about a million scalar steps a second."""

import math

from jaxlib.mlir import ir

from ..core.op_classes import CONTRACTIONS
from ..ir import (
    CONSTANTS,
    body_of,
    callee_name,
    constant_value,
    element_count,
    functions_of,
    ops_in,
    terms_summed,
    to_numpy,
)

_STEPS_FOR_AN_OP = 10


_ASSUMED_ITERATIONS = 1000


_DEEPEST = 100


class _StepCounter:
    """Counts the scalar steps that the reference engine would take."""

    def __init__(self, module: ir.Module) -> None:
        self._functions = functions_of(module)
        self._known: dict[str, int] = {}

    def of_region(self, op: ir.Operation, index: int, depth: int) -> int:
        if depth > _DEEPEST:
            return 10**12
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


def interpreter_steps(module: ir.Module, entry: ir.Operation) -> int:
    return _StepCounter(module).of_region(entry, 0, 0)
