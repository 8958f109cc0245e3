"""The inputs that an op met in a run of the model, and which of them are worth keeping."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...tensors.dtypes import Arrays, kind_of, magnitude_bits, widened
from ...tensors.lazy import blocks

Occurrences = Literal["first", "extremes", "all"]


class Extent(NamedTuple):
    """How extreme some arguments are."""

    largest: float = 0.0
    """The largest finite magnitude in any of them."""
    smallest: float = np.inf
    """The largest magnitude in the argument whose values are smallest, leaving out any that is all zeros."""
    not_finite: int = 0


class Sample(NamedTuple):
    """The inputs that an op met at one occurrence."""

    path: Path
    """An .npz of the arguments."""
    occurrence: int | None
    """The index among the bundle's occurrences; None if the values do not follow from the model's inputs."""
    extent: Extent = Extent()
    """How extreme the values are."""


def in_iterations(path: Path, iterations: Sequence[int]) -> Path:
    """The file for an occurrence's inputs in an iteration of each loop around it, outermost first."""
    return path.with_stem("@".join(map(str, [path.stem, *iterations]))) if any(iterations) else path


def iterations_of(sample: Sample) -> tuple[int, ...]:
    """Empty for the first of all."""
    return tuple(map(int, sample.path.stem.split("@")[1:]))


def chosen_samples(samples: Sequence[Sample], which: Occurrences) -> list[Sample]:
    """The samples to keep, in the model's order. Generated ones count only while there are no others."""
    real = sorted(
        (sample for sample in samples if sample.occurrence is not None),
        key=lambda sample: sample.occurrence or 0,
    )
    if not real or which == "first":
        return list(real or samples)[:1]
    # Of equal ones, max and min give the first.
    extremes = (
        real[0],
        max(real, key=lambda sample: sample.extent.largest),
        min(real, key=lambda sample: sample.extent.smallest),
        max(real, key=lambda sample: sample.extent.not_finite),
    )
    return real if which == "all" else [sample for sample in real if sample in extremes]


def keep_chosen(samples: Sequence[Sample], which: Occurrences) -> list[Sample]:
    """Return the `chosen_samples`, and delete the files of the others."""
    chosen = chosen_samples(samples, which)
    for sample in set(samples).difference(chosen):
        sample.path.unlink(missing_ok=True)
    return chosen


def extent_of(arrays: Arrays) -> Extent:
    numbers = [array.reshape(-1) for array in arrays if kind_of(array.dtype) != "bool"]
    measured = [[_measure(array[block]) for block in blocks(array.size)] for array in numbers]
    peaks = [max(peak for peak, _ in parts) for parts in measured if parts]
    not_finite = sum(count for parts in measured for _, count in parts)
    return Extent(max(peaks, default=0.0), min(filter(None, peaks), default=np.inf), not_finite)


def _measure(values: NDArray[Any]) -> tuple[float, int]:
    """The largest finite magnitude, and how many values are not finite."""
    if kind_of(values.dtype) == "float" and values.itemsize > 1:
        peak = float(magnitude_bits(values).max(keepdims=True).view(values.dtype)[0])
        if np.isfinite(peak):
            return peak, 0
    magnitudes = np.abs(widened(values) * 1.0)
    is_finite = np.isfinite(magnitudes)
    return float(magnitudes.max(initial=0, where=is_finite)), int(np.count_nonzero(~is_finite))
