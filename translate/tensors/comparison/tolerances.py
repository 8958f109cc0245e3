"""How far a result may lie from the expected one."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..dtypes import float_limits, is_inexact

_RELATIVE = {"float64": 1e-9, "float32": 1e-4, "float16": 2**-8, "bfloat16": 2**-5}
_MOST_SAMPLES = 100_000


class Tolerance(NamedTuple):
    """How far each element of a result may be from the expected one.

    An element may be off by `atol + rtol * |expected| + per_scale * scale + per_spread * spread`.
    """

    rtol: float = 0.0
    atol: float = 0.0
    per_scale: float = 0.0
    scale: NDArray[Any] | None = None
    """A size for each element, such as that of a sum's terms. Where it is infinite, any value is right."""
    scale_is: str = "the size of its terms"
    """What a message calls `scale`."""
    per_spread: float = 0.0
    spread: NDArray[Any] | None = None
    """For a dot: each element's error from rounding the operands, over the step of that rounding."""
    signed_zeros: bool = False
    """Whether -0 and +0 count as different."""
    ties: NDArray[Any] | None = None
    """For a sort: a number for each element. Neighbours along `tie_axis` that share one may swap places."""
    tie_axis: int = 0
    excuses: tuple["FallbackTolerance", ...] = ()
    """Looser tolerances, each with its reason, to try in order if the result does not meet this one."""


ALL_OPEN = Tolerance(scale=np.array(np.inf, np.float32))
"""Any value is right."""


class FallbackTolerance(NamedTuple):
    """A known reason for a larger error: the factors of a wider tolerance, and what to tell the user."""

    rtol: float
    per_scale: float
    per_spread: float
    reason: str
    is_legal: bool
    """Whether a result that it covers passes."""


def relative_tolerance(dtype: np.dtype[Any]) -> float:
    """The relative error allowed in a function such as `exp`, whose accuracy the spec leaves open."""
    limits = float_limits(dtype)
    return _RELATIVE.get(limits.dtype.name, float(limits.eps))


def underflow_tolerance(dtype: np.dtype[Any]) -> float:
    """The absolute error allowed near zero, since many backends flush subnormal results to zero."""
    limits = float_limits(dtype)
    return float(limits.smallest_normal if limits.bits >= 8 else limits.smallest_subnormal)


def general_tolerance(expected: NDArray[Any], *, accumulates: bool = False) -> Tolerance:
    """The tolerance for a result of which only the expected values are known, and not the op.

    `accumulates` says that large terms cancel in the result.
    """
    if not is_inexact(expected.dtype):
        return Tolerance()
    sample = np.abs(expected.flat[:: max(1, expected.size // _MOST_SAMPLES) | 1].astype(np.complex128))
    sample = sample[np.isfinite(sample) & (sample > 0)]
    typical, rtol = float(np.median(sample)) if sample.size else 0.0, relative_tolerance(expected.dtype)
    # Most of a tensor may be a mask such as -1e9, which must not forgive the rest.
    atol = rtol * (typical if accumulates else min(typical, 1.0))
    return Tolerance(rtol, max(atol, underflow_tolerance(expected.dtype)))
