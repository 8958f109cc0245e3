"""Says what a module must give for some inputs: the true results, and how far each element may be off."""

import math
import re
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from ...core.diagnostics import TranslateError
from ...core.shared_options import DotPrecision
from ...evaluator.evaluation import OWN_TYPES, WIDE, Evaluator, Mode, Op, Watch
from ...evaluator.numbers import convert
from ...execution.boundary import argument_types, result_types
from ...execution.capabilities import why_not_alone
from ...execution.devices import on_each, run_on_devices
from ...execution.runner import Runner
from ...execution.spec import Reference
from ...ir import Cutter, constant_value, copy_module, dtype_of, ops_in, to_numpy, verify, walk, working_on
from ...lowering.types.wide_floats import wider_type
from ...tensors import Tolerance, widened
from ...tensors.comparison.tolerances import ALL_OPEN, general_tolerance, underflow_tolerance
from ...tensors.dtypes import Arrays, is_inexact, kind_of
from . import accuracy
from .liberties import Approximating, UnfitInputsError
from .open_results import open_mask, tie_runs
from .subjects import Subject, subject_of
from .sums import sum_tolerance
from .widening import widened_copy

_LINEAR_ALGEBRA = re.compile(r"solve|cholesky|custom_call")
_ACCUMULATING = ("stablehlo.add", "stablehlo.multiply")


class Expectation(NamedTuple):
    """The results that a module must give for some inputs, and how far each may be off."""

    values: list[NDArray[Any]]
    tolerances: list[Tolerance]


class Oracle:
    """Says which results a module must give, and how far each may be off.

    The results come from `runner`'s backend, and all else from the evaluator. Oracles with equal keys share
    what was compiled. Each method raises `TranslateError` if the reference cannot run the module.
    """

    def __init__(
        self,
        module: ir.Module,
        runner: Runner,
        key: Hashable,
        precision: DotPrecision = "f32",
        ulps: float | None = None,
        devices: int = 0,
    ) -> None:
        self.module = module
        self.devices = devices
        """Unless 0, all arrays have a first axis of this many devices, each of which has its own values."""
        self.ulps = ulps
        self._runner, self._key, self._precision = runner, key, precision
        self._reference = runner if isinstance(runner, Reference) else Reference(runner.backend)
        self._asks_evaluator = isinstance(runner, Reference) and runner.is_evaluator
        self._variants: set[Hashable] = set()

    @cached_property
    def subject(self) -> Subject | None:
        """The module's one op, or None where `subject_of` finds none, as in a module of several ops."""
        return None if self.devices else subject_of(self.module)

    @cached_property
    def ops(self) -> list[ir.Operation]:
        return walk(self.module.operation)

    def results(self, arrays: Arrays) -> list[NDArray[Any]]:
        """The right results for these arguments, in the module's own types.

        If the op rounds and the reference has wider floats, they are computed in those and rounded once.
        """
        if self._asks_evaluator:
            # The evaluator rounds a real elementwise op just once as it is.
            is_exact = (
                self.subject
                and self.subject.is_elementwise
                and "complex" not in str(self.subject.op.result.type)
            )
            mode = WIDE if self._needs_widening and not is_exact else OWN_TYPES
            return _as_types(self._evaluated(arrays, mode), result_types(self.module))
        for f32 in (True, False) if self._needs_widening else ():
            with suppress(TranslateError):
                return self._run(("wide", f32), partial(widened_copy, self.module, f32=f32), arrays)
        return self._run("plain", partial(copy_module, self.module), arrays)

    def forms_for_truth(self) -> Iterator[ir.Module]:
        """The modules that another source of true values should try, the best first."""
        if self._needs_widening and not any(name.startswith("sdy.") for name in self._op_names):
            with working_on(self.module):
                wide = widened_copy(self.module)
            yield wide
        yield self.module

    def unrounded(self, arrays: Arrays, wide: Collection[int] = ()) -> list[NDArray[Any]]:
        """The results in wider floats, not rounded back.

        The arguments at `wide` may be in those types too.
        """
        if self.can_be_widened and self._asks_evaluator:
            return [np.asarray(result, order="C") for result in self._evaluated(arrays, WIDE)]
        if self.can_be_widened:
            with working_on(self.module):
                types = [
                    wider_type(type_) if index in wide else type_
                    for index, type_ in enumerate(argument_types(self.module))
                ]
            make = partial(widened_copy, self.module, wide_inputs=wide)
            with suppress(TranslateError):
                return self._run(("unrounded", *wide), make, _as_types(arrays, types))
        return self.results(_as_types(arrays, argument_types(self.module)))

    def noisy(self, arrays: Arrays, watch: Watch | None = None) -> list[NDArray[Any]]:
        """The results when each op rounds to the program's own types, and is as inexact as it may be."""
        approximating = Approximating(self.ulps)

        def both(op: Op, operands: Sequence[Any], results: list[Any]) -> list[Any]:
            results = approximating(op, operands, results)
            return watch(op, operands, results) if watch else results

        try:
            results = self._evaluated(arrays, Mode(dot_bits=self._dot_bits, watch=both))
        except TranslateError as error:
            if self._asks_evaluator or isinstance(error, UnfitInputsError):
                raise
            return self._run("plain", partial(copy_module, self.module), arrays)
        if not self._asks_evaluator:
            # Where another reference differs from the evaluator, that must not pass for noise.
            ours = _as_types(self._evaluated(arrays, WIDE), result_types(self.module))
            results = list(map(_moved, results, ours, self.results(arrays)))
        return [np.asarray(result, order="C") for result in results]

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
            subject = self.subject
            if subject is None or not values or not subject.has_rules:
                return Expectation(values, self._by_noise(arrays, values))
            op, operands = self._evaluator.last_op(arrays)
            if subject.kind == "other" and subject.name != "fft":
                tolerances = self._by_noise(arrays, values)
                if subject.terms > 1 and not self._op_names.isdisjoint(_ACCUMULATING):
                    tolerances = [
                        accuracy.in_any_order(own, subject.terms, value.dtype)
                        for own, value in zip(tolerances, values, strict=True)
                    ]
            else:
                tolerances = [self._by_kind(subject, op, operands, value) for value in values]
            if subject.name == "sort" and (ties := tie_runs(op, op.process.apply(op, operands))) is not None:
                tolerances[0] = tolerances[0]._replace(
                    ties=ties, tie_axis=op.integer("dimension", -1) % ties.ndim
                )
            if signed_zeros and subject.keeps_signs_of_zeros:
                tolerances = [tolerance._replace(signed_zeros=True) for tolerance in tolerances]
            is_open = open_mask(op, operands, values[0], wraps=is_from_model)
            return Expectation(values, [_except(tolerance, is_open) for tolerance in tolerances])

    def operand(self, position: int, arrays: Arrays) -> NDArray[Any]:
        """The value of one of the subject's operands."""
        assert self.subject is not None
        if (argument := self.subject.arguments[position]) is not None:
            return arrays[argument]
        if (attribute := constant_value(self.subject.op.operands[position])) is not None:
            return to_numpy(attribute)
        with working_on(self.module):
            makers = ops_in(self.subject.op.block)[:-2]
            alone = Cutter(self.module).ops(makers, [], [self.subject.op.operands[position]])
            return Evaluator(alone).run([])[0]

    def forget(self) -> None:
        """Free what was compiled for this oracle."""
        self._reference.forget(self._key)
        for variant in self._variants:
            self._runner.forget((self._key, variant))

    @cached_property
    def can_be_widened(self) -> bool:
        is_sharded = any(name.startswith("sdy.") for name in self._op_names)
        return not self._is_quantized and (self._asks_evaluator or not is_sharded)

    @property
    def _evaluator(self) -> Evaluator:
        return self._reference.evaluator(self._key, self.module, on_each_device=bool(self.devices))

    def _evaluated(self, arrays: Arrays, mode: Mode) -> list[NDArray[Any]]:
        if self.devices:
            return on_each(partial(self._evaluator.run_on_each_device, mode=mode), arrays, self.devices)
        return self._evaluator.run(arrays, mode)

    @cached_property
    def _op_names(self) -> set[str]:
        return {op.name for op in self.ops}

    @cached_property
    def _is_quantized(self) -> bool:
        values = (value for op in self.ops for value in (*op.operands, *op.results))
        return any("!quant" in str(type_) for type_ in {value.type for value in values})

    @cached_property
    def _needs_widening(self) -> bool:
        if (subject := self.subject) is None:
            return self.can_be_widened
        if subject.kind == "other":
            return self._asks_evaluator or subject.name != "custom_call"
        # A conversion rounds once as it is. Through a wider type it could round twice.
        return (
            subject.kind != "exact"
            and subject.name != "convert"
            and is_inexact(dtype_of(subject.op.results[0].type))
        )

    def _dot_bits(self, op: ir.Operation) -> int | None:
        step = accuracy.operand_step(op, self._precision)
        return round(-math.log2(step)) if step else None

    def _run(self, variant: Hashable, make: Callable[[], ir.Module], arrays: Arrays) -> list[NDArray[Any]]:
        def runnable() -> ir.Module:
            with working_on(self.module):
                if reason := why_not_alone(self.module, on_each_device=bool(self.devices)):
                    raise TranslateError(reason)
                module = make()
                verify(module, "cannot derive a module for the reference")
                return module

        self._variants.add(variant)
        return run_on_devices(self._runner.compiled((self._key, variant), runnable), arrays, self.devices)

    def _by_kind(self, subject: Subject, op: Op, operands: Arrays, value: NDArray[Any]) -> Tolerance:
        dtype = value.dtype
        if not is_inexact(dtype):
            return Tolerance()
        if subject.kind == "sum":
            return sum_tolerance(op, operands, self._precision)
        if subject.name == "fft":
            return accuracy.fft_tolerance(value, op.integers("fft_length"))
        if subject.kind == "product":
            return accuracy.product_tolerance(subject.terms, dtype)
        if (asked := accuracy.asked_error(subject.op, value, dtype)) is not None:
            return Tolerance(0, underflow_tolerance(dtype), 1, asked, accuracy.AS_ASKED)
        if subject.kind == "function" or (subject.is_function and dtype.kind == "c"):
            return accuracy.function_tolerance(subject.name, value, operands[0])
        if subject.kind == "exact":
            return Tolerance(atol=underflow_tolerance(dtype) if dtype.itemsize > 1 else 0)
        tolerance = accuracy.arithmetic_tolerance(subject.name, dtype)
        if subject.name == "remainder":
            dividend = np.nan_to_num(np.abs(operands[0].astype(np.float64)), posinf=0)
            return tolerance._replace(per_scale=tolerance.rtol, scale=dividend, scale_is="the dividend")
        return tolerance

    def _by_noise(self, arrays: Arrays, values: Arrays) -> list[Tolerance]:
        """Tolerances for many ops, from the error of the evaluator's own run in the module's types."""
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


def _as_types(arrays: Arrays, types: Sequence[ir.Type]) -> list[NDArray[Any]]:
    with np.errstate(all="ignore"):
        return [
            np.asarray(convert(array, dtype_of(type_)), order="C")
            for array, type_ in zip(arrays, types, strict=True)
        ]


def _moved(noisy: NDArray[Any], origin: NDArray[Any], target: NDArray[Any]) -> NDArray[Any]:
    """Values that lie as far from `target` as `noisy` does from `origin`."""
    if not is_inexact(noisy.dtype):
        return np.where(noisy == origin, target, noisy)
    with np.errstate(all="ignore"):
        noise = np.where((noisy == origin) | np.isnan(origin), 0, widened(noisy) - widened(origin))
        return convert(widened(target) + noise, noisy.dtype)


def _except(tolerance: Tolerance, is_open: NDArray[np.bool_]) -> Tolerance:
    if not is_open.any():
        return tolerance
    scale = np.float32(0) if tolerance.scale is None else tolerance.scale
    return tolerance._replace(scale=np.where(is_open, np.float32(np.inf), scale))
