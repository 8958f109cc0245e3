"""How much leeway several ops leave a backend, on inputs that may meet what the spec leaves open."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...tensors import deviation
from ...tensors.comparison.tolerances import general_tolerance
from ...tensors.dtypes import Arrays, is_inexact
from . import accuracy
from .liberties import Shaking, Spoiling
from .oracle import Expectation, Oracle

_CHAOS = 0.25


def open_results(
    oracle: Oracle, arrays: Arrays, noisy: Arrays, *, is_edge_case: bool
) -> tuple[list[NDArray[np.bool_]], str]:
    """Masks of the elements that follow from an open result, and the name of the first op that has one."""
    spoiled = oracle.noisy(arrays, spoiling := Spoiling(is_edge_case))
    masks = list(map(_differs, spoiled, noisy))
    if is_edge_case:
        other = oracle.noisy(arrays, Spoiling(is_edge_case, zero=0.0))
        masks = list(map(np.logical_or, masks, map(_differs, other, noisy)))
    return masks, spoiling.first_open


def on_edge_case(oracle: Oracle, arrays: Arrays) -> Expectation:
    """What several ops must give on an edge case: the elements on which all right runs agree.

    A norm is of no use here, since the values may be of any size.
    """
    runs = [oracle.noisy(arrays, Shaking(sign)) for sign in (0, 1, -1)]
    masks, _ = open_results(oracle, arrays, runs[0], is_edge_case=True)
    values, tolerances = oracle.results(arrays), []
    errors = (deviation(own, value) for run in runs for own, value in zip(run, values, strict=True))
    # Where rounding grows without bound, runs that agree on an integer do so by chance.
    is_chaotic = any(error.relative_error > _CHAOS for error in errors)
    with np.errstate(all="ignore"):
        for index, (value, is_open) in enumerate(zip(values, masks, strict=True)):
            general = general_tolerance(value, accumulates=True)
            widened = [accuracy.with_noise(general, value, run[index]) for run in runs]
            scales = [own.scale for own in widened if own.scale is not None]
            scale = sum(
                scales,
                np.where(
                    is_open | (is_chaotic and not is_inexact(value.dtype)), np.float32(np.inf), np.float32(0)
                ),
            )
            tolerances.append(general._replace(atol=max(own.atol for own in widened), scale=scale))
    return Expectation(values, tolerances)


def _differs(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.bool_]:
    differs = np.asarray(first != second)
    return np.asarray(differs & ~(np.isnan(first) & np.isnan(second))) if is_inexact(first.dtype) else differs
