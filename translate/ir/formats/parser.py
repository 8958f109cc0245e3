"""Parses MLIR text and bytecode, with locations that name the source."""

import codecs
import re
from collections.abc import Callable, Collection
from dataclasses import replace

from jaxlib.mlir import ir

from ...core.diagnostics import Diagnostic, ForeignDialectError, TranslateError
from ...core.source import Source
from ..errors import diagnostic_at, engine_error, error_at
from ..locations import readable
from ..walking import walk
from .screen import has_binary_strings, screen_text

_UNNAMED = "-"
"""What the engine calls a source that is in memory."""
_ADMIT = "pass --allow-unregistered-dialect to admit it"
_ADMIT_GENERIC = "--allow-unregistered-dialect admits its ops if they are in generic form"
_FOREIGN_DIALECT = [
    re.compile(pattern)
    for pattern in (
        r"^Dialect `([\w.]+)' not found",
        r"^[#!`]+\"([\w.]+)\"<.* created with unregistered dialect",
        r"^dialect '([\w.]+)' is unknown",
    )
]


def parse_module(source: Source, context: ir.Context, *, explicit: bool = False) -> ir.Module:
    is_bytecode = source.is_bytecode
    has_bom = source.head.startswith(codecs.BOM_UTF8)
    has_escapes = not is_bytecode and screen_text(source)
    try:
        if explicit and not is_bytecode:
            top = ir.Operation.parse(source.text(), source_name=source.name, context=context).operation
            if top.name != "builtin.module":
                raise error_at(top, f"expected a 'builtin.module' op, got '{top.name}'")
        path = str(source.path)
        if source.content is None and not has_bom and path.isprintable() and path != _UNNAMED:
            # Straight from the file, so that big weights are never held as Python bytes.
            parsed_as = path
            module = ir.Module.parseFile(path, context)
        else:
            parsed_as = _UNNAMED
            module = ir.Module.parse(source.read().removeprefix(codecs.BOM_UTF8), context)
    except ir.MLIRError as error:
        found = engine_error(error).diagnostics
        kind = (
            ForeignDialectError if any(_foreign_dialect(cause, source) for cause in found) else TranslateError
        )
        raise kind(*(_explained(cause, source) for cause in found)) from None
    if has_escapes or (is_bytecode and has_binary_strings(source)):
        _change_locations(module, readable)
    if parsed_as != source.name and not is_bytecode:
        relocate(module, parsed_as, source.name)
    return module


def refuse_other_dialects(module: ir.Module, op_names: Collection[str], declared: Collection[str]) -> None:
    """Raise an error for an op of an undeclared dialect. Some load as one lot, so the parser lets them in."""
    if foreign := {name for name in op_names if name.partition(".")[0] not in (*declared, "builtin")}:
        op = next(op for op in walk(module.operation) if op.name in foreign)
        dialect = op.name.partition(".")[0]
        message = f"'{op.name}' is from the dialect '{dialect}', which is not loaded; {_ADMIT}"
        raise ForeignDialectError(diagnostic_at(op, message))


def _explained(diagnostic: Diagnostic, source: Source) -> Diagnostic:
    if diagnostic.file in (str(source.path), _UNNAMED):
        diagnostic = replace(diagnostic, file=source.name)
    notes = (note for note in diagnostic.notes if not note.message.startswith("Available dialects"))
    diagnostic = replace(diagnostic, notes=tuple(_explained(note, source) for note in notes))
    message = diagnostic.message
    if not (dialect := _foreign_dialect(diagnostic, source)):
        return diagnostic
    cause = message.partition(". If this is intended")[0]
    advice = _ADMIT_GENERIC if message.startswith("Dialect `") else _ADMIT
    return replace(diagnostic, message=f"{cause}: the dialect '{dialect}' is not loaded; {advice}")


def _foreign_dialect(diagnostic: Diagnostic, source: Source) -> str:
    """The dialect that the engine says is not loaded; empty if it says something else."""
    for pattern in _FOREIGN_DIALECT:
        if match := pattern.search(diagnostic.message):
            return match[1]
    if "unregistered dialect" not in diagnostic.message:
        return ""
    # The engine does not say which dialect an unregistered generic op is from.
    lines, line = [] if source.is_binary else source.text().split("\n"), diagnostic.line
    names = (
        re.findall(r'"(\w+)\.[^"]*"', lines[line - 1][: diagnostic.column]) if 0 < line <= len(lines) else []
    )
    return str(names[-1]) if names else "unknown"


def relocate(
    module: ir.Module, old: str, new: str, true_column: Callable[[int, int], int] = lambda _, column: column
) -> None:
    """Move the locations that the parser made in the file `old` to the file `new`."""

    def renamed(location: ir.Location) -> ir.Location:
        if isinstance(location, ir.FileLineColLoc) and location.filename == old:
            line = location.start_line
            return ir.Location.file(new, line, true_column(line, location.start_col), context=module.context)
        return location

    _change_locations(module, renamed)


def _change_locations(module: ir.Module, changed: Callable[[ir.Location], ir.Location]) -> None:
    for op in walk(module.operation):
        op.location = changed(op.location)
        for region in op.regions:
            for block in region.blocks:
                for argument in block.arguments:
                    argument.set_location(changed(argument.location))
