"""Gives `@main` a signature of plain tensors, which is all that arrays can carry."""

from collections.abc import Callable, Iterator

from jaxlib.mlir import ir

from ..core.call import Call
from ..ir import (
    Value,
    body_of,
    create,
    diagnostic_at,
    entry_function,
    is_python_callback,
    leaf_types,
    new_function,
    replace_op,
    signature_of,
    update_signature,
    walk,
)
from ..ir.editing.building import leaves_of, set_aside


def argument_types(module: ir.Module) -> list[ir.Type]:
    """The types of the arrays that a module's entry function takes, with tuples taken apart."""
    return [leaf for type_ in signature_of(entry_function(module)).inputs for leaf in leaf_types(type_)]


def result_types(module: ir.Module) -> list[ir.Type]:
    """The types of the arrays that a module's entry function returns, with tuples taken apart."""
    return [leaf for type_ in signature_of(entry_function(module)).results for leaf in leaf_types(type_)]


def flatten_signature(module: ir.Module) -> None:
    """Make `@main` take and give only tensors: tuples, tokens and buffers are made and undone inside."""
    signature = signature_of(entry_function(module))
    if not all(leaf_types(type_) == [type_] for type_ in (*signature.inputs, *signature.results)):
        inputs = [leaf for type_ in signature.inputs for leaf in leaf_types(type_)]
        wrap_main(module, inputs, _assemble, _tensors_of)


def wrap_main(
    module: ir.Module,
    inputs: list[ir.Type],
    enter: Callable[[ir.Type, Iterator[Value], ir.Block], Value],
    leave: Callable[[Value, ir.Block], list[Value]],
) -> None:
    """Give a module a new `@main` that takes `inputs` and calls the old one.

    `enter` makes each old argument from the new ones. `leave` turns each old result into new results.
    """
    inner = entry_function(module)
    signature, name = signature_of(inner), set_aside(module, inner)
    main = new_function(module, "main", inputs)
    body = body_of(main)
    given: Iterator[Value] = iter(body.arguments)
    operands = [enter(type_, given, body) for type_ in signature.inputs]
    call = create(
        "func.call", operands, signature.results, {"callee": ir.FlatSymbolRefAttr.get(name)}, at=body
    )
    create("func.return", [leaf for result in call.results for leaf in leave(result, body)], at=body)
    update_signature(main)


def _assemble(type_: ir.Type, given: Iterator[Value], body: ir.Block) -> Value:
    if isinstance(type_, ir.TupleType):
        parts = [_assemble(type_.get_type(index), given, body) for index in range(type_.num_types)]
        return create("stablehlo.tuple", parts, [type_], at=body).result
    if isinstance(type_, ir.MemRefType):
        return _buffer_call("Pin", next(given), type_, body)
    if isinstance(type_, ir.ShapedType):
        return next(given)
    return create("stablehlo.after_all", (), [type_], at=body).result


def _tensors_of(value: Value, body: ir.Block) -> list[Value]:
    return [
        _buffer_call("Unpin", leaf, type_, body) if type_ != leaf.type else leaf
        for leaf in leaves_of(value, at=body)
        for type_ in leaf_types(leaf.type)
    ]


def _buffer_call(target: str, operand: Value, type_: ir.Type, body: ir.Block) -> Value:
    typed_ffi = ir.IntegerAttr.get(ir.IntegerType.get_signless(32), 4)
    attributes = {"call_target_name": ir.StringAttr.get(target), "api_version": typed_ffi}
    return create("stablehlo.custom_call", [operand], [type_], attributes, at=body).result


def drop_debug_callbacks(call: Call, module: ir.Module) -> None:
    """Remove, with a warning, the Python callbacks that give no data, such as `jax.debug.print`."""
    dropped = []
    for op in list(filter(is_python_callback, walk(module.operation))):
        tokens = [operand for operand in op.operands if not leaf_types(operand.type)]
        if list(op.results.types) == [token.type for token in tokens[: len(op.results)]]:
            dropped.append(op.location)
            replace_op(op, tokens[: len(op.results)])
    if dropped:
        message = f"skipping {len(dropped)} Python callback(s) without results, such as jax.debug.print"
        call.report(diagnostic_at(dropped[0], message, "warning"))
