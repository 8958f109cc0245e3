"""The `--convert-types` translation."""

from collections import Counter
from collections.abc import Callable

from jaxlib.mlir import ir

from stablehlo_translate import Diagnostic, EntryOptions, OpFilters, ProgramCall, TranslateError
from stablehlo_translate.ir import (
    called_computations,
    diagnostic_at,
    entry_function,
    functions_of,
    is_public,
    signature_of,
    walk,
)
from stablehlo_translate.lowering import missing_weights, prepare, target_of
from stablehlo_translate.program.graph import ProgramGraph
from stablehlo_translate.program.selection import Selection, is_selecting, select, selects

from . import ConversionOptions
from .retyper import Retyper
from .type_map import TypeMap


def run(call: ProgramCall) -> None:
    module, types = call.program.module, TypeMap(call.argument)
    prepare(call, call.program, lazily=True)
    is_limited = is_selecting(call.options)
    is_chosen = _chooser(call) if is_limited else lambda _: True
    retyper = Retyper(types, is_chosen, () if is_limited else _free_signatures(call))
    functions = functions_of(module)
    before = list(map(signature_of, functions.values()))
    for name, function in functions.items():
        retyper.function(function, name)

    for warning in (*retyper.constants.warnings(), *retyper.warnings[:1]):
        call.report(warning)
    _note_each_kind(call, retyper.left, "cannot take the new types, so it stays between conversions")
    _note_each_kind(
        call, retyper.keep_meanings(), "depends on the width of its integers, so its results may change"
    )
    if missing := [
        weight for weight in missing_weights(module) if types(weight.attribute.type) != weight.attribute.type
    ]:
        message = f"{len(missing):,} missing weight(s) keep their type, and are converted where they are used"
        call.report(Diagnostic(message, "note", hint="--weights=FILE fills them first"))
    if not (retyper.changed or retyper.left) and before == list(map(signature_of, functions.values())):
        call.report(f"--convert-types={call.argument} found no op to convert", "warning")
    else:
        call.report(f"--convert-types={call.argument} changed {len(retyper.changed):,} op(s)")
    retyper.tidy()


def _chooser(call: ProgramCall) -> Callable[[ir.Operation], bool]:
    """Make a test of whether an op is to be converted.

    Only `--op` can do without inlining: a scope or a location belongs to one call of a function.
    """
    filters = call.options(OpFilters)
    if filters.location is None and not is_selecting(call.options.without(OpFilters)):
        return lambda op: selects(filters, op.name, (), [target_of(op)])
    graph = ProgramGraph.of(call.program.module, call.options(EntryOptions).entry)
    selection = select(graph, call.options)
    nodes = selection.among(graph)
    if len(Selection(graph, nodes).among(selection.graph)) > len(selection.ops):
        raise TranslateError("that selects only some iterations of a loop, but all of them share their ops")
    ops = graph.inline()
    # An op's hash changes with it, but that of its result does not.
    results = {result for node in nodes if node in ops for result in ops[node].results}
    return lambda op: not results.isdisjoint(op.results)


def _free_signatures(call: ProgramCall) -> set[str]:
    """The functions whose types nothing outside the program fixes."""
    module = call.program.module
    fixed = [
        function for op in walk(module.operation) if target_of(op) for function in called_computations(op)
    ]
    if call.options(ConversionOptions).keep_signature:
        fixed += filter(is_public, functions_of(module).values())
        fixed.append(entry_function(module, call.options(EntryOptions).entry))
    return {
        name
        for name, function in functions_of(module).items()
        if len(function.regions[0].blocks) == 1 and function not in fixed
    }


def _note_each_kind(call: ProgramCall, ops: list[ir.Operation], what: str) -> None:
    counts = Counter(target_of(op) or op.name for op in ops)
    first = {target_of(op) or op.name: op for op in reversed(ops)}
    for name, count in counts.items():
        hint = "--lower-custom-calls converts one whose meaning is known" if target_of(first[name]) else ""
        call.report(diagnostic_at(first[name], f"'{name}' {what} ({count:,} in all)", "warning", hint=hint))
