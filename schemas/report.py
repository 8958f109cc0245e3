"""A report: report.json, which report.proto defines, the files beside it, and an unfinished run's log."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from stablehlo_translate.core.diagnostics import Diagnostic, TranslateError
from stablehlo_translate.core.shared_options import EDGE_CASES

from .bundle_set import INPUTS, OUTPUTS, bundle_set_files, write_manifest
from .messages import as_fields, read_message

if TYPE_CHECKING:
    from . import bundle_pb2, report_pb2

__all__ = [
    "FAILURES",
    "FOUND",
    "JUNIT",
    "PAGE",
    "REPORT",
    "RERUN",
    "SPREADSHEET",
    "add_progress",
    "comparison_json",
    "read_progress",
    "read_report",
    "report_files",
    "start_progress",
    "write_report",
]

REPORT, PAGE, JUNIT, FAILURES = "report.json", "report.html", "junit.xml", "failures.txt"
"""The name of a file in a report's folder: its data, its page, its JUnit XML, its list of failures."""

SPREADSHEET = "results.csv"
"""The name of the CSV file of results, which only a benchmark's report has."""
FOUND = "found.npz"
"""The name of the file, in a failing bundle's folder, that holds the results that the backend gave."""
RERUN = "rerun"
"""The name of the folder, within a report, to which the commands on the report's page write."""

_PROGRESS = "progress.jsonl"
_VERSION = 1
_Line = TypeVar("_Line", "report_pb2.Result", "report_pb2.Report")


def is_report_folder(folder: Path) -> bool:
    return (folder / REPORT).is_file()


def read_report(path: Path) -> "report_pb2.Report":
    """Read a report, given its folder or its report.json."""
    from . import report_pb2

    path = path / REPORT if path.is_dir() else path
    report = read_message(path, report_pb2.Report(), _VERSION)
    # Our other JSON files have a format_version too, and would pass for a report of nothing.
    if not (report.kind or report.backend or report.results or report.steps):
        raise TranslateError(Diagnostic("this is not a report: it has no results", file=str(path)))
    return report


def write_report(
    folder: Path, report: "report_pb2.Report", failed: "Iterable[bundle_pb2.Bundle] | None"
) -> None:
    """Write report.json, and a manifest that makes the folder a bundle set of the `failed`, unless None."""
    fields = as_fields(report) | {"format_version": _VERSION}
    (folder / REPORT).write_text(json.dumps(fields, indent=2) + "\n")
    if failed is not None:
        write_manifest(folder, map(as_fields, failed))


def comparison_json(comparison: "report_pb2.Comparison") -> str:
    """The JSON text that `--diff --json` gives for two reports."""
    changes = as_fields(comparison)["changes"]
    fields = {
        "format_version": _VERSION,
        "equal": not changes,
        "regressions": sum(change["is_regression"] for change in changes),
        "notes": list(comparison.notes),
        "added": [change for change in changes if change["kind"] == "ADDED"],
        "removed": [change for change in changes if change["kind"] == "REMOVED"],
        "changed": [change for change in changes if change["kind"] not in ("ADDED", "REMOVED")],
    }
    return json.dumps(fields, indent=2) + "\n"


def report_files(folder: Path) -> list[str]:
    """The relative paths of the files that a report in this folder consists of, finished or not."""
    progress = [_PROGRESS, *(str(path.relative_to(folder)) for path in _values_files(folder))]
    try:
        report = read_report(folder)
    except TranslateError:
        return progress
    bundles = bundle_set_files(folder, also=data_files())
    rerun = (
        report_files(folder / RERUN)
        if (folder / RERUN).is_dir() and not (folder / RERUN).is_symlink()
        else []
    )
    own = [SPREADSHEET] if report.HasField("benchmark") else [JUNIT, FAILURES]
    own += (
        result.optimized_file
        for result in report.results
        if result.optimized_file == optimized_file(result.id)
    )
    return [*progress, REPORT, PAGE, *own, *bundles, *(f"{RERUN}/{name}" for name in rerun)]


def start_progress(folder: Path, flags: Sequence[str]) -> None:
    """Begin the log of an unfinished run with a line of its flags. `add_progress` adds the results."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _PROGRESS).write_text(json.dumps(flags))
    for path in _values_files(folder):
        path.unlink()


def optimized_file(id_: str) -> str:
    return f"optimized/{id_}.txt"


def edge_case_folder(edge_case: str) -> str:
    """Where a failing bundle has the data of a class that is not its most telling failure."""
    return f"edge-{edge_case}"


def data_files() -> list[str]:
    """The files beside its module that a failing bundle may have."""
    folders = ("", *(f"{edge_case_folder(name)}/" for name in EDGE_CASES))
    return [folder + name for folder in folders for name in (INPUTS, OUTPUTS, FOUND)]


def values_file(folder: Path, key: str) -> Path:
    """Where an unfinished check of a model keeps what a step gave. `key` is 32 hex digits."""
    return folder / f"progress-{key}.npz"


def _values_files(folder: Path) -> list[Path]:
    return list(folder.glob(f"progress-{'[0-9a-f]' * 32}.npz"))


def add_progress(folder: Path, result: "report_pb2.Result | report_pb2.Report") -> None:
    """Append one result, or the report of one step, as a line to the log that `start_progress` began."""
    with (folder / _PROGRESS).open("a") as log:
        log.write("\n" + json.dumps(as_fields(result)))


def read_progress(folder: Path) -> "report_pb2.Report":
    """Read the log of an unfinished run as a report of its flags and results; empty if there is no log."""
    from . import report_pb2

    flags, results = _read_log(folder, report_pb2.Result)
    report = report_pb2.Report(results=(result for result in results if result.id))
    with suppress(ValueError, TypeError):
        report.flags.extend(json.loads(flags))
    return report


def read_finished_steps(folder: Path) -> "list[report_pb2.Report]":
    """The report of each step that an unfinished check of a model has logged."""
    from . import report_pb2

    return [report for report in _read_log(folder, report_pb2.Report)[1] if report.steps]


def _read_log(folder: Path, kind: "type[_Line]") -> "tuple[str, list[_Line]]":
    from google.protobuf import json_format

    path, messages = folder / _PROGRESS, []
    header, *lines = path.read_text(errors="replace").split("\n") if path.exists() else [""]
    for line in lines:
        with suppress(json_format.ParseError):  # A kill can cut a line short.
            messages.append(json_format.Parse(line, kind(), ignore_unknown_fields=True))
    return header, messages
