"""Runs trials in workers, and makes a verdict of a worker's death too."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Self, cast

from ..core.call import ProgramsCall
from ..core.contributions import Phase
from ..core.diagnostics import Diagnostic, TranslateError
from ..core.driver_options import Workers
from ..core.events import Activity, Event, Partial
from ..core.shared_options import BackendOptions, BackendSettings, DotPrecision
from ..core.source import Program, Source
from ..workers import cores, open_workers
from .backends import find_backend
from .trials import Judge, Trial, TrialData, TrialFunction, Verdict

_DEFAULT_TIMEOUT = 300.0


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
        self._default_jobs = cores() if chosen.is_shareable() and not is_serial else 1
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
            self._run = stack.enter_context(
                open_workers(self._function, self._workers, default_jobs=self._default_jobs)
            )
            if (start := self.verdict(None)).failed:
                raise TranslateError(
                    f"cannot start '{self.name}': {start.message}{_last_words(start.stderr)}"
                )
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def verdict(self, trial: Trial | None) -> Verdict:
        """Run a trial of at most one run, and return its verdict.

        `None` only tests that the backend starts.
        """
        ((verdict,),) = self.verdicts([trial])
        return verdict

    def verdicts(self, trials: Iterable[Trial | None]) -> Iterator[list[Verdict]]:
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

        for outcome in self._run((trial and self._packed(trial) for trial in trials), hear):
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

    def _packed(self, trial: Trial) -> Trial:
        """On a cluster, replace a trial's paths with their data: remote workers cannot open our files."""
        if not self._workers.scheduler:
            return trial
        runs = (
            [file.read_bytes() if isinstance(file, Path) else file for file in data] for data in trial.runs
        )
        return trial._replace(runs=list(map(TrialData._make, runs)))


def _last_words(stderr: str) -> str:
    return "".join(f"; it said: {line}" for line in stderr.strip().splitlines()[-1:])
