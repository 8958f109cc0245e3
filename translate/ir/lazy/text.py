"""Cuts the hex constants and the blobs out of a text."""

import binascii
import codecs
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from jaxlib.mlir import ir

from ...core.limits import check_size
from ...core.source import Source
from ..constants import has_data, is_resource, resource_name
from ..formats.bytecode import Span, read_span
from ..formats.parser import relocate
from .weights import MARK, Weight

_BLOCK = 1 << 16
_FEWEST_DIGITS = 200
_LONGEST_KEY = 2000
_ALIGNMENT_SIZE = 4

# None of these takes in a line break, so the lines of the copy are those of the source.
_NAME = rb'([A-Za-z_][\w$.]*+|"[ !#-\[\]-~]++")'
_HEX = re.compile(rb'"0x[0-9A-Fa-f]{%d}' % _FEWEST_DIGITS)
_BEFORE_DENSE = re.compile(rb'dense[ \t]*<[ \t]*"0x\Z')
_BEFORE_BLOB = re.compile(rb"(?<![\w$.])" + _NAME + rb'[ \t]*:[ \t]*"0x\Z')
_GAP = rb"(?:\s|//[^\n]*+)*+"
_DEFINITION = re.compile(rb'(?<![\w$.])([\w$.]++|"(?:[^"\\\n]|\\.)*+")' + _GAP + b":" + _GAP + b'"')
_USE = re.compile(rb"dense_resource(?:[ \t]*<[ \t]*" + _NAME + rb"|\s*(?:<|//))")


class _Edit(NamedTuple):
    start: int
    end: int
    text: str
    """The new text. A mark in it is followed by a space, or stray text would become part of its name."""


class HollowText:
    """A text, and those of its constants and blobs that have at least `smallest` bytes.

    There is no lexer here. What only looks like a weight, as in a comment, gives the parsed module no
    constant with its mark, and is then left in.
    """

    constant = "stablehlo.constant"

    def __init__(self, source: Source, smallest: int) -> None:
        self._source = source
        self._edits: dict[Weight, list[_Edit]] = {}
        with source.open() as stream:
            strings = [span for span in _hex_strings(stream) if span.size >= 2 * smallest]
            check_size(source.size - sum(digits.size for digits in strings), "the input without its weights")
            for digits in strings:
                self._add(stream, digits)
            if any(weight.name for weight in self._edits):
                self._rename_uses(stream, strings)
        self.weights = list(self._edits)
        self._blobs = {weight.mark for weight in self.weights if weight.name}

    def _add(self, stream: BinaryIO, digits: Span) -> None:
        start = max(0, digits.start - _LONGEST_KEY)
        before, end = read_span(stream, Span(start, digits.start - start)), digits.end + 1
        if dense := _BEFORE_DENSE.search(before):
            weight = Weight(self._source, digits.start, digits.size // 2, True)
            self._edits[weight] = [_Edit(start + dense.start(), end, f"dense_resource<{weight.mark} ")]
        elif blob := _BEFORE_BLOB.search(before):
            prefix = stream.read(2 * _ALIGNMENT_SIZE).decode()
            name, alignment = blob[1].strip(b'"').decode(), int.from_bytes(bytes.fromhex(prefix), "little")
            size = digits.size // 2 - _ALIGNMENT_SIZE
            if alignment and name != "__elided__":
                weight = Weight(self._source, stream.tell(), size, True, name, alignment)
                self._edits[weight] = [_Edit(start + blob.start(), end, f'{weight.mark} : "0x{prefix}00"')]

    def _rename_uses(self, stream: BinaryIO, strings: list[Span]) -> None:
        """Rename the uses of each blob to its mark.

        The true name must stay free: no resource can gain a blob.
        """
        counts = Counter(weight.name for weight in self._edits)
        blobs = {weight.name: weight for weight in self._edits if weight.name and counts[weight.name] == 1}
        definitions, in_metadata = Counter[str](), False
        ends = [*(digits.start for digits in strings), self._source.size]
        for start, end in zip([0, *(digits.end for digits in strings)], ends, strict=True):
            # A piece starts with the quote that ends a string of digits.
            piece = read_span(stream, Span(start, end - start))
            first = 1 if in_metadata else piece.find(b"{-#")
            if in_metadata := first >= 0:
                definitions.update(
                    key.strip(b'"').decode("latin-1") for key in _DEFINITION.findall(piece, first)
                )
            for use in _USE.finditer(piece):
                if use[1] is None:
                    blobs.clear()  # It may be any of them, spelled in another way.
                elif weight := blobs.get(use[1].strip(b'"').decode()):
                    self._edits[weight].append(
                        _Edit(start + use.start(1), start + use.end(1), f"{weight.mark} ")
                    )
        # What a second definition means is for the engine to say, and an escape may spell any name.
        if any("\\" in key for key in definitions):
            blobs.clear()
        for weight in [weight for weight in self._edits if weight.name]:
            if weight.name not in blobs or definitions[weight.name] != 1:
                del self._edits[weight]

    def parse(self, left_out: Collection[Weight], parse: Callable[[Source], ir.Module]) -> ir.Module:
        """Parse the text without some weights. Each becomes a resource that is named by its mark."""
        # A file, whose name tells the locations that the parser makes from those that the text spells out.
        with tempfile.NamedTemporaryFile(prefix="translate-", suffix=".mlir") as copy:
            shifts = self._copy(
                sorted(edit for weight in left_out for edit in self._edits[weight]), copy.write
            )
            copy.flush()
            module = parse(Source(copy.name, Path(copy.name)))

        def true_column(line: int, column: int) -> int:
            return column + sum(shift for after, shift in shifts.get(line, ()) if column > after)

        relocate(module, copy.name, self._source.name, true_column)
        return module

    def _copy(self, edits: list[_Edit], write: Callable[[bytes], object]) -> dict[int, list[tuple[int, int]]]:
        """Write an edited copy.

        Returns for each line the columns after which it lacks bytes, and how many.
        """
        shifts: dict[int, list[tuple[int, int]]] = {}
        position = len(codecs.BOM_UTF8) if self._source.head.startswith(codecs.BOM_UTF8) else 0
        line, column, size = 1, 0, self._source.size
        with self._source.open() as stream:
            for start, end, text in [*edits, _Edit(size, size, "")]:
                piece = read_span(stream, Span(position, max(0, start - position))) + text.encode()
                write(piece)
                line += piece.count(b"\n")
                column = len(piece) - piece.rfind(b"\n") - 1 if b"\n" in piece else column + len(piece)
                shifts.setdefault(line, []).append((column, end - start - len(text)))
                position = end
        return shifts

    def mark_in(self, value: ir.Attribute) -> tuple[str, ir.Type] | None:
        if not (is_resource(value) and (found := re.match(rf"{MARK}\d+_", resource_name(value)))):
            return None
        # Only the engine knows whether the blob stood in the section where constants look for it.
        return (found[0], value.type) if found[0] not in self._blobs or has_data(value) else None


def _hex_strings(stream: BinaryIO) -> Iterator[Span]:
    """The digits of each long string that is sound hex. A damaged one stays for the engine to report."""
    position = 0
    while block := read_span(stream, Span(position, _BLOCK)):
        if not (found := _HEX.search(block)):
            position += _BLOCK - _FEWEST_DIGITS - len('"0x')
            continue
        start = position = stream.seek(position + found.start() + len('"0x'))
        while block := stream.read(_BLOCK):
            digits, quote, _ = block.partition(b'"')
            try:
                binascii.a2b_hex(digits)
            except binascii.Error:
                break
            position += len(digits)
            if quote:
                yield Span(start, position - start)
                break
