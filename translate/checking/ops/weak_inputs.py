"""What a run can prove: whether its data would show a wrong kernel, and how strictly it is judged."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.shared_options import ToleranceOptions
from ...tensors import Tolerance, is_inexact
from ...tensors.dtypes import Arrays
from ..judge import Criteria
from ..truth.accuracy import AS_ASKED

_MOST_SAMPLED = 1 << 16


def has_constant_input(arrays: Arrays) -> bool:
    """Whether an input has one value everywhere, such as a bias of zeros, or a mask that is all true."""
    return any(array.size > 1 and _is_constant(array) for array in arrays)


def why_it_proves_little(arrays: Arrays, criteria: Criteria) -> str:
    """Why a case would not show a wrong kernel; empty if some result would."""
    reasons = [
        _why(arrays, *pair)
        for pair in zip(criteria.values, criteria.elementwise, strict=True)
        if pair[0].size
    ]
    return reasons[0] if arrays and reasons and all(reasons) else ""


def tolerance_in_words(criteria: Criteria, options: ToleranceOptions) -> str:
    if (
        criteria.tolerances is None
        and criteria.rounding
        and replace(options, ulps=None) == ToleranceOptions()
    ):
        return "a few times the noise of rounding"
    floats = [
        tolerance
        for value, tolerance in zip(criteria.values, criteria.elementwise, strict=True)
        if is_inexact(value.dtype)
    ]
    if not floats:
        return "within 1" if any(tolerance.atol for tolerance in criteria.elementwise) else "exact"
    tolerance = floats[0]
    if options.ulps is not None and criteria.takes_ulps:
        return ", ".join(
            f"{name} {value:.4g}"
            for name in ("ulps", "rtol", "atol")
            if (value := getattr(options, name)) is not None
        )
    if tolerance.scale_is == AS_ASKED and options.atol is None:
        return AS_ASKED
    rtol = tolerance.rtol if options.rtol is None else options.rtol
    if options.atol is not None:
        return f"rtol {rtol:.2g}, atol {options.atol:.2g}"
    if not rtol:
        return "exact"
    if tolerance.per_spread:
        return f"rtol {rtol:.2g}, and terms rounded by {tolerance.per_spread:.2g}"
    if tolerance.per_scale:
        return f"rtol {rtol:.2g}, and {tolerance.per_scale:.2g} of {tolerance.scale_is}"
    return f"rtol {rtol:.2g}" + (f", atol {tolerance.atol:.2g}" if tolerance.atol > 1e-30 else "")


def _why(arrays: Arrays, value: NDArray[Any], tolerance: Tolerance) -> str:
    sample = _sample(value)
    is_judged = np.ones(sample.size, bool)
    if tolerance.scale is not None:
        is_judged = np.isfinite(_sample(np.broadcast_to(tolerance.scale, value.shape)))
    if not is_judged.any():
        return "the spec leaves its results open"
    if is_inexact(value.dtype) and np.mean(np.isnan(sample[is_judged])) > 0.5:
        return "its expected results are mostly NaN"
    if value.size == 1 or all(array.size == 1 for array in arrays):
        # Such results cannot vary, and need only be what a kernel would not give by default.
        is_blank = is_inexact(value.dtype) and not (np.isfinite(sample) & (sample != 0)).any()
        return "its expected results are zero or infinite" if is_blank else ""
    return "its expected results are all the same" if _is_constant(value) else ""


def _sample(array: NDArray[Any]) -> NDArray[Any]:
    return array.flat[:: max(1, array.size // _MOST_SAMPLED) | 1]


def _is_constant(array: NDArray[Any]) -> bool:
    first = array.flat[0]
    return bool((_sample(array) == first).all() and (array == first).all())
