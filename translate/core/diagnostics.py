"""Messages for the user, and the exceptions that carry them."""

import re
from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "remark", "note"]

_EXCERPT_WIDTH = 160
_STACK_LINE = (
    r"(?ms)^\*\*\* Begin stack trace.*?(?:End stack trace \*\*\*|\Z)\n?"
    r"|^=== Source Location Trace: ===\s*?(?:\n[^\s]+:\d+)*\n?"
    r"|^(?:\*\*\* Check failure stack trace|[ \t]+@[ \t]+(?:0x|\.\.\. )|[ \t]*#\d+ 0x|Stack dump)[^\n]*\n?"
)


@dataclass(frozen=True)
class Diagnostic:
    """An error, warning or note for the user. `line` and `column` count from 1; 0 means unknown."""

    message: str
    severity: Severity = "error"
    file: str = ""
    line: int = 0
    column: int = 0
    hint: str = ""
    """What the user can do about the problem. Unlike `notes`, `--verify-diagnostics` does not check it."""
    notes: tuple["Diagnostic", ...] = ()
    """Further messages that belong to this one, and are shown below it."""
    excerpt: str = ""
    """The source line and a caret; the framework fills it in."""

    def __str__(self) -> str:
        place = self.file or "translate"
        if self.line:
            place += f":{self.line}:{self.column}"
        lines = [f"{place}: {self.severity}: {self.message}", self.excerpt]
        lines += map(str, self.notes)
        if self.hint:
            lines.append(f"  hint: {self.hint}")
        return printable("\n".join(filter(None, lines)))


class TranslateError(Exception):
    """A translation failed. `diagnostics` holds every message, in order."""

    def __init__(self, *diagnostics: Diagnostic | str, hint: str = "") -> None:
        self.diagnostics = tuple(
            Diagnostic(diagnostic, hint=hint) if isinstance(diagnostic, str) else diagnostic
            for diagnostic in diagnostics
        )
        super().__init__(*self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class UsageError(TranslateError):
    """The request itself is wrong: an unknown name, a bad value, or flags that do not go together."""


class ForeignDialectError(TranslateError):
    """A program uses a dialect that the run has not loaded."""


def printable(text: str) -> str:
    """Replace control characters, so that a program's text cannot steer the terminal."""
    if text.isprintable():
        return text
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text)


def without_stack(text: str) -> str:
    """A native library's message without the C++ stack trace that it may carry."""
    return re.sub(_STACK_LINE, "", text)


def excerpt_of(line: bytes, column: int) -> str:
    """The part of `line` around the byte at `column`, with a caret under it."""
    caret = max(column - 1, 0)
    start = caret - _EXCERPT_WIDTH // 2 if caret > _EXCERPT_WIDTH else 0
    end = max(start + _EXCERPT_WIDTH, caret + 40)
    before = ("..." if start else "") + line[start:caret].decode(errors="replace")
    after = line[caret:end].decode(errors="replace") + ("..." if end < len(line) else "")
    indent = re.sub(r"[^\t]", " ", before)
    return f"{before}{after}\n{indent}^"


def did_you_mean(word: str, known: list[str], prefix: str = "") -> str:
    """The clause "; did you mean 'x'?" for the known word nearest to `word`; empty if none is near."""
    from difflib import get_close_matches

    near = [name for name in known if len(word) > 2 and name.startswith(word)]
    near = near or get_close_matches(word, known, n=1)
    return f"; did you mean '{prefix}{min(near, key=len)}'?" if near else ""
