"""One quick pass over a text for what the parser would take badly: not UTF-8, or nested too deeply."""

import codecs
import io
import re

import numpy as np

from ...core.diagnostics import Diagnostic, TranslateError
from ...core.limits import MAX_NESTING
from ...core.source import Source
from .bytecode import Sections, read_span, read_varint

_BLOCK = 1 << 20
_OPENING, _CLOSING = b"{[(", b"}])"
_STEPS = bytes.maketrans(_OPENING + _CLOSING, b"\x01" * 3 + b"\xff" * 3)
_NOT_BRACKETS = bytes(set(range(256)) - set(_OPENING + _CLOSING))
_HIGH_ESCAPE = re.compile(rb"\\(?:[89a-fA-F]|\Z)")
_STRING_SECTION = 0
_TOKENS = r'"(?:[^"\\\n]++|\\.)*+"?|//[^\n]*|[{\[(]|[}\])]'


def screen_text(source: Source) -> bool:
    """Refuse a text that is not UTF-8, or is nested too deeply.

    Returns whether a string may have an escape for a byte that is not ASCII, and so may not be UTF-8.
    """
    has_escapes = False
    decoder = codecs.getincrementaldecoder("utf-8")()
    depth = deepest = 0
    with source.open() as stream:
        while block := stream.read(_BLOCK):
            try:
                decoder.decode(block)
            except UnicodeDecodeError:
                source.text()
            has_escapes = has_escapes or (b"\\" in block and _HIGH_ESCAPE.search(block) is not None)
            # Blocks of hex weights have no bracket, and looking for one is far quicker.
            if any(bracket in block for bracket in _OPENING + _CLOSING):
                steps = np.frombuffer(block.translate(_STEPS, _NOT_BRACKETS), np.int8)
                depths = depth + steps.cumsum()
                depth, deepest = int(depths[-1]), max(deepest, int(depths.max()))
    # That count includes strings and comments, so it is only grounds for an exact one.
    if deepest > MAX_NESTING:
        _refuse_deep_nesting(source)
    return has_escapes


def has_binary_strings(bytecode: Source) -> bool:
    """Whether any string in this bytecode may not be UTF-8."""
    with bytecode.open() as stream:
        try:
            strings = io.BytesIO(read_span(stream, Sections(stream).spans[_STRING_SECTION]))
            for _ in range(read_varint(strings)):
                read_varint(strings)
            strings.read().decode()
        except (KeyError, ValueError):
            return True
    return False


def _refuse_deep_nesting(source: Source) -> None:
    text = source.text()
    depth = 0
    for token in re.finditer(_TOKENS, text):
        first = token[0][0]
        depth += (first in "{[(") - (first in "}])")
        if depth > MAX_NESTING:
            start = token.start()
            line, column = text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start)
            message = f"nested too deeply: the limit is {MAX_NESTING:,} open brackets"
            raise TranslateError(Diagnostic(message, "error", source.name, line, column))
