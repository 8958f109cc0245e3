"""Says what a module must give for some inputs: the true results, and how far each element may be off."""

import re
from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from ...core.diagnostics import TranslateError
from ...core.shared_options import DotPrecision
from ...execution.boundary import argument_types
from ...execution.capabilities import why_not_alone
from ...execution.runner import Runner
from ...ir import constant_value, copy_module, dtype_of, is_set, shape_of, to_numpy, verify, walk, working_on
from ...lowering.types.wide_floats import wider_type
from ...tensors import Tolerance
from ...tensors.comparison.tolerances import ALL_OPEN, general_tolerance, underflow_tolerance
from ...tensors.dtypes import Arrays, float_limits, integer_range, is_inexact, kind_of
from ...tensors.lazy import blocks
from . import accuracy, variants
from .open_results import may_be_open, open_elements
from .subjects import Subject, subject_of

_IDENTITIES = {"add": 0, "multiply": 1, "xor": 0}
_LINEAR_ALGEBRA = re.compile(r"solve|cholesky|custom_call")


class Expectation(NamedTuple):
    """The results that a module must give for some inputs, and how far each may be off."""

    values: list[NDArray[Any]]
    tolerances: list[Tolerance]


class Oracle:
    """Says which results a module must give, and how far each may be off.

    It asks the reference backend, through `runner`. Oracles with equal keys share their executables. Each
    method raises `TranslateError` if the reference cannot run the module.
    """

    def __init__(
        self, module: ir.Module, runner: Runner, key: Hashable, precision: DotPrecision = "f32"
    ) -> None:
        self.module = module
        self._runner, self._key, self._precision = runner, key, precision
        self._variants: set[Hashable] = set()

    @cached_property
    def subject(self) -> Subject | None:
        """The module's one op, or None where `subject_of` finds none, as in a module of several ops."""
        return subject_of(self.module)

    def results(self, arrays: Arrays) -> list[NDArray[Any]]:
        """The right results for these arguments, in the module's own types.

        If the op rounds and the reference has wider floats, they are computed in those and rounded once.
        """
        if self._needs_widening:
            for f32 in (True, False):
                try:
                    return self._run(
                        ("wide", f32), partial(variants.widened_copy, self.module, f32=f32), arrays
                    )
                except TranslateError:
                    pass
        run = partial(self._run, "plain", partial(copy_module, self.module))
        if self.subject and self.subject.combiner in ("maximum", "minimum"):
            return _with_nans(run, arrays, np.inf if self.subject.combiner == "maximum" else -np.inf)
        return run(arrays)

    def unrounded(self, arrays: Arrays, wide: Collection[int] = ()) -> list[NDArray[Any]]:
        """The results in wider floats, not rounded back.

        The arguments at `wide` may be in those types too.
        """
        if self.can_be_widened:
            with working_on(self.module):
                types = [
                    wider_type(type_) if index in wide else type_
                    for index, type_ in enumerate(argument_types(self.module))
                ]
            make = partial(variants.widened_copy, self.module, wide_inputs=wide)
            with suppress(TranslateError):
                return self._run(("unrounded", *wide), make, _as_types(arrays, types))
        return self.results(_as_types(arrays, argument_types(self.module)))

    def noisy(self, arrays: Arrays) -> list[NDArray[Any]]:
        """The results when each op rounds to the program's own types."""
        if self.can_be_widened:
            with suppress(TranslateError):
                return self._run(
                    "noisy", partial(variants.rounding_copy, self.module, self._precision), arrays
                )
        return self._run("plain", partial(copy_module, self.module), arrays)

    @property
    def is_random(self) -> bool:
        """Whether the module generates random bits, so that any values count as right."""
        return "stablehlo.rng_bit_generator" in self._op_names

    def expect(
        self, arrays: Arrays, *, is_from_model: bool, signed_zeros: bool = False, values: Arrays | None = None
    ) -> Expectation:
        """The right results (`values`, if they are known), each with a tolerance that suits the op."""
        values = self.results(arrays) if values is None else list(values)
        with working_on(self.module), np.errstate(all="ignore"):
            if self.is_random:
                return Expectation(values, [ALL_OPEN] * len(values))
            if (subject := self.subject) is None or (subject.kind == "other" and subject.name != "fft"):
                tolerances = self._by_noise(arrays, values)
            else:
                tolerances = [self._by_kind(subject, arrays, value) for value in values]
            if subject is None:
                return Expectation(values, tolerances)
            if subject.name == "sort":
                tolerances[0] = self._with_ties(subject, arrays, tolerances[0])
            if signed_zeros and _keeps_signs_of_zeros(subject):
                tolerances = [tolerance._replace(signed_zeros=True) for tolerance in tolerances]
            is_open = self._open(subject, arrays, values, wraps=is_from_model)
            return Expectation(values, [_except(tolerance, is_open) for tolerance in tolerances])

    def operand(self, position: int, arrays: Arrays) -> NDArray[Any]:
        """The value of one of the subject's operands."""
        assert self.subject is not None
        if (argument := self.subject.arguments[position]) is not None:
            return arrays[argument]
        if (attribute := constant_value(self.subject.op.operands[position])) is not None:
            return to_numpy(attribute)
        return self._run(
            ("operand", position), partial(variants.constant_operands, self.module, [position]), arrays
        )[0]

    def forget(self) -> None:
        """Free the executables that were compiled for this oracle."""
        for variant in self._variants:
            self._runner.forget((self._key, variant))

    @cached_property
    def _op_names(self) -> set[str]:
        return {op.name for op in walk(self.module.operation)}

    @cached_property
    def _is_quantized(self) -> bool:
        values = (value for op in walk(self.module.operation) for value in (*op.operands, *op.results))
        return any("!quant" in str(type_) for type_ in {value.type for value in values})

    @cached_property
    def can_be_widened(self) -> bool:
        return not self._is_quantized and not any(name.startswith("sdy.") for name in self._op_names)

    @cached_property
    def _needs_widening(self) -> bool:
        if (subject := self.subject) is None:
            return self.can_be_widened
        if subject.kind == "other":
            return subject.name != "custom_call"
        # A conversion rounds once as it is. Through a wider type it could round twice.
        return (
            subject.kind != "exact"
            and subject.name != "convert"
            and is_inexact(dtype_of(subject.op.results[0].type))
        )

    def _run(self, variant: Hashable, make: Callable[[], ir.Module], arrays: Arrays) -> list[NDArray[Any]]:
        def runnable() -> ir.Module:
            with working_on(self.module):
                if reason := why_not_alone(self.module):
                    raise TranslateError(reason)
                module = make()
                verify(module, "cannot derive a module for the reference")
                return module

        self._variants.add(variant)
        return list(map(np.asarray, self._runner.compiled((self._key, variant), runnable)(arrays)))

    def _by_kind(self, subject: Subject, arrays: Arrays, value: NDArray[Any]) -> Tolerance:
        dtype = value.dtype
        if subject.kind == "sum" and kind_of(dtype) != "bool":
            return self._of_sum(subject, arrays, dtype)
        if not is_inexact(dtype):
            return Tolerance()
        if subject.name == "fft":
            return accuracy.fft_tolerance(
                value, list(ir.DenseI64ArrayAttr(subject.op.attributes["fft_length"]))
            )
        if subject.kind == "product":
            return accuracy.product_tolerance(subject.terms, dtype)
        if subject.kind == "function" or (
            subject.kind == "arithmetic" and dtype.kind == "c" and subject.name in ("divide", "sqrt")
        ):
            return accuracy.function_tolerance(subject.name, value, self.operand(0, arrays))
        if subject.kind == "exact":
            return Tolerance(atol=underflow_tolerance(dtype) if dtype.itemsize > 1 else 0)
        tolerance = accuracy.arithmetic_tolerance(subject.name, dtype)
        if subject.name == "remainder":
            dividend = np.nan_to_num(np.abs(self.operand(0, arrays).astype(np.float64)), posinf=0)
            return tolerance._replace(per_scale=tolerance.rtol, scale=dividend, scale_is="the dividend")
        return tolerance

    def _of_sum(self, subject: Subject, arrays: Arrays, dtype: np.dtype[Any]) -> Tolerance:
        summed = summed_operands(subject)
        measure = partial(self._run, "sizes", partial(variants.term_sizes, self.module, summed))
        (sizes,) = measure(arrays)
        if not is_inexact(dtype):
            return _except(Tolerance(), sizes >= integer_range(dtype)[1])
        operands, limits = [self.operand(position, arrays) for position in summed], float_limits(dtype)
        # Whether a partial sum overflows depends on the order. NaNs and infinities among the terms do not.
        if not (is_safe := sizes <= float(limits.max)).all():
            is_finite = all(np.isfinite(operand).all() for operand in operands)
            sizes = np.where(is_safe, sizes, np.where(np.isfinite(sizes) | is_finite, np.inf, 0)).astype(
                sizes.dtype
            )
        tolerance = accuracy.sum_tolerance(subject, dtype, sizes)
        # No narrow type rounds a sum of few small whole numbers.
        if sizes.max(initial=0) <= 2 / float(limits.eps) and all(map(_holds_small_integers, operands)):
            return tolerance
        is_narrow = accuracy.is_narrow(dtype)
        if not (is_narrow or accuracy.operand_step(subject.op, "bf16")):
            return tolerance
        varying = {
            subject.arguments[position] for position in summed if position not in subject.initial_values
        }

        def measure_of(function: Callable[[NDArray[Any]], NDArray[Any]]) -> NDArray[Any] | None:
            """The same sum, of a function of each operand."""
            if None in varying or dtype.kind == "c":
                return None
            changed = [
                function(array).astype(array.dtype) if index in varying else array
                for index, array in enumerate(arrays)
            ]
            return measure(changed)[0]

        tolerance = accuracy.with_spread(tolerance, subject.terms, measure_of(np.square))
        if not is_narrow:
            return accuracy.with_rounded_operands(tolerance, subject, self._precision)
        counts = measure_of(lambda array: array != 0)
        return accuracy.with_narrow_steps(
            tolerance, subject.terms if counts is None else int(counts.max(initial=1)), dtype
        )

    def _by_noise(self, arrays: Arrays, values: Arrays) -> list[Tolerance]:
        """Tolerances for many ops, from the error of the reference's own run in the module's types."""
        accumulates = any(map(_LINEAR_ALGEBRA.search, self._op_names))
        tolerances = [general_tolerance(value, accumulates=accumulates) for value in values]
        if self._is_quantized:
            # The spec lets a backend compute in integers or in floats, which round a tie differently.
            return [
                own if is_inexact(value.dtype) else Tolerance(atol=float(kind_of(value.dtype) == "integer"))
                for own, value in zip(tolerances, values, strict=True)
            ]
        if not self._needs_widening:
            return tolerances
        triples = zip(tolerances, values, self.noisy(arrays), strict=True)
        return [accuracy.with_noise(*triple) for triple in triples]

    def _with_ties(self, subject: Subject, arrays: Arrays, tolerance: Tolerance) -> Tolerance:
        shape = shape_of(subject.op.results[0].type)
        declared = subject.op.attributes.get("dimension")
        axis = (-1 if declared is None else ir.IntegerAttr(declared).value) % len(shape)
        if 0 in shape or shape[axis] == 1:
            return tolerance
        before, after = self._run(
            "neighbours", partial(variants.sorted_neighbours, self.module, axis), arrays
        )
        # A comparator such as >= puts each of two equal values first, so even a stable sort may swap them.
        is_tie = before & after if is_set(subject.op, "is_stable") else before == after
        if not is_tie.any():
            return tolerance
        return tolerance._replace(ties=np.insert(~is_tie, 0, False, axis).cumsum(axis), tie_axis=axis)

    def _open(self, subject: Subject, arrays: Arrays, values: Arrays, *, wraps: bool) -> NDArray[np.bool_]:
        """A mask of the elements where any result is right. It broadcasts to each of `values`."""
        op, nowhere = subject.op, np.array(False)
        if not values:
            return nowhere
        value = values[0]
        if subject.combiner in _IDENTITIES and any(
            self.operand(position, arrays) != _IDENTITIES[subject.combiner]
            for position in subject.initial_values
        ):
            # A backend may fold it in any number of times.
            return np.array(True)
        if subject.name == "scatter" and subject.combiner in ("pick", "other"):
            return self._run("collisions", partial(variants.collisions, self.module), arrays)[0] > 1
        if subject.name == "cholesky":
            triangle = np.tri(value.shape[-1], dtype=bool)
            return np.asarray(
                ~(triangle if is_set(op, "lower") else triangle.T)
                | np.isnan(value).any((-1, -2), keepdims=True)
            )
        if subject.kind != "exact" and "complex" in str(op.operands[0].type if len(op.operands) else ""):
            return np.asarray(~np.isfinite(value))
        if (
            subject.kind in ("arithmetic", "function")
            and kind_of(value.dtype) == "float"
            and value.itemsize == 1
        ):
            # Most of these types have no infinity, and then nothing says what an overflow gives.
            return np.asarray(
                ~(np.abs(value.astype(np.float32)) < float(float_limits(value.dtype).max))
                | self._open_by_element(subject, arrays, value, wraps)
            )
        return self._open_by_element(subject, arrays, value, wraps)

    def _open_by_element(
        self, subject: Subject, arrays: Arrays, value: NDArray[Any], wraps: bool
    ) -> NDArray[np.bool_]:
        op, nowhere = subject.op, np.array(False)
        if not (
            subject.is_elementwise and may_be_open(subject.name, dtype_of(op.operands[0].type), value.dtype)
        ):
            return nowhere
        operands = [self.operand(position, arrays).reshape(-1) for position in range(len(op.operands))]
        is_open = np.empty(value.size, bool)
        for block in blocks(value.size):
            is_open[block] = open_elements(
                subject.name, [operand[block] for operand in operands], value.dtype, wraps=wraps
            )
        return is_open.reshape(value.shape)


def summed_operands(subject: Subject) -> list[int]:
    """The positions of the operands whose values, or products, a sum adds up."""
    return {"scatter": [0, 2], "select_and_scatter": [1, 2]}.get(subject.name, [0, 1])


def _as_types(arrays: Arrays, types: Sequence[ir.Type]) -> list[NDArray[Any]]:
    with np.errstate(over="ignore"):
        return [array.astype(dtype_of(type_), copy=False) for array, type_ in zip(arrays, types, strict=True)]


def _with_nans(
    run: Callable[[Arrays], list[NDArray[Any]]], arrays: Arrays, winner: float
) -> list[NDArray[Any]]:
    """Run a maximum or minimum of many values, and restore the NaNs that XLA:CPU may drop.

    It keeps an infinity, so that marks their places.
    """
    (result,) = run(arrays)
    floats = [array for array in arrays if array.dtype == result.dtype]
    if (
        kind_of(result.dtype) != "float"
        or result.itemsize == 1
        or not any(np.isnan(array).any() for array in floats)
    ):
        return [result]
    marked = [
        np.where(np.isnan(array), winner, -winner).astype(array.dtype)
        if array.dtype == result.dtype
        else array
        for array in arrays
    ]
    return [np.where(run(marked)[0] == winner, np.array(np.nan, result.dtype), result)]


def _holds_small_integers(array: NDArray[Any]) -> bool:
    flat = array.reshape(-1)
    parts = (flat[:64], *(flat[block] for block in blocks(flat.size)))
    return array.dtype.kind != "c" and all(
        np.isin(part.astype(np.float32), (-2, -1, 0, 1, 2)).all() for part in parts
    )


def _keeps_signs_of_zeros(subject: Subject) -> bool:
    """Whether an op must give zeros of the right sign.

    IEEE 754 fixes the signs. But compilers drop an op on a constant zero, and few order -0 below +0.
    """
    return (
        None not in subject.arguments
        and subject.kind in ("exact", "arithmetic", "function")
        and subject.name
        not in ("maximum", "minimum", "clamp", "sort", "remainder", "chlo.top_k", "chlo.next_after")
        and not subject.combiner
    )


def _except(tolerance: Tolerance, is_open: NDArray[np.bool_]) -> Tolerance:
    if not is_open.any():
        return tolerance
    scale = np.float32(0) if tolerance.scale is None else tolerance.scale
    return tolerance._replace(scale=np.where(is_open, np.float32(np.inf), scale))
