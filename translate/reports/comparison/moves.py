"""Decides whether an error or a time has moved beyond its noise."""

import math
import re
from typing import NamedTuple

from stablehlo_translate.schemas import report_pb2

from ...core.units import duration
from ..results import has_failed

_Errors = report_pb2.Result | report_pb2.Run

_ERROR_FACTOR = 4
"""The factor by which an error must move. Another order of summing, or polynomial, moves it by less."""
_MANTISSA_BITS = {"f64": 52, "f32": 23, "tf32": 10, "f16": 10, "bf16": 7}
_TIMER_NOISE = 10e-6
"""The seconds by which any time may vary. Waking a thread takes about this, and differs between processes."""


class Move(NamedTuple):
    before: float
    after: float
    detail: str


def moved_error(old: _Errors, new: _Errors, element_type: str) -> Move | None:
    """How the error of a result or a run moved; None if it stayed within its noise.

    Both errors must move: the relative one alone jumps with any result that lies near zero.
    """
    # A mismatch without a figure is one of NaNs, infinities or types.
    before, after = (
        own.max_abs_error if own.HasField("max_abs_error") else math.inf if has_failed(own) else None
        for own in (old, new)
    )
    if before is None or after is None or max(before, after) <= _ERROR_FACTOR * min(before, after):
        return None
    less, more = (old, new) if before < after else (new, old)
    least = _ERROR_FACTOR * max(less.max_rel_error, _rounding_of(element_type))
    # An element that should be zero has no relative error.
    if (
        math.isfinite(before + after)
        and more.max_rel_error <= least
        and (more.max_rel_error or not has_failed(more))
    ):
        return None
    return Move(
        before, after, f"the largest error of {_figure(before, '.2g')} became {_figure(after, '.2g')}"
    )


def moved_step_error(old: report_pb2.Step, new: report_pb2.Step) -> Move | None:
    if not (old.HasField("isolated") and new.HasField("isolated")):
        return None
    before, after = (
        math.inf if step.isolated.not_finite > step.noise.not_finite else step.isolated.relative_error
        for step in (old, new)
    )
    noise = max(old.noise.relative_error, new.noise.relative_error)
    if max(before, after) <= _ERROR_FACTOR * max(min(before, after), noise):
        return None
    figures = _figure(before, ".1e"), _figure(after, ".1e")
    return Move(before, after, f"the relative error of {figures[0]} became {figures[1]}; noise {noise:.1e}")


def _figure(error: float, form: str) -> str:
    return format(error, form) if math.isfinite(error) else "NaN/inf"


def moved_time(old: report_pb2.Result, new: report_pb2.Result, margin: float) -> Move | None:
    """How a time moved; None unless each round of one side is slower than all of the other by the margin."""
    if not (old.run_seconds > 0 and new.run_seconds > 0):
        return None
    before, after = old.run_seconds, new.run_seconds
    fast, slow = ([*result.round_seconds, result.run_seconds] for result in (old, new))
    if after < before:
        fast, slow = slow, fast
    if min(slow) <= max(fast) * (1 + margin) + _TIMER_NOISE:
        return None
    ratio = max(before, after) / min(before, after)
    how = "slower" if after > before else "faster"
    return Move(before, after, f"{duration(before)} became {duration(after)}, {ratio:.3g} times {how}")


def _rounding_of(element_type: str) -> float:
    """The relative step between two neighbouring values of the type; 0 for integers."""
    name = element_type.removeprefix("complex<").removesuffix(">")
    narrow = re.match(r"f\d+E\d+M(\d+)", name)
    bits = int(narrow[1]) if narrow else _MANTISSA_BITS.get(name)
    return 0.0 if bits is None else 2.0**-bits
