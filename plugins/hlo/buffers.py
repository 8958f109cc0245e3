"""Finds the memory of each value in a scheduled module."""

from collections.abc import Iterator
from typing import NamedTuple

from stablehlo_translate import TranslateError
from stablehlo_translate.schemas.xla import enum_numbers

from .protos import Message, ShapeIndex, leaves_of

CONTROL_FLOW = ("while", "conditional", "call")
_SAME_MEMORY = ("bitcast", "add-dependency", "opt-barrier", "domain")
_NO_WORK = ("parameter", "tuple", "get-tuple-element", "after-all", *_SAME_MEMORY)


class Slice(NamedTuple):
    allocation: int
    offset: int
    size: int


class Buffer(NamedTuple):
    """Where an array lies, and its ShapeProto."""

    slice: Slice
    shape: Message


class Schedule:
    """A compiled module's instructions in running order, and their buffers."""

    def __init__(self, module: Message, assignment: Message) -> None:
        self.module = module
        self.allocations = [
            allocation for allocation in assignment.buffer_allocations if not allocation.is_thread_local
        ]
        self._computations = {computation.id: computation for computation in module.computations}
        self._instructions = {member.id: member for one in module.computations for member in one.instructions}
        placed = {
            assigned.logical_buffer_id: Slice(allocation.index, assigned.offset, assigned.size)
            for allocation in self.allocations
            for assigned in allocation.assigned
        }
        self._slices = {
            (buffer.defined_at.instruction_id, tuple(buffer.defined_at.shape_index)): placed[buffer.id]
            for buffer in assignment.logical_buffers
            if buffer.id in placed
        }
        # XLA lists only where values are made. A parameter is the value that its caller passes.
        self._passed: dict[int, int] = {}
        for instruction in self._instructions.values():
            for position, callee in enumerate(self.callees(instruction)):
                first = position + 1 if instruction.opcode == "conditional" else 0
                for member in callee.instructions:
                    if member.opcode == "parameter":
                        self._passed[member.id] = instruction.operand_ids[first + member.parameter_number]

    @property
    def entry(self) -> Message:
        return self._computations[self.module.entry_computation_id]

    def callees(self, instruction: Message) -> list[Message]:
        """The computations that an instruction runs: a loop's body, then its condition; or branches."""
        if instruction.opcode not in CONTROL_FLOW:
            return []
        return [self._computations[id_] for id_ in instruction.called_computation_ids]

    def steps(self, computation: Message) -> Iterator[Message]:
        """The instructions that touch memory, in order, with those of a call in its place."""
        for number in self.module.schedule.sequences[computation.id].instruction_ids:
            instruction = self._instructions[number]
            if instruction.opcode == "call":
                yield from self.steps(self.callees(instruction)[0])
            elif instruction.opcode not in _NO_WORK:
                yield instruction

    def kernels(self, computation: Message) -> Iterator[Message]:
        """The steps that compute, at any depth of loops and branches."""
        for step in self.steps(computation):
            if step.opcode not in CONTROL_FLOW:
                yield step
            for callee in self.callees(step):
                yield from self.kernels(callee)

    def operands(self, instruction: Message) -> list[Message]:
        return [self._instructions[id_] for id_ in instruction.operand_ids]

    def root(self, computation: Message) -> Message:
        return self._instructions[computation.root_id]

    def buffers(self, instruction: Message) -> list[Buffer]:
        """The buffers of the arrays in an instruction's result. A token has none."""
        token = enum_numbers("PrimitiveType")["TOKEN"]
        leaves = [
            (index, shape) for index, shape in leaves_of(instruction.shape) if shape.element_type != token
        ]
        return [Buffer(self._slice(instruction, index), shape) for index, shape in leaves]

    def _slice(self, instruction: Message, index: ShapeIndex) -> Slice:
        while (instruction.id, index) not in self._slices:
            opcode, operands = instruction.opcode, instruction.operand_ids
            if opcode == "get-tuple-element":
                origin, index = operands[0], (instruction.tuple_index, *index)
            elif opcode == "tuple":
                origin, index = operands[index[0]], index[1:]
            elif opcode in ("call", "conditional"):
                origin = self.callees(instruction)[0].root_id
            # The copy of a tuple is shallow.
            elif opcode in (*_SAME_MEMORY, "while") or (opcode == "copy" and index):
                origin = operands[0]
            elif instruction.id in self._passed:
                origin = self._passed[instruction.id]
            else:
                raise TranslateError(f"XLA:CPU assigned no buffer to '{instruction.name}' ({opcode})")
            instruction = self._instructions[origin]
        return self._slices[instruction.id, index]
