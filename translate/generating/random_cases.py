"""Draws one of an op's valid forms at random."""

import math
from collections.abc import Sequence
from functools import partial
from random import Random
from typing import Any, NamedTuple

from jaxlib.mlir import ir

from ..core.op_classes import CONTROL_FLOW
from ..ir import Builder, Value, body_of, entry_function, ops_in
from .element_types import ANY
from .forms import Form, Shape, Writer, element_of, sizes_of
from .ops import collectives
from .suite import SuiteCase, known_forms, module_of

MOST_ELEMENTS = 2**18
_TYPE_WEIGHTS = {
    **dict.fromkeys(ANY, 0.2),
    **{"f32": 44, "i32": 12, "f64": 8, "bf16": 7, "f16": 5, "i1": 5, "i8": 3, "i64": 3, "ui8": 2, "ui32": 3},
    **{"i16": 1, "complex<f32>": 2},
}
_FAVOUR = {
    **dict.fromkeys(("add", "convert", "divide", "multiply", "pad", "reduce", "slice", "subtract"), 2.0),
    **{f"dynamic_{name}": 0.25 for name in ("broadcast_in_dim", "conv", "gather", "iota", "pad", "reshape")},
    **{f"batch_norm_{name}": 0.25 for name in ("grad", "inference", "training")},
    **dict.fromkeys(("get_dimension_size", "get_tuple_element", "optimization_barrier", "tuple"), 0.25),
}
"""Many rewrites look at the first ops, and few at the others."""
_RANKS = (0, 1, 1, 2, 2, 2, 2, 3, 3, 4, 4)
_SMALL_SIZES = (1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12)
_THRESHOLDS = (16, 16, 32, 32, 64, 64, 128, 256, 1024, 4096)
"""Compilers change their kernels at sizes such as these."""
_NOT_DRAWN = ("after_all", "composite", "uniform_dequantize", "uniform_quantize")
"""They need tokens, functions or quantized types, which a random program does not have."""


def drawn_forms() -> list[Form]:
    """The forms that random programs are made of: those for one device."""
    forms = (form for form in known_forms() if form.write.__module__ != collectives.__name__)
    return [form for form in forms if form.op not in _NOT_DRAWN]


def random_form(random: Random, forms: Sequence[Form]) -> Form:
    """An op with more choices has more ways to go wrong."""
    return random.choices(forms, [(2 + len(form.choices)) * _FAVOUR.get(form.op, 1) for form in forms])[0]


def random_type(random: Random, among: Sequence[str] = ANY) -> str:
    return random.choices(among, [_TYPE_WEIGHTS.get(name, 0) for name in among])[0]


def random_shape(random: Random, rank: int | None = None) -> Shape:
    sizes = random.choices(_SMALL_SIZES, k=random.choice(_RANKS) if rank is None else rank)
    for axis in range(len(sizes)):
        if (luck := random.random()) < 0.01:
            sizes[axis] = 0
        elif luck < 0.12:
            large = random.choice(_THRESHOLDS) + random.choice((-1, 0, 0, 1))
            if math.prod(sizes) // sizes[axis] * large <= MOST_ELEMENTS:
                sizes[axis] = large
    return tuple(sizes)


def random_case(random: Random, form: Form, element_type: str, shape: Shape) -> SuiteCase:
    """It may be one that the spec does not have, as `random_modules` then tells."""
    share = min(0.6, 2.5 / max(1, len(form.choices)))
    drawn = (
        (name, _random_choice(random, values))
        for name, values in form.choices.items()
        if random.random() < (share if len(values) > 2 else share / 2)
    )
    chosen = tuple((name, value) for name, value in drawn if value != form.choices[name][0])
    return SuiteCase(form, element_type, shape, chosen)


def _random_choice(random: Random, values: Sequence[Any]) -> Any:
    if all(value in _TYPE_WEIGHTS for value in values):
        return random_type(random, values)
    value = random.choice(values[1:] or values)
    if not isinstance(value, tuple) or random.random() < 0.4:
        return value
    # A tuple has an entry for each axis, and any axis can have any of them.
    return tuple(random.choices([entry for listed in values for entry in listed], k=len(value)))


class Drawn(NamedTuple):
    case: SuiteCase
    module: ir.Module


def random_modules(random: Random, case: SuiteCase, forms: Sequence[Form]) -> list[Drawn]:
    """A case with its module, and then those of `forms` that its loop or branches have. Empty if invalid."""
    inside: list[Drawn] = []
    module = module_of(case, partial(_RandomWriter, random, forms, inside))
    return [] if module is None else [Drawn(case, module), *inside]


class _RandomWriter(Writer):
    def __init__(self, random: Random, forms: Sequence[Form], inside: list[Drawn], *place: Any) -> None:
        super().__init__(*place)
        self._random, self._forms, self._inside = random, forms, inside

    def fill(self, region: Builder, x: Value, number: int) -> Value:
        element, shape, random = element_of(x), tuple(sizes_of(x)), self._random
        forms = [
            form
            for form in self._forms
            if element in form.types and f"stablehlo.{form.op}" not in CONTROL_FLOW
        ]
        wanted, first = random.choice((0, 1, 1, 2)) if forms else 0, x
        assert isinstance(region.at, ir.Block)
        for _ in range(4 * wanted):
            module = module_of(case := random_case(random, random_form(random, forms), element, shape))
            if module is None:
                continue
            body = body_of(main := entry_function(module))
            types = [argument.type for argument in body.arguments]
            if types[:1] == [value.type for value in ops_in(body)[-1].operands] == [x.type]:
                others = (self._operand_in(region.at, type_) for type_ in types[1:])
                (x,) = region.inline(main, x, *others)
                self._inside.append(Drawn(case, module))
                if not (wanted := wanted - 1):
                    break
        # A loop's counter shows how often it ran, but nothing else shows which branch did.
        return super().fill(region, x, number) if x == first and self.name != "while" else x

    def _operand_in(self, block: ir.Block, type_: ir.Type) -> Value:
        """Often one of the region's own arguments, such as a loop's counter for an index."""
        own = [argument for argument in block.arguments if argument.type == type_]
        return own[0] if own and self._random.random() < 0.5 else self.operand(type_)
