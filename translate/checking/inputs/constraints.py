"""The one table of what each op's inputs may be. Both generators of inputs read it."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo
from numpy.typing import NDArray

from ...ir import element_count, is_set, shape_of, string_attribute
from ...tensors.dtypes import widened
from .indices import Indices, indices_of

Repair = Callable[[NDArray[Any], np.random.Generator], NDArray[Any]]
"""Turns generated values, as many as the operand has, into values that the op can take."""
Role = Literal["data", "count", "index", "initial", "fixed"]
"""What an operand is, from the freest to the strictest. A count is an integer shift or exponent."""


class InputConstraint(NamedTuple):
    """What one operand of an op may be."""

    role: Role = "data"
    domain: tuple[float, float] | None = None
    """A range of floats on which the op is defined and well behaved, if that is not so for all."""
    is_divisor: bool = False
    indices: Indices | None = None
    repair: Repair | None = None

    @property
    def wants_positive(self) -> bool:
        """Whether values around 1 suit it, while those of both signs would not."""
        return self.is_divisor or (self.domain is not None and self.domain[0] < 0.5 and self.domain[1] > 1.5)


FREE = InputConstraint()
_POSITIVE, _COUNT, _FIXED = (
    InputConstraint(domain=(0.05, 8.0)),
    InputConstraint("count"),
    InputConstraint("fixed"),
)
_BY_NAME: dict[str, list[InputConstraint]] = {
    **{name: [_POSITIVE] for name in ("sqrt", "rsqrt", "log", "chlo.lgamma", "chlo.digamma")},
    **{
        f"chlo.{name}": [InputConstraint(domain=(-0.95, 0.95))]
        for name in ("acos", "asin", "atanh", "erf_inv")
    },
    **{name: [FREE, InputConstraint(is_divisor=True)] for name in ("divide", "remainder")},
    **{f"shift_{name}": [FREE, _COUNT] for name in ("left", "right_arithmetic", "right_logical")},
    "log_plus_one": [InputConstraint(domain=(-0.9, 8.0))],
    "chlo.acosh": [InputConstraint(domain=(1.05, 8.0))],
    "power": [_POSITIVE, _COUNT],
    "select_and_scatter": [FREE, FREE, InputConstraint("initial")],
    "dynamic_iota": [_FIXED],
    "dynamic_broadcast_in_dim": [FREE, _FIXED],
    "dynamic_reshape": [FREE, _FIXED],
    "dynamic_gather": [FREE, _FIXED, _FIXED],
    "dynamic_conv": [FREE, FREE, _FIXED],
    "dynamic_pad": [FREE, FREE, _FIXED, _FIXED, _FIXED],
    "real_dynamic_slice": [FREE, _FIXED, _FIXED, _FIXED],
}
_SHAPE_OPERANDS = {"dynamic_iota": 0, "dynamic_reshape": 1, "dynamic_broadcast_in_dim": 1}


def constraints_of(op: ir.Operation) -> dict[int, InputConstraint]:
    """The constraints on an op's operands, by position. An operand without one may be anything."""
    name = op.name.removeprefix("stablehlo.")
    found = dict(enumerate(_BY_NAME.get(name, ())))
    if name in ("reduce", "reduce_window"):
        return dict.fromkeys(range(len(op.results), len(op.operands)), InputConstraint("initial"))
    for position, indices in indices_of(op).items():
        repair = indices.repaired if indices.are_unique or indices.are_sorted else None
        found[position] = InputConstraint("index", indices=indices, repair=repair)
    for position, values in _shape_operands(op, name).items():
        found[position] = InputConstraint("fixed", repair=partial(_exactly, values))
    if repair := _matrix_repair(op, name):
        found[0] = InputConstraint(repair=repair)
    return found


def _matrix_repair(op: ir.Operation, name: str) -> Any:
    target = string_attribute(op, "call_target_name") if name == "custom_call" else ""
    if name == "cholesky" or "potrf" in target:
        return partial(_positive_definite, shape_of(op.operands[0].type))
    if name == "triangular_solve" or "trsm" in target:
        return partial(_solvable, shape_of(op.operands[0].type), is_set(op, "unit_diagonal"))
    if name == "fft" and "IRFFT" in str(op.attributes["fft_type"]):
        lengths = list(ir.DenseI64ArrayAttr(op.attributes["fft_length"]))
        return partial(_spectrum_of_reals, shape_of(op.operands[0].type), lengths)
    return None


def _shape_operands(op: ir.Operation, name: str) -> dict[int, list[int]]:
    """The values that give the result its declared shape."""
    if "dynamic" not in name or element_count(op.result.type) is None:
        return {}
    result = [size or 0 for size in shape_of(op.result.type)]
    if name in _SHAPE_OPERANDS:
        return {_SHAPE_OPERANDS[name]: result}
    zeros, operand = [0] * len(result), shape_of(op.operands[0].type)
    if name == "real_dynamic_slice":
        return {1: zeros, 2: result, 3: [1] * len(result)}
    if name == "dynamic_pad" and None not in operand:
        return {
            2: zeros,
            3: [size - (given or 0) for size, given in zip(result, operand, strict=True)],
            4: zeros,
        }
    if name == "dynamic_gather":
        numbers = _stablehlo.GatherDimensionNumbers(op.attributes["dimension_numbers"])
        spans = (result[axis] for axis in numbers.offset_dims)
        collapsed = (*numbers.collapsed_slice_dims, *numbers.operand_batching_dims)
        return {2: [1 if axis in collapsed else next(spans) for axis in range(len(operand))]}
    return {}


def _exactly(values: list[int], array: NDArray[Any], _: np.random.Generator) -> NDArray[Any]:
    return np.array(values, array.dtype).reshape(array.shape)


def _positive_definite(shape: Any, array: NDArray[Any], _: np.random.Generator) -> NDArray[Any]:
    matrices, size = widened(array).reshape(shape), shape[-1]
    gram = matrices @ matrices.conj().swapaxes(-1, -2)
    gram /= max(float(np.abs(gram).max(initial=0)), 1e-30)
    definite: NDArray[Any] = (gram + gram.conj().swapaxes(-1, -2)) / 2 + np.eye(size)
    return definite.reshape(array.shape).astype(array.dtype)


def _solvable(
    shape: Any, has_unit_diagonal: bool, array: NDArray[Any], _: np.random.Generator
) -> NDArray[Any]:
    """Make a triangular matrix's diagonal outweigh the rest, or a random system's solution overflows."""
    matrices, size = widened(array).reshape(shape), shape[-1]
    matrices = matrices / max(float(np.abs(matrices).max(initial=0)) * size**0.5, 1e-30)
    diagonal = 1 if has_unit_diagonal else 1.5 + np.abs(matrices)
    return np.where(np.eye(size, dtype=bool), diagonal, matrices).reshape(array.shape).astype(array.dtype)


def _spectrum_of_reals(
    shape: Any, lengths: list[int], array: NDArray[Any], _: np.random.Generator
) -> NDArray[Any]:
    """Make an array the spectrum of real numbers. Of any other input, libraries ignore different parts."""
    if not array.size:
        return array
    axes = range(-len(lengths), 0)
    reals = np.fft.irfftn(array.reshape(shape), lengths, axes)
    return np.fft.rfftn(reals, lengths, axes).reshape(array.shape).astype(array.dtype)
