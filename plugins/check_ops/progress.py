"""Results that are already in the output folder: of a finished run, and of an interrupted one."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from google.protobuf import json_format

from stablehlo_translate import TranslateError
from stablehlo_translate.schemas import read_report, report_pb2

from .folders import JOURNAL

Results = dict[str, report_pb2.Result]


class Journal:
    """A line for each result as it arrives. The finished report replaces it."""

    def __init__(self, folder: Path, flags: list[str], *, resume: bool) -> None:
        self._path = folder / JOURNAL
        self._flags = _verdict_flags(flags)
        self._is_open = False
        self.interrupted: Results = self._read_journal() if resume else {}
        self.finished: Results = {}
        if resume and (folder / "report.json").exists():
            report = read_report(folder)
            # The journal of a newer run may lie beside an older report, which then does not count.
            if _verdict_flags(report.flags) == self._flags:
                self.finished = {result.id: result for result in report.results}
            elif not self.interrupted:
                raise self._refusal(list(report.flags))

    def add(self, result: report_pb2.Result) -> None:
        if not self._is_open:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            if not self.interrupted:
                self._path.write_text(json.dumps(self._flags))
            self._is_open = True
        with self._path.open("a") as stream:
            stream.write("\n" + json_format.MessageToJson(result, indent=None))

    def _read_journal(self) -> Results:
        if not self._path.exists():
            return {}
        header, *lines = self._path.read_text(errors="replace").split("\n")
        if lines and header != json.dumps(self._flags):
            raise self._refusal([header])
        results = {}
        for line in lines:
            # A kill can cut a line short.
            with suppress(json_format.ParseError):
                result = json_format.Parse(line, report_pb2.Result())
                results[result.id] = result
        return results

    def _refusal(self, earlier: list[str]) -> TranslateError:
        message = f"cannot resume: those results are for {' '.join(earlier)}, not {' '.join(self._flags)}"
        return TranslateError(message, hint="use the same flags, or leave out --resume")


def _verdict_flags(flags: Iterable[str]) -> list[str]:
    """More time is a common reason to rerun an op, and changes no other verdict."""
    return [flag for flag in flags if not flag.startswith("--timeout=")]
