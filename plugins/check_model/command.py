"""The `--check-model` translation."""

from dataclasses import replace
from functools import partial
from itertools import count

from stablehlo_translate import BackendOptions, FolderCall, Program, UsageError
from stablehlo_translate.checking.backend import BackendUnderTest
from stablehlo_translate.checking.heading import note_own_reference, refuse_all_skipped
from stablehlo_translate.checking.models.blame import Culprit
from stablehlo_translate.checking.models.check import ModelCheck
from stablehlo_translate.checking.versions.check import compare_versions
from stablehlo_translate.checking.versions.version import version_of
from stablehlo_translate.execution.backends import SPEC
from stablehlo_translate.reports import Baseline, as_text
from stablehlo_translate.schemas import report_pb2

from .report import summary, write_folder
from .table import Table
from .wording import has_passed


def run(call: FolderCall) -> None:
    if len(call.sources) not in (1, 2):
        raise UsageError("--check-model takes one model, or two programs: BEFORE AFTER")
    options, is_pair = call.options(BackendOptions), len(call.sources) == 2
    if is_pair and (unfit := call.options.given.keys() & {"edge_cases", "expected", "resume"}):
        raise UsageError(f"--{min(unfit).replace('_', '-')} is for one model, not for two programs")
    # The question about two programs is none about a compiler.
    options = (
        replace(options, backend=SPEC)
        if is_pair and not options.backend_command and not options.backend
        else options
    )
    backend, baseline = BackendUnderTest(call, is_serial=True, options=options), Baseline(call, "check-model")
    if backend.last_phase != "compare":
        raise UsageError("--check-model needs a backend that gives results; try --check-ops --by=layer")
    with backend:
        if not is_pair:
            call.each(partial(_check, call, backend, baseline), takes_many=False)
        elif len(versions := call.each(partial(version_of, call, count()), takes_many=False)) == 2:
            report = compare_versions(call, versions[0], versions[1], backend, table := Table(call))
            _conclude(call, report, None, report.after, table, baseline)


def _check(call: FolderCall, backend: BackendUnderTest, baseline: Baseline, program: Program) -> None:
    check = ModelCheck(call, program, backend, table := Table(call))
    _conclude(call, check.report, check.culprit, program.label, table, baseline)


def _conclude(
    call: FolderCall,
    report: report_pb2.Report,
    culprit: Culprit | None,
    model: str,
    table: Table,
    baseline: Baseline,
) -> None:
    baseline.compare(report)
    write_folder(call, report, culprit, model)
    table.finish(report)
    call.print(as_text(summary(report, call.output)))
    if not report.before:
        note_own_reference(call, report)
    refuse_all_skipped(call, [*report.steps, report.whole], "step")
    baseline.conclude(report)
    if not baseline and not has_passed(report):
        call.report(
            "the two programs give other results"
            if report.before
            else "the model is not right on this backend",
            "error",
        )
    elif not baseline and report.is_disputed:
        call.report(
            "the sources of true values disagree, so nothing shows whether the model is right", "error"
        )
    elif not baseline and report.is_ruined:
        call.report("the model's own types ruin its results, so nothing shows that they are right", "error")
