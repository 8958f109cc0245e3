"""The inputs on which a function's largest error is measured."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..evaluator.numbers import num_bits
from ..ir import dtype_of
from .forms import tensor
from .ops.elementwise import FUNCTIONS

SWEPT = dict.fromkeys(FUNCTIONS.split(), 1) | dict.fromkeys(("atan2", "divide", "power"), 2)
"""The functions, each with its number of operands."""


def sweep_size(op: str, element: str, thorough: bool) -> int:
    bits = num_bits(dtype_of(tensor([], element)))
    if bits <= 8:
        return int(2 ** (bits * SWEPT[op]))
    return 2**20 if thorough and bits * SWEPT[op] > 16 else 2**16


def sweep_inputs(op: str, dtype: np.dtype[Any], size: int) -> list[NDArray[Any]]:
    """The operands of a sweep. The spec does not say what a signalling NaN gives, so all NaNs are quiet."""
    with np.errstate(invalid="ignore"):
        return [
            np.where(np.isnan(own), np.array(np.nan).astype(dtype), own) for own in _spread(op, dtype, size)
        ]


def _spread(op: str, dtype: np.dtype[Any], size: int) -> list[NDArray[Any]]:
    """Every value of a type of up to 16 bits, and every pair up to 8 bits; a sample of a wider type.

    Half of that sample is spread evenly over the exponents, and half over the numbers that models have.
    """
    bits, unsigned, random = num_bits(dtype), f"u{dtype.itemsize}", np.random.default_rng(0)
    if bits <= 16:
        first = np.arange(size) % 2**bits
        second = np.arange(size) // 2**bits if bits <= 8 else random.permutation(first)
        return [patterns.astype(unsigned).view(dtype) for patterns in (first, second)][: SWEPT[op]]
    return [
        np.concatenate(
            [
                random.integers(0, 2**bits, size // 2, unsigned).view(dtype),
                (random.standard_normal(size // 2) * 2 ** random.uniform(-4, 5, size // 2)).astype(dtype),
            ]
        )
        for _ in range(SWEPT[op])
    ]
