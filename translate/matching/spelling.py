"""Spells attributes so that two read the same only if they mean the same, however each was stored."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from jaxlib.mlir import ir

from ..core.diagnostics import TranslateError
from ..ir import (
    byte_size,
    element_count,
    entries_of,
    has_data,
    is_elided,
    is_resource,
    raw_bytes,
    resource_name,
    without_vhlo,
)
from ..ir.constants import weight_of
from ..ir.types import used_bits

STRING = r'"(?:[^"\\]++|\\.)*+"'
"""The pattern of a string literal."""

_MOST_SPELLED_ELEMENTS = 64
_BLOCK = 1 << 18
_MESH = re.compile(r"<@([\w$.-]+)(?=, \[)")
_VHLO_TENSOR = "#vhlo.tensor_v1<"


class Spelling(NamedTuple):
    text: str
    """The attribute as text.

    A symbol's reference is only `@`, since a private function's name does not count.
    """
    symbols: tuple[str, ...] = ()
    """The name behind each `@`."""
    missing: tuple[str, ...] = ()
    """The name of each weight in it that has no data; empty for an elided one."""


ELIDED = Spelling("dense_resource<__elided__>", missing=("",))


class Speller:
    """Spells attributes. Use one for all of a module: it spells each attribute out only once."""

    def __init__(self) -> None:
        self.mentioned: set[str] = set()
        """The symbols within attributes that we can read only as text. Their names do count."""
        self._known: dict[ir.Attribute, Spelling] = {}
        self._values: dict[ir.Attribute, Spelling] = {}

    def spell(self, attribute: ir.Attribute) -> Spelling:
        spelling = self._known.get(attribute)
        if spelling is None:
            spelling = self._known[attribute] = self._spell(attribute)
        return spelling

    def spell_value(self, attribute: ir.Attribute) -> Spelling:
        """The data of a constant, without its type, which is that of the op's result."""
        spelling = self._values.get(attribute)
        if spelling is None:
            data = unwrapped(attribute)
            spelling = self._values[attribute] = _spell_data(data) or self.spell(data)
        return spelling

    def _spell(self, attribute: ir.Attribute) -> Spelling:
        if isinstance(attribute, ir.FlatSymbolRefAttr):
            return Spelling("@", (attribute.value,))
        if isinstance(attribute, ir.ArrayAttr):
            return self._joined("[]", [("", item) for item in attribute])
        if isinstance(attribute, ir.DictAttr):
            return self._joined(
                "{}", [(f"{_key(key)} = ", item) for key, item in entries_of(attribute).items()]
            )
        is_dense = isinstance(attribute, ir.DenseElementsAttr)
        is_long = is_dense and (element_count(attribute.type) or 0) > _MOST_SPELLED_ELEMENTS
        if (is_long or is_resource(attribute)) and (data := _spell_data(attribute)):
            return data._replace(text=f"{data.text} : {attribute.type}")
        text = without_vhlo(str(attribute))
        if text.startswith("#sdy.") and (meshes := _MESH.findall(text)) and '@"' not in text:
            return Spelling(_MESH.sub("<@", text), tuple(meshes))
        if "@" in text:
            self.mentioned.update(
                quoted or plain for quoted, plain in re.findall(r'@"([^"]*)|@([\w$.-]+)', text)
            )
        return Spelling(text)

    def _joined(self, brackets: str, items: list[tuple[str, ir.Attribute]]) -> Spelling:
        parts = [(prefix, self.spell(item)) for prefix, item in items]
        return Spelling(
            brackets[0] + ", ".join(prefix + part.text for prefix, part in parts) + brackets[1],
            tuple(name for _, part in parts for name in part.symbols),
            tuple(name for _, part in parts for name in part.missing),
        )


def data_blocks(attribute: ir.Attribute) -> Iterator[bytes | memoryview]:
    """A tensor's bytes in blocks of one size, so that a lazy weight is never whole in memory.

    A splat gives only its one element.
    """
    if weight := weight_of(attribute):
        pending = bytearray()
        for block in weight.blocks():
            pending += block
            while len(pending) >= _BLOCK:
                yield bytes(pending[:_BLOCK])
                del pending[:_BLOCK]
        if pending:
            yield bytes(pending)
    else:
        data = raw_bytes(attribute)
        yield from (data[start : start + _BLOCK] for start in range(0, len(data), _BLOCK))


def _spell_data(attribute: ir.Attribute) -> Spelling | None:
    """Spell a tensor by a digest of its data, or by its name if it has none. None for other attributes."""
    if isinstance(attribute, ir.DenseElementsAttr):
        with suppress(TranslateError):
            return Spelling(_digest(attribute)) if byte_size(attribute.type) else None
    if not is_resource(attribute):
        return None
    if has_data(attribute):
        return Spelling(_digest(attribute))
    name = resource_name(attribute)
    return ELIDED if is_elided(attribute) else Spelling(f"dense_resource<{name}>", missing=(name,))


def _digest(attribute: ir.Attribute) -> str:
    """A digest of a tensor's data, which is the same for a splat and for a blob that repeats its element."""
    width = byte_size(attribute.type) // (element_count(attribute.type) or 1) or 1
    mask = used_bits(attribute.type)
    digest, first, is_splat = hashlib.sha256(), b"", True
    for stored in data_blocks(attribute):
        block = stored if mask == 0xFF else (np.frombuffer(stored, np.uint8) & mask).tobytes()
        first = first or bytes(block[:width])
        is_splat = is_splat and bytes(block) == first * (len(block) // width)
        digest.update(block)
    return f"splat<{first.hex()}>" if is_splat else f"sha256<{digest.hexdigest()}>"


def unwrapped(attribute: ir.Attribute) -> ir.Attribute:
    """The builtin attribute within a VHLO tensor, from its text, since the bindings cannot look inside."""
    if type(attribute) is ir.Attribute and (text := str(attribute)).startswith(_VHLO_TENSOR):
        with suppress(ir.MLIRError):
            return ir.Attribute.parse(text[len(_VHLO_TENSOR) : -1], attribute.context)
    return attribute


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w.$]+", name) else json.dumps(name)
