"""Contexts, with the dialects that a run declares."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

from jaxlib.mlir import ir

from ..core.contributions import Dialect
from ..core.translation import resolve


def new_context(dialects: Iterable[Dialect], allow_unregistered: bool = False) -> ir.Context:
    context = ir.Context()
    # Threads gain nothing on a module that is one big function, and shuffle diagnostics.
    context.enable_multithreading(False)
    context.allow_unregistered_dialects = allow_unregistered
    _mend_dense_downcast()
    for load in dict.fromkeys(dialect.load for dialect in dialects):
        if load is None:
            context.allow_unregistered_dialects = True
        else:
            resolve(load)(context)
    return context


@contextmanager
def working_on(module: ir.Module) -> Iterator[None]:
    """Make the module's context, and an unknown location, the defaults for new IR."""
    with module.context, ir.Location.unknown():
        yield


@cache
def _mend_dense_downcast() -> None:
    """Stop jaxlib from raising, or aborting, on merely reading an attribute that holds complex numbers."""

    def downcast(attribute: ir.Attribute) -> ir.Attribute:
        element_type = ir.ShapedType(attribute.type).element_type
        if isinstance(element_type, ir.FloatType):
            return ir.DenseFPElementsAttr(attribute)
        if isinstance(element_type, ir.IntegerType | ir.IndexType):
            return ir.DenseIntElementsAttr(attribute)
        return ir.DenseElementsAttr(attribute)

    dense = ir.Attribute.parse("dense<0> : tensor<i8>", ir.Context())
    ir.register_type_caster(dense.typeid, replace=True)(downcast)  # type: ignore[attr-defined]


def version_numbers(version: str) -> tuple[int, ...]:
    """Turn a version such as `"1.12.0"` into `(1, 12, 0)`, so that versions compare rightly."""
    return tuple(map(int, version.split(".")))
