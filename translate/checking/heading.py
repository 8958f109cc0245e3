"""What a report says of its run as a whole."""

import dataclasses
from collections.abc import Sequence

from stablehlo_translate.schemas import report_pb2

from ..core.call import ProgramsCall
from ..core.driver_options import Workers
from ..core.report_options import CheckOptions, EdgeCaseOptions
from ..core.shared_options import BackendOptions, ToleranceOptions
from ..execution.backends import SPEC
from ..execution.supervisor import TrialRunner, facts_of
from ..reports import backend_flags, new_report
from ..reports.heading import is_own_reference


def new_check_report(call: ProgramsCall, trials: TrialRunner) -> report_pb2.Report:
    report = new_report(call, deciding_flags(call))
    report.versions.update(facts_of(trials))
    report.last_phase, report.dot_precision = trials.last_phase, trials.dot_precision
    if trials.last_phase == "compare":
        report.reference = call.options(BackendOptions).reference or SPEC
    report.edge_cases.extend(call.options(EdgeCaseOptions).classes)
    return report


def deciding_flags(call: ProgramsCall) -> list[str]:
    checking = call.options(CheckOptions)
    others = {
        "timeout": call.options(Workers).timeout,
        "occurrences": None if checking.occurrences == CheckOptions().occurrences else checking.occurrences,
        "edge_cases": call.options(EdgeCaseOptions).edge_cases,
    }
    return backend_flags(call, dataclasses.asdict(call.options(ToleranceOptions)) | others)


def note_own_reference(call: ProgramsCall, report: report_pb2.Report) -> None:
    if is_own_reference(report):
        call.report(
            f"the backend '{report.backend}' is also the reference, so a fault that it has in every "
            "type goes unseen; --reference picks another"
        )


def refuse_all_skipped(
    call: ProgramsCall, tried: Sequence[report_pb2.Result | report_pb2.Step], what: str
) -> None:
    """Fail a run in which everything was skipped, so that it does not look like a success to a script."""
    if all(item.status in (report_pb2.SKIPPED, report_pb2.NOT_RUN) for item in tried):
        call.report(f"every {what} was skipped, so this run shows nothing: {tried[0].message}", "error")
