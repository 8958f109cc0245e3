"""Makes a function of each scheduled instruction, so that XLA's importer says what it computes."""

from jaxlib.mlir import ir

from stablehlo_translate.ir import functions_of, run_passes, working_on
from stablehlo_translate.lowering import inline_calls
from stablehlo_translate.schemas.xla import message_class

from . import engine
from .buffers import Schedule
from .protos import Hlo, Message
from .repairs import mend


def kernel_name(instruction: Message) -> str:
    return f"kernel_{instruction.id}"


def import_kernels(schedule: Schedule, context: ir.Context) -> ir.Module:
    """A module with a public function for each kernel, from its operands' arrays to its result's."""
    kernels = list({kernel.id: kernel for kernel in schedule.kernels(schedule.entry)}.values())
    proto = message_class("HloModuleProto")(name=schedule.module.name)
    proto.stack_frame_index.CopyFrom(schedule.module.stack_frame_index)
    proto.computations.extend(_called_by(kernels, schedule.module))
    first_id = max(computation.id for computation in schedule.module.computations) + 1
    for number, kernel in enumerate(kernels, first_id):
        _wrap(kernel, schedule.operands(kernel), proto.computations.add(name=kernel_name(kernel), id=number))
    _add_empty_entry(proto, first_id + len(kernels))
    mend(Hlo(proto, ""))
    module = ir.Module.parse(engine.to_stablehlo(proto.SerializeToString()), context)
    with working_on(module):
        functions = functions_of(module)
        for kernel in kernels:
            functions[kernel_name(kernel)].attributes["sym_visibility"] = ir.StringAttr.get("public")
        # MLIR cannot look a callee up from inside an unregistered op.
        inline_calls(module)
        run_passes(module, "symbol-dce")
    return module


def _called_by(kernels: list[Message], module: Message) -> list[Message]:
    needed = {number for kernel in kernels for number in kernel.called_computation_ids}
    for computation in reversed(module.computations):
        if computation.id in needed:
            needed.update(
                number for member in computation.instructions for number in member.called_computation_ids
            )
    return [computation for computation in module.computations if computation.id in needed]


def _wrap(kernel: Message, operands: list[Message], computation: Message) -> None:
    # The upper half of an instruction's id is its computation's.
    first_id = computation.id << 32
    for number, operand in enumerate(operands):
        computation.instructions.add(
            name=f"{computation.name}_{number}",
            opcode="parameter",
            shape=operand.shape,
            parameter_number=number,
            id=first_id + number,
        )
    root = computation.instructions.add()
    root.CopyFrom(kernel)
    root.id = computation.root_id = first_id + len(operands)
    root.operand_ids[:] = range(first_id, root.id)
    root.ClearField("control_predecessor_ids")


def _add_empty_entry(proto: Message, number: int) -> None:
    shape = message_class("ShapeProto").FromString(engine.parse_shape("()"))
    entry = proto.computations.add(name="entry", id=number, root_id=number << 32)
    entry.instructions.add(name="nothing", opcode="tuple", shape=shape, id=entry.root_id)
    proto.entry_computation_name, proto.entry_computation_id = entry.name, entry.id
    proto.host_program_shape.result.CopyFrom(shape)
