"""The largest error of each elementwise function, which every check reports."""

from collections.abc import Iterable

from stablehlo_translate.schemas import report_pb2

_MOST_SHOWN = 8


def add_functions(report: report_pb2.Report, errors: Iterable[tuple[str, str, float]]) -> None:
    """Keep the largest of the errors, each given with its op's name and type. The worst come first."""
    largest = {(op_name, type_): ulps for op_name, type_, ulps in sorted(errors)}
    for (op_name, type_), ulps in sorted(largest.items(), key=lambda item: -item[1]):
        report.functions.add(op_name=op_name, element_type=type_, max_ulps=ulps)


def functions_in_words(report: report_pb2.Report) -> list[str]:
    """A line for a summary, if the report has any functions."""
    shown = [
        f"{own.op_name.partition('.')[2]} {own.element_type} {own.max_ulps:.4g}"
        for own in report.functions[:_MOST_SHOWN]
    ]
    more = f", and {len(report.functions) - _MOST_SHOWN} more" if report.functions[_MOST_SHOWN:] else ""
    return [f"largest errors in ULPs: {', '.join(shown)}{more}"] if shown else []
