"""Adds `--count-ops`, with its option `--top`, and the backend `numpy`.

This file is imported at every start of `translate`, so the engine and numpy are imported late.
"""

from collections import Counter
from dataclasses import dataclass

from stablehlo_translate import Backend, Compilation, Executable, FromProgram, ProgramCall, hookimpl, option

UFUNCS = {
    "stablehlo.abs": "absolute",
    "stablehlo.add": "add",
    "stablehlo.exponential": "exp",
    "stablehlo.maximum": "maximum",
    "stablehlo.multiply": "multiply",
    "stablehlo.negate": "negative",
    "stablehlo.subtract": "subtract",
}


@dataclass(frozen=True)
class CountOptions:
    top: int = option(10, "how many kinds of op to list", metavar="N")


def count_ops(call: ProgramCall) -> str:
    from stablehlo_translate.ir import walk

    names = (op.name for op in walk(call.program.module.operation))
    counts = Counter(name for name in names if name.startswith("stablehlo."))
    return "".join(f"{count} {name}\n" for name, count in counts.most_common(call.options(CountOptions).top))


def compile_for_numpy(compilation: Compilation) -> Executable:
    """A toy that knows a few elementwise ops. `--check-ops` shows which others it lacks."""
    import numpy as np

    from stablehlo_translate.ir import body_of, entry_function, error_at, ops_in, to_numpy

    body = body_of(entry_function(compilation.module))
    *ops, terminator = ops_in(body)
    for op in ops:
        if op.name not in (*UFUNCS, "stablehlo.constant"):
            raise error_at(op, f"{op.name} is not implemented")

    def execute(arrays):
        values = dict(zip(body.arguments, arrays, strict=True))
        for op in ops:
            if op.name == "stablehlo.constant":
                values[op.result] = to_numpy(op.attributes["value"])
            else:
                values[op.result] = getattr(np, UFUNCS[op.name])(*(values[each] for each in op.operands))
        return [values[each] for each in terminator.operands]

    return execute


@hookimpl
def register_translations() -> list[FromProgram]:
    summary = "Count the StableHLO ops of each kind"
    return [
        FromProgram("count-ops", summary, count_ops, ["chlo"], [CountOptions], suffix=".txt", is_final=True)
    ]


@hookimpl
def register_backends() -> list[Backend]:
    return [Backend("numpy", "A few elementwise ops in numpy", compile_for_numpy)]
