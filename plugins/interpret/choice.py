"""`--engine=auto`: the reference engine if it would be quick; the evaluator for a larger one; else XLA."""

from collections.abc import Sequence

from jaxlib.mlir import ir

from stablehlo_translate.execution.backends import SPEC
from stablehlo_translate.execution.capabilities import unsupported_by_reference
from stablehlo_translate.execution.interpreter_steps import interpreter_steps
from stablehlo_translate.ir import devices_needed

from .checks import name_of

MOST_STEPS = 500_000
"""The most scalar steps for the reference engine. They take it about half a second."""


def chosen_engine(module: ir.Module, entry: ir.Operation, ops: Sequence[ir.Operation]) -> tuple[str, str]:
    """The engine for a program, and a note if it is not the reference. `ops` are those that it must run."""
    if any(op.name == "interpreter.run_parallel" for op in ops):
        return "reference", ""
    if (count := devices_needed(module)) > 1:
        return "xla", f"running on XLA, since the program is for {count} devices"
    lowerable = ("chlo.", "sdy.")
    if op := unsupported_by_reference([op for op in ops if not op.name.startswith(lowerable)]):
        return "xla", f"running on XLA, since the reference engine cannot run '{name_of(op)}'"
    if (steps := interpreter_steps(module, entry)) > MOST_STEPS:
        return (
            SPEC,
            f"running on the spec engine, since the reference engine would take about {steps:,} steps",
        )
    return "reference", ""
