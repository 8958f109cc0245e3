"""How accurate each kind of op must be. The spec sets no bounds, so these are ours: see docs/verdicts.md."""

import math
import re
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo
from numpy.typing import NDArray

from ...core.shared_options import DotPrecision
from ...ir import CONTRACTIONS, dtype_of, element_type_name
from ...ir.ops.contractions import algorithm_of
from ...tensors.comparison.tolerances import (
    FallbackTolerance,
    Tolerance,
    relative_tolerance,
    underflow_tolerance,
)
from ...tensors.dtypes import float_limits, is_inexact, ulp_at, widened
from ...tensors.lazy import blocks
from .subjects import Subject

_F32_EPS = 2.0**-23
_OPERAND_EPS = {"f32": 0.0, "tf32": 2.0**-10, "bf16": 2.0**-7}
_NAMES = {2.0**-7: "bfloat16", 2.0**-10: "float16", _F32_EPS: "float32"}
_LARGEST_ANGLE_FORGIVEN = 256
TIMES_THE_NOISE = 8
AS_ASKED = "what its result_accuracy allows"
_PERIODIC = ("sine", "cosine", "tan", "chlo.tan")


def epsilon(dtype: np.dtype[Any]) -> float:
    return float(float_limits(dtype).eps)


def _wide_epsilon(dtype: np.dtype[Any]) -> float:
    """The epsilon of the type in which hardware works on `dtype`.

    For f64 the reference errs too, so the epsilon counts twice.
    """
    return 2 * epsilon(dtype) if epsilon(dtype) < _F32_EPS else _F32_EPS


def is_narrow(dtype: np.dtype[Any]) -> bool:
    return epsilon(dtype) > _F32_EPS


def arithmetic_tolerance(name: str, dtype: np.dtype[Any]) -> Tolerance:
    steps = (1.5 if name in ("divide", "sqrt") else 1) if is_narrow(dtype) else 8
    return Tolerance(steps * epsilon(dtype), underflow_tolerance(dtype))


def function_tolerance(name: str, expected: NDArray[Any], operand: NDArray[Any] | None) -> Tolerance:
    """The tolerance for a function such as `exp` or `sine`.

    Near a zero of the function, a relative bound alone would be stricter than any library is.
    """
    dtype = expected.dtype
    tolerance = Tolerance(relative_tolerance(dtype), underflow_tolerance(dtype))
    if dtype.kind == "c":
        return tolerance._replace(atol=4 * _wide_epsilon(dtype) if "log" in name else tolerance.atol)
    if name in _PERIODIC and operand is not None:
        # As if the angle were a few steps off, which is what a quick reduction of its range does.
        angle = np.minimum(np.abs(np.nan_to_num(operand.astype(np.float32))), _LARGEST_ANGLE_FORGIVEN)
        slope = 1 + np.square(np.nan_to_num(expected.astype(np.float32))) if "tan" in name else 1
        return tolerance._replace(
            per_scale=4 * _wide_epsilon(dtype), scale=angle * slope, scale_is="the angle"
        )
    if name == "logistic":
        # Backends often compute the logistic as (1 + tanh(x / 2)) / 2.
        return tolerance._replace(atol=max(epsilon(dtype) / 2, 2 * _wide_epsilon(dtype)))
    return (
        tolerance._replace(atol=max(tolerance.atol, 4 * _wide_epsilon(dtype))) if name == "log" else tolerance
    )


def product_tolerance(terms: int, dtype: np.dtype[Any]) -> Tolerance:
    return Tolerance(min(0.5, (4 + terms) * epsilon(dtype)), underflow_tolerance(dtype))


def fft_tolerance(expected: NDArray[Any], lengths: list[int]) -> Tolerance:
    """The tolerance for an FFT. Each result depends on all inputs, so its error follows their common size."""
    axes = tuple(range(-len(lengths), 0))
    scale = np.sqrt(np.mean(np.abs(expected.astype(np.complex128)) ** 2, axes, keepdims=True))
    per_scale = (64 + 4 * math.sqrt(math.prod(lengths))) * _wide_epsilon(expected.dtype)
    return Tolerance(per_scale, underflow_tolerance(expected.dtype), per_scale, scale, "the root mean square")


def sum_error(subject: Subject, dtype: np.dtype[Any]) -> float:
    """The error of a sum in any order, in f32 or wider, as a share of the sum of its terms' magnitudes."""
    return (4 + math.sqrt(subject.terms)) * _wide_epsilon(dtype)


def sum_drift(subject: Subject, dtype: np.dtype[Any]) -> float:
    """The relative error of a sum whose terms have one sign, and all round the same way."""
    return subject.terms / 4 * _wide_epsilon(dtype)


def sum_tolerance(subject: Subject, dtype: np.dtype[Any], sizes: NDArray[Any]) -> Tolerance:
    """The tolerance for a sum. `sizes` has the sum of the magnitudes of each element's terms."""
    rtol = epsilon(dtype) + sum_drift(subject, dtype)
    # Each term can underflow.
    atol = underflow_tolerance(dtype) * (subject.terms if float_limits(dtype).minexp < -100 else 1)
    return Tolerance(rtol, atol, sum_error(subject, dtype), sizes)


def with_spread(tolerance: Tolerance, terms: int, squares: NDArray[Any]) -> Tolerance:
    """Add a `spread` to a tolerance. `squares` has the sum of each element's squared terms."""
    assert tolerance.scale is not None
    # At worst every term is off by two steps. But the errors are as good as random, and mostly cancel.
    likely = 3 * np.maximum(np.sqrt(squares), tolerance.scale / math.sqrt(terms))
    return tolerance._replace(spread=np.fmin(2 * tolerance.scale, likely))


def with_narrow_steps(tolerance: Tolerance, terms: int, eps: float, operand_eps: float) -> Tolerance:
    """Allow a sum in a narrow float to round its terms, and with a remark, every partial sum."""
    per_term = max(eps, operand_eps)
    rtol = tolerance.rtol + 2 * per_term
    stepwise = _stepwise(rtol, tolerance.per_scale + 2 * per_term + math.sqrt(terms) / 4 * eps, terms, eps)
    return tolerance._replace(rtol=rtol, per_spread=per_term, excuses=(stepwise,))


def in_any_order(tolerance: Tolerance, terms: int, dtype: np.dtype[Any]) -> Tolerance:
    """Allow a reduction with a body of its own to go term by term. The evaluator's tree drifts far less."""
    if not is_inexact(dtype) or not is_narrow(dtype):
        return tolerance
    return tolerance._replace(
        excuses=(_stepwise(tolerance.rtol, tolerance.per_scale, terms, epsilon(dtype)),)
    )


def _stepwise(rtol: float, per_scale: float, terms: int, eps: float) -> FallbackTolerance:
    narrow = _NAMES.get(eps, "a narrow float")
    reason = f"it is only as accurate as a sum that is rounded to {narrow} at each step, as the spec allows"
    return FallbackTolerance(min(1.0, rtol + terms / 4 * eps), per_scale, 0, reason, True)


def with_rounded_operands(tolerance: Tolerance, subject: Subject, precision: DotPrecision) -> Tolerance:
    """Widen a tolerance for a dot that may round its operands."""
    allowed, fallbacks = operand_step(subject.op, precision), []
    lower: DotPrecision
    for lower in ("tf32", "bf16"):
        if (step := operand_step(subject.op, lower)) > allowed:
            reason = f"that fits a dot computed in {lower}, which --dot-precision={lower} allows"
            fallbacks.append(
                FallbackTolerance(tolerance.rtol + 2 * step, tolerance.per_scale, step, reason, False)
            )
    return tolerance._replace(rtol=tolerance.rtol + 2 * allowed, per_spread=allowed, excuses=tuple(fallbacks))


def with_noise(
    tolerance: Tolerance, truth: NDArray[Any], noisy: NDArray[Any], times: float = TIMES_THE_NOISE
) -> Tolerance:
    """Allow for what rounding alone does. `noisy` is the reference's result, rounded after each op."""
    flat, other = truth.reshape(-1), noisy.reshape(-1)
    is_open, noise = np.zeros(truth.size, bool), 0.0
    for block in blocks(truth.size):
        wanted, found = widened(flat[block]), widened(other[block])
        # An integer, or an overflow, that rounding alone changes cannot be judged.
        is_open[block] = found != wanted
        if is_inexact(truth.dtype):
            error = np.abs(found - wanted)
            is_open[block] &= ~np.isfinite(error) & ~(np.isnan(found) & np.isnan(wanted))
            # The errors of large values are covered by `rtol`, and must not forgive the small ones.
            is_telling = np.isfinite(error) & (error * TIMES_THE_NOISE > tolerance.rtol * np.abs(wanted))
            noise = max(noise, float(error.max(initial=0, where=is_telling)))
    scale = (
        np.where(is_open, np.float32(np.inf), np.float32(0)).reshape(truth.shape) if is_open.any() else None
    )
    return tolerance._replace(atol=tolerance.atol + times * noise, scale=scale)


def operand_step(op: ir.Operation, precision: DotPrecision) -> float:
    """The epsilon of the type to which a dot may round its operands; 0 if it may not."""
    if op.name not in CONTRACTIONS:
        return 0.0
    if algorithm := algorithm_of(op):
        step, dtype = 2.0 ** -min(algorithm.operand_bits), dtype_of(op.operands[0].type)
        return step if is_inexact(dtype) and step > epsilon(dtype) else 0.0
    asked = set(re.findall(r"DEFAULT|HIGHEST|HIGH", str(op.attributes.get("precision_config")))) or {
        "DEFAULT"
    }
    if "f32" not in element_type_name(op.operands[0].type) or asked == {"HIGHEST"}:
        return 0.0
    return (
        _OPERAND_EPS[precision] if "DEFAULT" in asked else min(_OPERAND_EPS[precision], _OPERAND_EPS["tf32"])
    )


def sum_step(op: ir.Operation, dtype: np.dtype[Any]) -> float:
    """The epsilon of the type to which a sum of `dtype` may round at each step, if that is a narrow one."""
    own, algorithm = epsilon(dtype), algorithm_of(op) if op.name in CONTRACTIONS else None
    asked = 2.0**-algorithm.sum_bits if algorithm else own
    return max(asked, own) if asked > own or is_narrow(dtype) else 0.0


def asked_error(op: ir.Operation, expected: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any] | None:
    """The error that an op's `result_accuracy` allows each element. Meeting one of its bounds will do."""
    if (asked := bounds_of(op)) is None:
        return None
    sizes = np.nan_to_num(np.abs(widened(expected)), posinf=0)
    steps = ulp_at(sizes, dtype)
    # The expected values are themselves rounded.
    return np.asarray(np.maximum(np.maximum(asked.atol, asked.rtol * sizes), asked.ulps * steps) + steps / 2)


def bounds_of(op: ir.Operation) -> Any:
    """An op's `result_accuracy`, if that has an `atol`, an `rtol` and `ulps` to be held to; else None."""
    if "result_accuracy" not in op.attributes:
        return None
    asked = _stablehlo.ResultAccuracyAttr(op.attributes["result_accuracy"])
    return asked if "TOLERANCE" in str(asked.mode) else None
