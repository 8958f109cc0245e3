"""Compares a backend's results with the expected ones, in blocks, so that no wider copy is ever whole."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...core.shared_options import ToleranceOptions
from ..dtypes import Arrays, float_limits, is_inexact, ulp_at
from ..lazy import blocks
from .correlation import Correlation
from .mistakes import ErrorMap, Mistakes, WrongElement
from .tolerances import Tolerance, general_tolerance, underflow_tolerance

_LARGEST = float(np.finfo(np.float64).max)


class Comparison(NamedTuple):
    """The result of `compare`: whether the arrays agree, and how far apart they are."""

    problem: str = ""
    """What is wrong; empty if the arrays agree."""
    max_abs_error: float | None = None
    """The largest difference. This and the next two are None where a NaN or an infinity differs."""
    max_rel_error: float | None = None
    """The largest difference relative to the expected value."""
    pcc: float | None = None
    """The lowest correlation of an array with the expected one."""
    judged: int = 0
    """How many elements had to be right."""
    result: int = 0
    """The index of the first result that is wrong, which `worst` and `error_map` are about."""
    worst: tuple[WrongElement, ...] = ()
    """The elements that are furthest off."""
    error_map: ErrorMap | None = None
    """Where in the array the wrong elements lie."""
    excuse: str = ""
    """Why a result passes although it is less accurate than we ask; empty if none is."""


def compare(
    actual: Arrays,
    expected: Arrays,
    options: ToleranceOptions | None = None,
    tolerances: Sequence[Tolerance] | None = None,
    *,
    names: Sequence[str] = (),
) -> Comparison:
    """Compare a program's results with the expected ones, array by array.

    `options` may override the tolerances, which by default suit the type and the size of the values.
    `names` are what messages call the results.
    """
    actual, options = list(map(np.asarray, actual)), options or ToleranceOptions()
    if problem := wrong_signature(actual, expected):
        return Comparison(problem)
    tolerances = list(map(general_tolerance, expected)) if tolerances is None else tolerances
    if options.ulps is not None:
        tolerances = list(map(_for_ulps, tolerances, expected))
    if tolerances and (first := tolerances[0]).ties is not None:
        actual, expected = (
            _ties_in_order(arrays, first.ties, first.tie_axis) for arrays in (actual, expected)
        )
    with np.errstate(all="ignore"):
        results = [
            _compare_with_fallbacks(*triple, options)
            for triple in zip(actual, expected, tolerances, strict=True)
        ]
    return merge_comparisons(
        [
            one._replace(problem=one.problem and f"{one.problem} ({result_name(index, names)})", result=index)
            for index, one in enumerate(results)
        ]
    )


def result_name(index: int, names: Sequence[str]) -> str:
    return "".join(names[index : index + 1]) or f"result {index}"


def wrong_signature(actual: Arrays, expected: Arrays) -> str:
    """How two lists of arrays differ in number, types or shapes; empty if they do not."""
    if len(actual) != len(expected):
        return f"wrong number of results: expected {len(expected)}, found {len(actual)}"
    for index, (found, wanted) in enumerate(zip(actual, expected, strict=True)):
        if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
            types = [f"{array.dtype}{list(array.shape)}" for array in (wanted, found)]
            return f"wrong type: expected {types[0]}, found {types[1]} (result {index})"
    return ""


def merge_comparisons(comparisons: Sequence[Comparison]) -> Comparison:
    """Combine comparisons into one, which has the first problem and the worst figures of all."""
    merged = next((one for one in comparisons if one.problem), Comparison())
    excuse = next((one.excuse for one in comparisons if one.excuse), "")
    merged = merged._replace(judged=sum(one.judged for one in comparisons), excuse=excuse)
    if any(one.problem and one.max_abs_error is None for one in comparisons):
        return merged._replace(max_abs_error=None, max_rel_error=None, pcc=None)
    return merged._replace(
        max_abs_error=max(
            (one.max_abs_error for one in comparisons if one.max_abs_error is not None), default=None
        ),
        max_rel_error=max(
            (one.max_rel_error for one in comparisons if one.max_rel_error is not None), default=None
        ),
        pcc=min((one.pcc for one in comparisons if one.pcc is not None), default=None),
    )


def largest_ulps(found: NDArray[Any], expected: NDArray[Any], tolerance: Tolerance) -> float | None:
    """The largest error in units in the last place, of the finite elements that are judged; None if none is.

    A subnormal that was flushed to zero counts as right.
    """
    largest, flat, wanted = -1.0, found.reshape(-1), expected.reshape(-1)
    scales = np.broadcast_to(0 if tolerance.scale is None else tolerance.scale, expected.shape).reshape(-1)
    for block in blocks(wanted.size):
        with np.errstate(all="ignore"):
            error, magnitude, *_ = _measure(flat[block], wanted[block], Tolerance(), Correlation())
            is_flushed = np.maximum(error, magnitude) <= underflow_tolerance(expected.dtype)
            ulps = np.where(is_flushed, 0, error) / ulp_at(magnitude, expected.dtype)
        counts = np.isfinite(flat[block]) & np.isfinite(wanted[block]) & np.isfinite(scales[block])
        largest = max(largest, float(ulps.max(initial=-1, where=counts)))
    return min(largest, _LARGEST) if largest >= 0 else None


def _for_ulps(tolerance: Tolerance, expected: NDArray[Any]) -> Tolerance:
    """What `--ulps` leaves of a tolerance: which elements are open, and which may swap places."""
    if not is_inexact(expected.dtype):
        return tolerance
    return tolerance._replace(rtol=0.0, atol=0.0, per_scale=0.0, per_spread=0.0, excuses=())


def _ties_in_order(arrays: Arrays, ties: NDArray[Any], axis: int) -> list[NDArray[Any]]:
    """Puts each run of ties in one fixed order, moving the elements of all the arrays together."""
    order = np.lexsort([*(array.real.astype(np.float64) for array in arrays), ties], axis)
    return [np.take_along_axis(array, order, axis) for array in arrays]


class _Block(NamedTuple):
    """The comparison of one block of elements, as flat arrays with an entry for each element."""

    error: NDArray[Any]
    """The absolute difference; zero where either side is not finite."""
    magnitude: NDArray[Any]
    special: NDArray[np.bool_]
    """Where a NaN does not meet a NaN, or an infinity the same one."""
    zero_differs: NDArray[np.bool_]


def _compare_with_fallbacks(
    actual: NDArray[Any], expected: NDArray[Any], tolerance: Tolerance, options: ToleranceOptions
) -> Comparison:
    strict = _compare(actual, expected, tolerance, options)
    for fallback in tolerance.excuses if strict.error_map else ():
        wider = tolerance._replace(
            rtol=fallback.rtol, per_scale=fallback.per_scale, per_spread=fallback.per_spread
        )
        lenient = _compare(actual, expected, wider, options)
        if not lenient.problem:
            if fallback.is_legal:
                return lenient._replace(excuse=fallback.reason)
            return strict._replace(problem=f"{strict.problem}; {fallback.reason}")
    return strict


def _compare(
    actual: NDArray[Any], expected: NDArray[Any], tolerance: Tolerance, options: ToleranceOptions
) -> Comparison:
    if not expected.size:
        return Comparison()
    is_float = is_inexact(expected.dtype)
    if is_float and options.atol is not None:
        tolerance = tolerance._replace(atol=options.atol, per_scale=0.0, per_spread=0.0, signed_zeros=False)
    if is_float and options.rtol is not None:
        tolerance = tolerance._replace(rtol=options.rtol)
    found, wanted = actual.reshape(-1), expected.reshape(-1)
    scales = None if tolerance.scale is None else np.broadcast_to(tolerance.scale, expected.shape).reshape(-1)
    if _are_identical(found, wanted):
        judged = wanted.size if scales is None else int(np.count_nonzero(np.isfinite(scales)))
        varies = any((wanted[block] != wanted[0]).any() for block in blocks(wanted.size))
        return Comparison("", 0.0, 0.0, 1.0 if varies else None, judged) if judged else Comparison()

    mistakes, correlation = Mistakes(actual, expected), Correlation()
    judged = specials = zeros = 0
    largest_error = largest_relative = 0.0
    for block in blocks(wanted.size):
        positions, pair = np.arange(block.start, block.stop), (found[block], wanted[block])
        scale = np.zeros(positions.size) if scales is None else scales[block].astype(np.float64)
        if not (is_judged := np.isfinite(scale)).all():
            positions, scale, pair = (
                positions[is_judged],
                scale[is_judged],
                (pair[0][is_judged], pair[1][is_judged]),
            )
        error, magnitude, special, zero_differs = _measure(*pair, tolerance, correlation)
        allowed = tolerance.atol + tolerance.rtol * magnitude + tolerance.per_scale * scale
        if is_float and options.ulps:
            allowed += options.ulps * ulp_at(magnitude, expected.dtype)
        if is_float and options.ulps is not None:
            # A subnormal may be flushed to zero.
            allowed = np.where(
                magnitude < (tiny := underflow_tolerance(expected.dtype)), allowed + tiny, allowed
            )
        if tolerance.per_spread and tolerance.spread is not None:
            allowed += tolerance.per_spread * tolerance.spread.reshape(-1)[positions]
        # Floats cannot hold every difference of 64-bit integers.
        beyond = error > allowed if is_float or tolerance.atol else pair[0] != pair[1]
        wrong = np.flatnonzero(beyond | special | zero_differs)
        mistakes.add(
            positions[wrong],
            np.where(special[wrong], np.inf, error[wrong]),
            np.where(special[wrong], 0, allowed[wrong]),
        )
        judged, specials, zeros = (
            judged + positions.size,
            specials + special.sum(),
            zeros + zero_differs.sum(),
        )
        largest_error = max(largest_error, error.max(initial=0))
        largest_relative = max(largest_relative, (error / magnitude).max(initial=0, where=magnitude > 0))

    if not judged:
        return Comparison()
    pcc = correlation.value
    measured = Comparison(
        "", min(float(largest_error), _LARGEST), min(float(largest_relative), _LARGEST), pcc, judged
    )
    if not mistakes.count:
        is_low = options.pcc is not None and pcc is not None and pcc < options.pcc
        return (
            measured._replace(problem=f"correlation too low: {pcc:.8g} is below {options.pcc}")
            if is_low
            else measured
        )
    if specials:
        measured, kind = Comparison(judged=judged), "NaN or infinity differs"
        kind += ", and other values too" if specials + zeros < mistakes.count else ""
    else:
        kind = "the sign of zero differs" if zeros == mistakes.count else "values differ"
    problem = f"{kind}: {mistakes.described()}"
    return measured._replace(problem=problem, worst=mistakes.worst(), error_map=mistakes.map())


def _are_identical(found: NDArray[Any], wanted: NDArray[Any]) -> bool:
    pairs = ((found[block], wanted[block]) for block in blocks(wanted.size))
    return all(first.tobytes() == second.tobytes() for first, second in pairs)


def _measure(
    found: NDArray[Any], wanted: NDArray[Any], tolerance: Tolerance, correlation: Correlation
) -> _Block:
    parts = 2 if wanted.dtype.kind == "c" else 1
    a, e = (
        array.astype(np.complex128 if parts == 2 else np.float64).view(np.float64)
        for array in (found, wanted)
    )
    special = zero_differs = np.zeros(a.size, bool)
    if tolerance.signed_zeros:
        zero_differs = (a == 0) & (e == 0) & (np.signbit(a) != np.signbit(e))
    if (finite := np.isfinite(a) & np.isfinite(e)).all():
        correlation.add(a, e)
    else:
        correlation.add(a[finite], e[finite])
        special = ~finite & (a != e) & ~(np.isnan(a) & np.isnan(e))
        if tolerance.rtol:
            # At the end of the range, an error that is allowed can tip a value over into infinity.
            limit = float(float_limits(wanted.dtype).max) / (1 + min(tolerance.rtol, 0.01))
            special &= np.isinf(e) | (np.clip(a, -limit, limit) != np.clip(e, -limit, limit))
        a, e = np.where(finite, a, 0), np.where(finite, e, 0)
    measures = _Block(np.abs(a - e), np.abs(e), special, zero_differs)
    # A complex number is judged by its larger part.
    return measures if parts == 1 else _Block(*(measure.reshape(-1, 2).max(axis=1) for measure in measures))
