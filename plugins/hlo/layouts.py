"""`--with-layouts`: gives instructions the shape in their op's `xla_shape`, which jaxlib's exporter ignores.

The shape crosses the exporter as a frontend attribute, and is then put in place in the proto.
"""

import numpy as np
from jaxlib.mlir import ir

from stablehlo_translate.ir import (
    CONSTANTS,
    create,
    entries_of,
    error_at,
    flatten_type,
    shape_of,
    string_attribute,
    walk,
)
from stablehlo_translate.schemas.xla import message_class

from . import engine
from .protos import Message, leaves_of

_FRONTEND = "mhlo.frontend_attributes"
_OWN_SHAPE = "stablehlo_translate.shape"
_OPERAND_SHAPE = "stablehlo_translate.operand_shape"


def tag_layouts(module: ir.Module) -> None:
    for op in walk(module.operation):
        if not string_attribute(op, "xla_shape"):
            continue
        _check(op)
        key, tagged = _OWN_SHAPE, op
        if op.name in CONSTANTS:
            # A constant loses its attributes on the way, so a copy of it carries this one.
            key, tagged = _OPERAND_SHAPE, create("mhlo.copy", [op.result], [op.result.type], at=op)
            tagged.move_after(op)
            op.result.replace_all_uses_except(tagged.result, tagged)
        entries = {**entries_of(tagged.attributes.get(_FRONTEND)), key: op.attributes["xla_shape"]}
        tagged.attributes[_FRONTEND] = ir.DictAttr.get(entries)


def apply_layouts(module: Message) -> None:
    for computation in module.computations:
        by_id = {member.id: member for member in computation.instructions}
        copies: dict[int, int] = {}
        for instruction in computation.instructions:
            instruction.operand_ids[:] = [copies.get(id_, id_) for id_ in instruction.operand_ids]
            operands = [by_id[id_] for id_ in instruction.operand_ids]
            if instruction.opcode == "tuple":
                for part, operand in zip(instruction.shape.tuple_shapes, operands, strict=True):
                    part.CopyFrom(operand.shape)
            elif instruction.opcode == "get-tuple-element":
                instruction.shape.CopyFrom(operands[0].shape.tuple_shapes[instruction.tuple_index])
            tags = instruction.frontend_attributes.map
            if _OPERAND_SHAPE in tags:
                copies[instruction.id] = operands[0].id
                _lay_out(operands[0], tags[_OPERAND_SHAPE])
            elif _OWN_SHAPE in tags:
                _lay_out(instruction, tags.pop(_OWN_SHAPE))
        for index in reversed(range(len(computation.instructions))):
            if computation.instructions[index].id in copies:
                del computation.instructions[index]
        computation.root_id = copies.get(computation.root_id, computation.root_id)
        computation.program_shape.result.CopyFrom(by_id[computation.root_id].shape)
        if computation.id == module.entry_computation_id:
            module.host_program_shape.result.CopyFrom(computation.program_shape.result)


def _parsed(text: str) -> list[Message]:
    return [leaf for _, leaf in leaves_of(message_class("ShapeProto").FromString(engine.parse_shape(text)))]


def _check(op: ir.Operation) -> None:
    text = string_attribute(op, "xla_shape")
    try:
        given = [tuple(leaf.dimensions) for leaf in _parsed(text)]
    except RuntimeError:
        raise error_at(op, f"the xla_shape '{text}' is not an HLO shape") from None
    types = [leaf for type_ in op.results.types for leaf in flatten_type(type_)]
    shapes = list(map(shape_of, types))
    # Ops with several results, bundles or bounds have an HLO shape that only the exporter knows.
    is_comparable = len(types) == 1 and isinstance(types[0], ir.RankedTensorType) and None not in shapes[0]
    if is_comparable and len(given) == 1 and given != shapes:
        raise error_at(op, f"the xla_shape '{text}' is not a layout of {types[0]}")


def _lay_out(instruction: Message, text: str) -> None:
    """Give an instruction its tagged layout if the shape fits. One op can become several, all tagged."""
    own, wanted = [leaf for _, leaf in leaves_of(instruction.shape)], _parsed(text)
    if [list(dimension.dimensions) for dimension in own] != [
        list(dimension.dimensions) for dimension in wanted
    ]:
        return
    for leaf, shape in zip(own, wanted, strict=True):
        if shape.HasField("layout"):
            leaf.layout.CopyFrom(shape.layout)
    if instruction.opcode == "constant":
        _reorder(instruction.literal, list(instruction.shape.layout.minor_to_major))


def _reorder(literal: Message, minor_to_major: list[int]) -> None:
    """Move a literal's elements into a new layout. It holds them in memory order, as bytes or numbers."""
    layout, sizes = literal.shape.layout, list(literal.shape.dimensions)
    old, new = list(layout.minor_to_major)[::-1], minor_to_major[::-1]
    for field, data in literal.ListFields() if old != new else ():
        if field.name in ("shape", "dynamic_sizes"):
            continue
        flat = np.frombuffer(data, np.uint8) if isinstance(data, bytes) else np.array(data, object)
        stored = flat.reshape(*(sizes[axis] for axis in old), -1)
        moved = stored.transpose(*map(old.index, new), len(old)).reshape(-1)
        if isinstance(data, bytes):
            setattr(literal, field.name, moved.tobytes())
        else:
            data[:] = moved.tolist()
    layout.minor_to_major[:] = minor_to_major
