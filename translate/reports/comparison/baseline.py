"""`--baseline`: compares a run's report with an earlier one."""

from stablehlo_translate.schemas import read_report, report_pb2

from ...core.call import Call, translation_name
from ...core.diagnostics import UsageError
from ...core.report_options import BaselineOptions, MarginOptions
from ..results import kind_of
from .changes import changes_between
from .text import comparison_text, regressions_in


class Baseline:
    """The earlier report that `--baseline` names. It is false if the user named none.

    Make it before the work starts, so that a baseline of the wrong `kind` is refused at once.
    """

    def __init__(self, call: Call, kind: str) -> None:
        self._call, self._path = call, call.options(BaselineOptions).baseline
        self._earlier = None if self._path is None else read_report(self._path)
        if self._earlier is not None and kind_of(self._earlier) not in (kind, translation_name(call)):
            raise UsageError(
                f"the baseline '{self._path}' is a report of --{kind_of(self._earlier)}, not of --{kind}"
            )

    def __bool__(self) -> bool:
        return self._earlier is not None

    def compare(self, report: report_pb2.Report) -> None:
        """Put the comparison into the finished report, before that is written."""
        if self._earlier is not None:
            margin = self._call.options(MarginOptions).time_margin / 100
            report.baseline.CopyFrom(changes_between(self._earlier, report, str(self._path), margin))

    def conclude(self, report: report_pb2.Report) -> None:
        """Print the comparison, and fail the run if it holds a regression."""
        if self._earlier is not None:
            self._call.print(comparison_text(report.baseline))
            if count := regressions_in(report.baseline):
                self._call.report(f"{count} regression(s) since '{self._path}'", "error")
