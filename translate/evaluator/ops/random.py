"""Random numbers. The spec leaves the generators open, so these need not be any backend's."""

import math
from collections.abc import Sequence

import numpy as np
from jaxlib.mlir import ir

from ..definitions import defines
from ..evaluation import Op
from ..numbers import Array, DType, convert, num_bits


@defines("rng_bit_generator")
def rng_bit_generator(op: Op, initial_state: Array) -> list[Array]:
    state = convert(initial_state, op.dtype)
    generator = np.random.Generator(np.random.Philox(list(state.tobytes())))

    def drawn(shape: Sequence[int], dtype: DType) -> Array:
        bits = np.frombuffer(generator.bytes(math.prod(shape) * dtype.itemsize), f"u{dtype.itemsize}")
        return (bits if num_bits(dtype) >= 8 else bits % 2 ** num_bits(dtype)).view(dtype).reshape(shape)

    return [
        drawn(state.shape, state.dtype),
        drawn(ir.ShapedType(op.operation.results[1].type).shape, op.written.dtypes[1]),
    ]


@defines("rng", "arithmetic")
def rng(op: Op, a: Array, b: Array, shape: Array) -> Array:
    generator = np.random.default_rng(op.process.ops_run)
    if op.choice("rng_distribution") == "NORMAL":
        return np.asarray(a + b * generator.standard_normal(shape.tolist()))
    if a.dtype.kind != "f":
        return np.asarray(generator.integers(int(a), max(int(b), int(a) + 1), shape.tolist(), a.dtype))
    # Rounding must not reach `b`.
    values = convert(convert(a + (b - a) * generator.random(shape.tolist()), op.dtype), a.dtype)
    return np.where(values < b, values, a)
