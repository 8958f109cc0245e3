"""Checks a backend, and gives the report whether or not it passed."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.diagnostics import Diagnostic, UsageError
from ..core.registry import Registry
from .arguments import BackendLike, Tensors, as_files, named_backend
from .translations import Loadable, attempt

if TYPE_CHECKING:
    from stablehlo_translate.schemas import report_pb2


@dataclass(frozen=True)
class CheckResult:
    """The result of `check_ops` or `check_model`. It is true if the check passed, so it can be asserted."""

    passed: bool
    """Whether the command would have exited with 0."""
    summary: str
    """The text that the command prints."""
    report: "report_pb2.Report" = field(repr=False)
    """The contents of report.json: `results` has the ops, and `steps` and `culprit` are about a model."""
    diagnostics: tuple[Diagnostic, ...] = field(repr=False)
    """The errors, warnings and notes."""

    @property
    def failures(self) -> list["report_pb2.Result"]:
        """The entries of `report.results` that were neither passed nor skipped, known failures included."""
        from stablehlo_translate.schemas import report_pb2

        return [
            result
            for result in self.report.results
            if result.status not in (report_pb2.PASSED, report_pb2.SKIPPED)
        ]

    def __bool__(self) -> bool:
        return self.passed


def check_ops(
    programs: "Loadable | list[Loadable]",
    /,
    inputs: "Tensors | None" = None,
    *,
    backend: BackendLike | None = None,
    weights: "Tensors | None" = None,
    output: str | os.PathLike[str] | None = None,
    registry: Registry | None = None,
    **options: object,
) -> CheckResult:
    """Try each distinct op of the models, or of a bundle set, on a backend. Keywords are `--check-ops` flags.

    A failing op raises nothing. `TranslateError` is for a check that could not be made, as of a damaged
    file. With `output`, the report's folder is kept, with its page and a reproducer of each failure.
    """
    tensors = {"inputs": inputs, "weights": weights}
    return run_check("check-ops", programs, tensors, backend, output, registry, options)


def check_model(
    program: "Loadable | list[Loadable]",
    /,
    inputs: "Tensors | None" = None,
    *,
    backend: BackendLike | None = None,
    weights: "Tensors | None" = None,
    expected: "Tensors | None" = None,
    output: str | os.PathLike[str] | None = None,
    registry: Registry | None = None,
    **options: object,
) -> CheckResult:
    """Run a model on a backend, whole and layer by layer. Keywords are `--check-model` flags.

    `report.culprit` names the first layer that goes wrong. `expected` are the framework's own results.
    A list of two programs holds the second against the first.
    Failures and `output` are treated as in `check_ops`.
    """
    tensors = {"inputs": inputs, "weights": weights, "expected": expected}
    return run_check("check-model", program, tensors, backend, output, registry, options)


def run_check(
    translation: str,
    programs: "Loadable | list[Loadable]",
    tensors: Mapping[str, "Tensors | None"],
    backend: BackendLike | None,
    output: str | os.PathLike[str] | None,
    registry: Registry | None,
    options: dict[str, object],
) -> CheckResult:
    from stablehlo_translate.schemas.report import REPORT, read_report

    if backend is not None:
        options["backend"], registry = named_backend(backend, registry)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "report") if output is None else Path(output)
        earlier = _version_of(folder / REPORT)
        given = {**options, **as_files(Path(scratch), **tensors)}
        result, error, _ = attempt(programs, [translation], given, folder, registry=registry)
        if error and (isinstance(error, UsageError) or _version_of(folder / REPORT) == earlier):
            raise error
        lines = result.printed.splitlines(keepends=True)
        summary = "".join(line for line in lines if output is not None or str(folder) not in line)
        return CheckResult(not error and not result.differs, summary, read_report(folder), result.diagnostics)


def _version_of(path: Path) -> tuple[int, int] | None:
    """A file's inode and time, which tell this run's report from one that an earlier run left there."""
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None
