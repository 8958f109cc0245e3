"""The `--interpret` translation."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from jaxlib.mlir import ir
from numpy.typing import NDArray

from stablehlo_translate import (
    BackendSettings,
    Diagnostic,
    EntryOptions,
    ExpectedOptions,
    ProgramCall,
    ToleranceOptions,
    TranslateError,
    UsageError,
    write_file,
)
from stablehlo_translate.checking.expected import read_expected
from stablehlo_translate.checking.inputs.arguments import inputs_for
from stablehlo_translate.execution import ChosenBackend, find_backend
from stablehlo_translate.execution.boundary import drop_debug_callbacks
from stablehlo_translate.execution.runner import Runner, group_leaves
from stablehlo_translate.ir import (
    CallGraph,
    Cutter,
    body_of,
    devices_needed,
    diagnostic_at,
    dtype_of,
    entry_function,
    error_at,
    is_partitioned,
    leaf_types,
    ops_in,
    signature_of,
    walk,
)
from stablehlo_translate.lowering import (
    inline_blobs,
    inline_calls,
    lower_custom_calls,
    lower_to_stablehlo,
    make_runnable,
    prepare,
    widen_accumulators,
)
from stablehlo_translate.program.graph import ProgramGraph
from stablehlo_translate.run.side_files import telling_of_side_files
from stablehlo_translate.tensors import LazyTensor, fits, read_all, tensors_as_bytes
from stablehlo_translate.tensors.dtypes import Arrays

from . import InterpretOptions
from .checks import CHECKS, name_of
from .choice import chosen_engine
from .divisions import risky_divisions
from .expected import check_expected
from .parallel import hoist_taps, programs_of
from .parts import is_too_large, run_in_parts
from .printer import format_value
from .stepper import WatchedRun, can_be_watched
from .taps import Taps, is_tap, name_printed_values

_RUNNABLE = ("stablehlo.", "func.", "chlo.", "sdy.", "interpreter.")


def run(call: ProgramCall) -> str:
    options, entry = call.options(InterpretOptions), call.options(EntryOptions).entry
    module = call.program.module
    is_chunked = "split_input_file" in call.options.given
    if (options.outputs and is_chunked) or (
        call.one_of_several and (options.outputs or options.probe_output_dir)
    ):
        raise UsageError("--outputs and --probe-output-dir name one place, so they take one program")
    if call.output and call.output.suffix in (".npz", ".npy"):
        raise UsageError(f"-o takes the printed results; to store arrays, use --outputs={call.output}")
    if options.outputs and options.outputs.suffix == ".safetensors":
        raise UsageError("--outputs writes an .npz")
    settings = call.options(BackendSettings)
    if options.engine == "auto" and settings != BackendSettings():
        raise UsageError(f"--backend-{'option' if settings.backend_option else 'python'} needs --engine")
    backend = None if options.engine == "auto" else find_backend(call.registry, options.engine, settings)
    if backend and backend.last_phase() != "compare":
        raise UsageError(f"the engine '{options.engine}' gives no results; a command needs {{outputs}}")
    if backend:
        backend.facts()
    taps = Taps(call, options.probe_output_dir)
    if not len(module.body.operations):
        return ""
    name_printed_values(module)
    drop_debug_callbacks(call, module)
    prepare(call, call.program, needs_weights=True)
    make_runnable(module)
    # Checks were written for StableHLO's interpreter, so they expect the very bits of CHLO's expansions.
    if any(
        not (op.name.startswith(_RUNNABLE) or is_tap(op)) or "mhlo." in name_of(op) or name_of(op) in CHECKS
        for op in walk(module.operation)[1:]
    ):
        lower_to_stablehlo(module)
    else:
        inline_blobs(walk(module.operation))
    arguments = inputs_for(call, call.program, entry)
    main = entry_function(module, entry)
    types = signature_of(main).results
    path = call.options(ExpectedOptions).expected
    if path is None and call.options(ToleranceOptions) != ToleranceOptions():
        raise UsageError("with --interpret, --atol, --rtol, --ulps and --pcc need --expected")
    leaves = [leaf for type_ in types for leaf in leaf_types(type_)]
    expected = read_expected(path, leaves) if path else None
    has_taps = any(map(is_tap, walk(module.operation))) if path else True
    untouched = None if has_taps or is_too_large(module, arguments) else Cutter(module).function(main)
    results = _execute(call, main, arguments, backend, taps)
    _check_types(results, leaves)
    if options.outputs:
        # They are this run's output, and are wanted most when they are not the expected ones.
        with telling_of_side_files(None):
            write_file(options.outputs, tensors_as_bytes("result", results))
    if expected is not None:
        check_expected(call, results, expected, untouched, arguments)
    if call.offer_arrays(results) or options.outputs or path:
        return ""
    remaining = iter(results)
    return "".join(
        format_value(type_, remaining, dense=options.interpreter_print_dense) + "\n" for type_ in types
    )


def _check_types(results: Arrays, types: Sequence[ir.Type]) -> None:
    for index, (array, type_) in enumerate(zip(results, types, strict=True)):
        if array.dtype != dtype_of(type_) or not fits(array.shape, type_):
            found = f"{array.dtype} of shape {array.shape}"
            raise TranslateError(f"result {index} must be {type_}, but the engine gave {found}")


def _execute(
    call: ProgramCall,
    main: ir.Operation,
    arguments: Sequence[LazyTensor],
    backend: ChosenBackend | None,
    taps: Taps,
) -> list[NDArray[Any]]:
    module = call.program.module
    hoist_taps(module)
    if backend is None:
        lower_custom_calls(
            module, call.registry.custom_calls, keep=find_backend(call.registry, "xla").custom_calls()
        )
        widen_accumulators(module, contractions=False)
    if (
        is_partitioned(module)
        and devices_needed(module) > 1
        and all(op.name != "interpreter.run_parallel" for op in walk(module.operation))
    ):
        call.report("each device is given the same arguments, and the results are the first device's")
    ops = _reachable(module, main)
    if risky_divisions(ops):
        # Most divisors turn out to be constants once calls are out of the way.
        inline_calls(module, entry=main)
        ops = _reachable(module, main)
    for_engine = [op for op in ops if not is_tap(op)]
    for op in for_engine:
        if not op.name.startswith(_RUNNABLE) or name_of(op).startswith("check."):
            raise error_at(op, f"unsupported op '{name_of(op)}': no engine can run it")
        if op.name == "func.func" and not len(op.regions[0].blocks):
            raise error_at(op, "this function is called, but has no body")
    if backend is None:
        engine, note = chosen_engine(module, main, for_engine)
        backend = find_backend(call.registry, engine)
        if note:
            call.report(note)

    watched = [op for op in ops if is_tap(op)]
    for op in watched:
        if not can_be_watched(op):
            raise error_at(
                op, f"'{name_of(op)}' can run in functions, loops and branches, but not in this region"
            )
    divisions = risky_divisions(for_engine)
    if devices_needed(module) == 1:
        watched += filter(can_be_watched, divisions)
    unwatched = [op for op in divisions if op not in watched]
    if unwatched:
        message = "division by zero cannot be detected here; if it happens, the result is the engine's choice"
        call.report(diagnostic_at(unwatched[0], message, "warning"))
    call.suspect(_likeliest_to_crash(main, for_engine, unwatched))

    report = cache(call.report)
    runner = Runner(backend, report)
    if watched:
        values = group_leaves(read_all(arguments), list(body_of(main).arguments))
        try:
            results = WatchedRun(module, watched, runner, taps).call(main, values)
        except RecursionError:
            raise TranslateError("the program's calls nest too deeply") from None
    elif is_too_large(module, arguments):
        call.report("running it in parts, since its arguments would not fit in memory together")
        results = run_in_parts(ProgramGraph(module, [main]), arguments, runner)
    else:
        arrays = backend.compile(Cutter(module).function(main), report=report)(read_all(arguments))
        results = group_leaves(arrays, list(ops_in(body_of(main))[-1].operands))
    return [leaf for value in results for leaf in value or ()]


def _likeliest_to_crash(
    main: ir.Operation, ops: list[ir.Operation], divisions: list[ir.Operation]
) -> Diagnostic:
    if divisions:
        return diagnostic_at(divisions[0], "this integer division may have divided by zero")
    for op in ops:
        if op.name == "interpreter.run_parallel":
            hint = f"the reference engine needs a core for each of these {len(programs_of(op))} processes"
            return diagnostic_at(op, hint)
    return diagnostic_at(main, "")


def _reachable(module: ir.Module, main: ir.Operation) -> list[ir.Operation]:
    callees = (
        op for op in CallGraph(module).needed_by(main).values() if op.name == "func.func" and op != main
    )
    return [op for function in (main, *callees) for op in walk(function)]
