"""Lowers the arith and tensor ops that front ends compute shapes with. A scalar becomes a 0-d tensor."""

from collections.abc import Callable

import numpy as np
from jaxlib.mlir import ir

from ...ir import (
    Value,
    body_of,
    constant,
    constant_value,
    converted,
    create,
    defining_op,
    element_count,
    element_type_name,
    is_used,
    replace_op,
    shape_of,
    to_numpy,
    update_signature,
    walk,
    with_element_type,
)

CAST = "builtin.unrealized_conversion_cast"

_SAME_OPERANDS = {
    **dict.fromkeys(("arith.addi", "arith.addf"), "add"),
    **dict.fromkeys(("arith.subi", "arith.subf"), "subtract"),
    **dict.fromkeys(("arith.muli", "arith.mulf"), "multiply"),
    **dict.fromkeys(("arith.divsi", "arith.divf"), "divide"),
    **dict.fromkeys(("arith.maxsi", "arith.maximumf"), "maximum"),
    **dict.fromkeys(("arith.minsi", "arith.minimumf"), "minimum"),
    **dict.fromkeys(("arith.index_cast", "arith.extsi", "arith.trunci", "arith.sitofp"), "convert"),
    **dict.fromkeys(("arith.fptosi", "arith.extf", "arith.truncf", "tensor.cast"), "convert"),
    "arith.andi": "and",
    "arith.ori": "or",
    "arith.xori": "xor",
    "arith.negf": "negate",
    "arith.remsi": "remainder",
    "arith.select": "select",
}
_ALSO_RIGHT_FOR_ONE_BIT = ("and", "or", "xor", "select")
_SIGNED_PREDICATES = ("EQ", "NE", "LT", "LE", "GT", "GE")


def lower_scalar_ops(module: ir.Module) -> None:
    """Lower arith and tensor ops. Casts join them to their neighbours, and cancel once those are lowered."""
    constants = []
    for op in walk(module.operation):
        lower = _LOWERINGS.get(op.name, _same_operands if op.name in _SAME_OPERANDS else None)
        if lower is None or not all(map(_has_tensor_form, (*op.operands, *op.results))):
            continue
        if (value := lower(op)) is not None:
            if op.name == "arith.constant":
                constants.append(value)
            replace_op(op, [_cast(value, op.result.type, op)])
    for value in constants:
        _erase_if_dead(value)


def give_tensor_signature(function: ir.Operation) -> bool:
    """Make a function take and give 0-d tensors for scalars, and i64 for `index`. Says whether it changed."""

    def wanted(value: Value) -> ir.Type:
        type_: ir.Type = value.type
        if not _has_tensor_form(value):
            return type_
        if element_type_name(type_) == "index":
            return with_element_type(_tensor_type(type_), ir.IntegerType.get_signless(64))
        return type_ if isinstance(type_, ir.ShapedType) else _tensor_type(type_)

    body = body_of(function)
    first, last = body.operations[0].operation, body.operations[len(body.operations) - 1].operation
    if all(wanted(value) == value.type for value in (*body.arguments, *last.operands)):
        return False
    for argument in body.arguments:
        old, uses = argument.type, [(use.owner.operation, use.operand_number) for use in argument.uses]
        argument.set_type(wanted(argument))
        for user, index in uses:
            if argument.type != old and user != last and not user.name.startswith("stablehlo."):
                narrow = converted(argument, _tensor_type(old).element_type, at=first)
                user.operands[index] = _cast(narrow, old, first)
    for index, value in enumerate(last.operands):
        if (type_ := wanted(value)) != value.type:
            last.operands[index] = converted(
                _operand(last, index), ir.ShapedType(type_).element_type, at=last
            )
    update_signature(function)
    return True


def _has_tensor_form(value: Value) -> bool:
    return isinstance(value.type, ir.RankedTensorType | ir.IntegerType | ir.FloatType | ir.IndexType)


def _tensor_type(type_: ir.Type) -> ir.RankedTensorType:
    shape, element = (
        (type_.shape, type_.element_type) if isinstance(type_, ir.RankedTensorType) else ([], type_)
    )
    # StableHLO's own sizes are 32 bits wide, and so are the engine's lowered shape ops.
    return ir.RankedTensorType.get(
        shape, ir.IntegerType.get_signless(32) if isinstance(element, ir.IndexType) else element
    )


def _cast(value: Value, type_: ir.Type, at: ir.Operation) -> Value:
    return value if value.type == type_ else create(CAST, [value], [type_], at=at).result


def _uncast(value: Value) -> Value:
    origin = defining_op(value)
    is_ours = origin and origin.name == CAST and origin.operands[0].type == _tensor_type(value.type)
    return origin.operands[0] if origin and is_ours else value


def _operand(op: ir.Operation, index: int) -> Value:
    value = _uncast(op.operands[index])
    return _cast(value, _tensor_type(value.type), op)


def _known(value: Value) -> int | None:
    attribute = constant_value(_uncast(value))
    return None if attribute is None else int(to_numpy(attribute))


def _emit(name: str, op: ir.Operation, operands: list[Value], **attributes: ir.Attribute) -> Value:
    return create(f"stablehlo.{name}", operands, [_tensor_type(op.result.type)], attributes, at=op).result


def _is_one_bit(value: Value) -> bool:
    return str(_tensor_type(value.type).element_type) == "i1"


def _same_operands(op: ir.Operation) -> Value | None:
    name = _SAME_OPERANDS[op.name]
    # To arith a set bit is -1, and sums wrap; to StableHLO it is 1, and sums saturate.
    wraps = op.name != "tensor.cast" and name not in _ALSO_RIGHT_FOR_ONE_BIT
    if wraps and any(map(_is_one_bit, (*op.operands, op.result))):
        return None
    return _emit(name, op, [_operand(op, index) for index in range(len(op.operands))])


def _constant(op: ir.Operation) -> Value | None:
    value, type_ = op.attributes["value"], _tensor_type(op.result.type)
    if type_ == op.result.type:
        return _emit("constant", op, [], value=value)
    if "index" not in str(op.result.type):
        return _emit("constant", op, [], value=ir.DenseElementsAttr.get_splat(type_, value))
    wide = (
        to_numpy(value) if isinstance(value, ir.DenseElementsAttr) else np.array(ir.IntegerAttr(value).value)
    )
    narrow = wide.astype(np.int32)
    return constant(narrow, type_, at=op) if np.array_equal(narrow, wide) else None


def _compare(op: ir.Operation) -> Value | None:
    predicate = ir.IntegerAttr(op.attributes["predicate"]).value
    if predicate >= len(_SIGNED_PREDICATES) or _is_one_bit(op.operands[0]):
        return None
    direction = ir.Attribute.parse(f"#stablehlo<comparison_direction {_SIGNED_PREDICATES[predicate]}>")
    return _emit("compare", op, [_operand(op, 0), _operand(op, 1)], comparison_direction=direction)


def _dim(op: ir.Operation) -> Value | None:
    axis = _known(op.operands[1])
    if axis is None:
        return None
    dimension = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), axis)
    return _emit("get_dimension_size", op, [_operand(op, 0)], dimension=dimension)


def _from_elements(op: ir.Operation) -> Value | None:
    if not len(op.operands):
        return None
    one = ir.RankedTensorType.get([1], _tensor_type(op.result.type).element_type)
    items = [
        create("stablehlo.reshape", [_operand(op, i)], [one], at=op).result for i in range(len(op.operands))
    ]
    first = {"dimension": ir.IntegerAttr.get(ir.IntegerType.get_signless(64), 0)}
    return _emit("reshape", op, [create("stablehlo.concatenate", items, None, first, at=op).result])


def _extract(op: ir.Operation) -> Value | None:
    tensor, *starts = (_operand(op, index) for index in range(len(op.operands)))
    if not starts:
        return tensor
    sizes = {"slice_sizes": ir.DenseI64ArrayAttr.get([1] * len(shape_of(tensor.type)))}
    return _emit(
        "reshape", op, [create("stablehlo.dynamic_slice", [tensor, *starts], None, sizes, at=op).result]
    )


def _reshape(op: ir.Operation) -> Value | None:
    return None if element_count(op.result.type) is None else _emit("reshape", op, [_operand(op, 0)])


def _erase_if_dead(value: Value) -> None:
    """Erase a value's op if only unused casts use it. Front ends leave many unused scalars behind."""
    for user in [use.owner.operation for use in value.uses]:
        if user.name == CAST and not is_used(user.result):
            user.erase()
    if not is_used(value) and (op := defining_op(value)):
        op.erase()


_LOWERINGS: dict[str, Callable[[ir.Operation], Value | None]] = {
    "arith.constant": _constant,
    "arith.cmpi": _compare,
    "tensor.dim": _dim,
    "tensor.from_elements": _from_elements,
    "tensor.extract": _extract,
    "tensor.reshape": _reshape,
    "tensor.collapse_shape": _reshape,
    "tensor.expand_shape": _reshape,
}
