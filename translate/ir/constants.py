"""The data of constants: dense attributes and resource blobs, to and from numpy."""

import io
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from ..core.diagnostics import TranslateError
from .formats.bytecode import RESOURCE_SECTION, AttributeTable, Sections, carrier_of, read_varint
from .lazy.weights import MappedWeight, Weight, has_stand_ins, loaded, new_stand_in, weight_named
from .types import byte_size, dtype_of, element_count, used_bits
from .walking import CONSTANTS, Value, defining_op

_DENSE_CODE = 18


def constant_value(value: Value) -> ir.DenseElementsAttr | None:
    """The dense attribute behind `value` if a constant op gives it, or else None.

    A dense attribute that is still in its file is loaded, and stays loaded.
    """
    op = defining_op(value)
    attribute = op.attributes["value"] if op is not None and op.name in CONSTANTS else None
    if attribute is not None and (weight := weight_of(attribute)) and not weight.name:
        attribute = loaded(weight, attribute.type)
    return attribute if isinstance(attribute, ir.DenseElementsAttr) else None


def is_resource(attribute: ir.Attribute) -> bool:
    """Whether an attribute is a `dense_resource`, with or without its blob.

    A lazy weight's stand-in is one.
    """
    return not isinstance(attribute, ir.DenseElementsAttr) and attribute.typeid == _resource_typeid()


def resource_name(attribute: ir.Attribute) -> str:
    """A resource's name in the source; empty for a lazy weight that is an ordinary constant there."""
    weight = weight_of(attribute)
    return weight.name if weight else _printed_name(attribute)


def weight_of(attribute: ir.Attribute) -> Weight | None:
    """The lazy weight that an attribute stands in for, if any."""
    if has_stand_ins(attribute.context) and is_resource(attribute):
        return weight_named(_printed_name(attribute), attribute.context)
    return None


def has_data(attribute: ir.Attribute) -> bool:
    """Whether a constant's data can be read. It cannot for a resource whose blob is missing or elided."""
    return not is_resource(attribute) or weight_of(attribute) is not None or _blob(attribute) is not None


def raw_bytes(attribute: ir.Attribute) -> memoryview:
    """The bytes of a constant's elements, in row-major order, each in whole bytes. A splat gives just one.

    A lazy weight is read from its file each time.
    """
    if weight := weight_of(attribute):
        return weight.read()
    size = byte_size(attribute.type)
    if is_resource(attribute):
        blob = _blob(attribute)
        if blob is None:
            raise TranslateError(f"the data of '{resource_name(attribute)}' is missing")
        if len(blob) != size:
            found = f"'{resource_name(attribute)}' has {len(blob)} bytes"
            raise TranslateError(f"the blob {found}, but {attribute.type} takes {size}")
        return blob
    dense = ir.DenseElementsAttr(attribute)
    if size == 0:
        return memoryview(b"")
    try:
        array = np.asarray(memoryview(dense))  # type: ignore[arg-type]
    except (TypeError, ValueError, BufferError):
        return _stored_bytes(dense, size // (element_count(dense.type) or 1) if dense.is_splat else size)
    return np.ascontiguousarray(array.flat[:1] if dense.is_splat else array).reshape(-1).view(np.uint8).data


def to_numpy(attribute: ir.Attribute) -> NDArray[Any]:
    """A read-only array of a dense attribute or a resource. A splat is broadcast, not expanded."""
    shape = ir.RankedTensorType(attribute.type).shape
    flat = np.frombuffer(raw_bytes(attribute), dtype_of(attribute.type))
    return np.broadcast_to(flat[0], shape) if flat.size == 1 else flat.reshape(shape)


def first_elements(attribute: ir.Attribute, count: int) -> NDArray[Any]:
    """A constant's first `count` elements at most, in row-major order. No more of a lazy weight is read."""
    if weight := weight_of(attribute):
        dtype = dtype_of(attribute.type)
        return np.frombuffer(weight.read(count * dtype.itemsize), dtype)
    return to_numpy(attribute).flat[:count]


def blocks_of(attribute: ir.Attribute) -> Iterator[NDArray[Any]]:
    """Yield a constant's elements as flat arrays, only one of which need be in memory.

    A splat gives just one element.
    """
    weight = weight_of(attribute)
    for block in weight.blocks() if weight else [raw_bytes(attribute)]:
        yield np.frombuffer(block, dtype_of(attribute.type))


def mapped_elements(
    attribute: ir.Attribute, type_: ir.Type, function: Callable[[NDArray[Any]], NDArray[Any]]
) -> ir.Attribute:
    """A new constant attribute of `type_`, made by applying `function` to flat arrays of this one's elements.

    A lazy weight stays lazy, and `function` is called whenever it is read.
    """
    if (weight := weight_of(attribute)) is None:
        return dense_from_numpy(function(next(blocks_of(attribute))), type_)
    dtype, mask = dtype_of(attribute.type), np.uint8(used_bits(type_))

    def convert(block: bytes) -> bytes:
        return (function(np.frombuffer(block, dtype)).view(np.uint8) & mask).tobytes()

    return new_stand_in(MappedWeight(weight, byte_size(type_), convert), type_)


def dense_from_numpy(array: NDArray[Any], type_: ir.Type) -> ir.DenseElementsAttr:
    """An attribute of the tensor type `type_` from an array of its dtype. One element gives a splat."""
    if array.size and not any(array.strides):
        array = array.flat[:1]
    raw = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    if (mask := used_bits(type_)) != 0xFF:
        # Equal values must have equal bytes, whatever lies in the unused bits.
        raw = raw & np.uint8(mask)
    return ir.DenseElementsAttr.get(raw.data, type=type_, context=type_.context)


def _printed_name(resource: ir.Attribute) -> str:
    return str(resource).removeprefix("dense_resource<").rpartition("> : ")[0].strip('"')


@cache
def _resource_typeid() -> ir.TypeID:
    return ir.Attribute.parse("dense_resource<any> : tensor<i8>", ir.Context()).typeid


# The bindings give no access to a blob, nor to elements that Python's buffers cannot describe
# (bf16, f8, i4, complex). Bytecode holds both verbatim.


def _blob(attribute: ir.Attribute) -> memoryview | None:
    bytecode = carrier_of(attribute)
    stream = io.BytesIO(bytecode)
    section = Sections(stream).spans.get(RESOURCE_SECTION)
    if section is None or not section.size:
        return memoryview(b"") if element_count(attribute.type) == 0 else None
    stream.seek(section.start)
    _alignment, size = read_varint(stream), read_varint(stream)
    return memoryview(bytecode)[section.end - size : section.end]


def _stored_bytes(attribute: ir.DenseElementsAttr, size: int) -> memoryview:
    bytecode = carrier_of(attribute)
    stream = io.BytesIO(bytecode)
    for _, is_custom, span in AttributeTable(stream).attributes:
        stream.seek(span.start)
        if is_custom and read_varint(stream) == _DENSE_CODE:
            _type, length = read_varint(stream), read_varint(stream)
            if length == size:
                return memoryview(bytecode)[span.end - size : span.end]
    raise TranslateError(f"cannot read the elements of a constant of type {attribute.type}")
