"""Elementwise ops on the bits of their operands."""

import numpy as np

from ..definitions import elementwise
from ..evaluation import Op
from ..numbers import Array, bits_of, convert, num_bits
from .arithmetic import as_in_numpy

as_in_numpy(
    {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor, "not": np.invert}, "arithmetic"
)


@elementwise("popcnt", "own")
def popcnt(op: Op, operand: Array) -> Array:
    return op.rounded(np.bitwise_count(bits_of(operand)))


@elementwise("count_leading_zeros", "own")
def count_leading_zeros(op: Op, operand: Array) -> Array:
    bits: Array = bits_of(operand).astype(np.uint64)
    for shift in (1, 2, 4, 8, 16, 32):
        bits = bits | bits >> shift
    return op.rounded(num_bits(operand.dtype) - np.bitwise_count(bits))


# A count beyond the width, which the spec leaves open, shifts every bit out.


@elementwise("shift_left", "own")
def shift_left(op: Op, lhs: Array, rhs: Array) -> Array:
    return op.rounded(bits_of(lhs) << bits_of(rhs))


@elementwise("shift_right_logical", "own")
def shift_right_logical(op: Op, lhs: Array, rhs: Array) -> Array:
    return op.rounded(bits_of(lhs) >> bits_of(rhs))


@elementwise("shift_right_arithmetic", "own")
def shift_right_arithmetic(op: Op, lhs: Array, rhs: Array) -> Array:
    spare = 64 - num_bits(lhs.dtype)
    signed = np.asarray(bits_of(lhs).astype(np.uint64) << spare).view(np.int64) >> spare
    return op.rounded(signed >> np.minimum(bits_of(rhs), 63).astype(np.int64))


@elementwise("chlo.mulhi")
def mulhi(op: Op, lhs: Array, rhs: Array) -> Array:
    exact = object if lhs.itemsize == 8 else np.uint64 if lhs.dtype.kind == "u" else np.int64
    return np.asarray(lhs.astype(exact) * rhs.astype(exact) >> num_bits(op.dtype), lhs.dtype)


@elementwise("bitcast_convert", "own")
def bitcast_convert(op: Op, operand: Array) -> Array:
    """The spec leaves the order of the parts open. Here the least significant comes first."""
    operand = convert(operand, op.written.operand_dtypes[0])
    old, new = num_bits(operand.dtype), num_bits(op.dtype)
    if old == new:
        return operand.view(op.dtype)
    shape = (*operand.shape, old // new) if new < old else operand.shape[:-1]
    if min(old, new) >= 8:
        return np.ascontiguousarray(operand).reshape(-1).view(op.dtype).reshape(shape)
    shifts = np.arange(0, max(old, new), min(old, new), dtype=np.uint64)
    bits = bits_of(operand).astype(np.uint64)
    parts = bits[..., None] >> shifts & 2**new - 1 if new < old else (bits << shifts).sum(-1, np.uint64)
    return np.asarray(parts).astype(f"u{op.dtype.itemsize}").view(op.dtype)


@elementwise("chlo.next_after", "own")
def next_after(op: Op, start: Array, towards: Array) -> Array:
    return np.asarray(np.nextafter(convert(start, op.dtype), convert(towards, op.dtype)))
