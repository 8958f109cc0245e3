"""Lowers the MHLO ops that StableHLO has no twin for, and the custom calls that stand for them."""

from collections.abc import Mapping, Sequence
from typing import Any

from jaxlib.mlir import ir

from ...core.op_classes import QUANTIZING_CALLS
from ...ir import (
    Value,
    attributes_of,
    body_of,
    call_attributes,
    create,
    defining_op,
    dtype_of,
    entries_of,
    flatten_type,
    is_used,
    ops_in,
    replace_op,
    string_attribute,
    walk,
)
from ...tensors.dtypes import integer_range
from ..types.quantization import Quantization
from .bitcasts import lower_bitcast

_ELEMENTWISE = {
    **{
        f"mhlo.{name}": f"chlo.{name}" for name in ("acos", "acosh", "asin", "asinh", "atanh", "cosh", "sinh")
    },
    "mhlo.erf": "chlo.erf",
    "mhlo.tan": "stablehlo.tan",
}


def lower_mhlo(module: ir.Module) -> None:
    # Bitcasts come first: a copy or a fusion before one may be all that tells its operand's layout.
    for op in [op for op in walk(module.operation) if op.name == "mhlo.bitcast"][::-1]:
        lower_bitcast(op)
    remove_scheduling_ops(module)
    for op in walk(module.operation):
        if op.name.startswith("mhlo."):
            _lower(op, op.name, attributes_of(op))


def lower_mhlo_custom_calls(ops: Sequence[ir.Operation]) -> bool:
    """Lower the custom calls that stand for MHLO ops. Returns whether any was lowered."""
    lowered = False
    for op in [op for op in ops if op.name == "stablehlo.custom_call"]:
        attributes = entries_of(op.attributes.get("mhlo.attributes")) or call_attributes(op)
        lowered |= _lower(op, string_attribute(op, "call_target_name"), attributes)
    return lowered


def _lower(op: ir.Operation, name: str, attributes: Mapping[str, ir.Attribute]) -> bool:
    operands, types = list(op.operands), list(op.results.types)
    if name in _ELEMENTWISE and len(operands) == 1:
        replace_op(op, list(create(_ELEMENTWISE[name], operands, types, at=op).results))
    elif name == "mhlo.mulhi" and op.context.is_registered_operation("chlo.mulhi"):
        replace_op(op, list(create("chlo.mulhi", operands, types, at=op).results))
    elif name == "mhlo.topk" and "k" in attributes:
        largest = "largest" not in attributes or ir.BoolAttr(attributes["largest"]).value
        replace_op(op, _top_k(op, attributes["k"], largest))
    elif name in QUANTIZING_CALLS and {"scale", "zero_point"} <= attributes.keys() and _is_on_integers(op):
        replace_op(op, [_quantized_or_back(op, attributes, is_back=name.endswith("dequantize"))])
    else:
        return False
    return True


def _is_on_integers(op: ir.Operation) -> bool:
    return any(
        isinstance(ir.ShapedType(own.type).element_type, ir.IntegerType) for own in (*op.operands, op.result)
    )


def _quantized_or_back(op: ir.Operation, settings: Mapping[str, Any], *, is_back: bool) -> Value:
    """torch_xla's calls state the parameters of a quantized type, and hold its values as plain integers."""
    sides = [ir.ShapedType(own.type).element_type for own in (op.operands[0], op.result)]
    storage, expressed = sides if is_back else sides[::-1]
    least, most = integer_range(dtype_of(storage))
    scales, zero_points = (tuple(own.value for own in settings[key]) for key in ("scale", "zero_point"))
    quantization = Quantization(
        ir.IntegerType(storage),
        settings["storage_min"].value if "storage_min" in settings else least,
        settings["storage_max"].value if "storage_max" in settings else most,
        expressed,
        settings["quantization_dimension"].value if len(scales) > 1 else None,
        scales,
        zero_points * (len(scales) // len(zero_points)),
    )
    return (quantization.dequantize if is_back else quantization.quantize)(op.operands[0], at=op)


def _top_k(op: ir.Operation, k: ir.Attribute, largest: bool) -> list[Value]:
    def flipped(value: Value) -> Value:
        """Reverses the order of values. Negating the lowest integer would overflow."""
        is_integer = isinstance(ir.ShapedType(value.type).element_type, ir.IntegerType)
        flip = "stablehlo.not" if is_integer else "stablehlo.negate"
        return value if largest else create(flip, [value], [value.type], at=op).result

    values, indices = create(
        "chlo.top_k", [flipped(op.operands[0])], op.results.types, {"k": k}, at=op
    ).results
    return [flipped(values), indices]


_IDENTITIES = ("mhlo.copy", "mhlo.add_dependency", "mhlo.domain")


def remove_scheduling_ops(module: ir.Module) -> None:
    ops = walk(module.operation)
    for op, name in [(op, op.name) for op in ops]:
        if name == "mhlo.fusion":
            _inline_fusion(op)
        elif name in _IDENTITIES and op.operands[0].type == op.result.type:
            replace_op(op, [op.operands[0]])
        elif name == "mhlo.async_done":
            _make_synchronous(op)


def _inline_fusion(fusion: ir.Operation) -> None:
    body = body_of(fusion)
    *ops, terminator = ops_in(body)
    inner = [*body.arguments.types, *(operand.type for operand in terminator.operands)]
    if inner != [*(operand.type for operand in fusion.operands), *fusion.results.types]:
        return
    for argument, operand in zip(body.arguments, fusion.operands, strict=True):
        argument.replace_all_uses_with(operand)
    for op in ops:
        op.move_before(fusion)
    replace_op(fusion, list(terminator.operands))


def _make_synchronous(done: ir.Operation) -> None:
    """Call the computation where it was started, which keeps the order of collectives."""
    chain = [done]
    while (earlier := defining_op(chain[-1].operands[0])) and earlier.name == "mhlo.async_update":
        chain.append(earlier)
    if earlier is None or earlier.name != "mhlo.async_start":
        return
    module = earlier
    while module.parent is not None:
        module = module.parent
    callee = earlier.attributes["called_computation"]
    function = ir.SymbolTable(module)[ir.FlatSymbolRefAttr(callee).value]
    types = ir.FunctionType(ir.TypeAttr(function.attributes["function_type"]).value).results
    if list(types) != [leaf for type_ in done.results.types for leaf in flatten_type(type_)]:
        return
    results = iter(create("func.call", list(earlier.operands), types, {"callee": callee}, at=earlier).results)

    def assembled(type_: ir.Type) -> Value:
        if not isinstance(type_, ir.TupleType):
            leaf: Value = next(results)
            return leaf
        parts = [assembled(type_.get_type(index)) for index in range(type_.num_types)]
        return create("stablehlo.tuple", parts, [type_], at=done).result

    replace_op(done, [assembled(type_) for type_ in done.results.types])
    for op in [*chain[1:], earlier]:
        if not is_used(op.result):
            op.erase()
