"""Runs trials in workers, and makes a verdict of a worker's death too."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, cast

from ..core.call import ProgramsCall
from ..core.contributions import Phase
from ..core.diagnostics import Diagnostic, TranslateError
from ..core.driver_options import Workers
from ..core.events import Activity, Event, Partial
from ..core.shared_options import BackendOptions, BackendSettings, DotPrecision
from ..core.source import Program, Source
from ..reports import as_text
from ..workers import cores, open_workers
from ..workers.lanes import Lanes
from ..workers.outcome import RunTasks
from .backends import find_backend
from .trials import Judge, Request, Trial, TrialData, TrialFunction, Verdict

_DEFAULT_TIMEOUT = 300.0
_MOST_LANES = 4


class TrialRunner:
    """Runs trials in supervised workers, on `backend` or else on the one that the flags name.

    `read`, which must pickle, opens a trial's module. Use the runner in a `with` block. Entering it starts
    the backend, so one that cannot work is refused at once.
    """

    def __init__(
        self,
        call: ProgramsCall,
        read: Callable[[Source], Program],
        *,
        is_serial: bool = False,
        backend: tuple[BackendOptions, BackendSettings] | None = None,
        judge: Judge | None = None,
        workers: Workers | None = None,
    ) -> None:
        options, settings = backend or (call.options(BackendOptions), call.options(BackendSettings))
        workers, chosen = (
            workers or call.options(Workers),
            find_backend(call.registry, options.chosen, settings),
        )
        last_phase = chosen.last_phase()
        self.dot_precision: DotPrecision = options.dot_precision or chosen.dot_precision()
        self._default_jobs = cores() if chosen.is_shareable() else 1
        self._is_serial, self._lanes = is_serial, cast("Lanes[Request | None, Any] | None", None)
        self._first: TrialRunner | None = None
        self._facts: Mapping[str, str] = {}
        self._chosen = chosen
        """The backend. Nothing that opens its device may be called here, outside its workers."""
        self.name = options.backend_command or options.chosen
        """What messages call the backend."""
        self.last_phase: Phase = "compile" if options.compile_only else last_phase
        """How far the trials go, given what the backend can do and `--compile-only`."""
        self._call = call
        self._workers = replace(workers, timeout=workers.timeout or _DEFAULT_TIMEOUT)
        scratch = None if workers.scheduler else call.scratch
        self._function = TrialFunction(
            call.registry, read, options, judge, settings, self.last_phase, scratch
        )

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._run: RunTasks[Request | None, Any]
            if self._first:
                self._run = self._first._run
            elif self._is_serial and not self._workers.scheduler:
                count = self._workers.jobs or min(self._default_jobs, _MOST_LANES)
                self._lanes = Lanes(self._function, self._workers, count, _module_of)
                self._run = stack.enter_context(closing(self._lanes)).run
            else:
                jobs = 1 if self._is_serial else self._default_jobs
                self._run = stack.enter_context(
                    open_workers(self._function, self._workers, default_jobs=jobs)
                )
            # Not through an override, whose verdicts may lack the facts.
            ((start,),) = TrialRunner.verdicts(self, [None])
            if start.failed:
                raise TranslateError(
                    f"cannot start '{self.name}': {start.message}{_last_words(start.stderr)}"
                )
            self._facts, self._stack = start.facts or {}, stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _compile_ahead(self, text: bytes, devices: int, *, may_start: bool, is_last: bool = False) -> None:
        """Have an idle worker compile a module that a later trial of a serial run will need."""
        if self._lanes:
            trial = Request(Trial(text, compile_only=True, will_recur=True), devices)
            self._lanes.prepare(trial, may_start=may_start, is_last=is_last)

    def verdict(self, trial: Trial | Request | None) -> Verdict:
        """Run a trial of at most one run, and return its verdict.

        `None` only tests that the backend starts.
        """
        ((verdict,),) = self.verdicts([trial])
        return verdict

    def verdicts(self, trials: Iterable[Trial | Request | None]) -> Iterator[list[Verdict]]:
        """Run trials in order, yielding for each a verdict per run; or one alone, if it did not get to run.

        The list ends early if a run kills the worker, or if the first gives an error.
        """
        verdicts: list[Verdict] = []
        phases = ["start"]

        def hear(event: Event) -> None:
            if isinstance(event, Activity):
                phases.append(event.doing)
            elif isinstance(event, Partial):
                verdicts.append(cast(Verdict, event.value))
            elif isinstance(event, Diagnostic):
                self._call.report(event)

        for outcome in self._run(map(self._request, trials), hear):
            if isinstance(outcome.value, OSError):
                raise outcome.value
            if outcome.value is not None:
                cause = outcome.value.diagnostics[0].message + _last_words(outcome.stderr)
                raise TranslateError(f"the backend '{self.name}' cannot be used: {cause}")
            if outcome.failure:
                status, seconds = ("TIMEOUT", self._workers.timeout) if outcome.timed_out else ("CRASHED", 0)
                message = f"the backend {outcome.failure}"
                verdicts.append(
                    Verdict(status, message, cause_in_stderr=True, phase=phases[-1], seconds=seconds or 0.0)
                )
            yield [verdict._replace(stderr=outcome.stderr.strip()) for verdict in verdicts]
            del verdicts[:], phases[1:]

    def _request(self, given: Trial | Request | None) -> Request | None:
        request = given if isinstance(given, Request) else Request(given)
        return request._replace(
            trial=request.trial and self._packed(request.trial), is_for_second=bool(self._first)
        )

    def _packed(self, trial: Trial) -> Trial:
        """On a cluster, replace a trial's paths with their data: remote workers cannot open our files."""
        if not self._workers.scheduler:
            return trial
        runs = (
            [file.read_bytes() if isinstance(file, Path) else file for file in data] for data in trial.runs
        )
        return trial._replace(runs=list(map(TrialData._make, runs)))


def share_worker(first: TrialRunner, second: TrialRunner) -> None:
    """Have two runners use one process. Enter `first` first."""
    first._function.second, second._first = second._function, first


def facts_of(runner: TrialRunner, prefix: str = "backend") -> dict[str, str]:
    """What a backend said of itself when it started, for a report's versions."""
    return {as_text(f"{prefix} {name}"): as_text(fact) for name, fact in runner._facts.items()}


def _last_words(stderr: str) -> str:
    return "".join(f"; it said: {line}" for line in stderr.strip().splitlines()[-1:])


def _module_of(request: Request | None) -> Hashable:
    return request and (request.trial and request.trial.module, request.options, request.lists_passes)
