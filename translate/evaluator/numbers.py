"""How numbers are held, widened, converted and rounded."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..tensors import float_limits, integer_range, kind_of

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

_WIDER = {
    "float32": np.float64,
    "float64": np.longdouble,
    "complex64": np.complex128,
    "complex128": np.clongdouble,
}


@cache
def wider(dtype: DType) -> DType:
    """The type in which true values of `dtype` are held. Where `longdouble` is only f64, f64 stays."""
    if kind_of(dtype) == "float" and dtype.itemsize < 4:
        return np.dtype(np.float32)
    return np.dtype(_WIDER.get(dtype.name, dtype))


@cache
def native(dtype: DType) -> DType:
    """The narrowest type that numpy computes well in, and that holds every value of `dtype`."""
    if kind_of(dtype) == "float":
        return np.dtype(np.float32) if dtype.itemsize < 4 else dtype
    if dtype.isbuiltin == 1:
        return dtype
    return np.dtype(np.uint8 if dtype.name.startswith("u") else np.int8)


@cache
def num_bits(dtype: DType) -> int:
    if dtype.isbuiltin == 1:
        return 1 if dtype.kind == "b" else 8 * dtype.itemsize
    return int(re.findall(r"\d+", dtype.name)[0])


def convert(value: Array, dtype: DType) -> Array:
    """The spec's `convert`. What it leaves open is rounded to the nearest, or wraps, or saturates."""
    value = np.asarray(value)
    if value.dtype == dtype:
        return value
    if 0 in value.strides and value.size > 1:
        # A broadcast value stays one.
        kept = value[tuple(slice(0, 1) if stride == 0 else slice(None) for stride in value.strides)]
        if kept.size < value.size:
            return np.broadcast_to(convert(kept, dtype), value.shape)
    value = value.real if value.dtype.kind == "c" and dtype.kind != "c" else value
    if value.dtype.isbuiltin != 1:
        value = value.astype(native(value.dtype))
    if kind_of(dtype) == "integer" and value.dtype.kind == "f":
        return _truncated(value, dtype)
    if kind_of(dtype) == "float" and dtype.itemsize < 4:
        value = _to_odd_f32(value)
    return value.astype(dtype, copy=False)


def bits_of(value: Array) -> Array:
    """Each element's bits, as an unsigned integer."""
    bits = value.view(f"u{value.itemsize}")
    width = num_bits(value.dtype)
    return bits if width >= 8 else bits & np.uint8(2**width - 1)


def total_order(value: Array) -> Array:
    """Integers that are ordered as IEEE 754's `totalOrder` orders these floats."""
    value = value.astype(np.float64 if value.itemsize > 4 else np.float32, copy=False)
    bits = value.view(f"i{value.itemsize}")
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def with_precision(value: Array, exponent_bits: int, mantissa_bits: int) -> Array:
    """The spec's `reduce_precision`, for an IEEE 754 type of at most 64 bits."""
    limits, bits = float_limits(value.dtype), bits_of(value)
    if (dropped := limits.nmant - mantissa_bits) > 0:
        # Adding just under half a step, and the last bit that stays, rounds a tie to even.
        bits = (bits + (2 ** (dropped - 1) - 1) + (bits >> dropped & 1)) >> dropped << dropped
    result = np.asarray(bits).view(value.dtype).astype(native(value.dtype))
    if exponent_bits < limits.nexp:
        bias, size = 2 ** (exponent_bits - 1) - 1, np.abs(result)
        size = np.where(size >= 2.0 ** (bias + 1), np.inf, np.where(size < 2.0 ** (1 - bias), 0, size))
        result = np.copysign(size, result)
    # With no mantissa, a NaN has no bit to tell it from an infinity.
    return np.where(np.isnan(value), value if mantissa_bits else np.inf, result).astype(value.dtype)


def sliced(value: Array, slices: Iterable[slice]) -> Array:
    """A view of part of an array, which is an array even if it has no axes."""
    index: Any = (*slices, ...)
    return np.asarray(value[index])


def _truncated(value: Array, dtype: DType) -> Array:
    lowest, highest = integer_range(dtype)
    whole = np.trunc(value.astype(wider(value.dtype)))
    is_high, is_low = whole >= float(highest + 1), whole <= float(lowest)
    integers = np.where(is_high | is_low | np.isnan(whole), 0, whole).astype(native(dtype))
    return np.where(is_high, highest, np.where(is_low, lowest, integers)).astype(dtype)


def _to_odd_f32(value: Array) -> Array:
    """An f32 whose last bit is set if it is inexact, so that rounding it again is like rounding once."""
    near = value.astype(np.float32, copy=False)
    if value.itemsize < 4 or value.dtype == np.float32:
        return near
    exact = value if value.dtype.kind == "f" else value.astype(np.longdouble)
    is_off = (near != exact) & np.isfinite(near) & (near.view(np.uint32) & 1 == 0)
    return np.where(
        is_off, np.nextafter(near, np.where(exact > near, np.inf, -np.inf).astype(np.float32)), near
    )


def sliding_windows(array: Array, sizes: Iterable[int]) -> Array:
    """numpy's view of all windows, which by itself loses the types that numpy does not have."""
    return sliding_window_view(array.view(f"V{array.itemsize}"), tuple(sizes)).view(array.dtype)
