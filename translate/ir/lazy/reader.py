"""Parses a source without its weights, and puts stand-ins in their places."""

import re
from collections.abc import Callable
from contextlib import suppress

from jaxlib.mlir import ir

from ...core import limits
from ...core.diagnostics import TranslateError
from ...core.pinned import pinned
from ...core.source import Source
from ..constants import raw_bytes
from ..formats.bytecode import to_bytecode
from ..types import byte_size, element_count, used_bits
from ..walking import Value, walk
from .artifacts import HollowArtifact
from .text import HollowText
from .weights import MARK, EqualWeights, Weight, dense_of, new_stand_in

_MOST_PRINTED_IN_DECIMAL = 100
_NEVER_FOLDED = ("stablehlo.", "vhlo.", "func.", "sdy.", "builtin.")
"""The dialects whose ops may use a stand-in. Lowering another's op may fold it, which needs the data."""


def parse_lazily(source: Source, parse: Callable[[Source], ir.Module]) -> ir.Module | None:
    """Parse a source with stand-ins for its weights; None if the engine should parse it whole instead.

    Each call of `parse` must use a new context.
    """
    if source.is_binary and not source.artifact_version:
        return None
    hollow = (HollowArtifact if source.is_binary else HollowText)(pinned(source), limits.SMALLEST_LAZY_WEIGHT)
    left_out = {weight.mark: weight for weight in hollow.weights}
    # An error in the copy may be of our making, so it is the source that gets to explain it.
    with suppress(TranslateError, OSError):
        while left_out:
            module = hollow.parse(left_out.values(), parse)
            adopted = _adopt(module, hollow, left_out)
            if len(adopted) == len(left_out):
                return module
            left_out = adopted
    return None


def _adopt(
    module: ir.Module, hollow: HollowArtifact | HollowText, weights: dict[str, Weight]
) -> dict[str, Weight]:
    """Swap the marks for stand-ins. Returns the weights for which that is all that it takes."""
    users: dict[str, dict[ir.Type, list[ir.Operation]]] = {}
    in_memory: dict[ir.Type, list[ir.Attribute]] = {}
    foldable: set[Value] = set()
    for op in walk(module.operation):
        if not op.name.startswith(_NEVER_FOLDED):
            foldable.update(op.operands)
        elif op.name == hollow.constant:
            value = op.attributes["value"]
            if found := hollow.mark_in(value):
                users.setdefault(found[0], {}).setdefault(found[1], []).append(op)
            elif isinstance(value, ir.DenseElementsAttr) and not value.is_splat:
                in_memory.setdefault(value.type, []).append(value)
    adopted, stand_ins = {}, _StandIns(in_memory)
    for mark, by_type in users.items():
        weight, (type_, ops) = weights[mark], next(iter(by_type.items()))
        if len(by_type) > 1 or not _is_plain(type_, weight) or any(op.result in foldable for op in ops):
            continue
        if weight.is_hex or not weight.repeated_element(type_):
            adopted[mark], value = weight, stand_ins.value_for(weight, type_)
            for op in ops:
                op.attributes["value"] = value
    # Bytecode shows whether a mark is anywhere else, however deep in an attribute or a location.
    for mark in re.findall(rf"{MARK}\d+_".encode(), to_bytecode(module)):
        adopted.pop(mark.decode(), None)
    return adopted


class _StandIns:
    """Makes stand-ins that are the same attribute exactly where the constants would be, if parsed."""

    def __init__(self, in_memory: dict[ir.Type, list[ir.Attribute]]) -> None:
        self._in_memory = in_memory
        self._by_head: dict[tuple[ir.Type, bytes], list[ir.Attribute]] = {}
        self._equal = EqualWeights()
        self._made: dict[Weight, ir.Attribute] = {}

    def value_for(self, weight: Weight, type_: ir.Type) -> ir.Attribute:
        if not weight.name:
            if element := weight.repeated_element(type_):
                return dense_of(element, type_)
            for value in self._in_memory.pop(type_, ()):
                self._by_head.setdefault((type_, bytes(raw_bytes(value)[: len(weight.head)])), []).append(
                    value
                )
            for twin in self._by_head.get((type_, weight.head), ()):
                if weight.equals(raw_bytes(twin)):
                    return twin
            weight = self._equal.first_like(weight, type_)
        if weight not in self._made:
            self._made[weight] = new_stand_in(weight, type_)
        return self._made[weight]


def _is_plain(type_: ir.Type, weight: Weight) -> bool:
    """Whether a weight's bytes are the same in a text, an artifact and an array. Booleans get packed."""
    return (
        isinstance(type_, ir.RankedTensorType)
        and type_.encoding is None
        and isinstance(type_.element_type, ir.IntegerType | ir.FloatType | ir.ComplexType)
        and used_bits(type_) != 1
        and byte_size(type_) == weight.size
        and (element_count(type_) or 0) > _MOST_PRINTED_IN_DECIMAL
    )
