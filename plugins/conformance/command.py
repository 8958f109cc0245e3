"""Runs the suite through the check of ops, and words its results."""

from collections.abc import Callable, Mapping
from functools import partial

from stablehlo_translate import FolderCall, InputOptions, UsageError
from stablehlo_translate.checking.bundles.conformance import gather_suite
from stablehlo_translate.checking.ops.check import check_bundles
from stablehlo_translate.generating.ops import LEFT_OUT
from stablehlo_translate.reports import render
from stablehlo_translate.reports.ops.page import Presentation, shared_values
from stablehlo_translate.schemas import report_pb2

from .outcomes import OUTCOMES, Tally, tallied, type_order, ulps_by_function


def run(call: FolderCall) -> None:
    if call.sources or call.options(InputOptions).inputs or call.options(InputOptions).args:
        raise UsageError("--conformance makes its own programs and inputs; --check-ops takes a model's")
    check_bundles(call, partial(gather_suite, call), Presentation("case", _page, _coverage))


def _coverage(report: report_pb2.Report) -> str:
    ops = tallied(report.results, lambda result: result.op_name)
    wrong = [name.partition(".")[2] for name, tally in ops.items() if tally.worst == "wrong"]
    return Tally.of(report.results).in_words + (
        f"\nops with wrong results on ordinary values: {', '.join(wrong)}" if wrong else ""
    )


def _page(report: report_pb2.Report, modules: Mapping[str, str], reproduce: Callable[[str], str]) -> str:
    ulps = ulps_by_function(report)
    return render(
        str(__package__),
        "conformance.html",
        **shared_values(report, modules, reproduce),
        outcomes=OUTCOMES,
        total=Tally.of(report.results),
        ops=sorted({result.op_name for result in report.results}),
        types=sorted({result.element_type for result in report.results}, key=type_order),
        cells=tallied(report.results, lambda result: (result.op_name, result.element_type)),
        ulps=ulps,
        functions=sorted({name for name, _ in ulps}),
        function_types=sorted({type_ for _, type_ in ulps}, key=type_order),
        left_out={reason: names.split() for reason, names in LEFT_OUT.items()},
    )
