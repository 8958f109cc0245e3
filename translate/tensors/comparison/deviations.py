"""How far a whole tensor lies from the truth."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..dtypes import is_inexact, widened
from ..lazy import blocks

_MOST_SAMPLES = 100_000


class Deviation(NamedTuple):
    """How far an array lies from the true values. `Error` in report.proto explains the fields."""

    relative_error: float = 0.0
    typical_error: float = 0.0
    max_abs_error: float = 0.0
    not_finite: int = 0


def deviation(found: NDArray[Any], truth: NDArray[Any]) -> Deviation:
    """Measure how far `found` lies from `truth`.

    The two have one shape, but `truth` may be of a wider type.
    """
    flat, wanted = found.reshape(-1), truth.reshape(-1)
    sample = np.abs(widened(wanted[:: max(1, wanted.size // _MOST_SAMPLES) | 1]) * 1.0)
    sample = sample[np.isfinite(sample) & (sample > 0)]
    # The lower quartile, since most of a tensor may be a mask. The unit keeps the squares within range.
    small, unit = (float(np.quantile(sample, 0.25)), float(sample.max())) if sample.size else (1.0, 1.0)
    error_squares = truth_squares = shares = largest = 0.0
    not_finite = 0
    with np.errstate(all="ignore"):
        for block in blocks(wanted.size):
            a, e = widened(flat[block]) * 1.0, widened(wanted[block]) * 1.0
            finite = np.isfinite(a) & np.isfinite(e)
            not_finite += int(np.count_nonzero(~finite & (a != e) & ~(np.isnan(a) & np.isnan(e))))
            error, size = np.abs(a - e)[finite], np.abs(e)[finite]
            error_squares += float(np.square(error / unit).sum())
            truth_squares += float(np.square(size / unit).sum())
            if is_inexact(found.dtype):
                shares += float(np.minimum(error / (size + small), 1).sum())
            else:
                shares += np.count_nonzero(flat[block] != wanted[block])
            largest = max(largest, float(error.max(initial=0)))
    relative = math.sqrt(error_squares / truth_squares if truth_squares else error_squares)
    most = float(np.finfo(np.float64).max)
    return Deviation(min(relative, most), shares / max(1, wanted.size), min(largest, most), not_finite)


def worst_deviation(deviations: Sequence[Deviation]) -> Deviation:
    """Combine deviations into one, which has the largest value of each field."""
    return Deviation(*(max(figures) for figures in zip(Deviation(), *deviations, strict=True)))
