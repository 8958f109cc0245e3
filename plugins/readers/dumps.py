"""Finds the programs in a log's text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_HEADER = re.compile(r"(?:// )?(?:-----//|\*\*\*) IR Dump ((?:After|Before) .*?) ?(?://----- //|\*\*\*|$)")
_START = re.compile(
    r"""(?<![^\s\]:|>)])(?:
        module\ (?:@[^\s{]{1,999}\ )?(?:attributes\ )?\{ | func\.func\ (?:\w+\ )?@ | "builtin\.module"\(
        | [#]loc\d*\ =\ loc\( | HloModule\ [\w.-]
    )""",
    re.VERBOSE,
)
_QUOTING = re.compile(r'see current operation: ?|explicitly marked illegal: (?=[%"])')
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]++|\\.)*+"?|//.*')
_ALIAS = re.compile(r"\s*([#!][\w.$]+) = ")
_MLIR_SEQUEL = re.compile(r"\s*(?:\{-#|func\.func )")
_HLO_SEQUEL = re.compile(
    r'\s*(?:(?:ENTRY )?%?[\w.-]+ (?:\(.*)?\{\s*$|(?:File|Function|Stack)\w+\s*$|\d+ (?:"|\{\w+_id=))'
)
_LEVEL = r"(?:TRACE|DEBUG|INFO|WARN(?:ING)?|ERROR|CRITICAL|[IWEF](?=\d{4}))"


class Dump(NamedTuple):
    title: str
    line: int
    """Where it starts, counting from 1."""
    lines: list[str]
    """The program's lines, with blanks where the log's own text was, so that columns are the log's too."""
    has_header: bool

    @property
    def text(self) -> str:
        return "\n" * (self.line - 1) + "\n".join(self.lines) + "\n"


def find_dumps(text: str) -> Iterator[Dump]:
    """Yield the whole programs in a log; or if there is none, the ops that its error messages quote."""
    lines = _COLOUR.sub("", text).split("\n")
    programs = _programs(lines)
    if first := next(programs, None):
        yield first
        yield from programs
    else:
        yield from _quoted_ops(lines)


def _programs(lines: list[str]) -> Iterator[Dump]:
    index = 0
    while index < len(lines):
        line = lines[index]
        header = _HEADER.search(line) if "IR Dump" in line else None
        start = header or _START.search(line)
        if start is None or (not header and line.lstrip().startswith("//")) or _wraps_modules(lines, index):
            index += 1
            continue
        body = _body(lines, index, start.start(), is_blank=bool(header))
        if any(text.strip() and not _ALIAS.match(text) for text in body):
            yield Dump(header[1] if header else _title(body), index + 1, body, bool(header))
        index += len(body)


def _quoted_ops(lines: list[str]) -> Iterator[Dump]:
    """Yield the ops that error messages quote, each only once, since a traceback repeats its error."""
    seen, end = set(), 0
    for index, line in enumerate(lines):
        if index >= end and (quoting := _QUOTING.search(line)):
            body = _body(lines, index, quoting.end())
            end, words = index + len(body), tuple(" ".join(body).split())
            if words and words not in seen:
                seen.add(words)
                name = re.search(r"\b[a-z]\w*\.\w+", " ".join(words))
                yield Dump(f"the op {name[0] if name else ''}".rstrip(), index + 1, body, has_header=True)


def _body(lines: list[str], index: int, column: int, *, is_blank: bool = False) -> list[str]:
    """The program that starts at this place; with `is_blank`, on the next line."""
    line = lines[index]
    prefix = _prefix_pattern(line[:column], lines[index + 1 : index + 4])
    first = " " * column + ("" if is_blank else line[column:])
    return _collect(first, (lines[later] for later in range(index + 1, len(lines))), prefix)


def _wraps_modules(lines: list[str], index: int) -> bool:
    """Whether a line opens the nameless module into which MLIR's tools put the modules of a file."""
    return lines[index].strip() == "module {" and "".join(lines[index + 1 : index + 2]).lstrip().startswith(
        "module "
    )


def _title(lines: list[str]) -> str:
    """A title for a program without a header, from the name of its module or function."""
    names = (
        re.match(r"\s*((?:module|func\.func(?: \w+)?) @[\w.$-]+|HloModule [\w.-]+)", line) for line in lines
    )
    return next((name[1] for name in names if name), "module")


def _prefix_pattern(prefix: str, following: list[str]) -> re.Pattern[str] | None:
    """What the lines start with, if they share a prefix in which only numbers and levels change."""
    words = re.findall(r"\S+\s*", prefix[:200])
    # The first line may go on after the prefix ("... Compiling: module {"), so try shorter ones.
    for count in range(len(words), 0, -1):
        pieces = re.split(rf"(\d+|\s+|{_LEVEL})", "".join(words[:count]).rstrip())
        general = (
            re.escape(piece)
            if index % 2 == 0
            else r"\s*+\d++"
            if piece.isdigit()
            else r"\s++"
            if piece.isspace()
            else _LEVEL
            for index, piece in enumerate(pieces)
        )
        pattern = re.compile(r"\s*+" + "".join(general))
        if any(pattern.match(line) for line in following[:2]):
            return pattern
    return None


def _collect(first: str, rest: Iterator[str], prefix: re.Pattern[str] | None) -> list[str]:
    """The lines up to the end of the program that starts at `first`."""
    is_hlo = first.lstrip().startswith("HloModule")
    body, aliases = [first], set(_ALIAS.findall(first))
    depth = depth_change(first)
    has_op = bool(first.strip()) and not aliases
    for line in rest:
        if "IR Dump" in line and _HEADER.search(line):
            break
        if prefix:
            # A line without the prefix was written in between by something else.
            found = prefix.match(line)
            line = " " * found.end() + line[found.end() :] if found else ""
        if depth <= 0 and line.strip():
            alias = None if is_hlo else _ALIAS.match(line)
            if alias and alias[1] not in aliases:
                aliases.add(alias[1])
            elif alias or (has_op and not (_HLO_SEQUEL if is_hlo else _MLIR_SEQUEL).match(line)):
                break
            else:
                has_op = True
        depth += depth_change(line)
        body.append(line)
    return body


def depth_change(line: str) -> int:
    if "{" not in line and "}" not in line:
        return 0
    code = _STRING_OR_COMMENT.sub("", line)
    return code.count("{") - code.count("}")
