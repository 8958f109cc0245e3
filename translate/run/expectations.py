"""`--verify-diagnostics`: compares diagnostics with a text's `expected-*` lines, as MLIR does."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..core.diagnostics import Diagnostic, TranslateError
from ..core.source import Source

_EXPECTATION = re.compile(
    r"expected-(?P<severity>error|note|remark|warning)(?P<regex>-re)? *"
    r"(?:@(?P<where>[+-][0-9]{1,9}|above|below|unknown))? *\{\{(?P<text>.*)\}\}$"
)
_POSIX_CLASSES = {
    "[:alnum:]": "a-zA-Z0-9",
    "[:alpha:]": "a-zA-Z",
    "[:blank:]": r" \t",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:punct:]": r"!-/:-@\[-`{-~",
    "[:space:]": r"\s",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "0-9a-fA-F",
}


class _Expectation(NamedTuple):
    severity: str
    text: str
    pattern: re.Pattern[str]
    target: int | None
    """The line that it is about; None for a diagnostic without one."""
    line: int
    column: int


def verify_diagnostics(
    source: Source, diagnostics: Iterable[Diagnostic], *, only_expected: bool
) -> list[Diagnostic]:
    """Compare diagnostics with a source's `expected-*` lines, and return the mismatches as errors."""
    try:
        expectations = [] if source.is_binary else list(_expectations(source))
    except TranslateError as error:
        return list(error.diagnostics)
    problems, met = [], set()
    # A note that stands alone is ours (which engine ran, what was upgraded), not a finding.
    findings = (diagnostic for diagnostic in diagnostics if diagnostic.severity != "note")
    for found in (note for finding in findings for note in (finding, *finding.notes)):
        target = found.line if found.file == source.name else None
        near = [
            expectation
            for expectation in expectations
            if (expectation.target == target or (expectation.target is None and not found.line))
            and expectation.pattern.search(found.message)
        ]
        matching = [other for other in near if other.severity == found.severity]
        met.update(matching)
        if matching or only_expected:
            continue
        message = f"unexpected {found.severity}: {found.message}"
        if near:
            message = f"'{found.severity}' diagnostic emitted when expecting a '{near[0].severity}'"
        problems.append(Diagnostic(message, "error", found.file, found.line, found.column))
    for expectation in expectations:
        if expectation not in met:
            message = f'expected {expectation.severity} "{expectation.text}" was not produced'
            problems.append(Diagnostic(message, "error", source.name, expectation.line, expectation.column))
    return problems


def _expectations(source: Source) -> Iterator[_Expectation]:
    lines = source.text().split("\n")
    matches = {
        number: match
        for number, line in enumerate(lines, 1)
        if line.rstrip().endswith("}}") and (match := _EXPECTATION.search(line.rstrip()))
    }
    for number, match in matches.items():
        where = match["where"] or "+0"
        target: int | None = None
        if where in ("above", "below"):
            step = -1 if where == "above" else 1
            target = number
            while target in matches:
                target += step
            target = min(target, len(lines))
        elif where != "unknown":
            target = number + int(where)
        column = match.start() + 1
        try:
            pattern = _pattern(match["text"]) if match["regex"] else re.compile(re.escape(match["text"]))
        except (re.error, OverflowError) as error:
            problem = Diagnostic(f"invalid regex: {error}", "error", source.name, number, column)
            raise TranslateError(problem) from None
        yield _Expectation(match["severity"], match["text"], pattern, target, number, column)


def _pattern(text: str) -> re.Pattern[str]:
    pieces = re.split(r"\{\{(.*?)\}\}", text)
    if any("{{" in literal for literal in pieces[::2]):
        raise re.error("found '{{' with no closing '}}'")
    for index, piece in enumerate(pieces):
        if index % 2:
            pieces[index] = (
                "(?:" + re.sub(r"\[:\w+:\]", lambda m: _POSIX_CLASSES.get(m[0], m[0]), piece) + ")"
            )
        else:
            pieces[index] = re.escape(piece)
    return re.compile("".join(pieces))
