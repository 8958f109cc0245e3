"""`--known-failures`: the failures that are expected, so that CI fails only on new ones."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from stablehlo_translate import Diagnostic, Source, TranslateError
from stablehlo_translate.schemas import report_pb2

from .results import has_failed


def read_known_failures(path: Path | None) -> list[str]:
    """Each line has an id, an op's name, or a pattern of either. `#` starts a comment."""
    lines = Source(str(path), path).text().split("\n") if path else []
    entries = [line.partition("#")[0].strip() for line in lines]
    for number, entry in enumerate(entries, 1):
        if len(entry.split()) > 1:
            message = f"expected one id or op name, found '{entry}'"
            raise TranslateError(Diagnostic(message, "error", str(path), number, 1, "put remarks after a #"))
    return list(filter(None, entries))


def mark_known(results: Sequence[report_pb2.Result], entries: Sequence[str]) -> list[str]:
    """Set `known_failure`, and return the entries whose ops all pass now."""
    fixed = []
    for result in results:
        result.known_failure = False
    for entry in entries:
        listed = [
            result
            for result in results
            if any(
                fnmatchcase(name, entry)
                for name in (result.id, result.op_name, result.op_name.partition(".")[2])
            )
        ]
        for result in filter(has_failed, listed):
            result.known_failure = True
        if listed and all(result.status == report_pb2.PASSED for result in listed):
            fixed.append(entry)
    return fixed
