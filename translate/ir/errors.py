"""Turns the engine's diagnostics into ours."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from jaxlib.mlir import ir

from ..core.diagnostics import Diagnostic, Severity, TranslateError
from .locations import file_position, location_name, readable
from .texts import shorten

_SEVERITIES: dict[str, Severity] = {
    "ERROR": "error",
    "WARNING": "warning",
    "NOTE": "note",
    "REMARK": "remark",
}


def diagnostic_at(
    where: ir.Operation | ir.Location, message: str, severity: Severity = "error", *, hint: str = ""
) -> Diagnostic:
    """A diagnostic at an op's location."""
    location = where if isinstance(where, ir.Location) else where.location
    if name := location_name(location):
        message += f" (at {name})"
    file, line, column = file_position(location) or ("", 0, 0)
    return Diagnostic(message, severity, file, line, column, hint)


def error_at(where: ir.Operation | ir.Location, message: str, *, hint: str = "") -> TranslateError:
    """An error at an op's location, to raise."""
    return TranslateError(diagnostic_at(where, message, hint=hint))


def engine_error(error: Any) -> TranslateError:
    """Our form of an `MLIRError`."""
    found = [_converted(diagnostic) for diagnostic in error.error_diagnostics]
    return TranslateError(*found or [Diagnostic(str(error.message))])


@contextmanager
def engine_diagnostics(context: ir.Context) -> Iterator[list[Diagnostic]]:
    """Collect the messages that the engine would print in a `with` block.

    Some calls raise without saying why.
    """
    found: list[Diagnostic] = []

    def collect(diagnostic: ir.Diagnostic) -> bool:
        found.append(_converted(diagnostic))
        return True

    handler: Any = context.attach_diagnostic_handler(collect)
    try:
        yield found
    finally:
        handler.detach()


def verify(module: ir.Module, problem: str = "") -> None:
    """Raise `TranslateError`, with `problem` before each message, if the module is not valid."""
    try:
        module.operation.verify()
    except ir.MLIRError as error:
        prefix = f"{problem}: " if problem else ""
        found = engine_error(error).diagnostics
        raise TranslateError(
            *(replace(aliased, message=prefix + aliased.message) for aliased in found)
        ) from None


def _converted(diagnostic: Any) -> Diagnostic:
    try:
        message = shorten(diagnostic.message.strip())
        # A diagnostic's own location is not downcast to its kind.
        location = ir.Location.from_attr(diagnostic.location.attr, diagnostic.location.context)
        converted = diagnostic_at(readable(location), message, _SEVERITIES[diagnostic.severity.name])
        notes = [_converted(note) for note in diagnostic.notes]
    except UnicodeDecodeError:
        return Diagnostic("the program is damaged: it holds a name that is not UTF-8")
    # The source line says more than the whole op in generic form does.
    kept = (note for note in notes if not note.message.startswith("see current operation"))
    return replace(converted, notes=tuple(kept))


def is_valid(op: ir.Operation) -> bool:
    try:
        return op.verify()
    except ir.MLIRError:
        return False
