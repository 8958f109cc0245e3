"""Decides whether an error or a time has moved beyond its noise."""

import re
from typing import NamedTuple

from stablehlo_translate.schemas import report_pb2

from ...core.units import duration

_ERROR_FACTOR = 4
"""The factor by which an error must move. Another order of summing, or polynomial, moves it by less."""
_MANTISSA_BITS = {"f64": 52, "f32": 23, "tf32": 10, "f16": 10, "bf16": 7}
_TIMER_NOISE = 10e-6
"""The seconds by which any time may vary. Waking a thread takes about this, and differs between processes."""


class Move(NamedTuple):
    before: float
    after: float
    detail: str


def moved_error(old: report_pb2.Result, new: report_pb2.Result) -> Move | None:
    """How a result's error moved; None if it stayed within its noise.

    Both errors must move: the relative one alone jumps with any result that lies near zero.
    """
    if not (old.HasField("max_abs_error") and new.HasField("max_abs_error")):
        return None
    less, more = sorted((old, new), key=lambda result: result.max_abs_error)
    if more.max_abs_error <= _ERROR_FACTOR * less.max_abs_error:
        return None
    if more.max_rel_error <= _ERROR_FACTOR * max(less.max_rel_error, _rounding_of(new.element_type)):
        return None
    before, after = old.max_abs_error, new.max_abs_error
    return Move(before, after, f"the largest error of {before:.2g} became {after:.2g}")


def moved_step_error(old: report_pb2.Step, new: report_pb2.Step) -> Move | None:
    if not (old.HasField("isolated") and new.HasField("isolated")):
        return None
    before, after = old.isolated.relative_error, new.isolated.relative_error
    noise = max(old.noise.relative_error, new.noise.relative_error)
    if max(before, after) <= _ERROR_FACTOR * max(min(before, after), noise):
        return None
    return Move(before, after, f"the relative error of {before:.1e} became {after:.1e}; noise {noise:.1e}")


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
