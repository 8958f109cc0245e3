"""Cuts the weights out of a portable artifact."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace

from jaxlib.mlir import ir

from ...core.source import Source
from ..formats.bytecode import AttributeTable, Entry, carrier_of, varints
from ..texts import without_vhlo
from .tensors import ARRAY_CODE, TYPE_CODE, Tensor, tensors_in
from .weights import MARK, Weight


class HollowArtifact:
    """An artifact, and those of its tensors that have at least `smallest` bytes."""

    constant = "vhlo.constant_v1"

    def __init__(self, source: Source, smallest: int) -> None:
        self._source = source
        self._tensors: dict[Weight, Tensor] = {}
        # The engine says better what is damaged.
        with source.open() as stream, suppress(ValueError):
            table = AttributeTable(stream)
            for tensor in tensors_in(table, smallest) if table.sections.can_move else ():
                self._tensors[Weight(source, *tensor.data, is_hex=False)] = tensor
        self.weights = list(self._tensors)

    def parse(self, left_out: Collection[Weight], parse: Callable[[Source], ir.Module]) -> ir.Module:
        """Parse the artifact without some tensors. Each becomes an array of its type and its mark."""
        changed: dict[int, Entry] = {}
        added: list[Entry] = []
        with self._source.open() as stream:
            table = AttributeTable(stream)
            for weight in left_out:
                tensor, first = self._tensors[weight], len(table.attributes) + len(added)
                array = varints(ARRAY_CODE, 2, first, first + 1)
                type_ = varints(TYPE_CODE, tensor.type_index)
                mark = f'#vhlo.string_v1<"{weight.mark}">\0'.encode()
                changed[tensor.number] = Entry(tensor.dialect, True, len(array), [array])
                added.append(Entry(tensor.dialect, True, len(type_), [type_]))
                added.append(Entry(tensor.dialect, False, len(mark), [mark]))
            content = b"".join(table.rewritten(changed, added))
        return parse(replace(self._source, content=content))

    def mark_in(self, value: ir.Attribute) -> tuple[str, ir.Type] | None:
        if MARK.encode() not in carrier_of(value):
            return None
        if found := re.fullmatch(rf'\[(tensor<.*), "({MARK}\d+_)"\]', without_vhlo(str(value))):
            with suppress(ir.MLIRError):
                return found[2], ir.Type.parse(found[1], value.context)
        return None
