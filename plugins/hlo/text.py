"""Parses HLO text. XLA's parser invents values for `{...}`, so it never gets to see one."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from stablehlo_translate import Diagnostic, SourceCall, TranslateError
from stablehlo_translate.core.cut_off import as_cut_off
from stablehlo_translate.schemas.xla import enum_numbers, message_class

from . import engine
from .excerpts import complete
from .protos import Hlo, change_opcode, instructions_of
from .zeros import INERT, with_signed_zeros

_GAP = r"(?:\s|/\*.*?\*/|//[^\n]*)*+"
_ELISION = re.compile(
    rf"""(?P<constant>\bconstant{_GAP}\({_GAP}\{{{_GAP}\.\.\.{_GAP}\}}{_GAP}\)) | (?P<other>\.\.\.)
    | "(?:[^"\\]++|\\.)*+" | //[^\n]* | /\*.*?\*/""",
    re.VERBOSE | re.DOTALL,
)
_MISSING = "stablehlo_translate.missing:"
"""The target of the custom call that stands in for a constant, before its line and column."""
_SYNTAX_ERROR = re.compile(r"^was parsing (\d+):(\d+): error: (.*)", re.MULTILINE)
_INSTRUCTION = re.compile(r"^[ \t]*+(?:ROOT[ \t]++)?(%?([\w.-]++))[ \t]*+=", re.MULTILINE)
_HEADER = re.compile(r"(?:^|(?<=\*/))[ \t]*+HloModule\b.*", re.MULTILINE)
_ENTRY = re.compile(r"^[ \t]*ENTRY\b.*?^[ \t]*\}[^\n]*\n", re.MULTILINE | re.DOTALL)
_NAME = re.compile(r'(?:\b(?:op_name|op_type|source_file)=|^\d+ )"(?:[^"\\]++|\\.)*+"', re.MULTILINE)
_HIGH_ESCAPES = re.compile(r"\\\\|(?:\\[23][0-7]{2})++")
_HINTS = {
    "computation does not exist": "if this is part of a module, put the computations that it calls above it",
    "instruction does not exist": "if this is part of a computation, give the operand its shape: f32[2] %a",
}
_NO_VERSION = "API_VERSION_UNSPECIFIED"
_VERSIONS = ("API_VERSION_TYPED_FFI", "API_VERSION_STATUS_RETURNING", "API_VERSION_STATUS_RETURNING_UNIFIED")


class _Shift(NamedTuple):
    """From `column` on, the parser's line is longer than the user's by `width`."""

    line: int
    column: int
    width: int


def elisions_in(text: str) -> Iterator[re.Match[str]]:
    """Each `...` outside strings and comments; with its `constant({` and `})` if it has them."""
    if "..." in text:
        yield from (match for match in _ELISION.finditer(text) if match.lastgroup)


def parse_text(call: SourceCall) -> Hlo:
    original = call.source.text()
    text, shifts = _with_stand_ins(original, call.source.name)
    text = _with_readable_names(text)
    text, stand_in_version = _with_api_versions(text)
    header = _HEADER.search(original)
    notes = []
    if header is None:
        text, added, note = complete(text)
        shifts.insert(0, _Shift(1, 1, added))
        notes.append(note)
    try:
        module = message_class("HloModuleProto").FromString(_parse(call, text, shifts))
    except TranslateError as error:
        cut_off = as_cut_off(error.diagnostics[0], original) if header else None
        raise TranslateError(cut_off) if cut_off else error from None
    if header and "entry_computation_layout" in header[0] and not re.search(r"\bENTRY\b", original):
        # XLA prints the entry last, and its parser would take the computation before it.
        message = "the text is cut off: it ends before the ENTRY computation that its header describes"
        raise TranslateError(
            Diagnostic(message, "error", call.source.name, original.rstrip().count("\n") + 1)
        )
    for instruction in instructions_of(module) if stand_in_version else ():
        if instruction.custom_call_api_version == stand_in_version:
            instruction.ClearField("custom_call_api_version")
    positions = _positions(original)
    for instruction in instructions_of(module) if shifts else ():
        if instruction.custom_call_target.startswith(_MISSING):
            line, column = instruction.custom_call_target.removeprefix(_MISSING).split(":")
            positions[instruction.name] = int(line), int(column)
            change_opcode(instruction, "constant")
    return Hlo(module, "HLO text", positions, header[0] if header else "", tuple(notes))


def _with_stand_ins(text: str, name: str) -> tuple[str, list[_Shift]]:
    pieces: list[str] = []
    shifts: list[_Shift] = []
    line, copied = 1, 0
    for match in elisions_in(text):
        line += text.count("\n", copied, match.start())
        column = _column(text, match.start())
        if match.lastgroup == "other":
            message = (
                "this '...' stands for data that the text lacks, and only a whole constant may be missing"
            )
            hint = "print the module with its large constants, or use its proto"
            raise TranslateError(Diagnostic(message, "error", name, line, column, hint))
        stand_in = f'custom-call(), custom_call_target="{_MISSING}{line}:{column}"'
        breaks = match[0].count("\n")
        pieces += (text[copied : match.start()], stand_in, "\n" * breaks)
        shifts.append(_Shift(line, column, len(stand_in) - len(match[0])))
        line, copied = line + breaks, match.end()
    return "".join([*pieces, text[copied:]]), shifts


def _with_readable_names(text: str) -> str:
    """Spell out the bytes in names that are not UTF-8.

    XLA prints them, but a proto's string cannot hold them.
    """

    def spelled_out(escapes: re.Match[str]) -> str:
        data = bytes(int(number, 8) for number in escapes[0].split("\\") if number)
        spelled = data.decode(errors="backslashreplace")
        return spelled.replace("\\", "\\\\") if "\\" in spelled else escapes[0]

    if "\\2" not in text and "\\3" not in text:
        return text
    return _NAME.sub(lambda name: _HIGH_ESCAPES.sub(spelled_out, name[0]), text)


def _with_api_versions(text: str) -> tuple[str, int]:
    """Replace the API version that XLA prints but cannot parse with one that the text does not use.

    Returns the text, and the number of that stand-in.
    """
    if _NO_VERSION not in text:
        return text, 0
    unused = (name for name in _VERSIONS if not re.search(rf"{name}\b", text))
    stand_in = next(unused, "")
    written = (stand_in or "API_VERSION_ORIGINAL").ljust(len(_NO_VERSION))
    pattern = re.compile(rf"{INERT.pattern}|\b{_NO_VERSION}\b", re.DOTALL)
    text = pattern.sub(lambda found: written if found[0] == _NO_VERSION else found[0], text)
    return text, enum_numbers("CustomCallApiVersion").get(stand_in, 0)


def _parse(call: SourceCall, text: str, shifts: list[_Shift]) -> bytes:
    try:
        return _parse_module(text)
    except RuntimeError as error:
        problem = _syntax_error(error, call.source.name, shifts)
    except UnicodeDecodeError as error:
        # The parser's message quotes a line, and may cut a character in two.
        problem = _syntax_error(RuntimeError(error.object.decode(errors="replace")), call.source.name, shifts)
    # A program that prints a module often goes on to print something else.
    entry = _ENTRY.search(text)
    last_line = text.count("\n", 0, entry.end()) if entry else 0
    if entry is None or problem.line <= last_line:
        raise TranslateError(problem)
    try:
        serialized = _parse_module(text[: entry.end()])
    except (RuntimeError, UnicodeDecodeError):
        raise TranslateError(problem) from None
    message = f"passed over what follows the entry computation, which is not HLO: {problem.message}"
    call.report(Diagnostic(message, "warning", problem.file, problem.line, problem.column))
    return serialized


def _parse_module(text: str) -> bytes:
    signed = with_signed_zeros(text)
    try:
        return engine.parse_module(signed)
    except (RuntimeError, UnicodeDecodeError):
        if signed != text:
            # For the same error, at the column that it has in the user's text.
            engine.parse_module(text)
        raise


def _syntax_error(error: RuntimeError, name: str, shifts: list[_Shift]) -> Diagnostic:
    found = _SYNTAX_ERROR.findall(str(error))
    if not found:
        return engine.converter_error(error, "XLA cannot parse the module").diagnostics[0]
    # The parser lists each rule that it was in, and one of them only introduces the next.
    line, column, message = next(
        (aliased for aliased in found if not aliased[2].rstrip().endswith(":")), found[0]
    )
    line, column = int(line), int(column)
    for shift in shifts:
        if shift.line == line and column > shift.column:
            column = max(shift.column, column - shift.width)
    message = message.partition(", error: ")[0]
    hint = next((hint for words, hint in _HINTS.items() if words in message), "")
    return Diagnostic(message, "error", name, line, column, hint)


def _positions(text: str) -> dict[str, tuple[int, int]]:
    found = []
    line, counted = 1, 0
    for match in _INSTRUCTION.finditer(text):
        line += text.count("\n", counted, match.start())
        counted = match.start()
        found.append((match[2], (line, match.start(1) - match.start() + 1)))
    # The parser renames what has the same name in two computations, by changing its number.
    repeated = {_stem(name) for name, count in Counter(name for name, _ in found).items() if count > 1}
    return {name: position for name, position in found if _stem(name) not in repeated}


def _stem(name: str) -> str:
    return re.sub(r"\.\d+$", "", name)


def _column(text: str, offset: int) -> int:
    return len(text[text.rfind("\n", 0, offset) + 1 : offset].encode()) + 1
