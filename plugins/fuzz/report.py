"""The folder of a run of the fuzzer: a subfolder for each finding, and a report that lists them."""

import shutil
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from stablehlo_translate import FolderCall, InputOptions
from stablehlo_translate.checking.backend import BackendUnderTest
from stablehlo_translate.checking.fuzzing.campaign import Campaign
from stablehlo_translate.checking.fuzzing.causes import Cause, Causes
from stablehlo_translate.checking.heading import new_check_report
from stablehlo_translate.checking.mismatches import mismatch_of
from stablehlo_translate.checking.models.passes import Passes
from stablehlo_translate.execution.trials import Verdict
from stablehlo_translate.reports import as_text, render
from stablehlo_translate.reports.errors import error_line
from stablehlo_translate.reports.heading import is_own_reference, rerun_command
from stablehlo_translate.reports.junit import junit_xml
from stablehlo_translate.reports.ops.summary import count_statuses
from stablehlo_translate.schemas import report_pb2
from stablehlo_translate.schemas.report import JUNIT, PAGE, write_report


@dataclass
class FuzzReport:
    call: FolderCall
    backend: BackendUnderTest
    campaign: Campaign
    causes: Causes
    folder: Path
    """It has the findings' own folders."""
    models: list[str]
    started: float

    def write(self) -> report_pb2.Report:
        """Replace the output with all that is known so far, so that an interrupted run keeps it."""
        report = self._report()
        page = render(
            str(__package__),
            "fuzz.html",
            report=report,
            is_own_reference=is_own_reference(report),
            counts=count_statuses(report.results),
            modules={cause.id: cause.module for cause in self.causes.found},
            effort=_effort(report),
            passes_of=_passes_of,
            headline=headline,
            sightings=lambda result: Counter(place.location for place in result.occurrences),
            reproduce=lambda id_: rerun_command(report, id_, "--by=model"),
        )
        with self.call.new_folder() as folder:
            shutil.copytree(self.folder, folder, dirs_exist_ok=True)
            write_report(folder, report, None)
            (folder / PAGE).write_text(page, encoding="utf-8")
            (folder / JUNIT).write_bytes(junit_xml(report))
        return report

    def summary(self, report: report_pb2.Report) -> str:
        counts = ", ".join(f"{count} {status}" for status, count in count_statuses(report.results).items())
        lines = [f"{len(report.results)} finding(s)" + (f": {counts}" if counts else ""), _effort(report)]
        if unsupported := report.fuzzing.unsupported:
            lines.append(f"learned to avoid {len(unsupported)} form(s) that the backend refuses")
        return "\n".join([*lines, f"report: {self.call.output / PAGE}"])

    def _report(self) -> report_pb2.Report:
        report, campaign = new_check_report(self.call, self.backend), self.campaign
        report.results.extend(map(_result, self.causes.found))
        unsupported = (
            report_pb2.Unsupported(features=sorted(rule), message=error_line(_of_verdict(verdict)))
            for rule, verdict in campaign.unsupported.items()
        )
        fuzzing = report_pb2.Fuzzing(
            seed=str(self.call.options(InputOptions).seed or 0),
            programs=campaign.tried,
            passed=campaign.passed,
            seconds=round(time.monotonic() - self.started, 2),
            dismissed=self.causes.dismissed,
            unsupported=unsupported,
            models=self.models,
        )
        report.fuzzing.CopyFrom(fuzzing)
        return report


def headline(result: report_pb2.Result) -> str:
    """The ops of a finding, and its pass or its error."""
    passes = _passes_of(result)
    why = str(passes) if passes.names else "" if result.status == report_pb2.MISMATCH else error_line(result)
    return "; ".join(filter(None, [result.occurrences[0].location, why[:200]]))


def _passes_of(result: report_pb2.Result) -> Passes:
    return Passes(list(result.passes), result.passes_only_together, result.passes_tried)


def _effort(report: report_pb2.Report) -> str:
    run = report.fuzzing
    rate = run.programs / max(run.seconds, 0.01)
    return (
        f"tried {run.programs:,} programs of seed {run.seed} in {run.seconds:,.0f} s, {rate:.3g} each second"
    )


def _of_verdict(verdict: Verdict) -> report_pb2.Result:
    return report_pb2.Result(
        status=verdict.status,
        message=as_text(verdict.message),
        phase=verdict.phase,
        stderr=as_text(verdict.stderr),
        cause_in_stderr=verdict.cause_in_stderr,
        mismatch=mismatch_of(verdict.comparison),
    )


def _result(cause: Cause) -> report_pb2.Result:
    result = report_pb2.Result(
        id=cause.id,
        op_name=cause.last_op,
        element_type=cause.element_type,
        confirmed_by=cause.confirmed_by,
        passes=map(as_text, cause.passes.names),
        passes_only_together=cause.passes.only_together,
        passes_tried=cause.passes.tried,
        generated_inputs=True,
        occurrences=(report_pb2.Occurrence(location=words) for words in cause.sightings),
    )
    result.MergeFrom(_of_verdict(cause.verdict))
    return result
