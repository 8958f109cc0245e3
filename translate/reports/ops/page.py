"""report.html: one page that needs no script and no network."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from stablehlo_translate.schemas import report_pb2
from stablehlo_translate.schemas.report import edge_case_folder

from ..heading import is_own_reference
from ..pages import render
from ..results import failed_runs, has_failed, inputs_in_words
from .summary import (
    by_memory,
    count_runs,
    count_statuses,
    coverage_of_models,
    group_failures,
    memory_in_words,
    new_failures,
    where_it_failed,
)


class Presentation(NamedTuple):
    """How a report on many bundles is worded."""

    noun: str
    """What a bundle is called."""
    page: Callable[[report_pb2.Report, Mapping[str, str], Callable[[str], str]], str]
    """It also takes the text of each failure's module, and a function that gives a failure's command."""
    coverage: Callable[[report_pb2.Report], str]
    """The summary's line on what was run."""


def shared_values(
    report: report_pb2.Report, modules: Mapping[str, str], reproduce: Callable[[str], str]
) -> dict[str, Any]:
    """What `notices.html` and `failures.html` need."""
    return {
        "report": report,
        "is_own_reference": is_own_reference(report),
        "groups": group_failures(report.results, new := new_failures(report)),
        "new": new,
        "failed_runs": failed_runs,
        "inputs_in_words": inputs_in_words,
        "edge_case_folder": edge_case_folder,
        "skipped": [result for result in report.results if result.status == report_pb2.SKIPPED],
        "weak": [result for result in report.results if result.weakness],
        "modules": modules,
        "reproduce": reproduce,
        "where_it_failed": where_it_failed,
        "not_run": report_pb2.NOT_RUN,
    }


def _page(report: report_pb2.Report, modules: Mapping[str, str], reproduce: Callable[[str], str]) -> str:
    cells: dict[str, dict[str, list[report_pb2.Result]]] = defaultdict(lambda: defaultdict(list))
    for result in report.results:
        cells[_title(result)][result.element_type].append(result)
    return render(
        str(__package__),
        "report.html",
        **shared_values(report, modules, reproduce),
        counts=count_statuses(report.results),
        models=sorted({place.model for result in report.results for place in result.occurrences}),
        types=sorted({result.element_type for result in report.results}),
        support={
            name: {type_: _cell(of_type) for type_, of_type in row.items()}
            for name, row in sorted(cells.items())
        },
        memory=[(result, memory_in_words(result)) for result in by_memory(report)],
        title=_title,
        count_runs=count_runs,
        passed=sorted(
            (result for result in report.results if result.status == report_pb2.PASSED), key=_title
        ),
    )


def _title(result: report_pb2.Result) -> str:
    if result.result_element_type:
        return f"{result.op_name} to {result.result_element_type}"
    is_call = result.op_name.endswith(".custom_call")
    return " @".join([result.op_name, *result.custom_call_targets]) if is_call else result.op_name


def _cell(results: list[report_pb2.Result]) -> dict[str, Any]:
    failed = list(filter(has_failed, results))
    passed = sum(result.status == report_pb2.PASSED for result in results)
    kind = "none" if failed and not passed else "some" if failed else "all" if passed else "skipped"
    return {
        "kind": kind,
        "passed": passed,
        "weak": sum(bool(result.weakness) for result in results),
        "tried": passed + len(failed),
        "link": failed[0].id if failed else "",
    }


OF_MODELS = Presentation("distinct op", _page, coverage_of_models)
