"""What a worker says while it runs a task: what it is doing, its messages, and whose code raised."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ..core.contributions import Reader
from ..core.diagnostics import Diagnostic, TranslateError
from ..core.driver_options import Parsing
from ..core.events import Activity, Emit, Event
from ..core.translation import Translation
from .plan import Plan


class Reporter:
    """The `Host` of the calls of one task."""

    def __init__(self, plan: Plan, emit: Emit) -> None:
        self.options, self.registry, self.output = plan.options, plan.registry, plan.output
        self.one_of_several = plan.has_several_inputs
        self.wants_arrays = plan.wants_arrays
        self.last_translation = plan.translations[-1].name if plan.stages else ""
        self.activity = Activity("starting", "")
        self._emit = emit

    def emit(self, event: Event) -> None:
        self._emit(event)

    def announce(self, doing: str, file: str | None = None, suspect: Diagnostic | None = None) -> None:
        file = self.activity.file if file is None else file
        self.activity = Activity(doing, file, self.activity.source)
        self._emit(self.activity._replace(suspect=suspect))

    def suspect(self, place: Diagnostic) -> None:
        self._emit(self.activity._replace(suspect=place))

    def report(self, diagnostic: Diagnostic) -> None:
        self._emit(replace(diagnostic, file=diagnostic.file or self.activity.file))

    @contextmanager
    def blaming(self, culprit: Translation[Any, Any] | Reader | None) -> Iterator[None]:
        """Turn any exception into a message that says whose code raised it."""
        try:
            yield
        except TranslateError:
            raise
        except OSError as error:
            name = f" '{error.filename}'" if error.filename else ""
            raise TranslateError(f"{error.strerror or error}{name} while {self.activity.doing}") from error
        except MemoryError as error:
            raise TranslateError(f"ran out of memory while {self.activity.doing}") from error
        except (Exception, SystemExit) as error:
            if hasattr(error, "error_diagnostics"):
                from ..ir.errors import engine_error

                raise engine_error(error) from error
            raise self._unexpected(error, culprit) from error

    def _unexpected(
        self, error: BaseException, culprit: Translation[Any, Any] | Reader | None
    ) -> TranslateError:
        import traceback

        who = self.activity.doing
        if culprit is not None:
            name = f"the reader '{culprit.name}'" if isinstance(culprit, Reader) else f"--{culprit.name}"
            who = f"{name} (from {self.registry.owner(culprit)})"
        # A backend or a custom call's meaning runs within another plugin's translation.
        for frame, line in traceback.walk_tb(error.__traceback__):
            owner = self.registry.owner_of_module(frame.f_globals.get("__name__", ""))
            if owner and (culprit is None or owner != self.registry.owner(culprit)):
                who = f"{frame.f_code.co_name} (from {owner}, at {frame.f_code.co_filename}:{line})"
        hint = "--traceback shows where"
        if self.options(Parsing).traceback:
            hint = "".join(traceback.format_exception(error))
        return TranslateError(f"{who} failed: {type(error).__name__}: {error}", hint=hint)
