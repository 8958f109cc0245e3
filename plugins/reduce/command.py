"""The `--reduce` translation."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from stablehlo_translate import BackendOptions, EntryOptions, FolderCall, Program, TranslateError, UsageError
from stablehlo_translate.checking.backend import BackendUnderTest
from stablehlo_translate.checking.bundles.stored import open_bundle, stored_in
from stablehlo_translate.checking.inputs.device_inputs import inputs_of_model
from stablehlo_translate.checking.models.pieces import Finding, PieceChecker
from stablehlo_translate.checking.models.reducer import Reducer, op_count
from stablehlo_translate.checking.models.reproducers import command_to_fail, write_reduction
from stablehlo_translate.execution.boundary import drop_debug_callbacks
from stablehlo_translate.execution.devices import devices_with_own_values, stored_types
from stablehlo_translate.execution.sources import OtherSources
from stablehlo_translate.ir import working_on
from stablehlo_translate.lowering import prepare
from stablehlo_translate.program.graph import ProgramGraph
from stablehlo_translate.program.pieces import origin_of
from stablehlo_translate.reports import as_text
from stablehlo_translate.schemas.bundle_set import INPUTS, MODULE_TEXT, is_bundle_set
from stablehlo_translate.schemas.reduction import BUG_REPORT
from stablehlo_translate.tensors import LazyTensor
from stablehlo_translate.tensors.files.storage import open_exactly

_MOST_LISTED = 20


def run(call: FolderCall) -> None:
    if len(call.sources) != 1:
        raise UsageError("--reduce takes one model")
    with BackendUnderTest(call, is_serial=True) as backend:
        if (folder := call.sources[0].path) and is_bundle_set(folder):
            _of_report(call, backend, folder)
        else:
            call.each(partial(_of_model, call, backend), takes_many=False)


def _of_report(call: FolderCall, backend: BackendUnderTest, folder: Path) -> None:
    if len(bundles := stored_in(folder)) != 1:
        message = f"'{folder}' holds {len(bundles)} failing bundles, and not one culprit"
        raise TranslateError(message, hint="name one's module, with its --inputs")
    module, inputs = open_bundle(call, bundles[0].module), bundles[0].folder / INPUTS
    with working_on(module):
        types = stored_types(module, devices := devices_with_own_values(module))[0]
        tensors = open_exactly(inputs, types, "argument") if inputs.exists() else None
        _reduce(call, backend, ProgramGraph.of(module), tensors, devices)


def _of_model(call: FolderCall, backend: BackendUnderTest, program: Program) -> None:
    needs_data, entry = backend.last_phase != "compile", call.options(EntryOptions).entry
    prepare(call, program, needs_weights=needs_data)
    inputs, devices = (
        inputs_of_model(call, program) if needs_data else (None, devices_with_own_values(program.module))
    )
    drop_debug_callbacks(call, program.module)
    _reduce(call, backend, ProgramGraph.of(program.module, entry), inputs, devices)


def _reduce(
    call: FolderCall,
    backend: BackendUnderTest,
    graph: ProgramGraph,
    inputs: Sequence[LazyTensor] | None,
    devices: int,
) -> None:
    if not graph.ops:
        raise TranslateError("the model has no ops, so there is nothing to reduce")
    with OtherSources(call) as sources:
        reducer = Reducer(call, backend, sources, partial(_write, call), devices)
        checker, finding = reducer.reduce(graph, inputs)
    piece, verdict, *_ = finding
    if verdict.status == "SKIPPED":
        raise TranslateError(f"the model cannot be judged on '{backend.name}': {verdict.message}")
    if not verdict.failed:
        hint = "" if call.options(BackendOptions) != BackendOptions() else "name the backend with --backend"
        raise TranslateError(
            f"the model does not fail on '{backend.name}', so there is nothing to reduce", hint=hint
        )
    _write(call, checker, finding, reducer)
    call.print(
        f"reduced {op_count(graph.body.ops)} ops to {op_count(piece.nodes)} that still give {verdict.status}:"
    )
    for origin in map(origin_of, (reducer.remaining or piece.nodes)[:_MOST_LISTED]):
        place = f"{origin.op_id} in @{origin.function}" if reducer.remaining else "in a loop or a branch"
        call.print(as_text(f"  {origin.op_name}, {place}, at {origin.location}"))
    if len(piece.nodes) > _MOST_LISTED:
        call.print(f"  and {len(piece.nodes) - _MOST_LISTED} more")
    if reducer.confirmed_by:
        call.print(f"confirmed by {reducer.confirmed_by}")
    if passes := as_text(str(reducer.passes)):
        call.print(passes)
    call.print(f"wrote {call.output / MODULE_TEXT}, and {call.output / BUG_REPORT} to paste into an issue")
    call.print(as_text(f"to see it fail again: {command_to_fail(call, backend, str(call.output), 'report')}"))


def _write(call: FolderCall, checker: PieceChecker, finding: Finding, done: Reducer | None = None) -> None:
    """Write the smallest failure so far at once, so that an interrupted run leaves its best."""
    with call.new_folder() as folder:
        write_reduction(call, checker, finding, folder, done)
