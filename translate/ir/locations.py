"""Reads MLIR's nested locations."""

import re
from typing import NamedTuple, cast

from jaxlib.mlir import ir

_ESCAPES = re.compile(r"\\\\|(?:\\[89A-F][0-9A-F])++")


class FilePosition(NamedTuple):
    """A line and column in a file, as a location names them."""

    file: str
    line: int
    column: int


def file_position(location: ir.Location) -> FilePosition | None:
    """The first file position in a location, if it has one. In a call stack, that is the innermost frame."""
    while isinstance(location, ir.NameLoc):
        location = location.child_loc
    if isinstance(location, ir.FileLineColLoc):
        return FilePosition(location.filename, location.start_line, location.start_col)
    if isinstance(location, ir.CallSiteLoc):
        return file_position(location.callee) or file_position(location.caller)
    if isinstance(location, ir.FusedLoc):
        return next(filter(None, map(file_position, _parts(location))), None)
    return None


def location_name(location: ir.Location) -> str:
    """The name in a location, such as JAX's name stack; empty if it has none."""
    while isinstance(location, ir.CallSiteLoc):
        location = location.callee
    if isinstance(location, ir.FusedLoc):
        return next(filter(None, map(location_name, _parts(location))), "")
    if not isinstance(location, ir.NameLoc):
        return ""
    # JAX wraps the name stack in a name such as "add:", which is only the kind of op.
    name = location.name_str
    return (name.endswith(":") and location_name(location.child_loc)) or name


def describe_location(location: ir.Location, memo: dict[ir.Attribute, str] | None = None) -> str:
    """Describe a location in one line: `name (file:line:column)`, or whichever half exists.

    Many ops share a call stack, so pass the same empty `memo` when describing all of a module's.
    """
    return name_and_description(location, {} if memo is None else memo)[1]


def name_and_description(location: ir.Location, memo: dict[ir.Attribute, str]) -> tuple[str, str]:
    name = location_name(location)
    stack = location.child_loc if isinstance(location, ir.NameLoc) else location
    if (place := memo.get(key := stack.attr)) is None:
        position = file_position(stack)
        place = memo[key] = "{}:{}:{}".format(*position) if position else ""
    return name, f"{name} ({place})" if name and place else name or place or "unknown"


def readable(location: ir.Location) -> ir.Location:
    """The same location, with each byte that is not UTF-8 spelled out as in `caf\\xe9.py`.

    The bindings abort the process on reading a name that is not UTF-8.
    """
    text = str(location)
    mended = _ESCAPES.sub(_spelled_out, text)
    if mended == text:
        return location
    return ir.Module.parse(f"module {{}} {mended}", location.context).operation.location


def _spelled_out(escapes: re.Match[str]) -> str:
    data = bytes.fromhex(escapes[0].replace("\\", ""))
    spelled = data.decode(errors="backslashreplace")
    return spelled.replace("\\", "\\\\") if "\\" in spelled else escapes[0]


def _parts(fused: ir.FusedLoc) -> list[ir.Location]:
    return cast(list[ir.Location], fused.locations)
