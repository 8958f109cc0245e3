"""Gives an exported function the signature that its author wrote."""

import re
from collections.abc import Sequence

from jaxlib.mlir import ir

from stablehlo_translate.ir import body_of, drop_arguments, update_signature

_ELEMENT_TYPES = {"bool": "i1", "bfloat16": "bf16", "complex64": "complex<f32>", "complex128": "complex<f64>"}


def element_type_of(dtype: str) -> str | None:
    """MLIR's name for a type such as `uint8` or `float8_e5m2`. None if it has none."""
    if sized := re.fullmatch(r"(u?i|f)(?:nt|loat)(\d+)(?:_(e\dm\w+))?", dtype):
        return sized[1] + sized[2] + (sized[3] or "").upper()
    return _ELEMENT_TYPES.get(dtype)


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
    for dimension in wanted:
        if isinstance(dimension, int):
            old[dimension].replace_all_uses_with(
                body.add_argument(old[dimension].type, old[dimension].location)
            )
        else:
            body.add_argument(dimension, ir.Location.unknown())
        attributes.append(old_attributes[dimension] if isinstance(dimension, int) else empty)
    function.attributes["arg_attrs"] = ir.ArrayAttr.get(attributes)
    update_signature(function)
    drop_arguments(function, range(len(old)))
