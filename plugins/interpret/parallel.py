"""Moves the checks, prints and probes of `interpreter.run_parallel`'s programs to just after it."""

from jaxlib.mlir import ir

from stablehlo_translate.ir import (
    Value,
    attributes_of,
    body_of,
    clone,
    create,
    error_at,
    functions_of,
    ops_in,
    replace_op,
    signature_of,
    update_signature,
    walk,
)
from stablehlo_translate.lowering import inline_calls

from .taps import is_tap


def hoist_taps(module: ir.Module) -> None:
    """Move checks, prints and probes out of parallel programs, which then return those ops' operands too."""
    launches = [op for op in walk(module.operation) if op.name == "interpreter.run_parallel"]
    functions = functions_of(module)
    distinct = dict.fromkeys(name for launch in launches for name in programs_of(launch))
    own_results = {name: len(signature_of(functions[name]).results) for name in distinct}
    taps = {name: _return_tapped_values(module, functions[name]) for name in distinct}
    for launch in launches:
        names = programs_of(launch)
        if not any(taps[name] for name in names):
            continue
        types = [type_ for name in names for type_ in signature_of(functions[name]).results]
        wider = create(launch.name, list(launch.operands), types, attributes_of(launch), at=launch)
        results = iter(wider.results)
        kept: list[Value] = []
        for name in names:
            kept += (next(results) for _ in range(own_results[name]))
            for tap in taps[name]:
                clone(tap, {operand: next(results) for operand in list(tap.operands)}, at=launch)
        replace_op(launch, kept)
    for tap in (aliased for found in taps.values() for aliased in found):
        tap.erase()


def programs_of(launch: ir.Operation) -> list[str]:
    """The name of the function that each process of a `run_parallel` runs."""
    rows = map(ir.ArrayAttr, ir.ArrayAttr(launch.attributes["programs"]))
    return [ir.FlatSymbolRefAttr(symbol).value for row in rows for symbol in row]


def _return_tapped_values(module: ir.Module, function: ir.Operation) -> list[ir.Operation]:
    inline_calls(module, entry=function)
    taps = [op for op in walk(function) if is_tap(op)]
    for tap in taps:
        if tap.name == "interpreter.probe":
            tap.result.replace_all_uses_with(tap.operands[0])
        elif len(tap.results):
            raise error_at(tap, "a check that gives a result cannot run inside interpreter.run_parallel")
        if tap.parent != function:
            raise error_at(tap, "inside interpreter.run_parallel, this cannot run within a loop or a branch")
    if taps:
        old = ops_in(body_of(function))[-1]
        create("func.return", [*old.operands, *(operand for tap in taps for operand in tap.operands)], at=old)
        old.erase()
        update_signature(function)
    return taps
