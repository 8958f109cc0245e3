"""Writes out GSPMD's manual regions once for each device.

Such a region is no op. It is all that lies between the calls that cut tensors and those that join them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxlib import xla_client
from jaxlib.mlir import ir

from ...core.op_classes import PER_DEVICE, TO_FULL, TO_SHARD
from ...ir import (
    Builder,
    Value,
    body_of,
    clone,
    defining_op,
    device_grid,
    error_at,
    free_values,
    functions_of,
    ops_in,
    string_attribute,
    walk,
)
from ..custom_calls.meanings import target_of
from ..inliner import inline_calls
from .collectives import joined, piece
from .manual import Devices, Spread, devices_for, erase_unused


def unroll_manual_regions(module: ir.Module) -> None:
    inline_calls(module)
    grid = device_grid(module)
    for function in functions_of(module).values():
        if any(target_of(op) in (TO_SHARD, TO_FULL) for op in walk(function)):
            body, devices = body_of(function), _Gspmd(module, devices_for(function, grid))
            *old, terminator = ops_in(body)
            for index, value in enumerate(devices.function(body, Builder(terminator))):
                terminator.operands[index] = value
            for op in reversed(old):
                op.erase()
            erase_unused(ops_in(body))


class _Gspmd(Devices):
    def function(self, body: ir.Block, build: Builder) -> list[Value]:
        arguments: list[Spread] = [[argument] * self._count for argument in body.arguments]
        return [spread[0] for spread in self._block(body, arguments, build)]

    def _is_meeting(self, op: ir.Operation) -> bool:
        return target_of(op) in (TO_SHARD, TO_FULL) or super()._is_meeting(op)

    def _shared(self, op: ir.Operation, build: Builder) -> list[Spread] | None:
        if target_of(op) == TO_SHARD:
            return [self._cut(op, build)]
        if target_of(op) == TO_FULL:
            return [[self._joined(op, build)] * self._count]
        if any(own.name in PER_DEVICE or self._is_meeting(own) for own in walk(op)):
            return super()._shared(op, build)
        taken = {value: self._spread(value) for value in free_values([op])}
        if any(len(set(spread)) > 1 for spread in taken.values()):
            return None
        # What is the same on all devices is written once.
        copy = clone(op, {value: spread[0] for value, spread in taken.items()}, at=build.at)
        return [[result] * self._count for result in copy.results]

    def _cut(self, op: ir.Operation, build: Builder) -> Spread:
        counts, places = self._places(op, defining_op(op.operands[0]), op.operands[0], op.result)
        parts = []
        for value, place in zip(self._spread(op.operands[0]), places, strict=True):
            for axis, (index, count) in enumerate(zip(place, counts, strict=True)):
                value = piece(value, axis, index, count, build) if count > 1 else value
            parts.append(value)
        return parts

    def _joined(self, op: ir.Operation, build: Builder) -> Value:
        counts, places = self._places(op, op, op.result, op.operands[0])
        # Of the devices that hold the same part, the first gives it.
        parts = dict(reversed(list(zip(places, self._spread(op.operands[0]), strict=True))))

        def whole(place: tuple[int, ...]) -> Value:
            if len(place) == len(counts):
                return parts[place]
            values = [whole((*place, index)) for index in range(counts[len(place)])]
            return joined(values, len(place), build) if values[1:] else values[0]

        return whole(())

    def _places(
        self, op: ir.Operation, annotated: ir.Operation | None, whole: Value, part: Value
    ) -> tuple[list[int], Sequence[tuple[int, ...]]]:
        """Into how many parts each axis is cut, and which of them each device holds."""
        sizes, part_sizes = (np.array(ir.ShapedType(own.type).shape, int) for own in (whole, part))
        counts = np.maximum(sizes // np.maximum(part_sizes, 1), 1)
        text = string_attribute(annotated, "mhlo.sharding") if annotated else ""
        if "manual" in text or not np.array_equal(counts * part_sizes, sizes):
            raise error_at(
                op, "cannot drop the shardings: this manual region is nested, or its parts are padded"
            )
        if (counts == 1).all():
            return counts.tolist(), [(0,) * len(counts)] * self._count
        if not text.startswith("{devices="):
            raise error_at(op, "cannot drop the shardings: nothing says how this tensor is cut")
        sharding: Any = xla_client.HloSharding.from_string(text)
        tiles, devices = np.array(sharding.tile_assignment_dimensions()), sharding.tile_assignment_devices()
        if sorted(devices) != list(range(self._count)) or (tiles[: len(counts)] % counts).any():
            raise error_at(
                op, f"cannot drop the shardings: {text} does not fit these parts and {self._count} devices"
            )
        tile_of = np.stack(np.unravel_index(np.argsort(devices), tiles), 1)[:, : len(counts)]
        # The manual axes of a mesh are the major ones.
        return counts.tolist(), list(map(tuple, (tile_of // (tiles[: len(counts)] // counts)).tolist()))
