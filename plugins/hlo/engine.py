"""XLA's parser, printer and converters. The one file that imports jaxlib's private `_hlo` and `_jax`."""

import re
from typing import Any, TypeAlias

import jaxlib._hlo
import jaxlib._jax
from jaxlib.mlir import ir

from stablehlo_translate import Diagnostic, TranslateError
from stablehlo_translate.core.limits import deep_stack
from stablehlo_translate.ir import error_at, shorten, to_bytecode, walk

HloModule: TypeAlias = Any
"""XLA's native module."""

_hlo: Any = jaxlib._hlo
_converters: Any = jaxlib._jax.mlir
_STATUS = re.compile(r"^(?:[A-Z_]+: )+(?:RET_CHECK failure \(\S+\) )?")
_MLIR_ERROR = re.compile(r"^(?:(.*?):(\d+)(?::(\d+))?: )?error: (.*)", re.MULTILINE)
_NAMED_OP = re.compile(r"""loc\(("[^"]*").*?\): '([\w.]+)'""")
_LONGEST_MESSAGE = 600


def parse_module(text: str) -> bytes:
    """HLO text as a serialized HloModuleProto. Raises RuntimeError."""
    return bytes(_hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto())


def parse_shape(text: str) -> bytes:
    """A shape such as `f32[2,3]{0,1}` as a serialized ShapeProto. Raises RuntimeError."""
    return bytes(_hlo.Shape(text).to_serialized_proto())


def module_from_proto(serialized: bytes) -> HloModule:
    try:
        return _hlo.HloModule.from_serialized_hlo_module_proto(serialized)
    except RuntimeError as error:
        raise converter_error(error, "XLA refuses the module") from None


def module_to_proto(module: HloModule) -> bytes:
    try:
        return bytes(module.as_serialized_hlo_module_proto())
    except RuntimeError as error:
        hint = (
            "a proto holds at most 2 GiB, and an integer can take ten bytes there; make the weights arguments"
        )
        raise converter_error(error, "XLA cannot write the module as a proto", hint) from None


def print_module(module: HloModule, *, layouts: bool, large_constants: bool) -> str:
    options = _hlo.HloPrintOptions()
    options.include_layout_in_shapes = layouts
    options.print_large_constants = large_constants
    return str(module.to_string(options))


def to_stablehlo(serialized: bytes) -> bytes:
    """Convert a serialized HLO module to MLIR bytecode, which is not yet verified.

    It has a function for each computation, and no tuple in a signature.
    """
    try:
        return bytes(_converters.hlo_to_stablehlo(serialized))
    except (RuntimeError, ValueError) as error:
        raise converter_error(error, "XLA cannot import the module") from None


def to_hlo(module: ir.Module, *, tuple_args: bool, return_tuple: bool, hint: str) -> HloModule:
    try:
        convert = _converters.mlir_module_to_xla_computation
        with deep_stack():
            return convert(to_bytecode(module), tuple_args, return_tuple).as_hlo_module()
    except RuntimeError as error:
        failure = converter_error(error, "XLA cannot export the program", hint)
    # XLA prints a named location without the position inside it.
    if named := _NAMED_OP.search(message := failure.diagnostics[0].message):
        for op in walk(module.operation):
            if op.name == named[2] and named[1] in str(op.location):
                raise error_at(op, message.replace(named[0], f"'{op.name}'"), hint=hint)
    raise failure


def converter_error(error: Exception, problem: str, hint: str = "") -> TranslateError:
    """Make a diagnostic of a converter's exception, whose string has a status and then MLIR's messages."""
    text = _STATUS.sub("", str(error)).strip()
    found = _MLIR_ERROR.search(text)
    file, line, column, message = found.groups("") if found else ("", "", "", text)
    message = shorten(message, _LONGEST_MESSAGE)
    if file == "<unknown>":
        file = line = ""
    return TranslateError(
        Diagnostic(f"{problem}: {message}", "error", file, int(line or 0), int(column or 0), hint)
    )
