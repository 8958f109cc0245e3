"""Turns what a worker says, or its death, into messages for the user."""

from collections.abc import Sequence
from dataclasses import replace

from ..core.diagnostics import Diagnostic
from ..core.driver_options import Parsing
from ..core.events import Activity, Emit, Event
from ..core.source import Source
from ..workers import Outcome
from .source_lines import with_excerpt
from .tasks import Finished


class Listener:
    """Passes the events of the running task on, and judges the task when it ends."""

    def __init__(
        self, report: Emit, parsing: Parsing, sources: Sequence[Source], *, merged: bool = False
    ) -> None:
        self.activity = Activity("starting", "")
        self.misused = False
        self._emit = report
        self._verify = parsing.verify_diagnostics
        self._sources = sources
        self._merged = merged
        self._current = 0
        self._heard: list[tuple[int, Diagnostic]] = []

    def hear(self, event: Event) -> None:
        if isinstance(event, Activity):
            self.activity = event
            if event.source is not None:
                self._current = event.source
        elif not isinstance(event, Diagnostic):
            self._emit(event)
        elif not (self._merged and (self._current, event) in self._heard):
            self._heard.append((self._current, event))
            if not self._verify:
                self._report(event, self._sources[self._current])

    def finish(self, outcome: Outcome[Finished], source: Source) -> list[Diagnostic]:
        """Report what is still unsaid about the task, and return its errors."""
        errors = [heard for _, heard in self._heard if heard.severity == "error"]
        if self._verify:
            errors = self._mismatches()
        if outcome.failure:
            errors.append(self.failure(outcome, source))
            self._report(errors[-1], source)
        elif outcome.stderr.strip():
            self._emit(Diagnostic(outcome.stderr.rstrip(), "note", source.name))
        self.misused |= bool(outcome.value and outcome.value.misused)
        self._heard.clear()
        self._current += 1
        self.activity = Activity("starting", "")
        return errors

    def failure(self, outcome: Outcome[Finished], source: Source) -> Diagnostic:
        said = "\n".join(outcome.stderr.strip().splitlines()[:5])
        notes = (Diagnostic(f"it said: {said}", "note", source.name),) if said else ()
        message = f"the engine {outcome.failure} while {self.activity.doing}"
        place = self.activity.suspect or Diagnostic("")
        hint = "" if outcome.timed_out else place.message
        return replace(place, message=message, file=place.file or source.name, notes=notes, hint=hint)

    def _mismatches(self) -> list[Diagnostic]:
        from .expectations import verify_diagnostics

        mismatches = []
        for index in range(len(self._sources)) if self._merged else [self._current]:
            heard = [heard for about, heard in self._heard if about == index]
            only_expected = self._verify == "only-expected"
            for mismatch in verify_diagnostics(self._sources[index], heard, only_expected=only_expected):
                self._report(mismatch, self._sources[index])
                mismatches.append(mismatch)
        return mismatches

    def _report(self, diagnostic: Diagnostic, source: Source) -> None:
        diagnostic = with_excerpt(diagnostic, source)
        if diagnostic.severity == "error" and diagnostic.line and diagnostic.file != source.name:
            # The error points at the model's own source code, which does not say which input failed.
            note = Diagnostic("in this input", "note", source.name)
            diagnostic = replace(diagnostic, notes=(*diagnostic.notes, note))
        self._emit(diagnostic)
