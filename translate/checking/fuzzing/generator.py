"""Makes a short program in which each op feeds the next, with operands that invite rewrites and fusions."""

import math
from collections.abc import Collection, Sequence
from random import Random

import numpy as np
from jaxlib.mlir import ir

from ...execution.boundary import argument_types, result_types
from ...generating.forms import Form, Shape
from ...generating.random_cases import (
    MOST_ELEMENTS,
    Drawn,
    random_case,
    random_form,
    random_modules,
    random_shape,
    random_type,
)
from ...generating.suite import SuiteCase
from ...ir import (
    ELEMENTWISE,
    Builder,
    Value,
    body_of,
    create,
    dtype_of,
    element_type_name,
    entry_function,
    new_function,
    update_signature,
    with_shape,
)
from ...tensors.dtypes import identity_of
from ..inputs.constraints import FREE, InputConstraint, constraints_of
from ..truth.subjects import Subject
from .features import features_of
from .programs import Features, RandomOp, RandomProgram, RandomTensor
from .steps import evaluate
from .values import inviting_number, random_array

_LENGTHS = (2, 3, 3, 4, 4, 5, 6)
_ATTEMPTS = 10
_HIGHEST_RANK = 6
_LARGEST_DENSE_CONSTANT = 16
"""The reducer would make a larger one an argument, and so lose a fault of folding."""
_SHARE_OF_EDGE_CASES = 0.12


class Generator:
    """Makes one program. No step has all the features of a rule in `avoided`."""

    def __init__(self, random: Random, forms: Sequence[Form], avoided: Collection[Features]) -> None:
        self.random, self.forms, self._avoided = random, forms, avoided
        self._may_be_special = random.random() < _SHARE_OF_EDGE_CASES
        self._known: list[RandomTensor] = []

    def program(self, wanted: Sequence[Form] = ()) -> RandomProgram | None:
        """It has an op of `wanted`, if that lists any. None if no step turned out fit."""
        length = self.random.choice(_LENGTHS)
        place = self.random.randrange(min(length, 3)) if wanted else -1
        chain: list[RandomTensor] = []
        for number in range(length):
            step = self.next_step(chain, wanted if number == place else self.forms)
            if step is None and number == place:
                chain = []
                if (step := self.next_step(chain, wanted)) is None:
                    return None
            chain += step.results if step else ()
        return self.returning(chain)

    def returning(self, values: Sequence[RandomTensor]) -> RandomProgram | None:
        """It gives what no step uses, and a few values that one does, which changes how they are fused."""
        used = {operand for step in RandomProgram(values).steps for operand in step.operands}
        returned = [own for own in values if own.step and (own not in used or self.random.random() < 0.08)]
        return RandomProgram(returned) if returned else None

    def next_step(self, chain: Sequence[RandomTensor], forms: Sequence[Form]) -> RandomOp | None:
        """A step of one of `forms`, mostly on the last value of `chain`."""
        random = self.random
        # All that follows an empty tensor is empty too.
        chain = [own for own in chain if own.array.size or random.random() < 0.3]
        for _ in range(_ATTEMPTS):
            x = (chain[-1] if random.random() < 0.85 else random.choice(chain)) if chain else None
            if x is None:
                form = random_form(random, forms)
                rank = len(form.shapes[0]) if random.random() < 0.5 else None
                shape = random.choice(form.shapes) if random.random() < 0.15 else random_shape(random, rank)
                case = random_case(random, form, random_type(random, form.types), shape)
            elif suited := [form for form in forms if element_type_name(x.type) in form.types]:
                case = random_case(
                    random, random_form(random, suited), element_type_name(x.type), x.array.shape
                )
            else:
                continue
            if step := self.step_of(case, x):
                return step
        return None

    def step_of(self, case: SuiteCase, x: RandomTensor | None = None, depth: int = 0) -> RandomOp | None:
        """A case as a step, with `x` as one of its operands. None if it is not fit."""
        if not (drawn := random_modules(self.random, case, self.forms)):
            return None
        module = drawn[0].module
        places = [index for index, type_ in enumerate(argument_types(module)) if x and type_ == x.type]
        if x and not places:
            return None
        is_free = f"stablehlo.{case.form.op}" in ELEMENTWISE or self.random.random() < 0.2
        given = {self.random.choice(places) if is_free else places[0]: x} if x else {}
        return self.step(case.form.op, module, given, drawn, depth)

    def step(
        self,
        op: str,
        module: ir.Module,
        given: dict[int, RandomTensor],
        drawn: Sequence[Drawn] = (),
        depth: int = 0,
    ) -> RandomOp | None:
        """A module of one op as a step. The operands that are not `given` are drawn."""
        shapes = [ir.ShapedType(type_).shape for type_ in (*argument_types(module), *result_types(module))]
        if any(math.prod(shape) > MOST_ELEMENTS or len(shape) > _HIGHEST_RANK for shape in shapes):
            return None
        operands: list[RandomTensor] = []
        case = drawn[0].case if drawn else None
        inside = [(own.case, features_of(own.case.form.op, own.module, own.case)) for own in drawn[1:]]
        if (step := RandomOp(module, operands, features_of(op, module, case), case, inside)).matches(
            self._avoided
        ):
            return None
        for index, argument in enumerate(body_of(entry_function(module)).arguments):
            constraint, user = _constraint_on(argument)
            if index in given and constraint.repair and not constraint.indices:
                return None
            nearby = [*given.values(), *operands]
            operands.append(given.get(index) or self._operand(argument.type, constraint, user, nearby, depth))
        if not evaluate(step, may_be_special=self._may_be_special):
            return None
        self._known += [*operands, *step.results]
        return step

    def argument(self, type_: ir.Type, constraint: InputConstraint = FREE) -> RandomTensor:
        shape, dtype = tuple(ir.ShapedType(type_).shape), dtype_of(type_)
        return RandomTensor(
            type_, random_array(self.random, shape, dtype, constraint, may_be_special=self._may_be_special)
        )

    def _operand(
        self,
        type_: ir.Type,
        constraint: InputConstraint,
        user: ir.Operation | None,
        nearby: Sequence[RandomTensor],
        depth: int,
    ) -> RandomTensor:
        random, size = self.random, math.prod(ir.ShapedType(type_).shape)
        if constraint.role == "initial" and user:
            identity = identity_of(Subject(user, [], []).combiner, dtype_of(type_))
            return RandomTensor(type_, identity, is_constant=random.random() < 0.8)
        if constraint.repair or constraint.indices:
            drawn = self.argument(type_, constraint)
            drawn.is_constant = size <= _LARGEST_DENSE_CONSTANT and random.random() < 0.4
            return drawn
        alike = [own for own in (*self._known, *nearby, *nearby) if own.type == type_]
        if alike and random.random() < 0.25:
            return random.choice(alike)
        if random.random() < (0.08 if not nearby else 0.6 if size == 1 else 0.3):
            return self._constant(type_, constraint, size)
        made = self._computed(type_) if depth < 1 and random.random() < 0.25 else None
        return made or self.argument(type_, constraint)

    def _constant(self, type_: ir.Type, constraint: InputConstraint, size: int) -> RandomTensor:
        if size <= _LARGEST_DENSE_CONSTANT and self.random.random() < 0.2:
            return RandomTensor(type_, self.argument(type_, constraint).array, is_constant=True)
        number = inviting_number(self.random, dtype_of(type_), may_be_special=self._may_be_special)
        return RandomTensor(
            type_, np.full(ir.ShapedType(type_).shape, number, number.dtype), is_constant=True
        )

    def _computed(self, type_: ir.Type) -> RandomTensor | None:
        """A value of this type that comes from another op, so that ops feed each operand of the next."""
        random, element, shape = self.random, element_type_name(type_), tuple(ir.ShapedType(type_).shape)
        if random.random() < 0.35:
            step = self.step("broadcast_in_dim", _broadcast(random, type_), {}, depth=1)
        else:
            name = random.choice(("", "", "", "transpose", "reshape", "reverse", "iota", "convert"))
            name = "compare" if element == "i1" and random.random() < 0.7 else name
            forms = [
                form
                for form in self.forms
                if element in form.types
                and (form.op == name if name else f"stablehlo.{form.op}" in ELEMENTWISE)
            ]
            step = (
                self.step_of(_giving(random, random.choice(forms), element, shape), depth=1)
                if forms
                else None
            )
        return step.results[0] if step and step.results[0].type == type_ else None


def _giving(random: Random, form: Form, element: str, shape: Shape) -> SuiteCase:
    """A case whose result is likely to have this type and shape."""
    if form.op in ("transpose", "reshape"):
        return SuiteCase(form, element, shape[::-1])
    if form.op == "convert":
        return SuiteCase(form, random_type(random), shape, (("to", element),))
    return random_case(random, form, random_type(random) if form.op == "compare" else element, shape)


def _broadcast(random: Random, type_: ir.Type) -> ir.Module:
    """The suite's forms start from an operand, but this one must end in a given shape."""
    shape = ir.ShapedType(type_).shape
    axes = [axis for axis in range(len(shape)) if random.random() < 0.4]
    module = ir.Module.create()
    body = body_of(main := new_function(module, "main", [with_shape(type_, [shape[axis] for axis in axes])]))
    create("func.return", [Builder(body).broadcast(body.arguments[0], shape, axes)], at=body)
    update_signature(main)
    return module


def _constraint_on(argument: Value) -> tuple[InputConstraint, ir.Operation | None]:
    for use in argument.uses:
        if constraint := constraints_of(user := use.owner.operation).get(use.operand_number):
            return constraint, user
    return FREE, None
