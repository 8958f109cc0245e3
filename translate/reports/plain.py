"""The report of a check that needs no page of its own."""

from collections.abc import Iterable

from stablehlo_translate.schemas import report_pb2
from stablehlo_translate.schemas.report import JUNIT, write_report

from ..core.call import FolderCall, translation_name
from ..core.diagnostics import TranslateError
from .comparison.baseline import Baseline
from .heading import new_report
from .junit import junit_xml
from .ops.summary import count_statuses
from .results import as_text, has_failed, status_of


def publish_results(call: FolderCall, results: Iterable[report_pb2.Result]) -> None:
    """Write the report of your own check, with its JUnit XML. A failure fails the run.

    Each result needs a `status`, and an `id` that is the same from run to run. List `BaselineOptions` among
    your translation's options, and give it `own_files=report_files`. Then `--baseline` and `--diff` work.
    """
    baseline, results = Baseline(call, translation_name(call)), list(results)
    if not results or len({result.id for result in results}) < len(results):
        raise TranslateError("a report needs at least one result, and an id of its own for each")
    report = new_report(call, ())
    report.backend = ""
    report.results.extend(results)
    baseline.compare(report)
    with call.new_folder() as folder:
        write_report(folder, report, ())
        (folder / JUNIT).write_bytes(junit_xml(report))
    call.print(", ".join(f"{count} {status}" for status, count in count_statuses(results).items()))
    for result in (failed := list(filter(has_failed, results))):
        call.print(as_text(f"  {status_of(result)} {result.id}: {result.message}"))
    baseline.conclude(report)
    if failed and not baseline:
        call.report(f"{len(failed)} result(s) failed", "error")
