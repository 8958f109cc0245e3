"""A random program: steps whose values are all known, so that any part of it can be run alone."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from jaxlib.mlir import ir
from numpy.typing import NDArray

from ...generating.suite import SuiteCase
from ...ir import (
    Builder,
    Value,
    body_of,
    constant,
    create,
    entry_function,
    new_function,
    update_signature,
)

Features: TypeAlias = frozenset[str]
"""Words that describe a step: its op, its types, its choices and its shape."""


@dataclass(eq=False)
class RandomTensor:
    """A value of a program: an argument, a constant, or a result of a step."""

    type: ir.Type
    array: NDArray[Any]
    is_constant: bool = False
    step: "RandomOp | None" = None
    is_rounded: bool = False
    """Whether a backend that is right may have slightly other values."""


@dataclass(eq=False)
class RandomOp:
    """One op with its regions, as a module that takes its operands."""

    module: ir.Module
    operands: Sequence[RandomTensor]
    features: Features
    case: SuiteCase | None = None
    """None for an op of a model."""
    inside: Sequence[tuple[SuiteCase, Features]] = ()
    """The ops in its loop or its branches."""
    results: list[RandomTensor] = field(default_factory=list)

    def matches(self, rules: Collection[Features]) -> bool:
        """Whether it, or an op inside it, has all the features of some rule."""
        described = (self.features, *(features for _, features in self.inside))
        return any(rule <= features for features in described for rule in rules)

    def alone(self) -> "RandomProgram":
        """A program of only this step, whose arguments are the true values of its operands."""
        step = RandomOp(
            self.module,
            [RandomTensor(own.type, own.array) for own in self.operands],
            self.features,
            self.case,
        )
        step.results = [RandomTensor(own.type, own.array, step=step) for own in self.results]
        return RandomProgram(step.results)


class RandomProgram(NamedTuple):
    returned: Sequence[RandomTensor]

    @property
    def steps(self) -> list[RandomOp]:
        """Those that the results follow from, each after the ones that it needs."""
        found: dict[RandomOp, None] = {}

        def visit(tensors: Sequence[RandomTensor]) -> None:
            for step in (tensor.step for tensor in tensors):
                if step and step not in found:
                    visit(step.operands)
                    found[step] = None

        visit(self.returned)
        return list(found)

    def written(self) -> tuple[ir.Module, list[NDArray[Any]]]:
        """Its module, and the values of its arguments."""
        module, arrays = ir.Module.create(), []
        body = body_of(main := new_function(module, "main", []))
        values: dict[RandomTensor, Value] = {}
        for step in self.steps:
            for tensor in (tensor for tensor in dict.fromkeys(step.operands) if tensor not in values):
                if tensor.is_constant:
                    values[tensor] = constant(tensor.array, tensor.type, at=body)
                else:
                    values[tensor] = body.add_argument(tensor.type, ir.Location.unknown())
                    arrays.append(tensor.array)
            results = Builder(body).inline(
                entry_function(step.module), *map(values.__getitem__, step.operands)
            )
            values.update(zip(step.results, results, strict=True))
        create("func.return", [values[tensor] for tensor in self.returned], at=body)
        update_signature(main)
        return module, arrays


def side_by_side(programs: Sequence[RandomProgram]) -> RandomProgram:
    """One program that does what they all do, and so takes one compile."""
    return RandomProgram([tensor for program in programs for tensor in program.returned])
