"""`--backend-command`: a backend that is any program."""

import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path

from stablehlo_translate import TranslateError, UsageError

_NAMES = ("module", "inputs", "outputs")
_PLACEHOLDER = re.compile(rf"\{{({'|'.join(_NAMES)})\}}")
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGKILL)


class Command:
    """Split into words once, so that a path is one word whatever it holds. No shell is involved."""

    def __init__(self, text: str) -> None:
        try:
            self._words = shlex.split(text)
        except ValueError as error:
            raise UsageError(f"cannot split --backend-command into words: {error}") from None
        self.placeholders = {name for word in self._words for name in _PLACEHOLDER.findall(word)}
        for name in re.findall(r"(?<!\$)\{(\w+)\}", text):
            # Other braces may be the command's own, but {output} would pass every op unjudged.
            if name not in _NAMES and (near := get_close_matches(name.lower(), _NAMES, 1, 0.8)):
                raise UsageError(f"--backend-command has {{{name}}}; did you mean {{{near[0]}}}?")
        if "module" not in self.placeholders:
            raise UsageError("--backend-command needs {module}, where the module's path goes")

    def check_installed(self) -> None:
        if shutil.which(self._words[0]) is None:
            raise TranslateError(f"cannot find the program '{self._words[0]}', or it is not executable")

    def run(self, paths: Mapping[str, Path]) -> tuple[str, bool]:
        """How it failed (empty if it did not), and whether that was a crash."""
        words = [_PLACEHOLDER.sub(lambda match: str(paths[match[1]]), word) for word in self._words]
        status = subprocess.run(words, stdin=subprocess.DEVNULL, check=False).returncode
        # A wrapper script passes a signal on as 128 plus its number.
        if status < 0 or status - 128 in _CRASHES:
            number = -status if status < 0 else status - 128
            return f"the command crashed ({signal.strsignal(number) or number})", True
        return f"the command exited with status {status}" * bool(status), False
