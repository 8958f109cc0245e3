"""Where the bytes behind each stand-in are."""

import binascii
import itertools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from jaxlib.mlir import ir

from ...core.source import Source
from ..types import byte_size, element_count

# Random, so that no input holds them. They reach no output.
MARK, STAND_IN = (f"{kind}_{os.urandom(8).hex()}_" for kind in ("cut", "lazy"))

_BLOCK = 1 << 18
_HEAD = 256

_WEIGHTS: "WeakKeyDictionary[ir.Context, dict[str, Weight]]" = WeakKeyDictionary()
"""Each context's weights, by stand-in name. A value must hold no IR, which would keep the context alive."""
_numbers = itertools.count()


@dataclass(eq=False)
class Weight:
    """Where a lazy weight's data lies: `size` bytes in a source, as they are or in hex."""

    source: Source
    start: int
    size: int
    is_hex: bool
    name: str = ""
    """The name of a blob. An ordinary constant has none."""
    alignment: int = 0
    mask: int = 0xFF
    """The bits of each byte that are read."""
    loaded: Any = field(default=None, init=False)
    """The address of its attribute, once the engine has the data."""

    @property
    def mark(self) -> str:
        """The name that takes the weight's place in the copy that the engine parses."""
        return f"{MARK}{self.start}_"

    def blocks(self, most: int | None = None) -> Iterator[bytes]:
        """Its bytes, or the first `most`, in blocks of whole elements."""
        size = self.size if most is None else min(most, self.size)
        masking = None if self.mask == 0xFF else bytes(byte & self.mask for byte in range(256))
        with self.source.open() as stream:
            stream.seek(self.start)
            for done in range(0, size, _BLOCK):
                block = stream.read(min(_BLOCK, size - done) * (2 if self.is_hex else 1))
                if self.is_hex:
                    block = binascii.a2b_hex(block)
                yield block.translate(masking) if masking else block

    def read(self, most: int | None = None) -> memoryview:
        data, done = np.empty(self.size if most is None else min(most, self.size), np.uint8).data, 0
        for block in self.blocks(most):
            data[done : done + len(block)] = block
            done += len(block)
        return data.toreadonly()

    def equals(self, data: memoryview | bytes) -> bool:
        return self.head == data[:_HEAD] and b"".join(self.blocks()) == bytes(data)

    def repeated_element(self, type_: ir.Type) -> bytes | None:
        """The one element, if it is a splat."""
        element = self.head[: element_size(type_)]
        blocks = itertools.chain([self.head], self.blocks())
        return element if all(block == element * (len(block) // len(element)) for block in blocks) else None

    @cached_property
    def head(self) -> bytes:
        return next(self.blocks(_HEAD))

    @cached_property
    def digest(self) -> bytes:
        import hashlib  # Slow to import, and only weights that start alike need it.

        digest = hashlib.sha256()
        for block in self.blocks():
            digest.update(block)
        return digest.digest()


class MappedWeight(Weight):
    """An ordinary constant whose elements are computed from another weight's, block by block."""

    def __init__(self, origin: Weight, size: int, convert: Callable[[bytes], bytes]) -> None:
        super().__init__(origin.source, origin.start, size, origin.is_hex)
        self._origin, self._convert = origin, convert

    def blocks(self, most: int | None = None) -> Iterator[bytes]:
        left = self.size if most is None else min(most, self.size)
        for block in map(self._convert, self._origin.blocks()):
            yield block[:left]
            if (left := left - len(block)) <= 0:
                return


class EqualWeights:
    """Finds the weights with equal data. The engine holds equal constants once, and so must we."""

    def __init__(self) -> None:
        self._by_head: dict[tuple[ir.Type, bytes], Weight] = {}
        self._by_digest: dict[tuple[ir.Type, bytes], Weight] = {}

    def first_like(self, weight: Weight, type_: ir.Type) -> Weight:
        first = self._by_head.setdefault((type_, weight.head), weight)
        if first is weight:
            return weight
        self._by_digest.setdefault((type_, first.digest), first)
        return self._by_digest.setdefault((type_, weight.digest), weight)


def element_size(type_: ir.Type) -> int:
    return byte_size(type_) // (element_count(type_) or 1)


def new_name() -> str:
    return f"{STAND_IN}{next(_numbers)}_"


def new_stand_in(weight: Weight, type_: ir.Type) -> ir.Attribute:
    name = new_name()
    _WEIGHTS.setdefault(type_.context, {})[name] = weight
    return ir.Attribute.parse(f"dense_resource<{name}> : {type_}", type_.context)


def has_stand_ins(context: ir.Context) -> bool:
    return context in _WEIGHTS


def weight_named(name: str, context: ir.Context) -> Weight | None:
    return _WEIGHTS.get(context, {}).get(name)


def dense_of(data: memoryview | bytes, type_: ir.Type) -> ir.DenseElementsAttr:
    """An attribute of exactly these bytes. One element gives a splat."""
    return ir.DenseElementsAttr.get(memoryview(data), type=type_, context=type_.context)


def loaded(weight: Weight, type_: ir.Type) -> ir.Attribute:
    """The attribute that the engine would have read. It stays in memory as long as its context does."""
    # Made only once, since the engine would rename a second blob of the same name.
    if weight.loaded is None:
        attribute: Any = (
            ir.DenseResourceElementsAttr.get_from_buffer(
                weight.read(), weight.name, type_, weight.alignment, context=type_.context
            )
            if weight.name
            else dense_of(weight.read(), type_)
        )
        weight.loaded = attribute._CAPIPtr
    found: ir.Attribute = ir.Attribute._CAPICreate(weight.loaded)
    return found.maybe_downcast()
