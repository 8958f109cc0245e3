"""Results that are already in the output folder: of a finished run, and of an interrupted one."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from stablehlo_translate.schemas import read_report, report_pb2
from stablehlo_translate.schemas.bundle_set import OUTPUTS
from stablehlo_translate.schemas.report import REPORT, add_progress, read_progress, start_progress

from ...core.call import Call
from ...core.diagnostics import TranslateError
from ...core.shared_options import InputOptions
from ...reports import kind_of
from ..bundles.stored import Stored

Results = dict[str, report_pb2.Result]


class EarlierResults:
    """The results that the output folder holds, if `resume` is set.

    It also logs each new result, until the report replaces the log.
    """

    def __init__(self, folder: Path, kind: str, flags: list[str], *, resume: bool) -> None:
        self.interrupted: Results = {}
        self.finished: Results = {}
        self._folder, self._flags = folder, _verdict_flags(flags)
        if resume and (progress := read_progress(folder)).results:
            if list(progress.flags) != self._flags:
                raise self._refusal(list(progress.flags))
            self.interrupted = {result.id: result for result in progress.results}
        if resume and (folder / REPORT).exists():
            report = read_report(folder)
            # A benchmark's ops have the same ids, and nothing of theirs was compared.
            if kind_of(report) != kind:
                raise TranslateError(f"cannot resume: '{folder}' is a report of --{kind_of(report)}")
            # The log of a newer run may lie beside an older report, which then does not count.
            if _verdict_flags(report.flags) == self._flags:
                self.finished = {result.id: result for result in report.results}
            elif not self.interrupted:
                raise self._refusal(list(report.flags))
        self._is_logging = bool(self.interrupted)

    def add(self, result: report_pb2.Result) -> None:
        if not self._is_logging:
            start_progress(self._folder, self._flags)
            self._is_logging = True
        add_progress(self._folder, result)

    def _refusal(self, earlier: list[str]) -> TranslateError:
        message = f"cannot resume: those results are for {' '.join(earlier)}, not {' '.join(self._flags)}"
        return TranslateError(message, hint="use the same flags, or leave out --resume")


def hashes_of(stored: Stored, call: Call) -> tuple[str, str]:
    """Two hashes of a bundle: of its inputs, and of all else that decides what is expected of it."""
    inputs = _hash([sample.path for sample in stored.samples]) if stored.samples else ""
    others = [path for path in (stored.module, stored.folder / OUTPUTS) if path.exists()]
    return inputs, _hash(others, start=str(call.options(InputOptions).seed or 0))


def still_holds(result: report_pb2.Result, stored: Stored, call: Call) -> bool:
    """Whether the bundle is what it was when the result was found."""
    inputs_hash, expected_hash = hashes_of(stored, call)
    if not result.expected_hash:
        # An older report. The id and the inputs fix the expected results, unless a user's folder holds them.
        return result.inputs_hash == inputs_hash and stored.is_fresh
    return (result.inputs_hash, result.expected_hash) == (inputs_hash, expected_hash)


def _hash(paths: list[Path], start: str = "") -> str:
    digest = hashlib.sha256(start.encode())
    for path in paths:
        with path.open("rb") as stream:
            hashlib.file_digest(stream, lambda: digest)
    return digest.hexdigest()[:16]


def _verdict_flags(flags: Iterable[str]) -> list[str]:
    """The flags without `--timeout`: more time is a common reason to rerun, and changes no other verdict."""
    return [flag for flag in flags if not flag.startswith("--timeout=")]
