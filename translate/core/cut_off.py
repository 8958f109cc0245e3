"""Tells a text that was cut off from one with another flaw."""

import re
from dataclasses import replace

from .diagnostics import Diagnostic

_TOKEN = re.compile(
    r'"(?:[^"\\\n]++|\\.)*+"|//[^\n]*+|/\*.*?\*/|(?P<opens>[{(\[]|"[^\n]*+\s*+\Z)|(?P<closes>[})\]])'
)
_HINT = "if a log or a terminal shortened it, have the program written to a file"


def as_cut_off(problem: Diagnostic, text: str) -> Diagnostic | None:
    """A parser's error in other words, if it lies at the end of a text that leaves a bracket open."""
    last_line = text.count("\n", 0, len(text.rstrip())) + 1
    if problem.line < last_line:
        return None
    opened: list[int] = []
    for token in _TOKEN.finditer(text):
        if token["opens"]:
            opened.append(token.start())
        elif token["closes"]:
            del opened[-1:]
    if not opened:
        return None
    unclosed = f"the '{text[opened[0]]}' in line {text.count(chr(10), 0, opened[0]) + 1} is never closed"
    message = f"the text is cut off here, or a bracket is missing: {unclosed}"
    return replace(
        problem,
        message=message,
        line=last_line,
        column=0,
        hint=_HINT,
        notes=(replace(problem, severity="note", hint=""),),
    )
