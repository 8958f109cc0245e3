"""Tries one module on the backend under test. This runs in a worker, which may die of it."""

import errno
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from stablehlo_translate.schemas.bundle_set import MODULE_TEXT

from ..core.contributions import DeviceExecutable, Executable, Phase
from ..core.diagnostics import Diagnostic, TranslateError
from ..core.events import Activity, Emit, Partial
from ..core.registry import Registry
from ..core.shared_options import BackendOptions, BackendSettings
from ..core.source import Program, Source
from ..ir import devices_needed, dtype_of, shape_of, working_on
from ..tensors import Comparison, load_tensors, save_tensors, tensors_as_bytes
from ..tensors.comparison.elements import wrong_signature
from ..tensors.conversion import TensorMismatchError, fits
from ..tensors.dtypes import Arrays
from .backends import AdapterError, ChosenBackend, ProcessFailedError, UnusableBackendError, find_backend
from .capabilities import why_not_alone
from .devices import NO_OWN_VALUES, run_on_devices, stored_types, way_to_each_device
from .timing import Timing, time_runs

_DISK_IS_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_MOST_KEPT = 64 << 20
"""After so many bytes of wrong results, a trial's later runs send only their verdicts."""


class TrialData(NamedTuple):
    """The inputs and expected results of one run of a trial, as files or as their bytes."""

    inputs: Path | bytes | tuple[Path, ...]
    """An .npz, or an .npy for each argument."""
    expected: Path | bytes | None = None
    tolerances: Path | bytes | None = None
    """Whatever else the judge needs: a pickle, which is only ever written in the run's own scratch folder."""
    results: Path | None = None
    """Where to put the backend's results, which are then not compared."""


class Trial(NamedTuple):
    """A stored module, which the backend under test compiles once and then runs on each of `runs`."""

    module: bytes
    runs: Sequence[TrialData] = ()
    no_data_reason: str = ""
    """Why there is no data to run on or compare with, if there is none."""
    compile_only: bool = False
    will_recur: bool = False
    """Whether the worker should keep the executable for a later trial of the same module."""
    timed_for: float | None = None
    """For how many seconds to repeat each run, which then gives a `Timing` and is compared with nothing."""


class Request(NamedTuple):
    """A trial, with what only our own checks ask for besides."""

    trial: Trial | None
    """None only starts the backend."""
    devices: int = 0
    """Unless 0, the arrays have a first axis of this many devices, each of which has its own values."""
    options: tuple[tuple[str, str], ...] = ()
    """Backend options besides the user's."""
    lists_passes: bool = False
    """Whether to ask only for the backend's passes, which the verdict then has."""
    keeps_optimized: bool = False
    is_for_second: bool = False
    """Whether it is for the backend that shares the worker."""


class Verdict(NamedTuple):
    """What came of one run, or of a trial that got to none. report.proto explains the fields."""

    status: str
    message: str = ""
    comparison: Comparison = Comparison()
    cause_in_stderr: bool = False
    """Whether the cause of the failure is to be found in `stderr` rather than in `message`."""
    phase: str = "start"
    stderr: str = ""
    seconds: float = 0.0
    found: bytes = b""
    """The backend's results as an .npz, for the first mismatch of a trial."""
    timing: Timing | None = None
    ulps: float | None = None
    """For an elementwise function: its largest error, in units in the last place."""
    is_disputed: bool = False
    passes: Mapping[str, Mapping[str, str]] | None = None
    facts: Mapping[str, str] | None = None
    """Of a backend that has only been started."""
    memory: Mapping[str, int] | None = None
    """This and the next are of a module that has only been compiled."""
    optimized: str = ""

    @property
    def failed(self) -> bool:
        """Whether it was tried and went wrong."""
        return self.status not in ("PASSED", "SKIPPED", "NOT_RUN")


Judge: TypeAlias = Callable[[list[NDArray[Any]], TrialData, list[ir.Type]], Verdict]
"""Takes the results of a run, its data and the types of its results. It must pickle."""


@dataclass
class TrialFunction:
    """What each worker calls. It tells each phase as an `Activity`, and each verdict as a `Partial`."""

    registry: Registry
    read: Callable[[Source], Program]
    options: BackendOptions
    judge: Judge | None
    settings: BackendSettings
    last_phase: Phase
    scratch: Path | None
    why_copies_differ: Callable[[Sequence[Arrays]], str] | None = None
    """Judges the results that the devices of a sharded program each give."""
    second: "TrialFunction | None" = None
    """That of another backend, whose device only one process can open."""
    _kept: dict[bytes, Executable] = field(default_factory=dict)
    _remarks: list[str] = field(default_factory=list)
    _start_error: str = ""

    def warm_up(self) -> None:
        # The backend's chatter belongs in its result, not among our own output.
        os.dup2(2, 1)
        # The backend's temporary files must go however the worker ends.
        tempfile.tempdir = str(self.scratch) if self.scratch else None
        try:
            self._backend().devices()
        except Exception as error:
            # Only the first try tells the cause: JAX then forgets a plugin that did not start.
            self._start_error = _described(error)

    def __call__(self, request: Request | None, emit: Emit) -> UnusableBackendError | OSError | None:
        if request and request.is_for_second and self.second:
            return self.second(request._replace(is_for_second=False), emit)
        started, phases = time.perf_counter(), ["start"]
        replaced: list[str] = []
        self._remarks.clear()

        def enter(phase: Phase) -> None:
            phases.append(phase)
            emit(Activity(phase, ""))

        try:
            for verdict in self._verdicts(request, enter, replaced.extend):
                plain = (
                    f"the backend got plain ops in the place of the custom call '{name}'" for name in replaced
                )
                if (excuses := [*plain, *self._remarks]) and verdict.status == "PASSED":
                    verdict = verdict._replace(comparison=verdict.comparison._replace(excuse=excuses[0]))
                emit(Partial(verdict._replace(phase=phases[-1], seconds=time.perf_counter() - started)))
                started = time.perf_counter()
        except UnusableBackendError as error:
            return UnusableBackendError(_described(error))
        except OSError as error:  # Our own files, which must not kill the worker and so blame the backend.
            return OSError(error.errno, error.strerror or str(error))
        for target in replaced:
            hint = "to try a backend's own kernel, list the target in its custom_calls"
            emit(
                Diagnostic(
                    f"the backend gets plain ops in the place of the custom call '{target}'",
                    "note",
                    hint=hint,
                )
            )
        return None

    def _backend(self) -> ChosenBackend:
        return find_backend(self.registry, self.options.chosen, self.settings)

    def _verdicts(
        self,
        request: Request | None,
        enter: Callable[[Phase], None],
        on_replaced: Callable[[list[str]], None],
    ) -> Iterator[Verdict]:
        backend = self._backend()
        if self._start_error:
            raise UnusableBackendError(self._start_error)
        try:
            available = backend.devices()
        except Exception as error:
            raise UnusableBackendError(_described(error)) from None
        if request is None or request.trial is None:
            yield Verdict("PASSED", facts={str(name): str(fact) for name, fact in backend.facts().items()})
            return
        trial = request.trial
        try:
            module = self.read(Source(MODULE_TEXT, content=trial.module)).module
        except TranslateError as error:
            yield _unreadable(error)
            return
        with working_on(module):
            needed, reason = (
                devices_needed(module),
                why_not_alone(module, on_each_device=bool(request.devices)),
            )
        if reason or needed > available:
            yield Verdict("SKIPPED", reason or f"it needs {needed} devices, and the backend has {available}")
            return
        types = stored_types(module, request.devices)
        enter("compile")
        was_kept, started = trial.module in self._kept and not request.options, time.perf_counter()
        try:
            if request.lists_passes:
                yield Verdict("PASSED", passes=backend.passes(module))
                return
            executable = (
                self._kept[trial.module]
                if was_kept
                else backend.with_options(request.options).compile(
                    module,
                    trial.module,
                    compile_only=self.last_phase == "compile",
                    is_timed=trial.timed_for is not None,
                    on_replaced=on_replaced,
                    report=self._remarks.append,
                )
            )
        except Exception as error:
            yield _failure(error, "COMPILE_ERROR")
            return
        if request.devices and not way_to_each_device(executable):
            yield Verdict("SKIPPED", NO_OWN_VALUES)
            return
        if trial.will_recur:
            self._kept[trial.module] = executable
        if trial.timed_for is not None:
            compile_seconds = None if was_kept else time.perf_counter() - started
            enter("run")
            yield from (
                _timed(executable, data, types[0], trial.timed_for, compile_seconds) for data in trial.runs
            )
            return
        nothing_to_compare = Verdict(
            "SKIPPED", f"there is nothing to compare it with: {trial.no_data_reason}"
        )
        if trial.compile_only or self.last_phase == "compile":
            yield _compiled(executable, request) if not trial.compile_only else Verdict("PASSED")
            return
        if not trial.runs:
            yield nothing_to_compare
        kept, run = 0, self._running(executable, request.devices, needed)
        for index, data in enumerate(trial.runs):
            verdict = (
                self._run(run, data, types, enter, keeps_results=kept < _MOST_KEPT) or nothing_to_compare
            )
            kept += len(verdict.found)
            yield verdict
            if index == 0 and verdict.status in ("RUN_ERROR", "CRASHED"):
                return

    def _running(self, executable: Executable, devices: int, needed: int) -> Executable:
        on_each_device, why_copies_differ = way_to_each_device(executable), self.why_copies_differ
        if devices or needed == 1 or not (on_each_device and why_copies_differ):
            return partial(run_on_devices, executable, devices=devices)

        def run(arrays: Arrays) -> Arrays:
            if problem := why_copies_differ(copies := on_each_device([arrays] * needed)):
                raise TensorMismatchError(problem)
            return copies[0]

        return run

    def _run(
        self,
        executable: Executable,
        data: TrialData,
        types: tuple[list[ir.Type], list[ir.Type]],
        enter: Callable[[Phase], None],
        *,
        keeps_results: bool,
    ) -> Verdict | None:
        """Run one case, and hand its results to the judge. None if it ran, but nothing is expected."""
        enter("run")
        try:
            arrays = load_tensors(data.inputs, types[0], "argument")
        except TranslateError as error:
            return _unreadable(error)
        try:
            results = list(map(np.asarray, executable(arrays)))
        except Exception as error:
            return _failure(error, "RUN_ERROR")
        if data.results is not None:
            return _handed_back(results, types[1], data.results)
        if self.last_phase == "run":
            return Verdict("PASSED")
        if data.expected is None or self.judge is None:
            return None
        enter("compare")
        del arrays  # The expected results take their place in memory.
        try:
            verdict = self.judge(results, data, types[1])
        except TranslateError as error:
            return _unreadable(error)
        if verdict.failed and keeps_results and not any(array.dtype.hasobject for array in results):
            return verdict._replace(found=tensors_as_bytes("result", results))
        return verdict


def _compiled(executable: Executable, request: Request) -> Verdict:
    """With what the compiler says of a module. A backend may offer that, and yet not have it for each."""
    verdict = Verdict("PASSED")
    if isinstance(executable, DeviceExecutable):
        with suppress(RuntimeError, TranslateError):
            verdict = verdict._replace(memory=dict(executable.memory()) if executable.memory else None)
        with suppress(RuntimeError, TranslateError):
            if executable.optimized and request.keeps_optimized:
                verdict = verdict._replace(optimized=executable.optimized())
    return verdict


def _timed(
    executable: Executable,
    data: TrialData,
    types: list[ir.Type],
    seconds: float,
    compile_seconds: float | None,
) -> Verdict:
    try:
        arrays = load_tensors(data.inputs, types, "argument")
    except TranslateError as error:
        return _unreadable(error)
    try:
        timing = time_runs(executable, arrays, seconds, has_run=compile_seconds is None)
    except Exception as error:
        return _failure(error, "RUN_ERROR")
    return Verdict("PASSED", timing=timing._replace(compile_seconds=compile_seconds))


def _handed_back(results: list[NDArray[Any]], types: list[ir.Type], path: Path) -> Verdict:
    # A size that the type leaves open is for the judge to compare.
    shapes = (
        found.shape
        if found is not None and fits(found.shape, type_)
        else [size or 0 for size in shape_of(type_)]
        for type_, found in zip(types, chain(results, repeat(None)), strict=False)
    )
    wanted = [
        np.broadcast_to(np.zeros((), dtype_of(type_)), shape)
        for type_, shape in zip(types, shapes, strict=True)
    ]
    if problem := wrong_signature(results, wanted):
        return Verdict("MISMATCH", problem)
    save_tensors(path, "result", results)
    return Verdict("PASSED")


def _unreadable(error: TranslateError) -> Verdict:
    return Verdict("RUN_ERROR", f"the bundle cannot be read: {_described(error)}")


def _failure(error: Exception, status: str) -> Verdict:
    if isinstance(error, UnusableBackendError):
        raise error
    for cause in (error, error.__cause__):
        if isinstance(cause, OSError) and cause.errno in _DISK_IS_FULL:
            raise cause
    if isinstance(error, AdapterError):
        return Verdict("SKIPPED", f"the adapter failed, not the backend: {_described(error)}")
    if isinstance(error, ProcessFailedError):
        return Verdict("CRASHED" if error.crashed else status, _described(error), cause_in_stderr=True)
    return Verdict("MISMATCH" if isinstance(error, TensorMismatchError) else status, _described(error))


def _described(error: Exception) -> str:
    if not isinstance(error, TranslateError):
        return f"{type(error).__name__}: {error}"
    return "\n".join(
        f"{found.message} ({found.hint})" if found.hint else found.message for found in error.diagnostics
    )
