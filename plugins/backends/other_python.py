"""`--backend-python`: XLA, IREE or LiteRT in another environment. One process there serves many programs."""

import atexit
import os
import shutil
import subprocess
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from stablehlo_translate import Backend, Compilation, DeviceExecutable, TranslateError, UsageError
from stablehlo_translate.execution import ProcessFailedError, UnusableBackendError
from stablehlo_translate.execution.boundary import result_types
from stablehlo_translate.ir import dtype_of
from stablehlo_translate.lowering.artifacts.serializer import artifact_for
from stablehlo_translate.tensors.dtypes import Arrays
from stablehlo_translate.workers.outcome import died

from .runners import serving

_SECONDS_TO_EXIT = 10
_numbers = count()


def backend_in(backend: Backend, python: str) -> Backend:
    if shutil.which(python) is None:
        hint = "name the interpreter itself, such as ENV/bin/python"
        raise UsageError(f"cannot find the Python '{python}', or it is not executable", hint=hint)
    guest = partial(_guest, python, backend.name)
    return replace(
        backend,
        compile=lambda compilation: _compile(guest(compilation.variant), backend.name, compilation),
        devices=1,
        open=lambda variant, _: guest(variant).facts,
        passes=backend.passes if backend.name != "xla" else f"{__package__}.xla:usual_passes",
    )


class _Guest:
    """The process in the other environment. It starts again after a crash."""

    def __init__(self, python: str, runner: str, variant: str) -> None:
        self._python, self._runner, self._variant = python, runner, variant
        self._process: subprocess.Popen[bytes] | None = None
        self.dropped: list[int] = []
        self.lives = 0
        atexit.register(self._stop)
        self._start()

    def ask(self, verb: str, arrays: Arrays = (), **fields: object) -> tuple[Any, Arrays]:
        if self._process is None:
            self._start()
        dropped, self.dropped[:] = list(self.dropped), []
        try:
            serving.send(self._requests, {"verb": verb, "dropped": dropped, **fields}, arrays)
            answer, results = serving.receive(self._answers)
        except (EOFError, BrokenPipeError):
            crash = ProcessFailedError(f"the backend {died(self._stop(), '').failure}")
            crash.crashed = True
            raise crash from None
        if "error" in answer:
            raise (UnusableBackendError if answer["is_unusable"] else TranslateError)(answer["error"])
        return answer["value"], results

    def _start(self) -> None:
        (their_input, requests), (answers, their_output) = os.pipe(), os.pipe()
        theirs = (their_input, their_output)
        command = [self._python, "-B", serving.__file__, f"on_{self._runner}", *map(str, theirs)]
        environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", **os.environ}
        self._requests, self._answers = open(requests, "wb"), open(answers, "rb")  # noqa: SIM115
        try:
            with open(their_input, "rb"), open(their_output, "wb"):
                self._process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=2, pass_fds=theirs, env=environment
                )
            self.facts: Mapping[str, str] = self.ask("start", variant=self._variant)[0]
        except (TranslateError, OSError) as error:
            self._stop()
            cause = error.diagnostics[0].message if isinstance(error, TranslateError) else error.strerror
            raise UnusableBackendError(f"'{Path(self._python)}' cannot run it: {cause}") from None

    def _stop(self) -> int:
        """Let it exit by itself, so that it releases its device."""
        process, self._process = self._process, None
        if process is None:
            return 0
        self.lives += 1
        with suppress(OSError):
            self._requests.close()
        self._answers.close()
        try:
            return process.wait(_SECONDS_TO_EXIT)
        except subprocess.TimeoutExpired:
            process.kill()
            return process.wait()


_guest = cache(_Guest)


class _Held:
    """Something that the guest holds for as long as we hold this. It is made again after a crash."""

    def __init__(self, guest: _Guest, make: Callable[[int], object]) -> None:
        self._guest, self._make, self._number, self._life = guest, make, next(_numbers), -1
        weakref.finalize(self, guest.dropped.append, self._number)
        self.number()

    def number(self) -> int:
        if self._life != self._guest.lives:
            self._make(self._number)
            self._life = self._guest.lives
        return self._number


def _compile(guest: _Guest, name: str, compilation: Compilation) -> DeviceExecutable:
    settings = import_module(f"{__package__}.{name}").settings_for_runner(compilation)
    dtypes = [dtype_of(type_).name for type_ in result_types(compilation.module)]

    def compiled_from(program: bytes) -> _Held:
        data = [np.frombuffer(program, np.uint8)]
        return _Held(guest, lambda number: guest.ask("compile", data, settings=settings, into=number))

    text = str(compilation.module).encode() if name == "iree" else b""
    try:
        compiled = compiled_from(artifact_for(compilation.module, guest.facts.get("StableHLO")))
    except TranslateError as refusal:
        if not text or isinstance(refusal, UnusableBackendError | ProcessFailedError):
            raise
        # Reading an artifact drops default attributes, without which IREE 3.10 fails on a convolution.
        try:
            compiled = compiled_from(text)
        except TranslateError:
            raise refusal from None

    def load(arrays: Arrays) -> Callable[[], object]:
        loaded = _Held(guest, lambda number: guest.ask("load", arrays, on=compiled.number(), into=number))
        return lambda: guest.ask("run", on=loaded.number())

    return DeviceExecutable(
        lambda arrays: guest.ask("execute", arrays, on=compiled.number(), dtypes=dtypes)[1],
        load,
        memory=lambda: guest.ask("memory", on=compiled.number())[0],
        optimized=lambda: guest.ask("optimized", on=compiled.number())[0],
    )
