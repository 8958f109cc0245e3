"""MLIR's bytecode, as far as the data of constants needs: https://mlir.llvm.org/docs/BytecodeFormat/"""

import io
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import BinaryIO, NamedTuple

from jaxlib.mlir import ir

ATTRIBUTE_SECTION, _SIZES_SECTION, RESOURCE_SECTION = 2, 3, 5
_ALIGNED = 0x80
_MAGIC_SIZE = 4
_CARRIED = "a.a"


class Span(NamedTuple):
    start: int
    size: int

    @property
    def end(self) -> int:
        return self.start + self.size


class Entry(NamedTuple):
    """An attribute or a type. Its encoding is its dialect's own, or else its text."""

    dialect: int
    is_custom: bool
    size: int
    blocks: Iterable[bytes]


def to_bytecode(module: ir.Module | ir.Operation) -> bytes:
    """Write a module as plain MLIR bytecode.

    That is no portable artifact: only this engine is sure to read it.
    """
    buffer = io.BytesIO()
    module.operation.write_bytecode(buffer)
    return buffer.getvalue()


def carrier_of(attribute: ir.Attribute) -> bytes:
    """The bytecode of an empty module that holds only this attribute."""
    with ir.Location.unknown(attribute.context):
        carrier = ir.Operation.create("builtin.module", attributes={_CARRIED: attribute}, regions=1, ip=False)
    carrier.regions[0].blocks.append()
    return to_bytecode(carrier)


def carried_by(carrier: bytes, context: ir.Context) -> ir.Attribute:
    return ir.Module.parse(carrier, context).operation.attributes[_CARRIED]


def read_span(stream: BinaryIO, span: Span) -> bytes:
    stream.seek(span.start)
    return stream.read(span.size)


def read_varint(stream: BinaryIO) -> int:
    """Read a number in MLIR's encoding, where the first byte's trailing zeros count the further bytes."""
    if not (first := stream.read(1)):
        raise ValueError("the bytecode is cut short")
    if first[0] == 0:
        return int.from_bytes(stream.read(8), "little")
    length = (first[0] & -first[0]).bit_length()
    return int.from_bytes(first + stream.read(length - 1), "little") >> length


def varints(*numbers: int) -> bytes:
    encoded = b""
    for number in numbers:
        length = max(1, -(-number.bit_length() // 7))
        encoded += ((number << 1 | 1) << length - 1).to_bytes(length, "little")
    return encoded


class Sections:
    """Where each section's data lies, by its number. Raises `ValueError` for damaged bytecode."""

    def __init__(self, stream: BinaryIO) -> None:
        end = stream.seek(0, io.SEEK_END)
        stream.seek(_MAGIC_SIZE)
        read_varint(stream)
        stream.seek(stream.tell() + stream.read(1024).index(b"\0") + 1)
        self.header = Span(0, stream.tell())
        self.spans: dict[int, Span] = {}
        self.can_move = True
        """False if a section depends on its place in the file, as aligned blobs do."""
        while code := stream.read(1):
            number, size = code[0] & ~_ALIGNED, read_varint(stream)
            alignment = read_varint(stream) if code[0] & _ALIGNED else 1
            span = Span(stream.tell() + -stream.tell() % (alignment or 1), size)
            if number in self.spans or span.end > end:
                raise ValueError("the sections of the bytecode are damaged")
            if alignment != 1 or (number == RESOURCE_SECTION and size):
                self.can_move = False
            self.spans[number] = span
            stream.seek(span.end)


class AttributeTable:
    """The attributes of some bytecode, to be swapped. Raises `ValueError` for damaged bytecode."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream
        self.sections = Sections(stream)
        spans = self.sections.spans
        if ATTRIBUTE_SECTION not in spans or _SIZES_SECTION not in spans:
            raise ValueError("the bytecode lacks a section")
        sizes = io.BytesIO(read_span(stream, spans[_SIZES_SECTION]))
        counts = read_varint(sizes), read_varint(sizes)
        self._position = spans[ATTRIBUTE_SECTION].start
        self.attributes, self.types = (self._read_entries(sizes, count) for count in counts)
        if sizes.read(1) or self._position != spans[ATTRIBUTE_SECTION].end:
            raise ValueError("the sizes of the attributes are damaged")

    def _read_entries(self, sizes: BinaryIO, count: int) -> list[tuple[int, bool, Span]]:
        """For each entry: its dialect, whether its encoding is the dialect's own, and its place."""
        entries: list[tuple[int, bool, Span]] = []
        while len(entries) < count:
            dialect = read_varint(sizes)
            for _ in range(read_varint(sizes)):
                size, is_custom = divmod(read_varint(sizes), 2)
                entries.append((dialect, bool(is_custom), Span(self._position, size)))
                self._position += size
        if len(entries) != count:
            raise ValueError("the sizes of the attributes are damaged")
        return entries

    def rewritten(self, changed: Mapping[int, Entry], added: Sequence[Entry] = ()) -> Iterator[bytes]:
        """The bytecode with other attributes at some indices, and with more after the last."""
        attributes = [changed.get(index) or self._kept(*old) for index, old in enumerate(self.attributes)]
        attributes += added
        types = [self._kept(*old) for old in self.types]
        sizes = [varints(len(attributes), len(types))]
        for entries in (attributes, types):
            for dialect, group in itertools.groupby(entries, lambda entry: entry.dialect):
                numbers = [varints(entry.size << 1 | entry.is_custom) for entry in group]
                sizes += [varints(dialect, len(numbers)), *numbers]
        yield read_span(self.stream, self.sections.header)
        for number, span in self.sections.spans.items():
            if number == ATTRIBUTE_SECTION:
                yield bytes([number]) + varints(sum(entry.size for entry in attributes + types))
                for entry in attributes + types:
                    yield from entry.blocks
            else:
                data = b"".join(sizes) if number == _SIZES_SECTION else read_span(self.stream, span)
                yield bytes([number]) + varints(len(data)) + data

    def _kept(self, dialect: int, is_custom: bool, span: Span) -> Entry:
        return Entry(dialect, is_custom, span.size, [read_span(self.stream, span)])
