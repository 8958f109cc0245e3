"""Checks bundles on a backend, one by one, and writes the report. `--check-ops` is no more than this."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from stablehlo_translate.schemas import report_pb2
from stablehlo_translate.schemas.bundle_set import is_bundle_set
from stablehlo_translate.schemas.report import FOUND, edge_case_folder, optimized_file

from ...core.call import FolderCall, translation_name
from ...core.diagnostics import UsageError
from ...core.report_options import CheckOptions, IdOptions
from ...execution.runner import Runner
from ...execution.sources import OtherSources
from ...execution.spec import Reference
from ...program.selection import is_selecting
from ...reports import Baseline, as_text, has_failed
from ...reports.functions import add_functions
from ...reports.ops.known_failures import mark_known, read_known_failures
from ...reports.ops.page import OF_MODELS, Presentation
from ...reports.ops.summary import summary
from ...reports.results import failed_runs
from ..backend import BackendUnderTest
from ..bundles.samples import Occurrences
from ..bundles.stored import Stored, gather_bundles, stored_in
from ..heading import deciding_flags, new_check_report, note_own_reference, refuse_all_skipped
from .cases import Case, CaseMaker, Cases
from .folder import write_folder
from .op_result import conclude, describe
from .resume import EarlierResults, Results, hashes_of, still_holds
from .runs import as_failure, keep_data, reviewed, run_ops


class Gather(Protocol):
    def __call__(
        self, occurrences: Occurrences, *, with_data: bool
    ) -> tuple[list[Stored], Runner | None]: ...


def check_inputs(call: FolderCall) -> None:
    """Check the ops of the run's own inputs: models, or bundle sets."""
    check_bundles(call, partial(gather_bundles, call))


def check_bundles(call: FolderCall, gather: Gather, shown: Presentation = OF_MODELS) -> None:
    options, trials, flags = call.options(CheckOptions), BackendUnderTest(call), deciding_flags(call)
    if options.keep_optimized and trials.last_phase != "compile":
        raise UsageError("--keep-optimized needs --compile-only")
    known, baseline = (
        read_known_failures(options.known_failures),
        Baseline(call, kind := translation_name(call)),
    )
    earlier = EarlierResults(call.output, kind, flags, resume=options.resume)
    # With a filter, the point is to run those again; the rest of an earlier report stays.
    is_rerun = bool(call.options(IdOptions).id) or is_selecting(call.options)
    noun = shown.noun.split()[-1]
    with trials, OtherSources(call) as sources:
        results, failures, notes = _check(
            call,
            trials,
            sources,
            gather,
            earlier,
            earlier.interrupted if is_rerun else earlier.finished | earlier.interrupted,
            noun,
        )
    is_in_place = any(
        source.path and source.path.resolve() == call.output.resolve() for source in call.sources
    )
    if (is_rerun or is_in_place) and earlier.finished and is_bundle_set(call.output):
        failures = {stored.entry.id: stored for stored in stored_in(call.output)} | failures
        results = earlier.finished | results

    report = new_check_report(call, trials)
    report.results.extend(results.values())
    report.reference_notes.extend(notes)
    report.is_disputed = any(result.is_disputed for result in report.results)
    functions = (result for result in report.results if result.HasField("max_ulps"))
    add_functions(report, ((result.op_name, result.element_type, result.max_ulps) for result in functions))
    fixed = mark_known(report.results, known)
    baseline.compare(report)
    write_folder(call, report, failures, shown)
    call.print(as_text(summary(report, fixed, call.output, shown.noun, shown.coverage(report))))
    if options.keep_optimized and not any(result.optimized_file for result in report.results):
        call.report(f"'{trials.name}' gave no optimized program", "warning")
    if trials.last_phase != "compare":
        call.report("no numbers were compared: an op passes if the backend reports no error")
    else:
        note_own_reference(call, report)
    refuse_all_skipped(call, report.results, noun)
    baseline.conclude(report)
    new = sum(has_failed(result) and not result.known_failure for result in report.results)
    if new and not baseline:
        call.report(f"{new} {noun}(s) failed" + (" that are not known failures" if known else ""), "error")


def _check(
    call: FolderCall,
    trials: BackendUnderTest,
    sources: OtherSources,
    gather: Gather,
    earlier: EarlierResults,
    candidates: Results,
    noun: str,
) -> tuple[Results, dict[str, Stored], list[str]]:
    """Returns each bundle's result, each failing one with its data, and the reference's notes."""
    bundles, reference = gather(
        call.options(CheckOptions).occurrences, with_data=trials.last_phase != "compile"
    )
    maker, results, failures = CaseMaker(call, trials, reference), {}, {}
    maker.measure_noise(bundles)
    for stored in bundles:
        if (id_ := stored.entry.id) in candidates and still_holds(candidates[id_], stored, call):
            results[id_] = candidates[id_]
            if has_failed(results[id_]):
                failures[id_] = _resumed_failure(
                    call, maker, stored, results[id_], was_finished=id_ not in earlier.interrupted
                )
    if call.options(CheckOptions).resume:
        call.report(f"resuming: {len(results)} of {len(bundles)} {noun}(s) are done")
    pending = [stored for stored in bundles if stored.entry.id not in results]
    done = run_ops(pending, maker, trials, keeps_optimized=call.options(CheckOptions).keep_optimized)
    for made, as_run in call.progress(done, len(pending), noun):
        id_, (runs, confirmed_by) = made.stored.entry.id, reviewed(made, as_run, maker, sources)
        result = results[id_] = conclude(made, runs)
        result.confirmed_by = confirmed_by if result.status == report_pb2.MISMATCH else ""
        result.inputs_hash, result.expected_hash = hashes_of(made.stored, call)
        if text := runs[0][1].optimized:
            result.optimized_file = optimized_file(id_)
            (path := call.scratch / result.optimized_file).parent.mkdir(exist_ok=True)
            path.write_text(text, encoding="utf-8")
        earlier.add(result)
        if has_failed(result):
            ran = [(case, verdict.found) for case, verdict in runs if case]
            failures[id_] = _failure(call, made, result, lambda index, _: ran[index])  # noqa: B023
        made.delete_files()
    for stored in bundles:
        describe(results[stored.entry.id], stored)
    for id_, failure in failures.items():
        failure.entry.failed_edge_cases[:] = results[id_].failed_edge_cases
    notes = reference.notes if isinstance(reference, Reference) else []
    return {stored.entry.id: results[stored.entry.id] for stored in bundles}, failures, notes


def _resumed_failure(
    call: FolderCall, maker: CaseMaker, stored: Stored, result: report_pb2.Result, *, was_finished: bool
) -> Stored:
    """Rebuild the folder of a bundle that failed in an earlier run. Its cases come out the same again.

    What the backend gave is there only if that run wrote its report.
    """
    made = maker.make(stored)

    def data_of(index: int, subfolder: str) -> tuple[Case | None, bytes]:
        # A class that killed the worker was left at that run, so runs and cases are counted by class.
        edge_case = result.runs[index].edge_case
        number = sum(run.edge_case == edge_case for run in result.runs[:index])
        cases = [case for case in made.cases if case.edge_case == edge_case][number:]
        kept = call.output / stored.entry.id / subfolder / FOUND
        return next(iter(cases), None), kept.read_bytes() if was_finished and kept.exists() else b""

    failure = _failure(call, made, result, data_of)
    made.delete_files()
    return failure


def _failure(
    call: FolderCall,
    made: Cases,
    result: report_pb2.Result,
    data_of: Callable[[int, str], tuple[Case | None, bytes]],
) -> Stored:
    """A failing bundle with the data of its deciding run, and a subfolder for each other class that fails.

    `data_of` gives the case and the results of a run, for a subfolder.
    """
    folder, runs, failed = call.scratch / "failures" / result.id, list(result.runs), failed_runs(result)
    case, found = data_of(runs.index(failed[0]), "") if failed else (next(iter(made.cases), None), b"")
    failure = as_failure(made.stored, case, found, folder)
    for run in failed[1:]:
        case, found = data_of(runs.index(run), subfolder := edge_case_folder(run.edge_case))
        if case:
            keep_data(case, found, folder / subfolder)
    return failure
