"""Reads what `jax.export.Exported.serialize()` wrote, without importing JAX, which takes a second."""

import struct
from dataclasses import replace
from typing import Any

import flatbuffers
import numpy as np
from jaxlib.mlir import ir

from stablehlo_translate import Program, SourceCall, TranslateError
from stablehlo_translate.ir import body_of, entry_function, working_on

from .formats import EXPORTED_MODULE_FIELD
from .platforms import chosen_platform, keep_platform
from .signatures import restore_arguments

# Field numbers and the DType enum of JAX's serialization.fbs, which only ever grows.
_IN_AVALS, _PLATFORMS, _KEPT_ARGUMENTS, _UNIQUE_AVALS, _IN_AVAL_INDICES = 3, 9, 15, 19, 22
_AVAL_SHAPE, _AVAL_DTYPE = 1, 2
_ELEMENT_TYPES = (
    *("i1", "i8", "i16", "i32", "i64", "ui8", "ui16", "ui32", "ui64", "f16", "f32", "f64"),
    *("complex<f32>", "complex<f64>", "bf16", "i4", "ui4", "f8E4M3B11FNUZ", "f8E4M3FN", "f8E4M3FNUZ"),
    *("f8E5M2", "f8E5M2FNUZ", "i1", "f8E4M3", "f8E3M4", "f8E8M0FNU", "f4E2M1FN"),
    *("2xui32", "4xui32", "4xui32"),  # Random keys.
)


class _Table:
    """One flatbuffer table, with its fields by number."""

    def __init__(self, data: bytes, position: int) -> None:
        self._table: Any = flatbuffers.Table(data, position)

    def numbers(self, field: int, flags: Any) -> Any:
        offset = self._offset(field)
        return self._table.GetVectorAsNumpy(flags, offset) if offset else np.empty(0, np.uint8)

    def byte(self, field: int) -> int:
        return int(self._table.GetSlot(4 + 2 * field, 0, flatbuffers.number_types.Uint8Flags))

    def strings(self, field: int) -> list[str]:
        return [self._table.String(position).decode() for position in self._positions(field)]

    def tables(self, field: int) -> list["_Table"]:
        return [
            _Table(self._table.Bytes, self._table.Indirect(position)) for position in self._positions(field)
        ]

    def _offset(self, field: int) -> int:
        return int(self._table.Offset(4 + 2 * field))

    def _positions(self, field: int) -> range:
        offset = self._offset(field)
        start = self._table.Vector(offset) if offset else 0
        return range(start, start + 4 * self._table.VectorLen(offset) if offset else 0, 4)


def read(call: SourceCall) -> list[Program]:
    data, types = call.source.read(), flatbuffers.number_types
    try:
        exported = _Table(data, int.from_bytes(data[:4], "little"))
        artifact = exported.numbers(EXPORTED_MODULE_FIELD, types.Uint8Flags).tobytes()
        platforms = exported.strings(_PLATFORMS)
        kept = exported.numbers(_KEPT_ARGUMENTS, types.Uint16Flags).tolist()
        unique = exported.tables(_UNIQUE_AVALS)
        indices = exported.numbers(_IN_AVAL_INDICES, types.Uint32Flags)
        argument_types = [
            _type_of(aval) for aval in [unique[i] for i in indices] or exported.tables(_IN_AVALS)
        ]
    except (struct.error, IndexError, TypeError, ValueError) as error:
        raise TranslateError(f"this jax.export file is damaged, or from a newer JAX: {error}") from None
    platform = chosen_platform(call, platforms)

    program = call.read(replace(call.source, content=artifact))
    program = replace(program, form="jax.export file", producer=f"jax.export, for {', '.join(platforms)}")
    if call.as_stored:
        return [program]
    with working_on(program.module):
        notes = list(keep_platform(program.module, platforms, platform))
        main = entry_function(program.module)
        # Tokens of ordered effects stand before the function's own arguments.
        start = len(body_of(main).arguments) - len(kept)
        own = (
            start + kept.index(position) if position in kept else ir.Type.parse(type_)
            for position, type_ in enumerate(argument_types)
        )
        restore_arguments(main, [*range(start), *own])
    if dropped := [str(position) for position in range(len(argument_types)) if position not in kept]:
        notes.append(f"the function does not use argument number {', '.join(dropped)}, so it may be left out")
    return [replace(program, notes=tuple(notes))]


def _type_of(aval: _Table) -> str:
    sizes = "".join(f"{size}x" if size.isdigit() else "?x" for size in aval.strings(_AVAL_SHAPE))
    return f"tensor<{sizes}{_ELEMENT_TYPES[aval.byte(_AVAL_DTYPE)]}>"
