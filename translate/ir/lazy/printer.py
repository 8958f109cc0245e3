"""Splices the weights into the text that the engine prints."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from ...core.driver_options import Printing
from ..editing.building import copy_module
from ..types import element_count
from .stand_ins import lazy_constants
from .weights import STAND_IN, Weight, new_name

_PRINTED = re.compile(rf'dense_resource<({STAND_IN}\d+_)>|({STAND_IN}\d+_): "0x[0-9A-F]*"'.encode())


def printed_with_weights(
    module: ir.Module, flags: Printing, print_: Callable[[ir.Module], bytes]
) -> Iterator[bytes]:
    """Yield, in blocks, what `print_` would give if the module had its data."""
    module, most_elements = copy_module(module), flags.mlir_elide_elementsattrs_if_larger
    weights: dict[bytes, Weight | None] = {}
    values: dict[Weight, ir.Attribute] = {}
    for constant in lazy_constants(module):
        op, type_, weight = constant
        if op.name.startswith("vhlo."):
            constant.load()
            continue
        if weight not in values:
            name = new_name()
            values[weight] = _placeholder(name, weight, type_, flags.mlir_elide_resource_strings_if_larger)
            is_large = most_elements is not None and (element_count(type_) or 0) > most_elements
            weights[name.encode()] = None if is_large and not weight.name else weight
        op.attributes["value"] = values[weight]
    text, position = print_(module), 0
    for found in _PRINTED.finditer(text):
        yield text[position : found.start()]
        yield from _spelled(weights[found[1] or found[2]], is_use=bool(found[1]))
        position = found.end()
    yield text[position:]


def _placeholder(name: str, weight: Weight, type_: ir.Type, longest: int | None) -> ir.Attribute:
    if not weight.name:
        return ir.Attribute.parse(f"dense_resource<{name}> : {type_}", type_.context)
    # A blob that is just long enough for the printer to elide it if it would elide the true one.
    filler = bytes(max(1, min(weight.size, longest or 0)))
    return ir.DenseResourceElementsAttr.get_from_buffer(filler, name, type_, 1, context=type_.context)


def _spelled(weight: Weight | None, *, is_use: bool) -> Iterator[bytes]:
    if weight is None:
        yield b"dense_resource<__elided__>"
        return
    name = weight.name if re.fullmatch(r"[A-Za-z_][\w$.]*", weight.name) else f'"{weight.name}"'
    if weight.name and is_use:
        yield f"dense_resource<{name}>".encode()
        return
    alignment = weight.alignment.to_bytes(4, "little").hex()
    yield f'{name}: "0x{alignment}'.encode() if weight.name else b'dense<"0x'
    for block in weight.blocks():
        yield _digits().take(np.frombuffer(block, np.uint8)).tobytes()
    yield b'"' if weight.name else b'">'


@cache
def _digits() -> NDArray[Any]:
    """A table of each byte in upper-case hex. Looking them up is four times as fast as `hex().upper()`."""
    return np.frombuffer(bytes(range(256)).hex().upper().encode(), np.uint16)
