"""`--known-failures`: the failures that are expected, so that CI fails only on new ones."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from stablehlo_translate.schemas import report_pb2

from ...core.diagnostics import Diagnostic, TranslateError
from ...core.shared_options import EDGE_CASES
from ...core.source import Source
from ..results import has_failed, is_named
from .summary import fails_only_on_edge_cases


def read_known_failures(path: Path | None) -> list[str]:
    """Read the entries of a `--known-failures` file.

    Each line has an id, an op's name or a pattern, and perhaps `:CLASS`. `#` starts a comment.
    """
    lines = Source(str(path), path).text().split("\n") if path else []
    entries = [line.partition("#")[0].strip() for line in lines]
    for number, entry in enumerate(entries, 1):
        if len(entry.split()) > 1:
            message = f"expected one id or op name, found '{entry}'"
            raise TranslateError(Diagnostic(message, "error", str(path), number, 1, "put remarks after a #"))
        if ":" in entry and entry.partition(":")[2] not in EDGE_CASES:
            message = f"expected a class of edge case after the colon, found '{entry}'"
            raise TranslateError(
                Diagnostic(message, "error", str(path), number, 1, f"there are {', '.join(EDGE_CASES)}")
            )
    return list(filter(None, entries))


def mark_known(results: Sequence[report_pb2.Result], entries: Sequence[str]) -> list[str]:
    """Set `known_failure`, and return the entries whose ops all pass now."""
    fixed = []
    waived: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        pattern, _, edge_case = entry.partition(":")
        listed = [result for result in results if is_named(result, pattern)]
        for result in listed:
            waived[result.id].add(edge_case)
        statuses = [run.status for result in listed for run in result.runs if run.edge_case == edge_case]
        if set(statuses if edge_case else (result.status for result in listed)) == {report_pb2.PASSED}:
            fixed.append(entry)
    for result in results:
        is_covered = fails_only_on_edge_cases(result) and waived[result.id].issuperset(
            result.failed_edge_cases
        )
        result.known_failure = has_failed(result) and ("" in waived[result.id] or is_covered)
    return fixed


def entries_for(result: report_pb2.Result) -> list[str]:
    """The narrowest entries of `--known-failures` that waive a result's failure."""
    if fails_only_on_edge_cases(result):
        return [f"{result.id}:{edge_case}" for edge_case in result.failed_edge_cases]
    return [result.id]
