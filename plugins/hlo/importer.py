"""HLO to MLIR: the readers, and `--hlo-to-mlir` with its older names."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from jaxlib.mlir import ir
from numpy.typing import NDArray

from stablehlo_translate import Program, Source, SourceCall, TranslateError, UsageError
from stablehlo_translate.ir import (
    copy_module,
    create,
    dtype_of,
    entry_function,
    leaf_types,
    replace_op,
    run_passes,
    signature_of,
    string_attribute,
    walk,
    working_on,
)
from stablehlo_translate.lowering import decode_shardy, has_encoded_shardy, prepare, target_of

from . import ComputationOptions, EmitMhloOptions, EmitStablehloOptions, FlatteningOptions, engine
from .asynchronous import make_plain
from .formats import is_proto, is_text
from .frontend_attributes import restore_ops, tag_instructions
from .protos import Hlo, instructions_of, parse_proto
from .repairs import (
    HIDDEN,
    MISSING,
    hide_quantizations,
    keep_missing_layouts,
    mend,
    split_combined,
    strip_metadata,
)
from .snapshots import read_arguments
from .text import parse_text

_ENTRY_LAYOUTS = "mhlo.xla_entry_computation_"
_DEVICE_COUNTS = {"replica_count": "mhlo.num_replicas", "num_partitions": "mhlo.num_partitions"}


def read(call: SourceCall) -> list[Program]:
    """Read HLO. By default, computations that only ops use become just regions, not functions too."""
    hlo = parse_proto(call) if is_proto(call.source) else parse_text(call)
    program = _convert(
        call, hlo, everything=bool(call.options(ComputationOptions).hlo_import_all_computations)
    )
    _add_positions(program.module, hlo, call.source.name)
    return [program]


def hlo_to_mlir(call: SourceCall) -> Program:
    return _import(call, mhlo=call.options(EmitMhloOptions).emit_mhlo, everything=True, open_layouts=True)


def hlo_to_mhlo(call: SourceCall) -> Program:
    return _import(call, mhlo=not call.options(EmitStablehloOptions).emit_stablehlo, everything=False)


def hlo_to_stablehlo(call: SourceCall) -> Program:
    return _import(call, mhlo=False, everything=True)


def _import(call: SourceCall, *, mhlo: bool, everything: bool, open_layouts: bool = False) -> Program:
    if not call.options(FlatteningOptions).hlo_flatten_computation_args_result:
        raise UsageError(
            "--hlo-flatten-computation-args-result=false cannot be honoured: "
            "jaxlib's importer always expands the tuples in signatures"
        )
    asked = call.options(ComputationOptions).hlo_import_all_computations
    everything = everything if asked is None else asked
    source = call.source
    if is_proto(source):
        program = _convert(call, parse_proto(call), everything=everything)
    elif is_text(source) or not _is_for_other_readers(source):
        hlo = parse_text(call)
        if open_layouts:
            keep_missing_layouts(hlo)
        program = _convert(call, hlo, everything=everything)
        for note in program.notes:
            call.report(note)
    else:
        program = call.read()
        if not program.is_from_hlo:
            hint = "--deserialize prints it as StableHLO, and --mlir-to-hlo as HLO"
            raise TranslateError(f"expected HLO text or an HLO proto, found {program.form}", hint=hint)
    with working_on(program.module):
        prepare(call, program, needs_weights=True)
        attributes = program.module.operation.attributes
        for name in [] if everything else [name for name, _ in attributes.items()]:
            if name.startswith(_ENTRY_LAYOUTS):
                del attributes[name]
        if mhlo:
            run_passes(program.module, "stablehlo-legalize-to-hlo")
    return program


def _is_for_other_readers(source: Source) -> bool:
    """Whether to leave a source to other readers. The rest is HLO that starts oddly, for XLA to explain."""
    signs = (b"HloModule ", b"func.func", b"vhlo.func")
    return source.is_folder or source.is_binary or any(map(source.contains, signs))


def _convert(call: SourceCall, hlo: Hlo, *, everything: bool) -> Program:
    lacks_data = mend(hlo)
    is_tagged = tag_instructions(hlo.module)
    module = _imported(call, hlo)
    with working_on(module):
        _restore_device_counts(module, hlo)
        if is_tagged:
            restore_ops(module)
        # A missing weight must be named, or made an argument, once only.
        if lacks_data or not everything:
            run_passes(module, "symbol-dce")
        if lacks_data:
            _mark_missing(module, hlo, call.source.name)
        if has_encoded_shardy(module):
            module = _with_shardy(call, module)
    return Program(
        module,
        form=hlo.form,
        notes=hlo.notes,
        weights_hint=_weights_hint(call.source) if lacks_data else "",
        is_from_hlo=True,
        stored_inputs=_stored_inputs(hlo, module) if hlo.arguments else None,
    )


def _with_shardy(call: SourceCall, module: ir.Module) -> ir.Module:
    """The module with Shardy's attributes decoded; or as it is, with a warning, if that fails.

    Another release of Shardy may have written them, and most translations can do without.
    """
    decoded = copy_module(module)
    try:
        decode_shardy(decoded)
    except TranslateError as error:
        call.report(replace(error.diagnostics[0], severity="warning", hint="they stay as they are"))
        return module
    return decoded


def _stored_inputs(hlo: Hlo, module: ir.Module) -> Callable[[], Sequence[NDArray[Any]]]:
    types = signature_of(entry_function(module)).inputs
    return partial(read_arguments, hlo, [dtype_of(leaf) for type_ in types for leaf in leaf_types(type_)])


def _imported(call: SourceCall, hlo: Hlo) -> ir.Module:
    try:
        return _to_module(call, hlo)
    except TranslateError as error:
        if split_combined(hlo.module):
            change = "each combined collective as one for each operand"
        elif hide_quantizations(hlo.module):
            change = "the calls that quantize and dequantize as custom calls on integers"
        elif make_plain(hlo.module):
            change = "the asynchronous instructions as their plain forms"
        else:
            raise _at_instruction(call, hlo, error) from None
    module = _imported(call, hlo)
    with working_on(module):
        for op in walk(module.operation):
            if (target := target_of(op)).startswith(HIDDEN):
                op.attributes["call_target_name"] = ir.StringAttr.get(target.removeprefix(HIDDEN))
    call.report(f"taking {change}, since XLA cannot import the module as it is")
    return module


def _to_module(call: SourceCall, hlo: Hlo) -> ir.Module:
    bytecode = engine.to_stablehlo(hlo.module.SerializeToString())
    return call.parse(Source(call.source.name, content=bytecode))


def _at_instruction(call: SourceCall, hlo: Hlo, error: TranslateError) -> TranslateError:
    """Point an import's error at the HLO instruction. Its metadata would point at the model's source."""
    strip_metadata(hlo.module)
    try:
        _to_module(call, hlo)
    except TranslateError as again:
        error = again
    first = error.diagnostics[0]
    names = re.findall(r'(?:\(at |loc\("|%|instruction:? "?)([\w.-]*\w)', first.message)
    line, column = next((hlo.positions[name] for name in names if name in hlo.positions), (0, 0))
    if "'mhlo.unknown'" in first.message and names:
        first = replace(first, message=f"this XLA has no op in MLIR for the instruction '{names[-1]}'")
    return TranslateError(replace(first, file=call.source.name, line=line, column=column, notes=()))


def _restore_device_counts(module: ir.Module, hlo: Hlo) -> None:
    """Set the module's numbers of replicas and partitions.

    The importer reads these from a module's configuration, which the proto lacks.
    """
    assigned = hlo.module.device_assignment
    counts = {"replica_count": assigned.replica_count, "num_partitions": assigned.computation_count}
    for key, name in _DEVICE_COUNTS.items():
        written = re.search(rf",\s*{key}=(\d{{1,9}})\b", hlo.header)
        if (count := int(written[1]) if written else counts[key]) > 1:
            module.operation.attributes[name] = ir.IntegerAttr.get(ir.IntegerType.get_signless(32), count)


def _mark_missing(module: ir.Module, hlo: Hlo, file: str) -> None:
    # Parsing a resource's name a second time would declare another resource.
    resources: dict[tuple[str, ir.Type], ir.Attribute] = {}
    for op in walk(module.operation):
        if string_attribute(op, "call_target_name") == MISSING:
            name, type_ = string_attribute(op, "backend_config"), op.result.type
            if (name, type_) not in resources:
                resources[name, type_] = ir.Attribute.parse(
                    f"dense_resource<{ir.StringAttr.get(name)}> : {type_}"
                )
            op.location = (
                ir.Location.file(file, *hlo.positions[name]) if name in hlo.positions else op.location
            )
            value = {"value": resources[name, type_]}
            replace_op(op, [create("stablehlo.constant", (), [type_], value, at=op).result])


def _add_positions(module: ir.Module, hlo: Hlo, file: str) -> None:
    """An op without metadata is known only by its instruction's name; give it its line too."""
    # A name from metadata may happen to be that of another instruction.
    labels = {member.metadata.op_name for member in instructions_of(hlo.module)} if hlo.positions else set()
    positions = {name: position for name, position in hlo.positions.items() if name not in labels}
    with working_on(module):
        for op in walk(module.operation) if positions else ():
            location = op.location
            if isinstance(location, ir.NameLoc) and (name := location.name_str) in positions:
                op.location = ir.Location.name(name, ir.Location.file(file, *positions[name]))


def _weights_hint(source: Source) -> str:
    for beside in [source.path.with_suffix(suffix) for suffix in (".hlo.pb", ".pb")] if source.path else []:
        if beside != source.path and beside.is_file() and is_proto(Source(beside.name, beside)):
            return f"use '{beside}', the proto beside this file, which keeps large constants"
    return "use the module's proto, which keeps large constants (XLA_FLAGS=--xla_dump_hlo_as_proto)"
