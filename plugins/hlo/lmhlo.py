"""`--hlo-text-to-lhlo`: a program as ops on views of XLA:CPU's allocations.

The LMHLO dialect no longer exists, so its ops are unregistered ones.
"""

from collections import ChainMap
from dataclasses import replace
from typing import TypeAlias

from jaxlib.mlir import ir

from stablehlo_translate import Program, ProgramCall, resolve
from stablehlo_translate.ir import Value, attributes_of, body_of, create, functions_of, new_function, ops_in
from stablehlo_translate.schemas.xla import enum_numbers

from . import BufferOptions
from .buffers import Buffer, Schedule, Slice
from .exporter import make_exportable
from .kernels import import_kernels, kernel_name
from .protos import Message
from .xla_schedule import compile_for_cpu

_Views: TypeAlias = ChainMap[tuple[Slice, ir.Type] | int, Value]
"""The views, and the constants for their offsets, that a block can see."""

_PLUMBING = ("stablehlo.tuple", "stablehlo.get_tuple_element", "func.return")
_SAID_BY_VIEWS = ("xla_shape", "result_layout", "output_operand_aliasing")
_ELEMENT_TYPES = {"PRED": "i1", "BF16": "bf16", "C64": "complex<f32>", "C128": "complex<f64>"}


def run(call: ProgramCall) -> Program:
    make_exportable(call)
    context = call.program.module.context
    optimize = call.options(BufferOptions).optimize_xla_hlo
    schedule = Schedule(*compile_for_cpu(call.program.module, optimize=optimize))
    module = import_kernels(schedule, context)
    # Unless they are loaded first, their ops would be made as unregistered ones too.
    for dialect in ("arith", "memref"):
        context.get_dialect_descriptor(dialect)
    context.allow_unregistered_dialects = True
    _Writer(schedule, module).write()
    return replace(call.program, module=_for_any_mlir(call, module), form="LMHLO")


def _for_any_mlir(call: ProgramCall, module: ir.Module) -> ir.Module:
    """A copy that knows only MLIR's own dialects, so that StableHLO's ops print in generic form too."""
    context = ir.Context()
    context.allow_unregistered_dialects = True
    for name in ("func", "arith", "memref"):
        if load := call.registry.dialects[name].load:
            resolve(load)(context)
    text = str(module.operation.get_asm(print_generic_op_form=True, enable_debug_info=True))
    return ir.Module.parse(text, context)


class _Writer:
    """Turns a module of kernels into one whose @main runs them."""

    def __init__(self, schedule: Schedule, module: ir.Module) -> None:
        self._schedule = schedule
        self._module = module
        self._functions = functions_of(module)
        self._allocations: dict[int, Value] = {}

    def write(self) -> None:
        schedule = self._schedule
        self._functions["main"].erase()
        for name in attributes_of(self._module.operation).keys() - {"sym_name"}:
            del self._module.operation.attributes[name]
        results = schedule.buffers(schedule.root(schedule.entry))
        allocations = sorted(
            schedule.allocations,
            key=lambda allocation: (
                (0, allocation.parameter_number)
                if allocation.is_entry_computation_parameter
                else (
                    1 if allocation.maybe_live_out else 2 if allocation.is_constant else 3,
                    allocation.index,
                )
            ),
        )
        byte = ir.IntegerType.get_signless(8)
        main = new_function(
            self._module, "main", [ir.MemRefType.get([allocation.size], byte) for allocation in allocations]
        )
        main.attributes["arg_attrs"] = ir.ArrayAttr.get(
            [_describe(allocation, results) for allocation in allocations]
        )
        body = body_of(main)
        self._allocations = dict(
            zip((allocation.index for allocation in allocations), body.arguments, strict=True)
        )
        views: _Views = ChainMap()
        self._write_steps(schedule.entry, body, views)
        create("lmhlo.results", [self._view(buffer, body, views) for buffer in results], at=body)
        create("func.return", at=body)
        for name in {kernel_name(kernel) for kernel in schedule.kernels(schedule.entry)}:
            self._functions[name].erase()

    def _write_steps(self, computation: Message, block: ir.Block, views: _Views) -> None:
        schedule = self._schedule
        for step in schedule.steps(computation):
            callees, operands = schedule.callees(step), schedule.operands(step)
            if not callees:
                inputs = [
                    self._view(buffer, block, views) for one in operands for buffer in schedule.buffers(one)
                ]
                outputs = [self._view(buffer, block, views) for buffer in schedule.buffers(step)]
                self._write_kernel(step, inputs, outputs, block)
                continue
            is_loop = step.opcode == "while"
            callees = callees[::-1] if is_loop else callees
            (selector,) = schedule.buffers(schedule.root(callees[0]) if is_loop else operands[0])
            op = create(
                "lmhlo.while" if is_loop else "lmhlo.case",
                [self._view(selector, block, views)],
                attributes={"name": ir.StringAttr.get(step.name)},
                at=block,
                regions=len(callees),
            )
            for region, callee in zip(op.regions, callees, strict=True):
                inner = region.blocks.append()
                self._write_steps(callee, inner, views.new_child())
                create("lmhlo.terminator", at=inner)

    def _write_kernel(
        self, step: Message, inputs: list[Value], outputs: list[Value], block: ir.Block
    ) -> None:
        function = self._functions[kernel_name(step)].clone(ip=False).operation
        *ops, terminator = ops_in(body_of(function))
        working = [op for op in ops if op.name not in _PLUMBING]
        if len(working) == 1:
            model, name = working[0], working[0].name.partition(".")[2]
            attributes = {
                key: attribute for key, attribute in attributes_of(model).items() if key not in _SAID_BY_VIEWS
            }
        else:
            # An instruction that takes several ops to express.
            model, name, attributes = function, "fusion", {}
            create("stablehlo.return", list(terminator.operands), at=terminator)
            terminator.erase()
        attributes["name"] = ir.StringAttr.get(step.name)
        attributes["operandSegmentSizes"] = ir.DenseI32ArrayAttr.get([len(inputs), len(outputs)])
        op = create(f"lmhlo.{name}", inputs + outputs, (), attributes, at=block, regions=len(model.regions))
        op.location = working[-1].location if working else op.location
        for old, new in zip(model.regions, op.regions, strict=True):
            old.blocks[0].append_to(new)

    def _view(self, buffer: Buffer, block: ir.Block, views: _Views) -> Value:
        sizes, element_type = list(buffer.shape.dimensions), _element_type(buffer.shape)
        order = list(buffer.shape.layout.minor_to_major)[::-1]
        stored = ir.MemRefType.get([sizes[axis] for axis in order], element_type)
        if (buffer.slice, stored) not in views:
            if (offset := buffer.slice.offset) not in views:
                start = ir.IntegerAttr.get(ir.IndexType.get(), offset)
                views[offset] = create("arith.constant", (), [start.type], {"value": start}, at=block).result
            operands = [self._allocations[buffer.slice.allocation], views[offset]]
            views[buffer.slice, stored] = create("memref.view", operands, [stored], at=block).result
        view = views[buffer.slice, stored]
        if order == sorted(order):
            return view
        # A view is row-major, so any other layout is a view of the stored shape, with strides.
        strides, stride = [0] * len(sizes), 1
        for axis in reversed(order):
            strides[axis], stride = stride, stride * max(sizes[axis], 1)
        strided = ir.MemRefType.get(sizes, element_type, ir.StridedLayoutAttr.get(0, strides))
        if (buffer.slice, strided) not in views:
            attributes: dict[str, ir.Attribute] = {
                "static_offsets": ir.DenseI64ArrayAttr.get([0]),
                "static_sizes": ir.DenseI64ArrayAttr.get(sizes),
                "static_strides": ir.DenseI64ArrayAttr.get(strides),
                "operandSegmentSizes": ir.DenseI32ArrayAttr.get([1, 0, 0, 0]),
            }
            cast = create("memref.reinterpret_cast", [view], [strided], attributes, at=block)
            views[buffer.slice, strided] = cast.result
        return views[buffer.slice, strided]


def _describe(allocation: Message, results: list[Buffer]) -> ir.DictAttr:
    entries: dict[str, ir.Attribute] = {}
    if allocation.is_entry_computation_parameter:
        entries["lmhlo.params"] = ir.IntegerAttr.get(ir.IndexType.get(), allocation.parameter_number)
    if held := [at for at, buffer in enumerate(results) if buffer.slice.allocation == allocation.index]:
        entries["lmhlo.output_index"] = ir.DenseI64ArrayAttr.get(held)
    if allocation.is_constant:
        entries["lmhlo.constant"] = ir.UnitAttr.get()
    return ir.DictAttr.get(entries)


def _element_type(shape: Message) -> ir.Type:
    """MLIR's element type for a shape: XLA's S32, U8 and F8E5M2 are i32, ui8 and f8E5M2."""
    name = next(
        name for name, number in enum_numbers("PrimitiveType").items() if number == shape.element_type
    )
    prefix = {"S": "i", "U": "ui", "F": "f"}.get(name[0], "")
    return ir.Type.parse(_ELEMENT_TYPES.get(name, prefix + name[1:]))
