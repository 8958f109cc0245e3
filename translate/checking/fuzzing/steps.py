"""Evaluates a step, and turns down one whose results a backend that is right need not give."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core.diagnostics import TranslateError
from ...core.op_classes import CONTRACTIONS, CONTROL_FLOW
from ...evaluator.evaluation import WIDE, Evaluator, Mode, Op
from ...execution.boundary import result_types
from ...tensors import is_inexact, widened
from ...tensors.dtypes import Arrays, float_limits
from ..truth.accuracy import epsilon
from ..truth.liberties import Spoiling, UnfitInputsError, watched
from ..truth.subjects import Subject
from .programs import RandomOp, RandomTensor

_LARGEST, _SMALLEST = 1e6, 1e-12
"""Between these sizes, no regrouping of a few ops leaves the range of f32."""
_JUMPING = (
    *("atan2", "bitcast_convert", "ceil", "floor", "reduce_precision", "remainder", "round_nearest_afz"),
    *("round_nearest_even", "select_and_scatter", "sign", "sort"),
)
"""The ops on floats whose results can change by much when an operand changes by little."""
_JUMPING_IF_COMPLEX = ("cbrt", "log", "log_plus_one", "power", "rsqrt", "sqrt", "clamp", "maximum", "minimum")
"""They have a branch cut, or choose by the real part alone."""


def evaluate(step: RandomOp, *, may_be_special: bool) -> bool:
    """Give a step its results. Returns whether it is fit; with `may_be_special`, NaNs and infinities are."""
    evaluator, watch = Evaluator(step.module), _Watch()
    arrays, is_given_rounded = (
        [own.array for own in step.operands],
        any(own.is_rounded for own in step.operands),
    )
    try:
        results = evaluator.run(arrays, Mode(watch=watch))
        is_rounded = is_given_rounded or watch.approximates
        if watch.computes and not is_rounded:
            pairs = zip(results, evaluator.run(arrays, WIDE), strict=True)
            is_rounded = not all(np.array_equal(widened(own), wide, equal_nan=True) for own, wide in pairs)
    except TranslateError:
        return False
    if watch.jumps and (is_given_rounded or (is_rounded and watch.computes > 1)):
        return False
    step.results = [
        RandomTensor(
            type_, np.asarray(array, order="C"), step=step, is_rounded=is_rounded and is_inexact(array.dtype)
        )
        for type_, array in zip(result_types(step.module), results, strict=True)
    ]
    return all(_is_in_range(array, may_be_special) for array in results)


def _is_in_range(array: Any, may_be_special: bool) -> bool:
    if not is_inexact(array.dtype):
        return True
    sizes = np.abs(widened(array))
    is_finite = np.isfinite(sizes)
    sizes = sizes[is_finite & (sizes != 0)]
    smallest = max(_SMALLEST, float(float_limits(array.dtype).smallest_normal) * (array.itemsize > 1))
    is_ordinary = is_finite.all() or (may_be_special and is_finite.any())
    return bool(is_ordinary and ((sizes >= smallest) & (sizes <= _LARGEST)).all())


@dataclass
class _Watch:
    """Stops a run at the first result that is open, and notes what its ops do to floats."""

    spoiling: Spoiling = field(default_factory=lambda: Spoiling(is_edge_case=True, wraps=False))
    computes: int = 0
    approximates: bool = False
    jumps: bool = False

    def __call__(self, op: Op, operands: Sequence[Any], results: list[Any]) -> list[Any]:
        self.spoiling(op, operands, results)
        if self.spoiling.first_open:
            raise UnfitInputsError("the spec leaves a result open")
        subject = watched(op, results)
        if subject and subject.op.name not in CONTROL_FLOW and all(hasattr(own, "dtype") for own in operands):
            if subject.kind != "exact" and _may_drift(subject, op):
                raise UnfitInputsError("rounding at each step may ruin a long sum")
            is_jump = _jumps(subject, operands, results)
            self.jumps |= is_jump
            if is_inexact(op.dtype) and subject.kind != "exact":
                self.computes += 1
                self.approximates |= _approximates(subject, op)
            else:
                self.computes += is_jump
        return results


def _jumps(subject: Subject, operands: Arrays, results: Arrays) -> bool:
    if not is_inexact(operands[0].dtype):
        return False
    if subject.name in _JUMPING_IF_COMPLEX and operands[0].dtype.kind == "c":
        return True
    is_narrowing = subject.name == "convert" and results[0].itemsize <= operands[0].itemsize
    return is_narrowing or subject.name in _JUMPING or not all(is_inexact(own.dtype) for own in results)


def _may_drift(subject: Subject, op: Op) -> bool:
    return is_inexact(op.dtype) and subject.terms > 1 and subject.terms * epsilon(op.dtype) > 0.25


def _approximates(subject: Subject, op: Op) -> bool:
    """Whether a backend may round the result even where the type can hold the true one."""
    is_narrow_sum = subject.kind in ("sum", "product") and op.dtype.itemsize < 4
    return subject.is_function or subject.kind == "other" or subject.op.name in CONTRACTIONS or is_narrow_sum
