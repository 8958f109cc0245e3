"""Tries one module on the backend under test. `Judge` is called in a worker, which may die of it."""

import os
import re
import tempfile
import time
from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from jaxlib.mlir import ir
from numpy.typing import NDArray

from stablehlo_translate import Outcome, ProgramsCall, Source, TranslateError, Workers, load, run_tasks
from stablehlo_translate.ir import devices_needed, entry_function, signature_of, walk, working_on

from ..backends.api import find_backend, leaf_types
from ..interpret.api import load_tensors
from ..split.api import why_not_alone
from . import BackendOptions
from .commands import Command
from .comparing import Comparison, compare

_DEFAULT_TIMEOUT = 300.0
_PHASE_MARK = "\0phase "
_ACCUMULATING = re.compile(
    r"dot|conv(?!ert)|reduce(?!_precision)|fft|solve|cholesky|norm|scatter|custom_call"
)


class Trial(NamedTuple):
    module: bytes
    inputs: Path | bytes | None = None
    expected: Path | bytes | None = None
    no_data_reason: str = ""
    compile_only: bool = False


class Verdict(NamedTuple):
    status: str
    """A name from report.proto; or UNUSABLE, if the backend cannot work at all."""
    message: str = ""
    comparison: Comparison = Comparison()
    phase: str = "start"
    stderr: str = ""
    seconds: float = 0.0

    @property
    def failed(self) -> bool:
        return self.status not in ("PASSED", "SKIPPED")


class Judge:
    def __init__(self, call: ProgramsCall) -> None:
        self._options = options = call.options(BackendOptions)
        self._registry = call.registry
        self._workers = call.options(Workers)
        self._scratch = None if self._workers.scheduler else call.scratch
        self._command = None if options.backend_command is None else Command(options.backend_command)
        self.name = options.backend_command or options.backend or "xla"
        if self._command is None:
            find_backend(call.registry, self.name)
        elif not self._workers.scheduler:
            self._command.check_installed()
        wants = self._command.placeholders if self._command else {"inputs", "outputs"}
        self.needs_data = not options.compile_only and wants != {"module"}
        self.is_command = self._command is not None
        self.compares = self.needs_data and "outputs" in wants

    def verdicts(self, trials: Iterable[Trial]) -> Generator[Verdict, None, None]:
        """Try each in a worker. Close the generator, and the workers shut down."""
        workers = replace(self._workers, timeout=self._workers.timeout or _DEFAULT_TIMEOUT)
        with closing(run_tasks(self, map(self._packed, trials), workers)) as outcomes:
            for outcome in outcomes:
                verdict = _verdict_of(outcome, workers.timeout or 0.0)
                if verdict.status == "UNUSABLE":
                    raise TranslateError(f"the backend '{self.name}' cannot be used: {verdict.message}")
                yield verdict

    def warm_up(self) -> None:
        # The backend's chatter belongs in its result, not among our own output.
        os.dup2(2, 1)
        with suppress(Exception):
            self._devices()

    def __call__(self, trial: Trial, _emit: object) -> Verdict:
        os.dup2(2, 1)
        started = time.perf_counter()
        return self._judge(trial)._replace(seconds=time.perf_counter() - started)

    def _packed(self, trial: Trial) -> Trial:
        """A worker on another machine cannot open our files."""
        if not self._workers.scheduler:
            return trial
        inputs, expected = (each.read_bytes() if isinstance(each, Path) else each for each in trial[1:3])
        return trial._replace(inputs=inputs, expected=expected)

    def _devices(self) -> int:
        return 1 if self._command else find_backend(self._registry, self.name).devices()

    def _judge(self, trial: Trial) -> Verdict:
        try:
            available = self._devices()
        except Exception as error:
            return Verdict("UNUSABLE", _described(error))
        try:
            source = Source("module.mlir", content=trial.module)
            module = load(source, registry=self._registry, allow_unregistered_dialect=True).module
            with working_on(module):
                if reason := why_not_alone(module):
                    return Verdict("SKIPPED", reason)
                if (needed := devices_needed(module)) > available:
                    return Verdict("SKIPPED", f"it needs {needed} devices, and the backend has {available}")
                case = _Case(module, trial, self._options)
        except TranslateError as error:
            return Verdict("RUN_ERROR", f"the bundle cannot be read: {_described(error)}")
        runs = self.needs_data and not trial.compile_only
        verdict = self._try_command(case, runs) if self._command else self._try_backend(case, runs)
        lacks_data = case.inputs is None or (self.compares and case.expected is None)
        if verdict.status == "PASSED" and runs and lacks_data:
            return Verdict("SKIPPED", f"there is nothing to compare it with: {trial.no_data_reason}")
        return verdict

    def _try_backend(self, case: "_Case", runs: bool) -> Verdict:
        status = "COMPILE_ERROR"
        try:
            _enter("compile")
            executable = find_backend(self._registry, self.name).compile(case.module)
            if not runs or case.inputs is None:
                return Verdict("PASSED")
            status = "RUN_ERROR"
            _enter("run")
            results = list(executable(case.inputs))
        except Exception as error:
            return Verdict(status, _described(error))
        return case.judged(results)

    def _try_command(self, case: "_Case", runs: bool) -> Verdict:
        assert self._command is not None
        if runs and case.inputs is None:
            return Verdict("PASSED")
        with tempfile.TemporaryDirectory(dir=self._scratch) as name:
            folder, trial = Path(name), case.trial
            module = folder / ("module.mlirbc" if trial.module.startswith(b"ML\xefR") else "module.mlir")
            paths = {"module": module, "inputs": folder / "inputs.npz", "outputs": folder / "outputs.npz"}
            module.write_bytes(trial.module)
            if trial.inputs is not None:
                paths["inputs"].write_bytes(
                    trial.inputs.read_bytes() if isinstance(trial.inputs, Path) else trial.inputs
                )
            _enter("run" if runs else "compile")
            try:
                failure, crashed = self._command.run(paths)
            except OSError as error:
                return Verdict("UNUSABLE", str(error))
            if failure:
                return Verdict("CRASHED" if crashed else "RUN_ERROR" if runs else "COMPILE_ERROR", failure)
            if not (runs and self.compares):
                return Verdict("PASSED")
            if not paths["outputs"].exists():
                return Verdict("RUN_ERROR", "the command exited with status 0, but did not write {outputs}")
            try:
                results = load_tensors([paths["outputs"]], case.result_types, "result")
            except TranslateError as error:
                is_unreadable = "cannot read" in str(error)
                return Verdict("RUN_ERROR" if is_unreadable else "MISMATCH", _described(error))
        return case.judged(results)


class _Case:
    """A trial, opened."""

    def __init__(self, module: ir.Module, trial: Trial, options: BackendOptions) -> None:
        self.module, self.trial, self._options = module, trial, options
        signature = signature_of(entry_function(module))
        argument_types = [leaf for each in signature.inputs for leaf in leaf_types(each)]
        self.result_types = [leaf for each in signature.results for leaf in leaf_types(each)]
        self.inputs = (
            None if trial.inputs is None else load_tensors([trial.inputs], argument_types, "argument")
        )
        self.expected = None
        if trial.expected is not None:
            self.expected = load_tensors([trial.expected], self.result_types, "result")
        self._accumulates = any(_ACCUMULATING.search(op.name) for op in walk(module.operation))

    def judged(self, results: list[NDArray[Any]]) -> Verdict:
        if self.expected is None:
            return Verdict("PASSED")
        _enter("compare")
        comparison = compare(results, self.expected, self._options, accumulates=self._accumulates)
        return Verdict("MISMATCH" if comparison.problem else "PASSED", comparison.problem, comparison)


def _enter(phase: str) -> None:
    """On standard error, which is all that is left of a worker that dies."""
    os.write(2, f"{_PHASE_MARK}{phase}\n".encode())


def _verdict_of(outcome: Outcome[Verdict], timeout: float) -> Verdict:
    marks = re.compile(rf"{_PHASE_MARK}(\w+)\n")
    verdict = outcome.value
    if verdict is None:
        status, seconds = ("TIMEOUT", timeout) if outcome.timed_out else ("CRASHED", 0.0)
        verdict = Verdict(status, f"the backend {outcome.failure}", seconds=seconds)
    phase = ["start", *marks.findall(outcome.stderr)][-1]
    return verdict._replace(phase=phase, stderr=marks.sub("", outcome.stderr).strip())


def _described(error: Exception) -> str:
    if not isinstance(error, TranslateError):
        return f"{type(error).__name__}: {error}"
    return "\n".join(each.message + f" ({each.hint})" * bool(each.hint) for each in error.diagnostics)
