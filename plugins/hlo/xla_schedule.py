"""Asks XLA:CPU for a program's schedule and buffer assignment."""

from functools import cache
from typing import Any

from jaxlib import xla_client
from jaxlib.mlir import ir

from stablehlo_translate import TranslateError
from stablehlo_translate.ir import (
    devices_needed,
    entries_of,
    functions_of,
    signature_of,
    string_attribute,
    to_bytecode,
    to_numpy,
    walk,
)
from stablehlo_translate.schemas.xla import message_class

from . import engine
from .protos import Message

_OPTIMIZATIONS = (
    "algsimp",
    "constant_folding",
    "cse",
    "dot-library-rewriter",
    "fusion",
    "reshape-mover",
    "simplify-conditional",
    "simplify-sorts",
    "simplify-while-loops",
    "small-while-loop-hoisting",
    "topk-rewriter",
    "transpose-folding",
    "tree_reduction_rewriter",
    "while-loop-invariant-code-motion",
)
"""The passes that XLA:CPU can do without. Others, such as copy insertion, make the buffers correct."""


def compile_for_cpu(module: ir.Module, *, optimize: bool) -> tuple[Message, Message]:
    """Compile a module, and return the scheduled HloModuleProto and its BufferAssignmentProto."""
    if (devices := devices_needed(module)) > 1:
        message = f"this program is for {devices} devices, and buffers are assigned for one"
        raise TranslateError(message, hint="--drop-shardings makes it a program for one device")
    if any(string_attribute(op, "call_target_name") for op in walk(module.operation)):
        # XLA:CPU refuses a custom call without a handler, and this registers LAPACK's.
        import jax.lax.linalg  # noqa: F401

    _keep_entry_layouts(module)
    options = xla_client.CompileOptions()
    if not optimize:
        options.executable_build_options.debug_options.xla_disable_hlo_passes = ",".join(_OPTIMIZATIONS)
    client = _client()
    try:
        executable = client.compile_and_load(to_bytecode(module), client.devices(), options)
    except RuntimeError as error:
        raise engine.converter_error(error, "XLA:CPU cannot compile the program") from None
    scheduled = executable.hlo_modules()[0].as_serialized_hlo_module_proto()
    assignment = executable.get_compiled_memory_stats().serialized_buffer_assignment_proto
    return (
        message_class("HloModuleProto").FromString(scheduled),
        message_class("BufferAssignmentProto").FromString(assignment),
    )


@cache
def _client() -> Any:
    make_client: Any = xla_client.make_cpu_client
    return make_client(num_devices=1)


def _keep_entry_layouts(module: ir.Module) -> None:
    """Copy the entry's layouts from the module, where the importer puts them, to @main for the compiler."""
    main = functions_of(module)["main"]
    signature = signature_of(main)
    for key, name, types in (
        ("arg_attrs", "mhlo.xla_entry_computation_parameter_layouts", signature.inputs),
        ("res_attrs", "mhlo.xla_entry_computation_result_layout", signature.results),
    ):
        layouts = module.operation.attributes.get(name)
        if not isinstance(layouts, ir.ArrayAttr) or len(layouts) != len(types):
            continue
        described = ir.ArrayAttr(main.attributes[key]) if key in main.attributes else [None] * len(types)
        entries = [entries_of(entry) for entry in described]
        for entry, layout in zip(entries, layouts, strict=True):
            if len(order := to_numpy(layout).tolist()) > 1:
                entry.setdefault("mhlo.layout_mode", ir.StringAttr.get(f"{{{','.join(map(str, order))}}}"))
        main.attributes[key] = ir.ArrayAttr.get([ir.DictAttr.get(entry) for entry in entries])
