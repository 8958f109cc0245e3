"""A backend that runs a command of the user's. The variant is the command, which is run with no shell."""

import errno
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from stablehlo_translate import (
    Compilation,
    Executable,
    Phase,
    SerializeOptions,
    Source,
    TranslateError,
    UsageError,
)
from stablehlo_translate.execution import ProcessFailedError, UnusableBackendError
from stablehlo_translate.ir import entry_function, signature_of
from stablehlo_translate.lowering.artifacts.serializer import artifact_for
from stablehlo_translate.lowering.artifacts.targets import resolve_target
from stablehlo_translate.schemas.bundle_set import INPUTS, MODULE_ARTIFACT, MODULE_TEXT, OUTPUTS
from stablehlo_translate.tensors import load_tensors, save_tensors
from stablehlo_translate.tensors.dtypes import Arrays

_NAMES = ("module", "inputs", "outputs")
_PLACEHOLDER = re.compile(r"\{(module(?=[:}])|(?:inputs|outputs)(?=\}))(?::[^{}]*)?\}")
_VERSION = re.compile(r"\{module:([^{}]*)\}")
_OPTIONS = "{options}"
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGKILL)


def last_phase(command: str) -> Phase:
    named = {name for word in _words(command) for name in _PLACEHOLDER.findall(word)}
    return "compare" if "outputs" in named else "run" if "inputs" in named else "compile"


def devices(command: str) -> int:
    if shutil.which(program := _words(command)[0]) is None:
        raise TranslateError(f"cannot find the program '{program}', or it is not executable")
    _target(command)
    return 1


def compile(compilation: Compilation) -> Executable:
    """Make an executable that runs the command.

    The command compiles too, so it starts now only if compiling is all that is asked.
    """
    command, types = compilation.variant, signature_of(entry_function(compilation.module)).results
    if target := _target(command):
        module = artifact_for(compilation.module, None if target == "oldest" else target)
    else:
        module = compilation.stored or str(compilation.module).encode()
    settings = [f"{key}={value}" for key, value in compilation.options.items()]
    if settings and _OPTIONS not in _words(command):
        raise UnusableBackendError(f"--backend-option needs the word {_OPTIONS} in the command")

    def execute(arrays: Arrays | None) -> list[NDArray[Any]]:
        with tempfile.TemporaryDirectory() as folder:
            name = MODULE_ARTIFACT if Source("", content=module).is_bytecode else MODULE_TEXT
            paths = {
                "module": Path(folder, name),
                "inputs": Path(folder, INPUTS),
                "outputs": Path(folder, OUTPUTS),
            }
            paths["module"].write_bytes(module)
            if arrays is not None:
                save_tensors(paths["inputs"], "arg", arrays)
            words = []
            for word in _words(command):
                words += (
                    settings
                    if word == _OPTIONS
                    else [_PLACEHOLDER.sub(lambda match: str(paths[match[1]]), word)]
                )
            try:
                _run(words)
            except ProcessFailedError:
                if not shutil.disk_usage(folder).free:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from None
                raise
            if arrays is None or last_phase(command) != "compare":
                return []
            if not paths["outputs"].exists():
                raise ProcessFailedError("the command exited with status 0, but did not write {outputs}")
            return load_tensors(paths["outputs"], types, "result")

    if compilation.compile_only:
        execute(None)
    return execute


def _target(command: str) -> str:
    """The version of the artifact that `{module:VERSION}` asks for; empty for the module as it is."""
    if len(targets := set(_VERSION.findall(command))) > 1:
        raise UsageError("--backend-command asks for several versions of the module")
    if not targets:
        return ""
    target = SerializeOptions(target=targets.pop()).target
    return target if target == "oldest" else resolve_target(target)


def _words(command: str) -> list[str]:
    """Split a command into words. Paths go in later, so that each is one word whatever it holds."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"cannot split --backend-command into words: {error}") from None
    for name in re.findall(r"(?<!\$)\{(\w+)\}", command):
        # Other braces may be the command's own, but {output} would pass every op unjudged.
        if name not in _NAMES and (near := get_close_matches(name.lower(), _NAMES, 1, 0.8)):
            raise UsageError(f"--backend-command has {{{name}}}; did you mean {{{near[0]}}}?")
    if not any("module" in _PLACEHOLDER.findall(word) for word in words):
        raise UsageError("--backend-command needs {module}, where the module's path goes")
    return words


def _run(words: list[str]) -> None:
    try:
        status = subprocess.run(words, stdin=subprocess.DEVNULL, stdout=2, check=False).returncode
    except OSError as error:
        raise UnusableBackendError(str(error)) from None
    # A wrapper script passes a signal on as 128 plus its number.
    if status < 0 or status - 128 in _CRASHES:
        number = -status if status < 0 else status - 128
        crash = ProcessFailedError(f"the command crashed ({signal.strsignal(number) or number})")
        crash.crashed = True
        raise crash
    if status:
        raise ProcessFailedError(f"the command exited with status {status}")
