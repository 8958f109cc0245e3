"""Gives an exported function the signature that its author wrote."""

from collections.abc import Sequence

from jaxlib.mlir import ir

from stablehlo_translate.ir import body_of, drop_arguments, update_signature


def restore_arguments(function: ir.Operation, wanted: Sequence[int | ir.Type]) -> None:
    """Replace the arguments. An index keeps that argument; a type adds one that nothing uses.

    The arguments that `wanted` leaves out must have no users.
    """
    body = body_of(function)
    old = list(body.arguments)
    if list(wanted) == list(range(len(old))):
        return
    empty = ir.DictAttr.get({})
    described = function.attributes.get("arg_attrs")
    old_attributes = list(ir.ArrayAttr(described)) if described is not None else [empty] * len(old)
    attributes = list(old_attributes)
    for each in wanted:
        if isinstance(each, int):
            old[each].replace_all_uses_with(body.add_argument(old[each].type, old[each].location))
        else:
            body.add_argument(each, ir.Location.unknown())
        attributes.append(old_attributes[each] if isinstance(each, int) else empty)
    function.attributes["arg_attrs"] = ir.ArrayAttr.get(attributes)
    update_signature(function)
    drop_arguments(function, range(len(old)))
