"""The tolerance of a sum, which follows from the sizes of its terms."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.shared_options import DotPrecision
from ...evaluator.evaluation import Mode, Op
from ...evaluator.numbers import convert, native
from ...tensors import Tolerance
from ...tensors.dtypes import Arrays, float_limits, kind_of
from ...tensors.lazy import blocks
from . import accuracy
from .subjects import as_subject


def _measuring_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if kind_of(dtype) == "integer" or dtype in (np.float64, np.complex128):
        return np.dtype(np.float64)
    return dtype if kind_of(dtype) == "bool" else np.dtype(np.float32)


def of_magnitudes(
    op: Op, operands: Arrays, function: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray
) -> NDArray[Any]:
    """What a sum or a product gives, in floats, for a function of the magnitudes of its operands."""
    process, summed = replace(op.process, mode=Mode(_measuring_type, lambda _: None)), as_subject(op).summed
    op = replace(op, process=process)

    def measured(operand: NDArray[Any]) -> NDArray[Any]:
        as_float = operand if operand.dtype.kind == "c" else convert(operand, op.working(operand.dtype))
        return convert(function(np.abs(as_float)), op.working(operand.dtype))

    changed = [measured(own) if position in summed else own for position, own in enumerate(operands)]
    return np.asarray(process.apply(op, changed)[0], order="C")


def sum_tolerance(op: Op, operands: Arrays, precision: DotPrecision) -> Tolerance:
    """The tolerance for a sum of floats."""
    subject, dtype, sizes = as_subject(op), op.dtype, of_magnitudes(op, operands)
    terms, limits = [operands[position] for position in subject.summed], float_limits(dtype)
    # Whether a partial sum overflows depends on the order. NaNs and infinities among the terms do not.
    if not (is_safe := sizes <= float(limits.max)).all():
        is_finite = all(np.isfinite(operand).all() for operand in terms)
        sizes = np.where(is_safe, sizes, np.where(np.isfinite(sizes) | is_finite, np.inf, 0)).astype(
            sizes.dtype
        )
    tolerance, step = accuracy.sum_tolerance(subject, dtype, sizes), accuracy.sum_step(subject.op, dtype)
    # No narrow type rounds a sum of few small whole numbers.
    if sizes.max(initial=0) <= 2 / (step or float(limits.eps)) and all(map(_holds_small_integers, terms)):
        return tolerance
    if not (step or accuracy.operand_step(subject.op, "bf16")):
        return tolerance
    tolerance = accuracy.with_spread(tolerance, subject.terms, of_magnitudes(op, operands, np.square))
    if not step:
        return accuracy.with_rounded_operands(tolerance, subject, precision)
    counts = of_magnitudes(op, operands, lambda magnitudes: magnitudes != 0)
    rounded_operands = accuracy.operand_step(subject.op, precision)
    return accuracy.with_narrow_steps(tolerance, int(counts.max(initial=1)), step, rounded_operands)


def _holds_small_integers(array: NDArray[Any]) -> bool:
    parts = (array.flat[block] for block in (slice(64), *blocks(array.size)))
    return array.dtype.kind != "c" and all(
        np.isin(convert(part, native(part.dtype)), (-2, -1, 0, 1, 2)).all() for part in parts
    )
