"""Runs that are right in another way. What differs between two of them cannot be held against a backend.

Each class here watches a run of the evaluator, and changes the results of its ops.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo
from numpy.typing import NDArray

from ...core.diagnostics import TranslateError
from ...core.op_classes import CONTROL_FLOW
from ...evaluator.evaluation import Op
from ...evaluator.numbers import convert, native
from ...evaluator.ops.indexing import scatter_targets
from ...ir import dtype_of
from ...tensors.comparison.tolerances import relative_tolerance, underflow_tolerance
from ...tensors.dtypes import Arrays, float_limits, is_inexact, kind_of, ulp_at, widened, without_subnormals
from ..inputs.constraints import constraints_of
from . import accuracy
from .choices import has_choice
from .open_results import open_mask, tie_runs
from .subjects import Subject, as_subject

_MOST_OPS = 20_000
"""How many ops a run may take in which a loop's bound may have become anything."""
_SHAKE = 16
"""By how many steps of f32 or f64 an op's results are shaken. A narrow type's are shaken by one."""
_NEED_FINITE_VALUES = ("fft", "cholesky", "triangular_solve", "batch_norm")
"""Where a NaN spreads in these depends on the algorithm."""


class UnfitInputsError(TranslateError):
    """The inputs make a program do what it must not, or run for too long."""


def watched(op: Op, results: Sequence[Any]) -> Subject | None:
    """The op, if it computes arrays itself and is not part of a reducer."""
    is_outside = op.once(
        "is outside", lambda own: getattr(own.parent, "name", "") in (*CONTROL_FLOW, "func.func")
    )
    is_plain = op.written.operands and results and all(isinstance(own, np.ndarray) for own in results)
    return as_subject(op) if is_outside and is_plain else None


@dataclass
class Approximating:
    """Makes each op as inexact as the program or `--ulps` allows, where that is more than we do."""

    ulps: float | None
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def __call__(self, op: Op, operands: Sequence[Any], results: list[Any]) -> list[Any]:
        subject = watched(op, results)
        if subject and subject.name == "batch_norm_training":
            # Compilers take the variance as the mean of the squares less the square of the mean.
            lost = accuracy.epsilon(op.dtype) * np.nan_to_num(np.square(widened(results[1])), posinf=0)
            return [*results[:2], op.rounded(widened(results[2]) + lost, 2)]
        if (
            subject is None
            or kind_of(op.dtype) != "float"
            or (error := self._error(subject, results[0])) is None
        ):
            return results
        return [op.rounded(widened(results[0]) + error * self.random.uniform(-1, 1, results[0].shape))]

    def _error(self, subject: Subject, value: NDArray[Any]) -> NDArray[Any] | None:
        if subject.kind == "sum" and (step := accuracy.sum_step(subject.op, value.dtype)) > accuracy.epsilon(
            value.dtype
        ):
            sizes = np.nan_to_num(np.abs(widened(value)), posinf=0)
            return np.asarray(step * np.sqrt(subject.terms * np.square(sizes).sum() / max(1, value.size)) / 2)
        if not subject.is_function or (self.ulps is None and not accuracy.bounds_of(subject.op)):
            return None
        sizes = np.nan_to_num(np.abs(widened(value)), posinf=0)
        error = (
            accuracy.asked_error(subject.op, value, value.dtype)
            if self.ulps is None
            else self.ulps * ulp_at(sizes, value.dtype)
        )
        assert error is not None
        return (
            error
            if (error > relative_tolerance(value.dtype) * sizes + underflow_tolerance(value.dtype)).any()
            else None
        )


@dataclass
class Shaking:
    """Moves each result that was rounded a little, to show what a backend's own rounding can tip over."""

    sign: int
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def __call__(self, op: Op, operands: Sequence[Any], results: list[Any]) -> list[Any]:
        _limit(op)
        subject = watched(op, results)
        if subject is None or not _rounds(subject, op):
            return results
        step = accuracy.epsilon(op.dtype) * (1 if accuracy.is_narrow(op.dtype) else _SHAKE)
        return (
            _moved(op, results, self.sign * max(step, _drift(subject)), self.random) if self.sign else results
        )


@dataclass
class Drifting:
    """Moves the result of each long sum as far as adding its terms one by one can."""

    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def __call__(self, op: Op, operands: Sequence[Any], results: list[Any]) -> list[Any]:
        subject = watched(op, results)
        return _moved(op, results, _drift(subject), self.random) if subject and _drift(subject) else results


def is_long_sum(op: ir.Operation) -> bool:
    return bool(len(op.results) and len(op.operands) and _drift(Subject(op, [], [])))


def _drift(subject: Subject) -> float:
    """The relative error of a sum whose terms all round the same way, if that is more than a function's."""
    if (
        subject.kind != "sum"
        or subject.name == "scatter"
        or not is_inexact(dtype := dtype_of(subject.op.result.type))
    ):
        return 0.0
    return drift if (drift := accuracy.sum_drift(subject, dtype)) > relative_tolerance(dtype) else 0.0


def _moved(op: Op, results: list[Any], share: float, random: np.random.Generator) -> list[Any]:
    value = convert(results[0], native(op.dtype))
    return [op.rounded(value * (1 + share * random.choice([-1, 1], value.shape))), *results[1:]]


@dataclass
class Spoiling:
    """Gives other values wherever the result of an op is open."""

    is_edge_case: bool
    """Whether we made the inputs. Then an overflow is open too, and they must keep each op's promises."""
    wraps: bool = True
    """Whether unsigned integers must wrap around."""
    zero: float = -0.0
    """What a zero becomes where its sign is open. To flip each sign would not do: two flips cancel."""
    first_open: str = ""
    """The name of the first op that had such a result."""

    def __call__(self, op: Op, operands: Sequence[Any], results: list[Any]) -> list[Any]:
        _limit(op)
        if (subject := watched(op, results)) is None or not all(
            isinstance(own, np.ndarray) for own in operands
        ):
            return results
        if self.is_edge_case and _is_forbidden(op, subject, operands):
            raise UnfitInputsError(f"'{subject.op.name}' must not be given these values")
        is_open = open_mask(op, operands, results[0], wraps=self.wraps) | _is_unordered(
            op, subject, operands, results
        )
        if self.is_edge_case and _rounds(subject, op):
            is_open = is_open | _is_beyond_the_range(subject, operands, results[0])
        if self.is_edge_case and subject.name.startswith(_NEED_FINITE_VALUES):
            is_open = is_open | (not all(np.isfinite(own).all() for own in (*operands, *results)))
        if is_open.any():
            self.first_open = self.first_open or subject.op.name
            results = [np.where(is_open, _other_than(own), own) for own in results]
        if self.is_edge_case and kind_of(op.dtype) == "float" and _may_change_zeros(subject):
            value = without_subnormals(np.asarray(results[0], order="C"))
            results = [np.where(value == 0, np.array(self.zero).astype(value.dtype), value), *results[1:]]
        return results


def _limit(op: Op) -> None:
    if op.process.ops_run > _MOST_OPS:
        raise UnfitInputsError("it runs for too long")


def _rounds(subject: Subject, op: Op) -> bool:
    return (
        is_inexact(op.dtype)
        and subject.kind in ("arithmetic", "function", "sum", "product")
        and subject.name != "convert"
    )


def _may_change_zeros(subject: Subject) -> bool:
    """Whether an op may give a zero of either sign. A compiler may find that its operand is a constant."""
    return subject.name != "convert" and (subject.kind != "exact" or not subject.keeps_signs_of_zeros)


def _other_than(value: NDArray[Any]) -> NDArray[Any]:
    if is_inexact(value.dtype):
        return np.where(np.isnan(value), 1, np.nan).astype(value.dtype)
    return convert(~convert(value, native(value.dtype)), value.dtype)


def _is_unordered(op: Op, subject: Subject, operands: Arrays, results: Arrays) -> NDArray[np.bool_]:
    """Where an op meets ties that it may break as it likes, or NaNs that it cannot order."""
    if subject.name not in ("sort", "chlo.top_k") and subject.combiner not in ("pick", "other"):
        return np.array(False)
    has_nans = any(is_inexact(own.dtype) and np.isnan(own).any() for own in operands)
    if has_nans and (not subject.orders_nans or subject.name == "chlo.top_k"):
        return np.array(True)
    if has_choice(subject.op):
        return np.asarray((np.diff(np.sort(widened(operands[0])), axis=-1) == 0).any(-1, keepdims=True))
    if subject.name != "sort" or len(results) == 1 or (runs := tie_runs(op, results)) is None:
        return np.array(False)
    axis = op.integer("dimension", -1)
    return np.asarray(
        (np.diff(runs, axis=axis, prepend=-1) == 0) | (np.diff(runs, axis=axis, append=-1) == 0)
    )


def _is_beyond_the_range(subject: Subject, operands: Arrays, value: NDArray[Any]) -> NDArray[np.bool_]:
    """Where an op overflows, or nearly. A compiler may regroup the ops around it so that it does not."""
    if "conv" in subject.name and not np.isfinite(operands[1]).all():
        # A backend may or may not multiply such a kernel with the padding.
        return np.array(True)
    is_large = np.abs(convert(value, native(value.dtype))) > float(float_limits(value.dtype).max) / 4
    if not is_large.any():
        return np.array(False)
    if subject.is_elementwise:
        return np.asarray(
            is_large & np.logical_and.reduce([np.isfinite(own) & (own != 0) for own in operands])
        )
    return np.asarray(is_large & all(np.isfinite(own).all() for own in operands))


def _is_forbidden(op: Op, subject: Subject, operands: Arrays) -> bool:
    """Whether the operands break what the op promises of its indices, or may make a processor trap."""
    if subject.name in ("divide", "remainder") and kind_of(op.dtype) == "integer":
        return bool(open_mask(op, operands, operands[0], wraps=True).any())
    if subject.name == "scatter":
        count = len(operands) // 2
        targets = scatter_targets(op, operands[0].shape, operands[count], operands[count + 1].shape)
        axes = tuple(
            op.numbers("scatter_dimension_numbers", _stablehlo.ScatterDimensionNumbers).update_window_dims
        )
        is_inside = targets.reshape(operands[count + 1].shape) >= 0
        # The spec fixes what half a window does, but few backends follow it, and that would hide all else.
        if (is_inside.any(axes) != is_inside.all(axes)).any():
            return True
    return any(
        own.indices is not None and not own.indices.are_kept_by(operands[position])
        for position, own in constraints_of(subject.op).items()
    )
