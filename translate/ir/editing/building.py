"""Makes and changes IR. Call these within `working_on`, as a translation's function already is."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from jaxlib.mlir import ir
from numpy.typing import NDArray

from ..constants import dense_from_numpy
from ..types import data_type
from ..walking import Value, body_of, functions_of, ops_in, string_attribute, walk


def create(
    name: str,
    operands: Sequence[Value] = (),
    results: Sequence[ir.Type] | None = (),
    attributes: Mapping[str, ir.Attribute] | None = None,
    *,
    at: ir.Operation | ir.Block,
    regions: int = 0,
) -> ir.Operation:
    """Make a new op before the op `at`, with that op's location; or at the end of the block `at`.

    With `results=None` the result types are inferred.
    """
    return ir.Operation.create(
        name,
        results=None if results is None else list(results),
        operands=list(operands),
        attributes=dict(attributes or {}),
        regions=regions,
        loc=None if isinstance(at, ir.Block) else at.location,
        ip=ir.InsertionPoint(at),
        infer_type=results is None,
    ).operation


def constant(array: NDArray[Any], type_: ir.Type, *, at: ir.Operation | ir.Block) -> Value:
    """A new `stablehlo.constant` that holds `array`, whose dtype must be that of `type_`."""
    value = dense_from_numpy(array, data_type(type_))
    return create("stablehlo.constant", (), [type_], {"value": value}, at=at).result


def replace_op(op: ir.Operation, values: Sequence[Value]) -> None:
    """Give the users of the op's results `values` instead, and erase it."""
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    op.erase()


def new_function(module: ir.Module, name: str, inputs: Sequence[ir.Type]) -> ir.Operation:
    """Add an empty public function to a module. End it with a `func.return`, then call `update_signature`."""
    attributes = {
        "sym_name": ir.StringAttr.get(name),
        "sym_visibility": ir.StringAttr.get("public"),
        "function_type": ir.TypeAttr.get(ir.FunctionType.get(list(inputs), [])),
    }
    function = create("func.func", attributes=attributes, at=module.body, regions=1)
    function.regions[0].blocks.append(*inputs)
    return function


def update_signature(function: ir.Operation) -> None:
    """Make a function's type agree with its arguments and with what it returns."""
    body = body_of(function)
    returned = body.operations[len(body.operations) - 1].operands
    signature = ir.FunctionType.get(
        [argument.type for argument in body.arguments], [value.type for value in returned]
    )
    function.attributes["function_type"] = ir.TypeAttr.get(signature)


def add_argument(function: ir.Operation, type_: ir.Type, location: ir.Location) -> Value:
    """Give a function one more argument, after the others."""
    return add_arguments(function, [(type_, location)])[0]


def add_arguments(function: ir.Operation, wanted: Sequence[tuple[ir.Type, ir.Location]]) -> list[Value]:
    """Give a function more arguments, after the others.

    For many, it is quicker than `add_argument`, which writes the whole signature anew each time.
    """
    body = body_of(function)
    arguments: list[Value] = [body.add_argument(type_, location) for type_, location in wanted]
    if "arg_attrs" in function.attributes:
        attributes = [*ir.ArrayAttr(function.attributes["arg_attrs"]), *[ir.DictAttr.get({})] * len(wanted)]
        function.attributes["arg_attrs"] = ir.ArrayAttr.get(attributes)
    update_signature(function)
    return arguments


def drop_arguments(function: ir.Operation, indices: Collection[int]) -> None:
    """Remove arguments that nothing uses any more."""
    for index in sorted(indices, reverse=True):
        body_of(function).erase_argument(index)
    if "arg_attrs" in function.attributes:
        entries = enumerate(ir.ArrayAttr(function.attributes["arg_attrs"]))
        function.attributes["arg_attrs"] = ir.ArrayAttr.get(
            [entry for index, entry in entries if index not in indices]
        )
    update_signature(function)


def rename_function(module: ir.Module, function: ir.Operation, name: str) -> None:
    """Rename a function, and update every reference to it in the module."""
    for op in ops_in(module.body):
        ir.SymbolTable.replace_all_symbol_uses(string_attribute(function, "sym_name"), name, op)
    ir.SymbolTable.set_symbol_name(function, name)


def set_aside(module: ir.Module, function: ir.Operation) -> str:
    """Make a function private and rename it, so that another can be `@main`. Returns its new name."""
    symbols = ir.SymbolTable(module.operation)
    name = next(f"main_{number}" for number in itertools.count() if f"main_{number}" not in symbols)
    rename_function(module, function, name)
    function.attributes["sym_visibility"] = ir.StringAttr.get("private")
    return name


def make_main(module: ir.Module, function: ir.Operation) -> None:
    """Make a function the public `@main`. Any other function called `main` is renamed."""
    if (old := functions_of(module).get("main")) is not None and old != function:
        set_aside(module, old)
    rename_function(module, function, "main")
    function.attributes["sym_visibility"] = ir.StringAttr.get("public")


def clone(op: ir.Operation, mapping: dict[Value, Value], *, at: ir.Operation | ir.Block) -> ir.Operation:
    """Copy an op, using `mapping` for the values that it takes from outside. Its results join `mapping`."""
    copy = op.clone(ip=ir.InsertionPoint(at)).operation
    for inner in walk(copy) if len(copy.regions) else [copy]:
        for index, value in enumerate(inner.operands):
            if value in mapping:
                inner.operands[index] = mapping[value]
    mapping.update(zip(op.results, copy.results, strict=True))
    return copy


def copy_module(module: ir.Module) -> ir.Module:
    """Copy a module within its context. The copy shares the data of constants."""
    copy = ir.Module.create(module.operation.location)
    for name, attribute in module.operation.attributes.items():
        copy.operation.attributes[name] = attribute
    # Cloned in one go, so that ops at the top level keep their links to each other.
    whole = module.operation.clone(ip=False).operation
    for op in ops_in(body_of(whole)):
        copy.body.append(op)
    return copy


def leaves_of(value: Value, *, at: ir.Operation | ir.Block) -> list[Value]:
    """Unpack nested tuples into their tensors and tokens, with new ops at `at`.

    Any other value gives itself.
    """
    if not isinstance(value.type, ir.TupleType):
        return [value]
    leaves = []
    for index in range(value.type.num_types):
        position = {"index": ir.IntegerAttr.get(ir.IntegerType.get_signless(32), index)}
        leaves += leaves_of(
            create("stablehlo.get_tuple_element", [value], None, position, at=at).result, at=at
        )
    return leaves


def as_tuple(type_: ir.Type, leaves: Iterator[Value], *, at: ir.Operation | ir.Block) -> Value:
    """Pack values into nested tuples of `type_`, taking from `leaves` only as many as that type holds."""
    if not isinstance(type_, ir.TupleType):
        return next(leaves)
    parts = [as_tuple(type_.get_type(index), leaves, at=at) for index in range(type_.num_types)]
    return create("stablehlo.tuple", parts, [type_], at=at).result
