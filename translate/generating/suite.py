"""The conformance suite: which of each op's forms are tried, and the id and the module of each."""

import hashlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from jaxlib.mlir import ir

from ..core.diagnostics import did_you_mean
from ..core.shared_options import OpFilters
from ..ir import body_of, create, drop_arguments, new_function
from ..program.selection import selects
from . import ops
from .element_types import COMMON, FLOAT
from .forms import FORMS, Form, Shape, UnsuitableError, Writer, tensor
from .sweeps import SWEPT, sweep_size

Choices = tuple[tuple[str, Any], ...]


class SuiteCase(NamedTuple):
    form: Form
    element_type: str
    shape: Shape
    chosen: Choices = ()
    """Only those away from their defaults."""
    is_sweep: bool = False
    """Whether it runs a function on the whole range of its type."""

    @property
    def op_name(self) -> str:
        return f"stablehlo.{self.form.op}"

    @property
    def description(self) -> str:
        """Such as "pad 5x7xf32 low=(0,-2)"."""
        chosen = (f"{name}={str(value).replace(', ', ',')}" for name, value in sorted(self.chosen))
        type_ = "x".join(map(str, [*self.shape, self.element_type]))
        return " ".join([self.form.op, type_, *chosen, *["sweep"] * self.is_sweep])

    @property
    def id(self) -> str:
        return f"{self.form.op}-{hashlib.sha256(self.description.encode()).hexdigest()[:10]}"


def suite(filters: OpFilters, *, thorough: bool) -> Iterator[tuple[SuiteCase, ir.Module]]:
    """The cases that `filters` keep, with their modules. Call it within a context that has StableHLO."""
    for form in sorted(known_forms(), key=lambda form: form.op):
        if not selects(OpFilters(op=filters.op), f"stablehlo.{form.op}", ()):
            continue
        for case in {case.id: case for case in _cases(form, thorough)}.values():
            if selects(filters, case.op_name, [case.description]) and (module := module_of(case)):
                yield case, module


def why_no_case(filters: OpFilters) -> str:
    """Why the filters keep nothing, for an error."""
    for reason, names in ops.LEFT_OUT.items():
        if filters.op and any(
            selects(filters, f"stablehlo.{name}", [filters.location or ""]) for name in names.split()
        ):
            return f"the suite leaves out {', '.join(names.split())}: {reason}"
    near = (
        did_you_mean(filters.op[0], [form.op for form in FORMS])
        if filters.op and not filters.location
        else ""
    )
    return f"no case of the suite matches the filters{near}"


def known_forms() -> list[Form]:
    """Those of the ops that this jaxlib has. Call it within a context that has StableHLO."""
    return [form for form in FORMS if ir.Context.current.is_registered_operation(f"stablehlo.{form.op}")]


def module_of(
    case: SuiteCase, new_writer: Callable[[ir.Module, ir.Operation, str], Writer] = Writer
) -> ir.Module | None:
    """None if the spec has no such op."""
    form, module = case.form, ir.Module.create()
    function = new_function(module, "main", [])
    writer = new_writer(module, function, form.op)
    choices = {name: values[0] for name, values in form.choices.items()} | dict(case.chosen)
    try:
        results = form.write(writer, writer.operand(tensor(case.shape, case.element_type)), **choices)
    except UnsuitableError:
        return None
    create("func.return", results if isinstance(results, Sequence) else [results], at=writer.at)
    arguments = enumerate(body_of(function).arguments)
    drop_arguments(function, [index for index, argument in arguments if not list(argument.uses)])
    return module


def _cases(form: Form, thorough: bool) -> Iterator[SuiteCase]:
    main, shape = form.types[0], form.shapes[0]
    common = [name for name in form.types if name in COMMON or name == main]
    singles: list[Choices] = [
        ((name, value),) for name, values in form.choices.items() for value in values[1:]
    ]
    pairs = [one + other for one, other in itertools.combinations(singles, 2) if one[0][0] != other[0][0]]

    def some_types(key: object) -> list[str]:
        """The main type, and another that stays the same for this key."""
        other = max(
            common[1:] or common, key=lambda name: hashlib.sha256(f"{form.op}{key}{name}".encode()).digest()
        )
        return common if thorough else [main, other]

    yield from (SuiteCase(form, name, shape) for name in form.types)
    yield from (
        SuiteCase(form, name, other) for other in form.shapes[1:] for name in (common if thorough else [main])
    )
    for chosen in singles:
        types = (
            form.types if thorough else common if chosen[0][0] in form.in_each_type else some_types(chosen)
        )
        yield from (SuiteCase(form, name, shape, chosen) for name in types)
        yield from (SuiteCase(form, main, other, chosen) for other in form.shapes[1:] if thorough)
    for chosen in pairs:
        yield from (SuiteCase(form, name, shape, chosen) for name in (common if thorough else [main]))
    for name in FLOAT if form.op in SWEPT else ():
        yield SuiteCase(form, name, (sweep_size(form.op, name, thorough),), is_sweep=True)
