"""Puts several reports of the conformance suite side by side."""

from collections import Counter
from typing import NamedTuple

from stablehlo_translate import ProgramsCall, Source, TranslateError, UsageError
from stablehlo_translate.reports import kind_of, render
from stablehlo_translate.schemas import read_report, report_pb2

from .outcomes import OUTCOMES, Tally, tallied, type_order, ulps_by_function

_SHOWN_TYPES = ("bf16", "f16", "f32", "f64")


class _Column(NamedTuple):
    name: str
    report: report_pb2.Report
    total: Tally
    by_op: dict[str, Tally]
    by_type: dict[str, Tally]
    ulps: dict[tuple[str, str], float]


def run(call: ProgramsCall) -> str:
    reports = list(map(_read, call.sources))
    # A backend must not look better for having skipped the hard cases.
    shared = set.intersection(*({result.id for result in report.results} for report in reports))
    if not shared:
        raise TranslateError(
            "these reports have no case in common", hint="give --conformance the same --op for each"
        )
    backends, columns = Counter(report.backend for report in reports), []
    for source, report in zip(call.sources, reports, strict=True):
        results = [result for result in report.results if result.id in shared]
        columns.append(
            _Column(
                report.backend + (f" ({source.name})" if backends[report.backend] > 1 else ""),
                report,
                Tally.of(results),
                tallied(results, lambda result: result.op_name),
                tallied(results, lambda result: result.element_type),
                ulps_by_function(report),
            )
        )
    if others := len({result.id for report in reports for result in report.results} - shared):
        call.report(f"{others:,} case(s) are not in every report, and are not counted", "warning")
    ops = sorted(columns[0].by_op)
    return render(
        str(__package__),
        "scoreboard.html",
        columns=columns,
        outcomes=OUTCOMES,
        cases=len(shared),
        others=others,
        ops=ops,
        types=sorted(columns[0].by_type, key=type_order),
        functions=[
            op for op in ops if any((op, name) in own.ulps for own in columns for name in _SHOWN_TYPES)
        ],
        function_types=_SHOWN_TYPES,
    )


def _read(source: Source) -> report_pb2.Report:
    if source.path is None:
        raise UsageError("--scoreboard takes the folders that --conformance wrote")
    report = read_report(source.path)
    if kind_of(report) != "conformance":
        raise TranslateError(f"'{source.name}' is a report of --{kind_of(report)}, not of --conformance")
    if report.last_phase != "compare":
        raise TranslateError(f"'{source.name}' has no score, since no numbers were compared in it")
    return report
