"""The values of each class of edge case, for each element type."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...tensors.dtypes import float_limits, integer_range, kind_of


class Pool(NamedTuple):
    """The values that a class is about, and the typical ones that they are paired with."""

    special: NDArray[Any]
    typical: NDArray[Any]


def pool_of(edge_case: str, dtype: np.dtype[Any]) -> Pool | None:
    """A class's values in one type; None if the type has none, or the class is not a short list."""
    if kind_of(dtype) == "integer":
        return _integers(edge_case, dtype)
    if dtype.kind == "c" and edge_case == "halves":
        return Pool(
            np.array([-4, -1, 0.5, 2, 1j, complex(0, -2.5), 1 + 1j, -1.5 - 1.5j], dtype), np.array([], dtype)
        )
    if kind_of(dtype) != "float":
        return None
    whole = 1 / float(float_limits(dtype).eps)
    just_below_half = 0.5 - float(float_limits(dtype).eps) / 4
    halves = [
        -3,
        -2.5,
        -2,
        -1.5,
        -1,
        -0.5,
        0.5,
        1,
        1.5,
        2,
        2.5,
        3,
        3.5,
        just_below_half,
        whole + 1,
        -whole - 1,
    ]
    special, typical = {
        "nan": ([math.nan], [1, -2.5, 0]),
        "inf": ([math.inf, -math.inf], [1, -2.5, 0, 0.5]),
        "zeros": ([0.0, -0.0], [1, -2.5, 3, -3]),
        "halves": (halves, []),
    }.get(edge_case, ([], []))
    wanted = np.array(special, np.float64)
    with np.errstate(all="ignore"):
        held = wanted.astype(dtype)
    back = held.astype(np.float64)
    is_held = (back == wanted) | (np.isnan(back) & np.isnan(wanted))
    return Pool(held[is_held], np.array(typical).astype(dtype)) if is_held.any() else None


def _integers(edge_case: str, dtype: np.dtype[Any]) -> Pool | None:
    lowest, highest = integer_range(dtype)
    # The last three are the first that f32, f64 and 32 bits cannot hold.
    extreme = [
        lowest,
        highest,
        lowest + 1,
        highest - 1,
        highest // 2 + 1,
        -1,
        2**24 + 1,
        2**53 + 1,
        2**32 + 5,
    ]
    special, typical = {"zeros": ([0], [1, -1, 3, -3]), "extreme": (extreme, [0, 1, -2, 3])}.get(
        edge_case, ([], [])
    )
    special, typical = (
        [number for number in dict.fromkeys(numbers) if lowest <= number <= highest]
        for numbers in (special, typical)
    )
    widest = np.int64 if lowest else np.uint64
    return (
        Pool(np.array(special, widest).astype(dtype), np.array(typical, widest).astype(dtype))
        if special
        else None
    )


def bands_of(edge_case: str, dtype: np.dtype[Any]) -> list[tuple[float, float]]:
    """The ranges of magnitudes for "huge" or "tiny", clear of the ends, where a step would be subnormal."""
    limits = float_limits(dtype)
    if edge_case == "huge":
        end = float(limits.max) / 16
        marks = [mark for mark in (8, 200, 1e5, 1e12, 1e24, 1e100) if mark < end] + [end]
    else:
        end = float(limits.smallest_normal) * (16 if limits.minexp > -100 else 2**16)
        marks = [end] + [mark for mark in (1e-100, 1e-24, 1e-12, 1e-5, 1e-2) if mark > end]
    return list(itertools.pairwise(marks))
