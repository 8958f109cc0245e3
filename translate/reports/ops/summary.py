"""The summary of a report on many ops, and the grouping of failures that its page shares."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from pathlib import Path
from typing import NamedTuple

from stablehlo_translate.schemas import report_pb2
from stablehlo_translate.schemas.report import PAGE

from ...core.shared_options import EDGE_CASES
from ...core.units import size_in_words
from ..errors import error_line, telling_line
from ..functions import functions_in_words
from ..results import failed_runs, has_failed, inputs_in_words, status_of, targets_of

_GROUPS_SHOWN = 5
_LONGEST_HEADLINE = 160


class FailureGroup(NamedTuple):
    """Failures with the same error."""

    status: str
    headline: str
    results: list[report_pb2.Result]
    models: list[str]
    """Those in which the op was seen to fail."""
    untried_models: list[str]
    """Those that have the op too, but on whose values it was not run."""
    is_new: bool


def fails_only_on_edge_cases(result: report_pb2.Result) -> bool:
    failed = list(filter(has_failed, result.runs))
    return bool(failed) and all(run.edge_case for run in failed)


def count_runs(results: Iterable[report_pb2.Result]) -> tuple[int, int]:
    """How many occurrences ran on their own values, and how many there are."""
    results = list(results)
    ran = sum(
        len({run.occurrence for run in result.runs if run.HasField("occurrence")}) for result in results
    )
    return ran, sum(len(result.occurrences) for result in results)


def by_memory(report: report_pb2.Report) -> list[report_pb2.Result]:
    """The results that have the compiler's memory figures, the largest first."""
    measured = (result for result in report.results if result.compiler_memory)
    return sorted(measured, key=lambda result: -sum(result.compiler_memory.values()))


def memory_in_words(result: report_pb2.Result) -> str:
    return ", ".join(
        f"{name} {size_in_words(int(size))}" for name, size in sorted(result.compiler_memory.items())
    )


def where_it_failed(result: report_pb2.Result) -> str:
    """A phrase that says on which inputs an op failed; empty if it failed before it ran."""
    places = []
    if result.HasField("failed_occurrence"):
        places.append(f"at {result.occurrences[result.failed_occurrence].location}")
    elif any(has_failed(run) and not run.edge_case for run in result.runs):
        places.append("on generated inputs")
    if result.failed_edge_cases:
        places.append(f"on the edge cases {', '.join(result.failed_edge_cases)}")
    return ", and ".join(places)


def count_statuses(results: Iterable[report_pb2.Result]) -> dict[str, int]:
    counts = Counter(result.status for result in results)
    return {report_pb2.Status.Name(status): counts[status] for status in sorted(counts)}


def new_failures(report: report_pb2.Report) -> dict[str, str]:
    """The ids or step names that fail anew or worse than in the baseline, each with a word for that."""
    words = {report_pb2.Change.NEW_FAILURE: "new", report_pb2.Change.LARGER_ERROR: "worse"}
    return {change.name: words[change.kind] for change in report.baseline.changes if change.kind in words}


def group_failures(results: Iterable[report_pb2.Result], new: Container[str] = ()) -> list[FailureGroup]:
    """Group the failures by their error. The `new` ones come first, then those that block most models."""
    grouped: dict[tuple[str, str], list[report_pb2.Result]] = defaultdict(list)
    for result in sorted(filter(has_failed, results), key=lambda result: result.id not in new):
        grouped[status_of(result), _without_particulars(error_line(result))].append(result)
    groups = []
    for (status, shared), members in grouped.items():
        headline = error_line(members[0]) if len(set(map(error_line, members))) == 1 else shared
        places = [place for result in members for place in result.occurrences]
        blocked = {place.model for place in places if has_failed(place)}
        judged = {place.model for place in places if place.status != report_pb2.NOT_RUN}
        untried = sorted({place.model for place in places} - judged)
        is_new = members[0].id in new
        groups.append(
            FailureGroup(status, headline[:_LONGEST_HEADLINE], members, sorted(blocked), untried, is_new)
        )
    return sorted(
        groups, key=lambda group: (not group.is_new, -len(group.models), -len(group.results), group.headline)
    )


def _without_particulars(headline: str) -> str:
    """A headline without the types, paths and numbers that differ between ops. Digits within a word stay."""
    return re.sub(r"tensor<\S*>|(?<![\w/])/\S+|\b0x[0-9a-f]+|\b\d+(?:\.\d+)*\b", "…", headline)


def coverage_of_models(report: report_pb2.Report) -> str:
    ran, total = count_runs(report.results)
    classes = "all" if len(report.edge_cases) == len(EDGE_CASES) else ", ".join(report.edge_cases)
    probed = sum(any(run.edge_case for run in result.runs) for result in report.results)
    edges = (
        f"edge cases: {classes}, on the {probed:,} op(s) that they suit"
        if classes
        else "no edge cases (--edge-cases adds them)"
    )
    return f"ran {ran:,} of {total:,} occurrence(s) on their values in a run of the model; {edges}"


def summary(report: report_pb2.Report, fixed: list[str], folder: Path, noun: str, coverage: str) -> str:
    counts = (f"{count} {status}" for status, count in count_statuses(report.results).items())
    known = sum(result.known_failure for result in report.results)
    lines = [f"{len(report.results)} {noun}(s): {', '.join(counts)}" + (f" ({known} known)" if known else "")]
    groups = group_failures(
        (result for result in report.results if not result.known_failure), new_failures(report)
    )
    for group in groups[:_GROUPS_SHOWN]:
        more = f" and {len(group.results) - 1} more" if group.results[1:] else ""
        name = " @".join([group.results[0].id, *targets_of(group.results[0])])
        lines.append(f"  {group.status} {name}{more}: {group.headline}")
        if len(runs := failed_runs(first := group.results[0])) > 1 and runs[0].message:
            lines += (f"    {inputs_in_words(first, run)}: {telling_line(run.message)[:240]}" for run in runs)
        elif where := where_it_failed(first):
            detail = first.message.partition(": ")[2].removesuffix(f"; {where}")[:240]
            lines.append(f"    {where}: {detail}" if first.HasField("mismatch") else f"    {where}")
    if len(groups) > _GROUPS_SHOWN:
        lines.append(f"  and {len(groups) - _GROUPS_SHOWN} more kinds of failure")
    skipped = [result for result in report.results if result.status == report_pb2.SKIPPED]
    # Those that got as far as being compared may be in dispute, which matters most.
    skipped.sort(key=lambda result: result.phase != "compare")
    if skipped:
        more = f" (and {len(skipped) - 1} more)" if len(skipped) > 1 else ""
        lines.append(f"  SKIPPED {skipped[0].id}: {skipped[0].message}{more}")
    if weak := [result for result in report.results if result.weakness]:
        more = f" (and {len(weak) - 1} more)" if len(weak) > 1 else ""
        lines.append(f"  weak: {weak[0].id} passed, but {weak[0].weakness}{more}")
    if measured := by_memory(report):
        which = f"the largest of {len(measured):,}, {measured[0].id}" if measured[1:] else measured[0].id
        lines.append(f"the compiler's memory figures for {which}: {memory_in_words(measured[0])}")
    if report.last_phase != "compile":
        lines.append(coverage)
    lines += functions_in_words(report)
    if fixed:
        lines.append(f"now fixed, so no longer known failures: {', '.join(fixed)}")
    return "\n".join([*lines, f"report: {folder / PAGE}"])
