"""The `--check-model` translation."""

from functools import partial

from stablehlo_translate import FolderCall, Program, UsageError
from stablehlo_translate.checking.backend import BackendUnderTest
from stablehlo_translate.checking.heading import note_own_reference, refuse_all_skipped
from stablehlo_translate.checking.models.check import ModelCheck
from stablehlo_translate.reports import Baseline, as_text

from .report import summary, write_folder
from .wording import has_passed


def run(call: FolderCall) -> None:
    backend, baseline = BackendUnderTest(call, is_serial=True), Baseline(call, "check-model")
    if backend.last_phase != "compare":
        raise UsageError("--check-model needs a backend that gives results; try --check-ops --by=layer")
    if len(call.sources) != 1:
        raise UsageError("--check-model takes one model")
    with backend:
        call.each(partial(_check, call, backend, baseline), takes_many=False)


def _check(call: FolderCall, backend: BackendUnderTest, baseline: Baseline, program: Program) -> None:
    check = ModelCheck(call, program, backend)
    baseline.compare(report := check.report)
    write_folder(call, check, program.label)
    call.print(as_text(summary(report, call.output)))
    note_own_reference(call, report)
    refuse_all_skipped(call, [*report.steps, report.whole], "step")
    baseline.conclude(report)
    if not baseline and not has_passed(report):
        call.report("the model is not right on this backend", "error")
    elif not baseline and report.is_disputed:
        call.report(
            "the sources of true values disagree, so nothing shows whether the model is right", "error"
        )
    elif not baseline and report.is_ruined:
        call.report("the model's own types ruin its results, so nothing shows that they are right", "error")
