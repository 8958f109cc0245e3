"""The `--benchmark` translation."""

import dataclasses
from contextlib import ExitStack

from stablehlo_translate import BackendOptions, BackendSettings, FolderCall, UsageError, Workers
from stablehlo_translate.execution.supervisor import facts_of, share_worker
from stablehlo_translate.reports import Baseline, as_text, backend_flags, has_failed, new_report
from stablehlo_translate.schemas import report_pb2

from . import BenchmarkOptions
from .folder import write_folder
from .peaks import Calibration
from .pieces import gather_pieces
from .statistics import fill_report
from .stopwatch import Stopwatch
from .summary import summary


def run(call: FolderCall) -> None:
    options, baseline = call.options(BenchmarkOptions), Baseline(call, "benchmark")
    _refuse_what_does_not_apply(call)
    watches = [Stopwatch(call, call.options(BackendOptions), call.options(BackendSettings))]
    if options.against is not None:
        settings = BackendSettings(options.against_option, options.against_python)
        watches.append(Stopwatch(call, BackendOptions(options.against), settings))
        if watches[0].exclusive_device and watches[0].exclusive_device == watches[1].exclusive_device:
            share_worker(watches[0].trials, watches[1].trials)
    with ExitStack() as stack:
        for watch in watches:
            stack.enter_context(watch.trials)
        work = gather_pieces(call)
        # First, so that what a backend does only once counts in no op's compile time.
        calibrations = [Calibration(call, watch, work.main_type) for watch in watches]
        pieces = [*work.pieces, *work.models]
        turns = [(number, piece) for number in range(options.rounds) for piece in (*pieces, None)]
        for number, piece in call.progress(turns, len(turns), "turn"):
            # Alternate the order, to cancel warm-up effects.
            for watch, calibration in list(zip(watches, calibrations, strict=True))[
                :: -1 if number % 2 else 1
            ]:
                if piece is None:
                    calibration.repeat()
                else:
                    watch.time(piece)

    given = {name: value for name, value in dataclasses.asdict(options).items() if name in call.options.given}
    report = new_report(call, backend_flags(call, given), *filter(None, [options.against]))
    for watch, prefix in zip(watches, ("backend", "against"), strict=False):
        report.versions.update(facts_of(watch.trials, prefix))
    fill_report(report, work, watches, [calibration.findings() for calibration in calibrations])
    baseline.compare(report)
    write_folder(call, report, work)
    call.print(as_text(summary(report, call.output)))
    baseline.conclude(report)
    every = [*report.results, *(report.benchmark.models if work.pieces else ())]
    if (failed := sum(map(has_failed, every))) and not baseline:
        call.report(f"{failed} piece(s) failed on '{report.backend}'", "error")
    elif all(result.status != report_pb2.PASSED for result in every):
        call.report(as_text(f"nothing could be timed: {every[0].message}"), "error")


def _refuse_what_does_not_apply(call: FolderCall) -> None:
    backend, workers = call.options(BackendOptions), call.options(Workers)
    if workers.scheduler or (workers.jobs or 1) > 1:
        raise UsageError("runs that share a machine slow each other, so --jobs and --scheduler do not apply")
    if backend.compile_only or backend.dot_precision:
        flag = "--compile-only" if backend.compile_only else "--dot-precision"
        raise UsageError(f"{flag} does not apply to --benchmark; it is for --check-ops")
