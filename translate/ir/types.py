"""Shapes, sizes and numpy dtypes of types."""

import math
import re
from typing import Any

import numpy as np
from jaxlib.mlir import ir

from ..core.diagnostics import TranslateError

_NUMPY_NAMES = {
    "i1": "bool",
    "index": "int64",
    "bf16": "bfloat16",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
}
_QUANTIZED = re.compile(r"!quant\.\w+<([a-z]+\d+)")


def shape_of(type_: ir.Type) -> tuple[int | None, ...]:
    """The sizes of a ranked tensor or buffer, with None where one is dynamic; `()` for any other type."""
    if not isinstance(type_, ir.RankedTensorType | ir.MemRefType):
        return ()
    return tuple(None if size < 0 else size for size in type_.shape)


def element_count(type_: ir.Type) -> int | None:
    """The number of elements of a tensor type, or None if its shape is dynamic."""
    shape = shape_of(type_)
    if None in shape or isinstance(type_, ir.UnrankedTensorType):
        return None
    return math.prod(size or 0 for size in shape)


def is_bounded(type_: ir.Type) -> bool:
    """Whether a tensor type gives limits for its dynamic sizes, within which XLA can run it."""
    return (
        isinstance(type_, ir.RankedTensorType)
        and type_.encoding is not None
        and None not in bounded_shape(type_)
    )


def element_type_name(type_: ir.Type) -> str:
    """The name of a tensor type's element type, such as `f32`. Any other type gives its own name."""
    return str(type_.element_type if isinstance(type_, ir.ShapedType) else type_)


def flatten_type(type_: ir.Type) -> list[ir.Type]:
    """The types within a nested tuple type, in order. Any other type gives a list of itself."""
    if not isinstance(type_, ir.TupleType):
        return [type_]
    return [leaf for index in range(type_.num_types) for leaf in flatten_type(type_.get_type(index))]


def leaf_types(type_: ir.Type) -> list[ir.Type]:
    """The types of the tensors that a value of this type consists of, tuples taken apart.

    A token has none, and a buffer has the tensor that it holds.
    """
    return [without_buffers(leaf) for leaf in flatten_type(type_) if isinstance(leaf, ir.ShapedType)]


def without_buffers(type_: ir.Type) -> ir.Type:
    """The same type, with a tensor for each buffer in it."""
    if isinstance(type_, ir.TupleType):
        parts = [without_buffers(type_.get_type(index)) for index in range(type_.num_types)]
        return ir.TupleType.get_tuple(parts, type_.context)
    if not isinstance(type_, ir.MemRefType):
        return type_
    return ir.RankedTensorType.get(type_.shape, type_.element_type, loc=ir.Location.unknown(type_.context))


def result_tensors(op: ir.Operation) -> list[ir.ShapedType]:
    """The types of the tensors that an op gives, with tuples taken apart."""
    return [ir.ShapedType(leaf) for type_ in op.results.types for leaf in leaf_types(type_)]


def byte_size(type_: ir.Type) -> int:
    """How many bytes a value of this type takes as numpy would hold it; 0 if that is unknown."""
    name = _storage_name(type_)
    bits = re.search(r"\d+", "i64" if name == "index" else name)
    if bits is None or name.startswith(("!", "tuple")):
        return 0
    width = -(-int(bits[0]) // 8) * (2 if name.startswith("complex") else 1)
    return width * (element_count(type_) or 0)


def used_bits(type_: ir.Type) -> int:
    """A mask of the bits that count in each byte of a tensor: not all, if its elements are narrower."""
    element_type = ir.RankedTensorType(type_).element_type
    is_number = isinstance(element_type, ir.IntegerType | ir.FloatType)
    return (1 << min(element_type.width, 8)) - 1 if is_number else 0xFF  # type: ignore[attr-defined]


def dtype_of(type_: ir.Type) -> np.dtype[Any]:
    """The numpy dtype of a tensor's elements: from ml_dtypes if narrow, and the storage type if quantized."""
    name = _storage_name(type_)
    if name in _NUMPY_NAMES:
        name = _NUMPY_NAMES[name]
    elif match := re.fullmatch(r"(ui|si|u|i|f)(\d+)(E\w+)?", name):
        kind = {"f": "float", "u": "uint", "ui": "uint"}.get(match[1], "int")
        name = kind + match[2] + (f"_{match[3].lower()}" if match[3] else "")
    if re.fullmatch(r"bool|u?int(8|16|32|64)|float(16|32|64)|complex(64|128)", name):
        return np.dtype(name)
    import ml_dtypes  # Slow to import, and most programs never need it.

    if not hasattr(ml_dtypes, name):
        raise TranslateError(f"values of type {type_} cannot be held in an array")
    scalar: type[np.generic] = getattr(ml_dtypes, name)
    return np.dtype(scalar)


def data_type(type_: ir.Type) -> ir.Type:
    """The type of the data of a constant of `type_`: signless integers if it is quantized, else `type_`."""
    if not (quantized := _QUANTIZED.match(element_type_name(type_))):
        return type_
    element_type = ir.IntegerType.get_signless(int(quantized[1].lstrip("ui")), type_.context)
    return ir.RankedTensorType.get(ir.RankedTensorType(type_).shape, element_type)


def _storage_name(type_: ir.Type) -> str:
    name = element_type_name(type_)
    quantized = _QUANTIZED.match(name)
    return quantized[1] if quantized else name


def bounded_shape(type_: ir.Type) -> list[int | None]:
    """A type's shape, with its bound in the place of each dynamic size that has one."""
    bounds = re.search(r"bounds<([^>]*)>", str(type_)) if None in (shape := shape_of(type_)) else None
    written = bounds[1].split(", ") if bounds else ["?"] * len(shape)
    return [
        int(bound) if size is None and bound != "?" else size
        for size, bound in zip(shape, written, strict=True)
    ]
