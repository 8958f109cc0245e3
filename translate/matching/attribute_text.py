"""Attributes as short text for a person."""

import re

from jaxlib.mlir import ir

from ..core.diagnostics import TranslateError
from ..ir import (
    element_count,
    first_elements,
    has_data,
    is_lazy,
    is_resource,
    resource_name,
    shorten,
    without_vhlo,
)
from .spelling import STRING, unwrapped

_PREVIEWED_ELEMENTS = 8
_MOST_PRINTED_ELEMENTS = 64
_LONGEST_TEXT = 1000
_SIMPLIFICATIONS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"^array<\w+(?:: (.*))?>$", r"[\1]"),
        (r"^dense<> : .*", "[]"),
        (r"^dense<(\[[^<>]*)> : .*", r"\1"),
        (r"^(-?\d+) : i64$", r"\1"),
        (rf"({STRING})|#(?:stablehlo|mhlo|chlo)<\w+ (\w+)>", r"\1\2"),
    )
]


def attribute_text(attribute: ir.Attribute) -> str:
    """An attribute as short text. Big constants are previewed, and splats are never expanded."""
    attribute = unwrapped(attribute)
    if is_lazy(attribute) and not resource_name(attribute):
        return _preview(attribute)
    if is_resource(attribute):
        data = _preview(attribute) if has_data(attribute) else "no data"
        return shorten(f"{data} (resource {resource_name(attribute)})")
    if isinstance(attribute, ir.DenseElementsAttr):
        is_big = not attribute.is_splat and (element_count(attribute.type) or 0) > _MOST_PRINTED_ELEMENTS
        return _preview(attribute) if is_big else simplify(str(attribute))
    return simplify(without_vhlo(str(attribute)))


def simplify(text: str) -> str:
    """Shorten an attribute's text for people, by dropping what only the parser needs."""
    if re.fullmatch(STRING, text):
        return shorten(unquote(text[: 4 * _LONGEST_TEXT]))
    if splat := re.fullmatch(r'dense<([^\[<>"]+)> : tensor<((?:\d+x)*).*', text):
        element, shape = splat.groups()
        if re.fullmatch(r"[1-4]x", shape):
            return f"[{', '.join([element] * int(shape[0]))}]"
        return f"{element} (splat)" if shape else element
    for pattern, replacement in _SIMPLIFICATIONS:
        text = pattern.sub(replacement, text)
    return shorten(text)


def unquote(literal: str) -> str:
    """Decode an MLIR string literal, in which every unusual byte is written in hex."""
    if not literal.startswith('"'):
        return literal
    escaped = literal[1:].removesuffix('"').encode()
    raw = re.sub(rb"\\(?:([0-9A-F]{2})|(.))", lambda found: found[2] or bytes([int(found[1], 16)]), escaped)
    return raw.decode(errors="replace")


def _preview(attribute: ir.Attribute) -> str:
    try:
        elements = first_elements(attribute, _PREVIEWED_ELEMENTS)
    except (TranslateError, ValueError):
        return "elements that cannot be shown"
    first, count = ", ".join(map(str, elements)), element_count(attribute.type) or 0
    return f"[{first}, ...] ({count:,} elements)" if count > _PREVIEWED_ELEMENTS else f"[{first}]"
