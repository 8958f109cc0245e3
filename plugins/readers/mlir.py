"""Reads MLIR: StableHLO, VHLO or MHLO, as text, bytecode or a portable artifact."""

import codecs
import re

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo

from stablehlo_translate import Diagnostic, ForeignDialectError, Program, Source, SourceCall, TranslateError
from stablehlo_translate.ir import functions_of, ops_in, version_numbers
from stablehlo_translate.ir.editing.passes import convert_to_stablehlo

_PLATFORM_INDEX = (
    "this was exported for several platforms, and its first argument picks one; "
    "to keep only one, open the file that Exported.serialize() gives"
)


def read(call: SourceCall) -> list[Program]:
    source = call.source
    try:
        module, notes = _parse_bytecode(call) if source.is_bytecode else _parse_text(call)
    except TranslateError as error:
        if "redefinition of" in str(error) and _count_modules(source) > 1:
            return call.read_all(reader="log")
        raise
    if {op.name for op in ops_in(module.body)} == {"builtin.module"} and _count_modules(source):
        return call.read_all(reader="log")
    if not source.part and not source.head.removeprefix(codecs.BOM_UTF8).strip() and len(call.op_names) == 1:
        hint = "the export that wrote it may have failed"
        call.report(Diagnostic("the input is empty, so the program has nothing in it", "warning", hint=hint))
    dialects = {name.partition(".")[0] for name in call.op_names}
    stored = next((name for name in ("VHLO", "MHLO") if name.lower() in dialects), "StableHLO")
    if not call.as_stored:
        convert_to_stablehlo(module, dialects)
    version = source.artifact_version
    form = "portable artifact" if version else "MLIR bytecode" if source.is_bytecode else f"{stored} text"
    return [Program(module, form=form, version=version, producer=source.producer, notes=notes)]


def _count_modules(source: Source) -> int:
    """How many modules the reader of logs would find in a text."""
    from .dumps import find_dumps

    return 0 if source.is_binary or source.is_dump else sum(1 for _ in find_dumps(source.text()))


def _parse_text(call: SourceCall) -> tuple[ir.Module, tuple[str, ...]]:
    """Parse text, mending it if need be. Text that parses never comes into Python: it may hold gigabytes."""
    try:
        module = call.parse()
    except TranslateError as error:
        from .repairs import parse_mended

        return parse_mended(call, error)
    functions = functions_of(module)
    if not functions:
        from .fragments import is_fragment, parse_fragment

        if is_fragment(call.source.head.decode("utf-8-sig", "replace")):
            return parse_fragment(call, call.source.text())
    return module, (_PLATFORM_INDEX,) if "main" in functions and _takes_platform(functions["main"]) else ()


def _takes_platform(main: ir.Operation) -> bool:
    described = main.attributes.get("arg_attrs")
    return (
        isinstance(described, ir.ArrayAttr)
        and len(described) > 0
        and '"_platform_index"' in str(described[0])
    )


def _parse_bytecode(call: SourceCall) -> tuple[ir.Module, tuple[str, ...]]:
    try:
        return call.parse(), ()
    except ForeignDialectError:
        raise
    except TranslateError as error:
        raise TranslateError(_explain(call.source, error.diagnostics[0].message)) from None


def _explain(source: Source, cause: str) -> Diagnostic:
    ours, theirs, producer = _stablehlo.get_current_version(), source.artifact_version, source.producer
    if theirs and version_numbers(theirs) > version_numbers(ours):
        unknown = re.search(r"'(vhlo\.\w+)'", cause)
        what = f"the op '{unknown[1]}'" if unknown else f"something ({cause})"
        message = f"this artifact is for StableHLO {theirs}, and uses {what} that our {ours} does not know"
        hint = f"install a newer jaxlib (which may need a newer Python), or export it for {ours} or older"
    elif theirs or not producer:
        message = f"failed to deserialize portable artifact using StableHLO_v{ours}: {cause}"
        hint = "the file is damaged or cut short"
    else:
        message = (
            f"this is plain MLIR bytecode from {producer}, not a portable artifact, and it is damaged or "
            f"from an MLIR too old (or too new) for this engine: {cause}"
        )
        hint = (
            "export it again with the tools that wrote it, as a portable artifact "
            "(stablehlo-translate --serialize, or jax.export) or as text"
        )
    return Diagnostic(message, file=source.name, hint=hint)
