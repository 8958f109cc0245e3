"""MLIR to HLO: `--mlir-to-hlo` and its older names."""

import re

from jaxlib.mlir import ir

from stablehlo_translate import Diagnostic, EntryOptions, ProgramCall, UsageError
from stablehlo_translate.ir import (
    CONSTANTS,
    CallGraph,
    body_of,
    byte_size,
    entries_of,
    entry_function,
    error_at,
    functions_of,
    is_public,
    is_resource,
    make_main,
    ops_in,
    signature_of,
    string_attribute,
    walk,
)
from stablehlo_translate.ir.arguments import is_renumbered
from stablehlo_translate.lowering import (
    inline_blobs,
    is_static,
    lower_dialects,
    lower_quantized,
    prepare,
    refuse_leftovers,
)
from stablehlo_translate.lowering.dialects.foreign import drop_attributes, drop_markers, is_of_unknown_dialect
from stablehlo_translate.tensors.names import listed

from . import ExportOptions, ProtoOptions, TextOptions, engine

_SIZE_LIMIT = 2**31 - 1
_XLA_TAKES = {"builtin", "func", "stablehlo", "chlo", "mhlo", "sdy"}
_DEVICE_COUNTS = {"mhlo.num_replicas": "replica_count", "mhlo.num_partitions": "num_partitions"}
_CONSTRAINED = "operand_layout_constraints="
_CUSTOM_CALL = re.compile(r"^( *(?:ROOT )?%\S+ = )([^\n%]*) custom-call\(", re.MULTILINE)
_ALIAS = re.compile(r"(\{[\d,]*\}): \((\d+), (\{[\d,]*\}), \w+-alias\)")


def mlir_to_hlo(call: ProgramCall) -> bytes | str:
    options = call.options(ProtoOptions)
    if not (options.emit_proto or options.emit_binary_proto):
        return to_text(call)
    if call.options(TextOptions) != TextOptions():
        raise UsageError(
            "the --print-* flags shape HLO text, and a proto always has its layouts and its constants"
        )
    return to_proto(call)


def to_proto(call: ProgramCall) -> bytes | str:
    """Export the program as an HloProto, the message that XLA's own tools write."""
    from google.protobuf import text_format

    from stablehlo_translate.schemas.xla import message_class

    proto = message_class("HloProto")()
    proto.hlo_module.ParseFromString(engine.module_to_proto(_export(call)))
    # The id only counts the modules that this process has made.
    proto.hlo_module.ClearField("id")
    if counts := _device_counts(call.program.module):
        # A module's proto has no other place for the counts.
        replicas, partitions = counts.get("replica_count", 1), counts.get("num_partitions", 1)
        assignment = proto.hlo_module.device_assignment
        assignment.replica_count, assignment.computation_count = replicas, partitions
        for partition in range(partitions):
            devices = range(partition, replicas * partitions, partitions)
            assignment.computation_devices.add(replica_device_ids=devices)
    if call.options(ProtoOptions).emit_binary_proto:
        return bytes(proto.SerializeToString(deterministic=True))
    return text_format.MessageToString(proto)


def to_text(call: ProgramCall) -> str:
    options = call.options(TextOptions)
    module = _export(call)
    if not options.print_sugar and _has_async_ops(module):
        raise UsageError(
            "--print-sugar=false cannot be honoured: jaxlib's printer has no switch for it, "
            "and this program has asynchronous ops"
        )
    text = engine.print_module(
        module, layouts=options.print_layouts, large_constants=options.print_large_constants
    )
    if not options.print_layouts and _CONSTRAINED in text:
        text = _with_constrained_layouts(text, module)
    if "{...}" in text:
        from .text import elisions_in

        if lost := sum(1 for _ in elisions_in(text)):
            message = f"the text has lost data: {lost} constant(s) are printed as {{...}}"
            hint = "--print-large-constants keeps them, and so does a proto"
            call.report(Diagnostic(message, "warning", hint=hint))
    header, _, rest = text.partition("\n")
    header += "".join(f", {key}={count}" for key, count in _device_counts(call.program.module).items())
    aliases = (
        f"// OutputIndex {output} aliases with input {number} at {index}\n"
        for output, number, index in _ALIAS.findall(header)
    )
    return "".join([header, "\n", rest, *aliases])


def make_exportable(call: ProgramCall) -> None:
    """Lower, in place, what XLA's exporter refuses or gets wrong. It keeps CHLO's and MHLO's ops whole."""
    module = call.program.module
    entry = _entry(call)
    prepare(call, call.program, needs_weights=True, is_stored=True)
    if entry != "main":
        make_main(module, functions_of(module)[entry])
    if is_renumbered(functions_of(module)["main"]):
        message = "HLO cannot keep the arguments' original numbers, so keys such as arg0 will count its own"
        call.report(message, "warning")
    if module.context.allow_unregistered_dialects:
        _drop_foreign(call)
    ops = walk(module.operation)
    _refuse_oversize(ops)
    inline_blobs(ops)
    names = {op.name for op in ops}
    # The exporter drops layouts, and a bitcast without its layouts gives other values.
    if "mhlo.bitcast" in names or not {name.partition(".")[0] for name in names} <= _XLA_TAKES:
        lower_dialects(module)
    lower_quantized(module)
    if module.context.allow_unregistered_dialects:
        refuse_leftovers(module, also_allowed=_XLA_TAKES, hint="HLO cannot hold the ops of other dialects")
    _refuse_declarations(call.program.module)


def _drop_foreign(call: ProgramCall) -> None:
    module = call.program.module
    if dropped := [*drop_markers(module), *drop_attributes(module, is_of_unknown_dialect)]:
        call.report(f"HLO cannot hold {listed(dropped)}, of other dialects: left out", "warning")


def _refuse_declarations(module: ir.Module) -> None:
    """Refuse a call of a function without a body, and drop unused ones. XLA's exporter crashes on them."""
    needed = CallGraph(module).needed_by(*functions_of(module).values())
    for op in ops_in(module.body):
        if op.name == "func.func" and not len(op.regions[0].blocks):
            if string_attribute(op, "sym_name") in needed:
                raise error_at(op, "HLO cannot hold a call of this function, which has no body")
            op.erase()


def _entry(call: ProgramCall) -> str:
    module, asked = call.program.module, call.options(EntryOptions).entry
    functions = functions_of(module)
    if asked or "main" in functions:
        return string_attribute(entry_function(module, asked), "sym_name")
    public = [name for name, function in functions.items() if is_public(function)] or list(functions)
    # XLA's own tests expect a refusal for a function that computes nothing.
    if len(public) == 1 and signature_of(functions[public[0]]).results:
        return public[0]
    found = ", ".join(f"@{name}" for name in list(functions)[:8]) or "no function"
    message = f"conversion requires module with `main` function; found {found}"
    raise error_at(module.operation, message, hint="--entry=NAME names the function to export")


def _export(call: ProgramCall) -> engine.HloModule:
    module, options = call.program.module, call.options(ExportOptions)
    make_exportable(call)
    if options.via_builder:
        _make_entry_plain(module)
        if options.emit_use_tuple_args or options.emit_return_tuple:
            call.report("with --via-builder the tuple flags do not shape the entry, as in XLA", "warning")
    if options.with_layouts:
        from .layouts import tag_layouts

        tag_layouts(module)
    has_convolutions = any("xla.convolution" in op.attributes for op in walk(module.operation))
    if has_convolutions:
        from .frontend_attributes import tag_ops

        tag_ops(module)
    hlo = engine.to_hlo(
        module,
        tuple_args=options.emit_use_tuple_args and not options.via_builder,
        return_tuple=options.emit_return_tuple and not options.via_builder,
        hint=""
        if is_static(functions_of(module)["main"])
        else "HLO has few ops for dynamic shapes; --shapes makes them static",
    )
    is_edited = options.with_layouts or options.legalize_node_names or has_convolutions
    return _edited(hlo, options) if is_edited else hlo


def _edited(hlo: engine.HloModule, options: ExportOptions) -> engine.HloModule:
    from stablehlo_translate.schemas.xla import message_class

    from .frontend_attributes import restore_instructions
    from .layouts import apply_layouts
    from .protos import instructions_of

    proto = message_class("HloModuleProto").FromString(engine.module_to_proto(hlo))
    restore_instructions(proto)
    if options.with_layouts:
        apply_layouts(proto)
    for instruction in instructions_of(proto) if options.legalize_node_names else ():
        if name := instruction.metadata.op_name:
            instruction.metadata.op_name = re.sub(r"^[/-]|[^A-Za-z0-9._/-]", ".", name)
    return engine.module_from_proto(proto.SerializeToString())


def _with_constrained_layouts(text: str, module: engine.HloModule) -> str:
    """Put the layouts of custom calls' results back into a text that was printed without layouts.

    Such a layout is part of the call's meaning: LAPACK's results would read back transposed.
    """
    with_layouts = engine.print_module(module, layouts=True, large_constants=False)
    shapes = {}
    for start, shape in _CUSTOM_CALL.findall(with_layouts):
        orders = [list(map(int, digits.split(","))) for digits in re.findall(r"\]\{([\d,]+)", shape)]
        if any(order != sorted(order, reverse=True) for order in orders):
            shapes[start] = shape
    return _CUSTOM_CALL.sub(lambda call: f"{call[1]}{shapes.get(call[1], call[2])} custom-call(", text)


def _refuse_oversize(ops: list[ir.Operation]) -> None:
    # XLA exports a splat as a broadcast, and so never expands it.
    values = ((op, op.attributes["value"]) for op in ops if op.name in CONSTANTS)
    sizes = {
        op: byte_size(value.type)
        for op, value in values
        if is_resource(value) or (isinstance(value, ir.DenseElementsAttr) and not value.is_splat)
    }
    if (total := sum(sizes.values())) > _SIZE_LIMIT:
        raise error_at(
            max(sizes, key=sizes.__getitem__),
            f"the constants take {total / 2**30:.1f} GiB, and an HLO module is a protobuf message, "
            "whose limit is 2 GiB; this is the largest",
            hint="export the model with its weights as arguments; or drop them with --deserialize "
            "--mlir-elide-elementsattrs-if-larger=1000, then export that with --missing-weights=arguments",
        )


def _make_entry_plain(module: ir.Module) -> None:
    """Make the entry as a caller's XlaBuilder would have it, with bare `Arg_N`s as parameters."""
    main = functions_of(module)["main"]
    for argument in body_of(main).arguments:
        argument.set_location(ir.Location.unknown())
    if "arg_attrs" in main.attributes:
        kept = (
            {key: value for key, value in entries_of(entry).items() if key == "mhlo.parameter_replication"}
            for entry in ir.ArrayAttr(main.attributes["arg_attrs"])
        )
        main.attributes["arg_attrs"] = ir.ArrayAttr.get([ir.DictAttr.get(position) for position in kept])
    if "res_attrs" in main.attributes:
        del main.attributes["res_attrs"]
    for name, _ in module.operation.attributes.items():
        if name.startswith(("mhlo.input_output_alias", "mhlo.xla_entry_computation_")):
            del module.operation.attributes[name]


def _device_counts(module: ir.Module) -> dict[str, int]:
    found = ((key, module.operation.attributes.get(name)) for name, key in _DEVICE_COUNTS.items())
    return {
        key: aliased.value
        for key, aliased in found
        if isinstance(aliased, ir.IntegerAttr) and aliased.value > 1
    }


def _has_async_ops(module: engine.HloModule) -> bool:
    instructions = (member for computation in module.computations() for member in computation.instructions())
    return any(member.opcode.name == "kAsyncStart" for member in instructions)
