"""The one judge. Every command asks it whether results are right; docs/verdicts.md gives its rules."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.shared_options import ToleranceOptions
from ..execution.trials import Verdict
from ..tensors import (
    Comparison,
    Deviation,
    Tolerance,
    compare,
    deviation,
    float_limits,
    general_tolerance,
    is_inexact,
    worst_deviation,
)
from ..tensors.comparison.elements import largest_ulps, result_name, wrong_signature
from ..tensors.comparison.tolerances import ALL_OPEN
from ..tensors.dtypes import Arrays
from .inputs.probes import can_be_probed
from .truth import accuracy
from .truth.choices import Choice, choice_of
from .truth.leeway import on_edge_case
from .truth.oracle import Oracle

_NOISE_DOMINATES = "rounding or overflow in its own types ruins its results on any backend"

_TIMES_THE_NOISE = 3
_TIMES_FAINT_NOISE, _MOST_FOR_FAINT_NOISE = 128, 1e-4
"""The larger multiple of faint noise that is allowed, and the most error that this may permit.

In f32 a backend's own functions and order of adding matter more than rounding does.
"""
_MOST_NOISE = 0.25
"""The relative noise above which nothing can be judged, since a result of zeros would nearly pass."""
_FEWEST_FOR_A_CORRELATION = 3
"""The correlation of two numbers is always 1 or -1."""


class Rounding:
    """What rounding alone does: the true results in wider floats, and those when each op rounds."""

    def __init__(self, truth: Arrays, noisy: Arrays) -> None:
        self.noisy = noisy
        with np.errstate(over="ignore"):
            self.values = [wide.astype(own.dtype) for wide, own in zip(truth, noisy, strict=True)]
            """The true results in the program's types."""
        # Where the truth is beyond the program's type, an infinity is the right result.
        self.truth = [
            np.where(np.isinf(near), near, wide) if is_inexact(near.dtype) and np.isinf(near).any() else wide
            for near, wide in zip(self.values, truth, strict=True)
        ]

    @cached_property
    def noises(self) -> list[Deviation]:
        return self.errors(self.noisy)

    @property
    def noise_dominates(self) -> bool:
        """Whether it ruins every float result, so that no backend can be told right or wrong."""
        pairs = zip(self.noises, self.noisy, strict=True)
        floats = [noise for noise, own in pairs if is_inexact(own.dtype) and own.size]
        return bool(floats) and all(
            noise.relative_error > _MOST_NOISE or noise.not_finite for noise in floats
        )

    def errors(self, found: Arrays) -> list[Deviation]:
        return list(map(deviation, found, self.truth))

    def figures(self, found: Arrays) -> tuple[Deviation, Deviation]:
        """The worst error of some results, and the worst noise."""
        return worst_deviation(self.errors(found)), worst_deviation(self.noises)


class Criteria(NamedTuple):
    """What the results of one run are held against."""

    values: Arrays
    tolerances: Sequence[Tolerance] | None = None
    """Those that suit one op. Without them the `rounding` decides, or else the types and the sizes do."""
    rounding: Rounding | None = None
    why_open: str = ""
    """Why any results are right, if they are."""
    noise_factor: float = 1
    """How many times noisier than one rounding the backend's dots were measured to be."""
    takes_ulps: bool = True
    """Whether `--ulps` applies. Of a program, it does only to one elementwise op that rounds."""
    is_function: bool = False
    """Whether the largest error is also to be measured in ULPs."""
    choice: Choice | None = None
    names: Sequence[str] = ()
    """What the framework calls each result; empty for one that has no name."""

    @property
    def elementwise(self) -> Sequence[Tolerance]:
        return list(map(general_tolerance, self.values)) if self.tolerances is None else self.tolerances


class Judgement(NamedTuple):
    verdict: Verdict
    figures: tuple[Deviation, Deviation] | None = None
    """The error and the noise, if that was measured: of the result that fails, or else the worst of each."""


def criteria_for(
    oracle: Oracle,
    arrays: Arrays,
    rounding: Rounding | None = None,
    *,
    is_from_model: bool = True,
    signed_zeros: bool = False,
) -> Criteria:
    """The criteria for an oracle's module on these arguments. A known `rounding` saves runs."""
    if oracle.subject is None and oracle.can_be_widened and not oracle.is_random:
        rounding = rounding or Rounding(oracle.unrounded(arrays), oracle.noisy(arrays))
        return Criteria(rounding.values, None, rounding, takes_ulps=False)
    known = rounding.values if rounding and oracle.subject is None else None
    expectation = oracle.expect(arrays, is_from_model=is_from_model, signed_zeros=signed_zeros, values=known)
    why_open = "the spec leaves its random bits to the backend" if oracle.is_random else ""
    if (subject := oracle.subject) is None:
        return Criteria(*expectation, rounding, why_open, takes_ulps=False)
    return Criteria(
        *expectation,
        rounding,
        why_open,
        takes_ulps=subject.is_elementwise and subject.kind in ("arithmetic", "function"),
        is_function=subject.is_function,
        choice=choice_of(subject, lambda position: oracle.operand(position, arrays)),
    )


def criteria_on_edge_case(oracle: Oracle, arrays: Arrays, edge_case: str) -> Criteria:
    """The criteria for arguments of our own making. Raises `UnfitInputsError` if they cannot be used."""
    if can_be_probed(oracle):
        return criteria_for(oracle, arrays, is_from_model=False, signed_zeros=edge_case == "zeros")
    return Criteria(*on_edge_case(oracle, arrays), takes_ulps=False)


def judge(found: Arrays, criteria: Criteria, options: ToleranceOptions) -> Judgement:
    """Say whether results are right: PASSED, MISMATCH, or SKIPPED if nothing can be told."""
    if problem := wrong_signature(found, criteria.values):
        return Judgement(Verdict("MISMATCH", problem, Comparison(problem)))
    options = options if criteria.takes_ulps else replace(options, ulps=None)
    if criteria.choice:
        criteria = criteria._replace(values=criteria.choice(found, criteria.values))
    rounding = criteria.rounding
    errors = rounding.errors(found) if rounding else []
    figures = (worst_deviation(errors), worst_deviation(rounding.noises)) if rounding else None
    if criteria.why_open:
        return Judgement(Verdict("SKIPPED", criteria.why_open), figures)
    if rounding is None or criteria.tolerances is not None or options != ToleranceOptions():
        comparison = _compare_to_tolerances(found, criteria, options)
    elif rounding.noise_dominates:
        return Judgement(Verdict("SKIPPED", _NOISE_DOMINATES), figures)
    else:
        comparison = _compare_to_noise(found, errors, rounding, 1, criteria.names)
        if comparison.problem and (factor := criteria.noise_factor) > 1:
            excuse = f"the backend rounds partial sums, which is legal but {factor:.0f} times as noisy"
            lenient = _compare_to_noise(found, errors, rounding, factor, criteria.names)
            comparison = comparison if lenient.problem else lenient._replace(excuse=excuse)
    ulps = (
        largest_ulps(found[0], criteria.values[0], criteria.elementwise[0]) if criteria.is_function else None
    )
    if comparison.problem:
        # Of the result that the message is about, so that a table shows the same figure.
        figures = (errors[comparison.result], rounding.noises[comparison.result]) if rounding else None
        return Judgement(Verdict("MISMATCH", comparison.problem, comparison, ulps=ulps), figures)
    if not comparison.judged and any(array.size for array in found):
        return Judgement(
            Verdict("SKIPPED", "it ran, but the spec leaves all of its results to the backend"), figures
        )
    return Judgement(Verdict("PASSED", comparison=comparison, ulps=ulps), figures)


def why_beyond_noise(
    error: Deviation, noise: Deviation, result: NDArray[Any], noise_factor: float = 1
) -> str:
    """Why rounding does not explain the error of a result; empty if it does."""
    if error.not_finite > _TIMES_THE_NOISE * noise.not_finite:
        return f"NaN or infinity differs in {error.not_finite:,} of {result.size:,} elements"
    if not is_inexact(result.dtype):
        is_wrong = error.typical_error > _TIMES_THE_NOISE * noise.typical_error
        return (
            f"{round(error.typical_error * result.size):,} of {result.size:,} integers differ"
            if is_wrong
            else ""
        )
    for what, found, expected in (("relative", error[0], noise[0]), ("typical", error[1], noise[1])):
        level = _noise_level(expected, result) * noise_factor
        if found > _times_allowed(level, result) * level:
            return f"its {what} error is {found:.2g}, where rounding gives {expected:.2g}"
    return ""


def _noise_level(noise: float, result: NDArray[Any]) -> float:
    return max(noise, float(float_limits(result.dtype).eps) / 4)


def _times_allowed(level: float, result: NDArray[Any]) -> float:
    # The noise of a few elements is a matter of luck.
    times = _TIMES_THE_NOISE * (1 + 4 / math.sqrt(max(1, result.size)))
    return max(times, min(_TIMES_FAINT_NOISE, _MOST_FOR_FAINT_NOISE / level))


def _compare_to_noise(
    found: Arrays, errors: Sequence[Deviation], rounding: Rounding, factor: float, names: Sequence[str]
) -> Comparison:
    """Judge each result as a whole, and then each element, since a norm hides a few wrong ones."""
    tolerances, problem, failing = [], "", 0
    results = zip(rounding.values, rounding.noisy, errors, rounding.noises, strict=True)
    for index, (value, noisy, error, noise) in enumerate(results):
        coarse = _as_computed(value, noisy) if noise.relative_error else value
        if not problem and (reason := why_beyond_noise(error, noise, coarse, factor)):
            problem, failing = f"{reason} ({result_name(index, names)})", index
        if noise.not_finite or (noise.typical_error and not is_inexact(value.dtype)):
            # Rounding flips some elements, and on a backend it may flip others.
            tolerances.append(ALL_OPEN)
        elif is_inexact(value.dtype):
            times = _times_allowed(_noise_level(noise.relative_error, coarse) * factor, value) * factor
            with np.errstate(all="ignore"):
                tolerances.append(
                    accuracy.with_noise(general_tolerance(coarse), value, noisy, _TIMES_THE_NOISE * times)
                )
        else:
            tolerances.append(Tolerance())
    comparison = compare(found, rounding.values, None, tolerances, names=names)
    if problem and failing != comparison.result:
        comparison = comparison._replace(result=failing, worst=(), error_map=None)
    return comparison._replace(
        problem=problem or comparison.problem, judged=sum(array.size for array in found)
    )


def _as_computed(value: NDArray[Any], noisy: NDArray[Any]) -> NDArray[Any]:
    """An f64 result in f32, if it was computed in that. The noise of a few elements may be small by luck."""
    narrow = {"float64": np.float32, "complex128": np.complex64}.get(value.dtype.name)
    with np.errstate(over="ignore"):
        was_widened = narrow and np.array_equal(noisy.astype(narrow), noisy, equal_nan=True)
        return value.astype(narrow) if was_widened else value


def _compare_to_tolerances(found: Arrays, criteria: Criteria, options: ToleranceOptions) -> Comparison:
    values, tolerances = criteria.values, criteria.elementwise
    if (
        options.pcc is None
        or (options.rtol, options.ulps) != (None, None)
        or options.atol not in (None, math.inf)
    ):
        return compare(found, values, options, tolerances, names=criteria.names)
    # A correlation alone decides, but only for the results that have one.
    options = ToleranceOptions(pcc=options.pcc)
    if not (strict := compare(found, values, options, tolerances)).problem:
        return strict
    lenient = compare(
        found, values, options, list(map(_by_correlation, found, values, tolerances)), names=criteria.names
    )
    return (
        lenient
        if lenient.problem
        else lenient._replace(excuse="--pcc alone decides, and the values correlate")
    )


def _by_correlation(found: NDArray[Any], value: NDArray[Any], tolerance: Tolerance) -> Tolerance:
    measured = compare([found], [value], None, [tolerance])
    has_one = measured.pcc is not None and measured.judged >= _FEWEST_FOR_A_CORRELATION
    return (
        tolerance._replace(atol=math.inf, signed_zeros=False)
        if has_one and is_inexact(value.dtype)
        else tolerance
    )
