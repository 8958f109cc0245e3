"""`--diff` of two reports."""

from pathlib import Path

from stablehlo_translate import JsonOptions, MarginOptions, ProgramsCall
from stablehlo_translate.reports import compare_reports as find_changes
from stablehlo_translate.reports import comparison_text, regressions_in, render
from stablehlo_translate.schemas import read_report, report_pb2
from stablehlo_translate.schemas.report import comparison_json


def compare_reports(call: ProgramsCall, old: Path, new: Path, *, as_page: bool) -> str:
    """The differences between two reports, as text, JSON or a page.

    Only a regression makes the command exit with 1.
    """
    margin = call.options(MarginOptions).time_margin / 100
    comparison = find_changes(read_report(old), read_report(new), call.sources[0].name, margin)
    if regressions_in(comparison):
        call.mark_different()
    if as_page:
        report = report_pb2.Report(baseline=comparison)
        return render(str(__package__), "reports.html", report=report, name=call.sources[1].name)
    if call.options(JsonOptions).json:
        return comparison_json(comparison)
    return comparison_text(comparison) + "\n"
