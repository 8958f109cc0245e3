"""VHLO's tensors in bytecode: a code, the index of a type, and the data."""

import io
import itertools
from collections.abc import Iterable
from typing import NamedTuple

from jaxlib.mlir import ir

from ..formats.bytecode import AttributeTable, Entry, Span, carried_by, carrier_of, read_varint, varints
from .weights import element_size

# These codes never change, since artifacts of every version must stay readable.
ARRAY_CODE, _TENSOR_CODE, TYPE_CODE = 1, 15, 17
_RANKED_TYPE_CODE = 20
_SMALLEST_ENTRY = 4

TypeKey = tuple[int, ...]
"""A key for a type that, unlike its index, is the same in any bytecode. The two complex types share one."""


class Tensor(NamedTuple):
    number: int
    """Its index among the attributes."""
    dialect: int
    type_index: int
    data: Span

    def holding(self, size: int, blocks: Iterable[bytes]) -> Entry:
        """An entry like this one, with other data."""
        header = varints(_TENSOR_CODE, self.type_index, size)
        return Entry(self.dialect, True, len(header) + size, itertools.chain([header], blocks))


def tensors_in(table: AttributeTable, smallest: int = _SMALLEST_ENTRY) -> list[Tensor]:
    found, stream = [], table.stream
    for number, (dialect, is_custom, span) in enumerate(table.attributes):
        if is_custom and span.size >= smallest:
            stream.seek(span.start)
            if read_varint(stream) == _TENSOR_CODE:
                type_index, size = read_varint(stream), read_varint(stream)
                # Another dialect may have the same code for something else.
                is_own_type = type_index < len(table.types) and table.types[type_index][0] == dialect
                if is_own_type and stream.tell() + size == span.end:
                    found.append(Tensor(number, dialect, type_index, Span(stream.tell(), size)))
    return found


def key_in(table: AttributeTable, tensor: Tensor) -> TypeKey:
    """A tensor's `TypeKey`: its shape and its element type's code. Empty if its type has an encoding."""
    stream = table.stream
    stream.seek(table.types[tensor.type_index][2].start)
    if read_varint(stream) != _RANKED_TYPE_CODE:
        return ()
    shape = [read_varint(stream) for _ in range(read_varint(stream))]
    stream.seek(table.types[read_varint(stream)][2].start)
    return (*shape, read_varint(stream))


def key_of(type_: ir.Type) -> TypeKey:
    return key_in(*_alone(type_))


def vhlo_splat(element: bytes, type_: ir.Type) -> ir.Attribute:
    return ir.Attribute.parse(f'#vhlo.tensor_v1<dense<"0x{element.hex()}"> : {type_}>', type_.context)


def vhlo_tensor(data: memoryview, type_: ir.Type) -> ir.Attribute:
    """Make a VHLO tensor attribute. The bindings can only parse one, and bytecode is the quick way."""
    table, tensor = _alone(type_)
    carrier = table.rewritten({tensor.number: tensor.holding(len(data), [bytes(data)])})
    return carried_by(b"".join(carrier), type_.context)


def _alone(type_: ir.Type) -> tuple[AttributeTable, Tensor]:
    table = AttributeTable(io.BytesIO(carrier_of(vhlo_splat(bytes(element_size(type_)), type_))))
    (tensor,) = tensors_in(table)
    return table, tensor
