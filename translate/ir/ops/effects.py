"""What ops do besides giving results."""

import re

from jaxlib.mlir import ir

from ..constants import is_resource, resource_name
from ..types import flatten_type
from ..walking import CONSTANTS, attributes_of, entries_of, string_attribute

_EFFECTFUL = frozenset(
    f"{dialect}.{name}"
    for dialect in ("stablehlo", "mhlo")
    for name in ("infeed", "outfeed", "send", "recv", "rng")
)
# A context numbers the name if it has seen it before.
_ELIDED = re.compile(r"__elided__(?:_\d+)*")
_OPEN_ENDED = ("stablehlo.composite", "stablehlo.custom_call")


def has_side_effects(op: ir.Operation) -> bool:
    """Whether the op itself, leaving its regions and callees aside, is known to have side effects."""
    name = op.name
    if name.endswith(".custom_call"):
        declared = op.attributes.get("has_side_effect")
        return declared is not None and ir.BoolAttr(declared).value
    return name in _EFFECTFUL or name.startswith(("check.", "interpreter."))


def has_identity(op: ir.Operation) -> bool:
    """Whether an identical-looking op may still give other values, so that the two must not be merged.

    That holds for a mutable buffer, and for data that the printer has elided.
    """
    name = op.name
    if name in CONSTANTS:
        return is_elided(op.attributes["value"])
    if name.startswith("stablehlo.") and name not in _OPEN_ENDED:
        return False
    return uses_buffers(op) or (
        not name.startswith("func.") and any(map(is_elided, attributes_of(op).values()))
    )


def uses_buffers(op: ir.Operation) -> bool:
    """Whether an op makes, reads or writes a mutable buffer. Of StableHLO's ops, only a custom call can."""
    name = op.name
    if name.startswith(("stablehlo.", "chlo.", "func.")) and name != "stablehlo.custom_call":
        return False
    types = (*(operand.type for operand in op.operands), *op.results.types)
    return any(isinstance(leaf, ir.MemRefType) for type_ in types for leaf in flatten_type(type_))


def is_elided(attribute: ir.Attribute) -> bool:
    """Whether an attribute is, or holds, a `dense_resource<__elided__>`.

    All such resources of one type are the same attribute, whatever data they stood for.
    """
    if isinstance(attribute, ir.ArrayAttr):
        return any(map(is_elided, attribute))
    if isinstance(attribute, ir.DictAttr):
        return any(map(is_elided, entries_of(attribute).values()))
    return is_resource(attribute) and _ELIDED.fullmatch(resource_name(attribute)) is not None


def is_python_callback(op: ir.Operation) -> bool:
    """Whether an op calls back into the Python process that traced the program."""
    if op.name != "stablehlo.custom_call":
        return False
    return re.search("python_.*callback", string_attribute(op, "call_target_name")) is not None
