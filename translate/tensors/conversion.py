"""Gives a stored tensor the type that a program wants, without changing a value unasked."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from ..core.diagnostics import TranslateError
from ..ir import dtype_of, element_type_name, shape_of
from ..ir.types import bounded_shape
from .dtypes import integer_range, kind_of, widened
from .lazy import LazyTensor, blocks

Conversion = Literal["none", "exact", "rounding"]

_CHECKED_AT_ONCE = 1 << 20
"""A tensor of more bytes is checked only when it is read."""


class TensorMismatchError(TranslateError):
    """The tensors could be read, but their number or a type is wrong."""


def fits(shape: Sequence[int], type_: ir.Type) -> bool:
    """Whether an array of this shape suits a tensor type. A dynamic size matches any, up to its bound."""
    if isinstance(type_, ir.UnrankedTensorType):
        return True
    wanted = shape_of(type_)
    return len(wanted) == len(shape) and all(
        size == static if static is not None else bound is None or size <= bound
        for size, static, bound in zip(shape, wanted, bounded_shape(type_), strict=True)
    )


def as_type(
    tensor: LazyTensor, type_: ir.Type, which: str, conversion: Conversion, hint: str = ""
) -> LazyTensor:
    """Convert a tensor to the type that a program wants, as far as `conversion` allows.

    `which` names the value in messages, and `hint` is for a wrong shape.
    """
    dtype, stored = dtype_of(type_), tensor.dtype
    wanted = f"{which} must be {type_} ({dtype}), but {tensor.label}"
    mismatch = f"{wanted} has {stored} of shape {tensor.shape}"
    if not fits(tensor.shape, type_):
        is_transposed = len(tensor.shape) == 2 and fits(tensor.shape[::-1], type_)
        raise TensorMismatchError(mismatch, hint="its transpose would fit" if is_transposed else hint)
    if stored == dtype:
        return tensor
    # We store the types that numpy lacks as unsigned integers, and numpy itself stores them as raw bytes.
    is_raw = stored.kind == "u" or stored.name.startswith("void")
    if dtype.isbuiltin != 1 and is_raw and stored.itemsize == dtype.itemsize:
        return replace(
            tensor, dtype=dtype, read=lambda: _from_bits(tensor.read(), dtype, wanted), offset=None
        )
    if element_type_name(type_).startswith("!quant") and kind_of(stored) != "integer":
        raise TensorMismatchError(mismatch, hint="give a quantized value as the integers that store it")
    if conversion == "none" or kind_of(stored) is None:
        hint = f"store {dtype} as uint{dtype.itemsize * 8} holding its bits" if dtype.isbuiltin != 1 else ""
        raise TensorMismatchError(mismatch, hint=hint)

    def read() -> NDArray[Any]:
        return _converted(tensor.read(), dtype, wanted, may_round=conversion == "rounding")

    if tensor.nbytes <= _CHECKED_AT_ONCE:
        read()
    return replace(tensor, dtype=dtype, read=read, offset=None)


def _from_bits(array: NDArray[Any], dtype: np.dtype[Any], wanted: str) -> NDArray[Any]:
    if kind_of(dtype) == "integer":
        lowest, highest = integer_range(dtype)
        # A negative value may have the rest of its byte set.
        raw = array.view(np.uint8)
        if (beyond := raw[(raw > highest - lowest) & (raw.astype(np.int16) < 256 + lowest)]).size:
            raise TensorMismatchError(f"{wanted} holds {beyond[0]}, which is beyond that type")
    return array.view(dtype)


def _converted(array: NDArray[Any], dtype: np.dtype[Any], wanted: str, *, may_round: bool) -> NDArray[Any]:
    if kind_of(array.dtype) == "float" and dtype.kind == "f" and dtype.itemsize >= max(4, array.itemsize):
        return array.astype(dtype)
    flat, result = array.reshape(-1), np.empty(math.prod(array.shape), dtype)
    for block in blocks(flat.size):
        with np.errstate(all="ignore"):
            result[block], lost, rounded = _convert_block(widened(flat[block]), dtype)
        if (wrong := lost if may_round else lost | rounded).any():
            position = int(np.argmax(wrong))
            index = list(map(int, np.unravel_index(block.start + position, array.shape)))
            value = f"the {array.dtype} {widened(flat[block])[position]} at {index}"
            if lost[position]:
                raise TensorMismatchError(f"{wanted} holds {value}, which is beyond that type")
            raise TensorMismatchError(
                f"{wanted} holds {value}, which would change", hint="--cast-inputs allows rounding"
            )
    return result.reshape(array.shape)


def _convert_block(
    values: NDArray[Any], dtype: np.dtype[Any]
) -> tuple[NDArray[Any], NDArray[np.bool_], NDArray[np.bool_]]:
    """The values in `dtype`; which of them it cannot come near; and which it has rounded."""
    lost = np.zeros(values.shape, bool)
    if values.dtype.kind == "c" and dtype.kind != "c":
        lost, values = values.imag != 0, values.real
    if kind_of(dtype) in ("integer", "bool"):
        whole = np.rint(values) if values.dtype.kind == "f" else values
        lowest, highest = integer_range(dtype)
        lost |= ~((whole >= lowest) & (whole < highest + 1))
        return (
            np.where(lost, 0, whole).astype(np.int64 if lowest else np.uint64).astype(dtype),
            lost,
            whole != values,
        )
    converted = values.astype(dtype)
    back = widened(converted)
    lost |= (np.isnan(back) != np.isnan(values)) | (np.isinf(back) != np.isinf(values))
    # The second test is for 64-bit integers, which a comparison with floats would round too.
    rounded = (back != values) | (back.real.astype(values.real.dtype) != values.real)
    return converted, lost, rounded & ~np.isnan(values)
