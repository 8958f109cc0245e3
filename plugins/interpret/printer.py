"""Prints values as upstream's interpreter does."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from stablehlo_translate import TranslateError
from stablehlo_translate.ir import dense_from_numpy, element_type_name

MOST_PRINTED_ELEMENTS = 50_000_000
_DECIMAL_LIMIT = 100
"""MLIR prints more elements than this in hex."""


def format_value(type_: ir.Type, arrays: Iterator[NDArray[Any]], *, dense: bool = False) -> str:
    """Format one value, taking as many of `arrays` as it has tensors."""
    if isinstance(type_, ir.TupleType):
        parts = (format_value(type_.get_type(i), arrays, dense=dense) for i in range(type_.num_types))
        return f"{type_} (\n" + ",\n".join(parts) + "\n)"
    if not isinstance(type_, ir.ShapedType):
        return str(type_)
    array = next(arrays)
    if array.size > MOST_PRINTED_ELEMENTS:
        raise TranslateError(f"{type_} is too large to print", hint="--outputs=FILE.npz stores the results")
    element = _stored_element(type_, array)
    type_ = ir.RankedTensorType.get(list(array.shape), element)
    if dense:
        return str(dense_from_numpy(array, type_))
    texts = _literals(array.reshape(-1), element)
    if not array.shape:
        return f"{type_} {{{next(texts)}}}"
    return f"{type_} {{\n{_nested(texts, array.shape, '  ')}\n}}"


def format_element(value: NDArray[Any], type_: ir.Type) -> str:
    return next(_literals(np.asarray(value).reshape(1), _stored_element(type_, value)))


def _stored_element(type_: ir.Type, array: NDArray[Any]) -> ir.Type:
    if element_type_name(type_).startswith("!quant"):
        return ir.Type.parse(array.dtype.name.replace("int", "i"))
    return ir.ShapedType(type_).element_type


def _literals(flat: NDArray[Any], element: ir.Type) -> Iterator[str]:
    """Yield each element as an MLIR literal. The engine spells all but plain integers."""
    if flat.dtype.kind in "iu":
        yield from map(str, flat.tolist())
        return
    for start in range(0, flat.size, _DECIMAL_LIMIT):
        chunk = flat[start : start + _DECIMAL_LIMIT]
        text = str(dense_from_numpy(chunk, ir.RankedTensorType.get([chunk.size], element)))
        items = text.removeprefix("dense<").rpartition("> : ")[0].strip("[]").split(", ")
        if flat.dtype.kind == "c":
            items = [re.sub(r"\((.*),(.*)\)", r"[\1, \2]", item) for item in items]
        yield from items * (chunk.size // len(items))


def _nested(texts: Iterator[str], shape: tuple[int, ...], indent: str) -> str:
    if len(shape) == 1 or not shape[0]:
        return f"{indent}[{', '.join(next(texts) for _ in range(shape[0]))}]"
    rows = ",\n".join(_nested(texts, shape[1:], indent + "  ") for _ in range(shape[0]))
    return f"{indent}[\n{rows}\n{indent}]"
