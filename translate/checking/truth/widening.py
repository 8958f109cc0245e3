"""A copy of a module that computes in wider floats, for a source of true values that is not the evaluator."""

from collections.abc import Collection, Iterator

from jaxlib.mlir import ir

from ...execution.boundary import flatten_signature, wrap_main
from ...ir import Value, converted, copy_module, entry_function, signature_of
from ...lowering import widen_floats


def widened_copy(
    module: ir.Module, *, f32: bool = True, wide_inputs: Collection[int] | None = None
) -> ir.Module:
    """A copy of a module that takes and gives the same types, computes in wider ones, and rounds once.

    With `wide_inputs`, it takes those arguments in the wider types, and gives its results unrounded.
    """
    copy = copy_module(module)
    flatten_signature(copy)
    own = signature_of(entry_function(copy))
    widen_floats(copy, f32=f32)
    wide = signature_of(entry_function(copy))
    inputs = [
        (wide if index in (wide_inputs or ()) else own).inputs[index] for index in range(len(own.inputs))
    ]
    results = iter((own if wide_inputs is None else wide).results)
    wrap_main(copy, inputs, _argument, lambda value, body: [_as(next(results), value, body)])
    return copy


def _argument(type_: ir.Type, given: Iterator[Value], body: ir.Block) -> Value:
    return _as(type_, next(given), body)


def _as(type_: ir.Type, value: Value, body: ir.Block) -> Value:
    return converted(value, ir.ShapedType(type_).element_type, at=body)
