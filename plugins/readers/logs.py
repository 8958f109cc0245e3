"""Reads the programs in a compiler's log."""

import io
import re
from dataclasses import replace

from stablehlo_translate import Program, Source, SourceCall, TranslateError

from . import DumpOptions
from .dumps import Dump, find_dumps

_SIGNS = (
    b"IR Dump ",
    b"func.func ",
    b"vhlo.func",
    b'"builtin.module"',
    b"HloModule ",
    b"see current operation:",
    b"explicitly marked illegal: ",
)
_MOST_LISTED = 20


def claims(source: Source) -> bool:
    # A dump that is handed on comes back here if it starts oddly; the parser should have it.
    if source.is_folder or source.is_binary or source.is_dump:
        return False
    if not any(map(source.contains, _SIGNS)):
        return False
    text = io.TextIOWrapper(io.BytesIO(source.read()), "utf-8", "replace").read()
    first = next(find_dumps(text), None)
    return first is not None and not _is_a_program_with_a_flaw(text, first)


def read(call: SourceCall) -> list[Program]:
    dumps = _numbered(call.source)
    wanted = call.options(DumpOptions).dump
    chosen = dumps if wanted is None else _select(dumps, wanted)
    if len(chosen) != 1 and not (chosen and call.takes_many):
        problem = f"this log holds {len(dumps)} dumps"
        if wanted is not None:
            problem += f", and --dump={wanted} matches {len(chosen) or 'none'}"
        listed = _listing(chosen or dumps, _MOST_LISTED).rstrip()
        raise TranslateError(f"{problem}:\n{listed}", hint="pick one with --dump=N or --dump=PASS")
    programs = []
    for number, dump in chosen.items():
        part = f"dump {number}: {dump.title}"
        try:
            program = call.read(replace(call.source, content=dump.text.encode(), part=part, is_dump=True))
        except TranslateError as error:
            hint = f"this is in {part}"
            if "does not reference a valid" in str(error):
                hint += "; --mlir-print-ir-module-scope makes a compiler dump whole modules"
            found = [replace(diagnostic, hint=diagnostic.hint or hint) for diagnostic in error.diagnostics]
            if len(chosen) == 1:
                raise TranslateError(*found) from None
            for diagnostic in found:
                call.report(diagnostic)
        else:
            programs.append(replace(program, form=f"{program.form} in a log"))
    if not programs:
        raise TranslateError("none of the dumps could be read")
    return programs


def list_dumps(call: SourceCall) -> str:
    dumps = {} if call.source.is_binary else _numbered(call.source)
    if not dumps:
        raise TranslateError("found no 'IR Dump' section and no module in this file")
    return _listing(dumps, len(dumps))


def _numbered(source: Source) -> dict[int, Dump]:
    return dict(enumerate(find_dumps(source.text()), 1))


def _select(dumps: dict[int, Dump], wanted: str) -> dict[int, Dump]:
    if re.fullmatch(r"-?[0-9]{1,9}", wanted):
        number = int(wanted) if int(wanted) >= 0 else len(dumps) + 1 + int(wanted)
        return {number: dumps[number]} if number in dumps else {}
    whole_word = re.compile(rf"(?<![\w-]){re.escape(wanted)}(?![\w-])", re.IGNORECASE)
    exact = {number: dump for number, dump in dumps.items() if whole_word.search(dump.title)}
    return exact or {number: dump for number, dump in dumps.items() if wanted.lower() in dump.title.lower()}


def _listing(dumps: dict[int, Dump], most: int) -> str:
    lines = [f"{number:>4}  line {dump.line:<7} {dump.title}\n" for number, dump in dumps.items()]
    more = f"      and {len(lines) - most} more; --list-dumps shows all\n" if len(lines) > most else ""
    return "".join(lines[:most]) + more


def _is_a_program_with_a_flaw(text: str, first: Dump) -> bool:
    """Whether the text is a program with a mistyped first line, which must not pass for a log's chatter."""
    if first.has_header:
        return False
    before = "\n".join(text.split("\n", first.line - 1)[: first.line - 1])
    return re.search(r"^\s*(?:%\w+ = |(?:func\.)?return\b|\}\s*$)", before, re.MULTILINE) is not None
