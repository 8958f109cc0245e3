"""The evaluator as a backend, with unoptimized XLA behind it for the ops that it cannot serve."""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from ..core.call import Call
from ..core.diagnostics import TranslateError
from ..core.factorizations import KEPT_BY_EVALUATOR
from ..core.limits import check_size
from ..core.op_classes import RESHAPING
from ..core.shared_options import BackendSettings
from ..evaluator.evaluation import Evaluator, Op
from ..evaluator.numbers import convert, wider
from ..ir import CONSTANTS, Cutter, byte_size, copy_module, dtype_of, error_at, leaf_types, walk, working_on
from ..lowering import (
    lower_custom_calls,
    lower_to_stablehlo,
    make_runnable,
    target_of,
    widen_floats,
)
from ..lowering.shardings.annotations import drop_any_shardings
from ..lowering.types.quantized import expand_quantized_ops
from ..lowering.types.wide_floats import wider_type
from .backends import SPEC, ChosenBackend, find_backend, reference_backend
from .boundary import flatten_signature
from .capabilities import why_not_alone
from .runner import Runner

_OPTIMIZATIONS = (
    "algsimp,constant_folding,cse,dot-library-rewriter,fusion,reshape-mover,simplify-conditional,simplify-sorts,"
    "simplify-while-loops,transpose-folding,while-loop-constant-sinking"
)
UNOPTIMIZED = BackendSettings(
    (
        f"xla_disable_hlo_passes={_OPTIMIZATIONS}",
        "xla_backend_optimization_level=0",
        "xla_allow_excess_precision=false",
    )
)
"""The options that turn XLA's optimizations off."""


def evaluator_for(module: ir.Module, xla: ChosenBackend | None, report: Callable[[str], object]) -> Evaluator:
    """Make an evaluator of a module whose `@main` takes tensors, and which is used up.

    `report` is told of each op that `xla` runs in its place.
    """
    make_runnable(module)
    lower_to_stablehlo(module, keep_chlo=True)
    drop_any_shardings(module)
    ops = walk(module.operation)
    check_size(
        max(
            (
                byte_size(type_)
                for op in ops
                if op.name not in (*CONSTANTS, *RESHAPING)
                for type_ in op.results.types
            ),
            default=0,
        ),
        "one value",
    )
    expand_quantized_ops(module)
    return Evaluator(module, xla and _OnXla(module, xla, report))


class Reference(Runner):
    """Runs modules on the backend that gives the true values, and keeps an evaluator of each too."""

    def __init__(
        self,
        backend: ChosenBackend,
        xla: ChosenBackend | None = None,
        report: Callable[[str], object] = lambda _: None,
    ) -> None:
        super().__init__(backend, self._note)
        self._tell = report
        self.is_evaluator = backend.backend.name == SPEC
        self.notes: list[str] = []
        """What the evaluator could not run itself, in order."""
        self._xla, self._evaluators = xla, dict[Hashable, Evaluator]()

    @classmethod
    def of(cls, call: Call) -> Self:
        """The reference that the flags name."""
        xla = find_backend(call.registry, "xla", UNOPTIMIZED) if "xla" in call.registry.backends else None
        return cls(reference_backend(call), xla, call.report)

    def evaluator(self, key: Hashable, module: ir.Module, *, on_each_device: bool = False) -> Evaluator:
        if key not in self._evaluators:
            self._evaluators[key] = self.new_evaluator(module, on_each_device=on_each_device)
        return self._evaluators[key]

    def new_evaluator(
        self, module: ir.Module, *, on_each_device: bool = False, keep: Collection[str] = ()
    ) -> Evaluator:
        """The custom calls in `keep` are not replaced with their meanings."""
        with working_on(module):
            if reason := why_not_alone(module, on_each_device=on_each_device):
                raise TranslateError(reason)
            flatten_signature(copy := copy_module(module))
            lower_custom_calls(copy, self.backend.meanings, keep=[*keep, *KEPT_BY_EVALUATOR], keep_chlo=True)
            return evaluator_for(copy, self._xla, self._note if self.is_evaluator else lambda _: None)

    def forget(self, key: Hashable) -> None:
        super().forget(key)
        self._evaluators.pop(key, None)

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)
            self._tell(note)


class _OnXla:
    """Runs single ops on XLA."""

    def __init__(self, module: ir.Module, xla: ChosenBackend, report: Callable[[str], object]) -> None:
        self._module, self._cutter, self._runner, self._report = module, Cutter(module), Runner(xla), report

    def __call__(self, op: Op, values: Sequence[Any], reason: str) -> list[Any]:
        node, held = op.written.node, op.process.mode.held
        # A custom call has its own types. A loop can be as wide as the rest of the run.
        is_wide = node.label == "stablehlo.while" and held is wider

        def module() -> ir.Module:
            with working_on(self._module):
                made, body = self._cutter.start([link.type for link in node.takes])
                operands = len(op.operation.operands)
                captured = zip(node.takes[operands:], list(body.arguments)[operands:], strict=True)
                copy = self._cutter.clone(
                    op.operation, {link.source.values[link.output]: value for link, value in captured}, body
                )
                for index in range(operands):
                    copy.operands[index] = body.arguments[index]
                self._cutter.finish(made, list(copy.results))
                if reason := why_not_alone(made):
                    raise TranslateError(reason)
                if is_wide:
                    widen_floats(made)
                return made

        try:
            executable = self._runner.compiled((node, is_wide), module)
            with working_on(self._module):
                types = [wider_type(link.type) if is_wide else link.type for link in node.takes]
            dtypes = [dtype_of(leaf) for type_ in types for leaf in leaf_types(type_)]
            results = iter(executable(list(map(convert, _leaves(values), dtypes))))
        except TranslateError as error:
            cause = error.diagnostics[0]
            raise error_at(
                op.operation, f"{reason}, and XLA cannot run it either: {cause.message}", hint=cause.hint
            ) from None
        self._report(
            f"unoptimized XLA ran '{target_of(op.operation) or node.label}' for the evaluator, since {reason}"
        )
        return [assembled(value.type, results) for value in node.values]


def _leaves(values: Sequence[Any]) -> list[NDArray[Any]]:
    nested = (
        _leaves(value) if isinstance(value, tuple) else [value] for value in values if value is not None
    )
    return [leaf for leaves in nested for leaf in leaves]


def assembled(type_: ir.Type, leaves: Iterator[NDArray[Any]]) -> Any:
    if isinstance(type_, ir.TupleType):
        return tuple(assembled(type_.get_type(index), leaves) for index in range(type_.num_types))
    return np.asarray(next(leaves)) if isinstance(type_, ir.ShapedType) else None
