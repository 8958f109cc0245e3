"""Describes a step in words, so that what a backend refuses or gets wrong can be named and then avoided."""

from collections.abc import Iterator

from jaxlib.mlir import ir

from ...execution.boundary import argument_types, result_types
from ...generating.suite import SuiteCase
from ...ir import element_type_name
from .programs import Features


def features_of(op: str, module: ir.Module, case: SuiteCase | None) -> Features:
    """Such as "pad", "f32", "low", "rank 2" and "shape 5x7". A step with no case has its signature."""
    types = [*argument_types(module), *result_types(module)]
    words = {op, *map(element_type_name, types)}
    if any(0 in ir.ShapedType(type_).shape for type_ in types):
        words.add("empty")
    return frozenset([*words, *(_of_case(case) if case else [", ".join(map(str, types))])])


def _of_case(case: SuiteCase) -> Iterator[str]:
    yield from (f"rank {len(case.shape)}", f"shape {'x'.join(map(str, case.shape))}")
    yield from (word_for(*choice) for choice in case.chosen)


def word_for(name: str, value: object) -> str:
    """Amounts for each axis are too many to learn one by one, so they go by their name alone."""
    return name if isinstance(value, tuple) else f"{name}={value}"
