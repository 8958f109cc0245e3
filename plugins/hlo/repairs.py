"""Rewrites a module's proto where XLA's importer would fail on it, or lose something."""

import json
import re

from stablehlo_translate.core.op_classes import QUANTIZING_CALLS
from stablehlo_translate.schemas.xla import enum_numbers

from .protos import Hlo, Message, change_opcode, instructions_of, is_tuple, leaves_of

MISSING = "stablehlo_translate.missing"
"""The target of the custom call that stands in for a constant. Its backend config is the name."""

HIDDEN = "stablehlo_translate.hidden."
"""The prefix of a target that the importer must not recognise."""

_ARRAY_SHAPE = re.compile(r"\w+\[[^\]]*\](\{[^{}]*\})?")


def mend(hlo: Hlo) -> bool:
    """Make a module fit for the importer, in place. Returns whether any constant lacks its data."""
    module = hlo.module
    # The importer has no use for the schedule, but checks it against the instructions.
    module.ClearField("schedule")
    lacks_data = has_bitcasts = False
    frames = len(module.stack_frame_index.stack_frames)
    for computation in module.computations:
        # Another computation called main would keep that name, and the entry would become @main_0.
        if computation.name == "main" and computation.id != module.entry_computation_id:
            computation.name = "main.called"
        for instruction in list(computation.instructions):
            if instruction.opcode == "constant":
                lacks_data |= not instruction.HasField("literal")
                _mend_constant(hlo, computation, instruction)
            # Text that is cut out of a module has lost the table of stack frames.
            if instruction.metadata.stack_frame_id > frames:
                instruction.metadata.ClearField("stack_frame_id")
            if instruction.opcode == "scaled-dot":
                _scaled_dot_as_call(instruction)
            has_bitcasts |= instruction.opcode == "bitcast"
    if has_bitcasts and any(member.shape.layout.tiles for member in instructions_of(module)):
        _record_tiles(module)
    if lacks_data:
        _hoist_from_fusions(module)
    return lacks_data


def split_combined(module: Message) -> bool:
    """Split the collectives that XLA combined, since StableHLO's take one operand. Returns whether any was.

    torch_xla adds a scalar operand that only orders them, and gets it back.
    """
    is_changed = False
    for computation in module.computations:
        found = list(filter(_is_combined, computation.instructions))
        for combined in found:
            numbers = []
            for operand, shape in zip(combined.operand_ids, combined.shape.tuple_shapes, strict=False):
                if _only_orders(combined, shape):
                    numbers.append(operand)
                    continue
                part = _add_instruction(computation, "", "", shape)
                numbers.append(part.id)
                part.CopyFrom(combined)
                part.id, part.name = numbers[-1], f"{combined.name}.part{len(numbers)}"
                part.operand_ids[:] = [operand]
                part.shape.CopyFrom(shape)
                part.ClearField("sharding")
            change_opcode(combined, "tuple")
            combined.operand_ids[:] = numbers
        if found:
            _sort(computation)
            is_changed = True
    return is_changed


def _is_combined(member: Message) -> bool:
    if not is_tuple(member.shape) or member.dynamic_slice_sizes:
        return False
    if member.opcode in ("all-gather", "all-to-all"):
        return any(_only_orders(member, shape) for shape in member.shape.tuple_shapes)
    return member.opcode in ("reduce-scatter", "collective-permute")


def _only_orders(collective: Message, shape: Message) -> bool:
    """A scalar has no axis along which it could be gathered or scattered."""
    return bool(collective.dimensions) and not shape.dimensions


def hide_quantizations(module: Message) -> bool:
    """Keep torch_xla's quantize and dequantize as custom calls. Returns whether there are any.

    The importer makes ops of them, which are valid only where the one directly feeds the other.
    """
    calls = [member for member in instructions_of(module) if member.custom_call_target in QUANTIZING_CALLS]
    for call in calls:
        call.custom_call_target = HIDDEN + call.custom_call_target
    return bool(calls)


def keep_missing_layouts(hlo: Hlo) -> None:
    """Undo the parser's filling in of the layouts that `entry_computation_layout` leaves open."""
    written = _ARRAY_SHAPE.findall(hlo.header.partition("entry_computation_layout=")[2])
    signature = hlo.module.host_program_shape
    shapes = [leaf for shape in (*signature.parameters, signature.result) for _, leaf in leaves_of(shape)]
    for shape, layout in zip(shapes, written, strict=False):
        if shape.dimensions and not layout:
            shape.ClearField("layout")


def _mend_constant(hlo: Hlo, computation: Message, constant: Message) -> None:
    """Replace a tuple constant, or one without a literal, since the importer takes neither."""
    if is_tuple(constant.shape):
        for index, shape in enumerate(constant.shape.tuple_shapes):
            part = _add_instruction(computation, f"{constant.name}.{index}", "constant", shape)
            if index < len(constant.literal.tuple_literals):
                part.literal.CopyFrom(constant.literal.tuple_literals[index])
            if constant.name in hlo.positions:
                hlo.positions.setdefault(part.name, hlo.positions[constant.name])
            constant.operand_ids.append(part.id)
            _mend_constant(hlo, computation, part)
        constant.opcode = "tuple"
        constant.ClearField("literal")
        _sort(computation)
    elif not constant.HasField("literal"):
        constant.opcode = "custom-call"
        constant.custom_call_target = MISSING
        constant.custom_call_api_version = enum_numbers("CustomCallApiVersion")["API_VERSION_ORIGINAL"]
        constant.backend_config = constant.name.encode()


def _scaled_dot_as_call(dot: Message) -> None:
    """StableHLO has no such op."""
    axes = {field.name: list(value) for field, value in dot.dot_dimension_numbers.ListFields()}
    operands = list(dot.operand_ids)
    change_opcode(dot, "custom-call")
    dot.operand_ids[:] = operands
    dot.custom_call_target = "xla.scaled_dot"
    dot.custom_call_api_version = enum_numbers("CustomCallApiVersion")["API_VERSION_ORIGINAL"]
    dot.backend_config = json.dumps({"dot_dimension_numbers": axes}).encode()


def _record_tiles(module: Message) -> None:
    """Save a bitcast's tiles as attributes: the importer is sure to keep only the order of dimensions."""
    for computation in module.computations:
        shapes = {member.id: member.shape for member in computation.instructions}
        for bitcast in (member for member in computation.instructions if member.opcode == "bitcast"):
            operand = next(
                (shapes[number] for number in bitcast.operand_ids if number in shapes), bitcast.shape
            )
            for key, shape in (("source_tiles", operand), ("result_tiles", bitcast.shape)):
                tiles = (",".join(map(str, tile.dimensions)) for tile in shape.layout.tiles)
                bitcast.frontend_attributes.map[key] = "".join(f"({tile})" for tile in tiles)


def _hoist_from_fusions(module: Message) -> None:
    """Make missing constants operands of their fusions, so that arguments can take their place."""
    fusions: dict[int, list[tuple[Message, Message]]] = {}
    for computation in module.computations:
        for member in computation.instructions:
            if member.opcode == "fusion" and member.called_computation_ids:
                fusions.setdefault(member.called_computation_ids[0], []).append((computation, member))
    changed = {}
    # A computation comes before those that call it, so one pass empties nested fusions too.
    for fused in (computation for computation in module.computations if computation.id in fusions):
        for missing in [member for member in fused.instructions if member.custom_call_target == MISSING]:
            for caller, fusion in fusions[fused.id]:
                moved = _add_instruction(caller, f"{missing.name}.hoisted", "", missing.shape)
                for name in ("opcode", "custom_call_target", "custom_call_api_version", "backend_config"):
                    setattr(moved, name, getattr(missing, name))
                fusion.operand_ids.append(moved.id)
                changed[caller.id] = caller
            number = sum(member.opcode == "parameter" for member in fused.instructions)
            change_opcode(missing, "parameter")
            missing.parameter_number = number
            fused.program_shape.parameters.append(missing.shape)
            fused.program_shape.parameter_names.append(missing.name)
    for computation in changed.values():
        _sort(computation)


def _add_instruction(computation: Message, name: str, opcode: str, shape: Message) -> Message:
    number = max(member.id for member in computation.instructions) + 1
    return computation.instructions.add(name=name, opcode=opcode, shape=shape, id=number)


def _sort(computation: Message) -> None:
    """Put operands before their users, as XLA wants. Instructions that we added lie at the end."""
    by_id = {member.id: member for member in computation.instructions}
    ranks: dict[int, int] = {}

    def place(number: int) -> None:
        for operand in by_id[number].operand_ids:
            if operand > number and operand in by_id and operand not in ranks:
                place(operand)
        ranks.setdefault(number, len(ranks))

    for number in by_id:
        place(number)
    computation.instructions.sort(key=lambda instruction: ranks[instruction.id])


def strip_metadata(module: Message) -> None:
    """Drop all metadata, so that the importer names each op's location after its instruction."""
    for instruction in instructions_of(module):
        instruction.ClearField("metadata")
