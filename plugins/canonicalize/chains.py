"""Patterns that merge ops which only move elements."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, takewhile

from jaxlib.mlir import ir

from stablehlo_translate.ir import Value, attributes_of, shape_of

from .match import Match
from .values import arrays, element_of, integer, integers, static_shape

_BROADCAST = "stablehlo.broadcast_in_dim"
_DYNAMIC_BROADCAST = "stablehlo.dynamic_broadcast_in_dim"
_RESHAPE = "stablehlo.reshape"
_SLICE = "stablehlo.slice"
_TRANSPOSE = "stablehlo.transpose"


def merge_transposes(match: Match) -> Value | None:
    if (inner := _inner(match, _TRANSPOSE)) is None:
        return None
    first = integers(inner, "permutation")
    permutation = [first[axis] for axis in integers(match.op, "permutation")]
    return match.replacement(_TRANSPOSE, [inner.operands[0]], arrays(permutation=permutation))


def merge_reverses(match: Match) -> Value | None:
    if (inner := _inner(match, "stablehlo.reverse")) is None:
        return None
    once = {*integers(inner, "dimensions")} ^ {*integers(match.op, "dimensions")}
    return match.replacement("stablehlo.reverse", [inner.operands[0]], arrays(dimensions=sorted(once)))


def merge_reshapes(match: Match) -> Value | None:
    is_static = match.op.name == _RESHAPE
    inner = _inner(match, _RESHAPE) if is_static else _inner(match, _RESHAPE, match.op.name)
    if inner is None or (is_static and not _are_static(inner.operands[0], match.op.result)):
        return None
    return match.replacement(match.op.name, [inner.operands[0], *match.operands[1:]])


def merge_broadcasts(match: Match) -> Value | None:
    """A broadcast absorbs a broadcast, a transpose or a reshape that only adds dimensions of size 1."""
    op = match.op
    inner = _inner(match, _BROADCAST, _TRANSPOSE, _RESHAPE, op.name)
    if inner is None or (places := _places(inner)) is None:
        return None
    if op.name == _BROADCAST and not _are_static(inner.operands[0], op.result):
        return None
    outer = integers(op, "broadcast_dimensions")
    # Any known_expanding_dimensions spoke of the old operand, so they are left out.
    attributes = arrays(broadcast_dimensions=[outer[position] for position in places])
    return match.replacement(op.name, [inner.operands[0], *match.operands[1:]], attributes)


def transposed_broadcast(match: Match) -> Value | None:
    inner = _inner(match, _BROADCAST)
    if inner is None or not _are_static(inner.operands[0], match.op.result):
        return None
    permutation = integers(match.op, "permutation")
    places = map(permutation.index, integers(inner, "broadcast_dimensions"))
    return match.replacement(_BROADCAST, [inner.operands[0]], arrays(broadcast_dimensions=places))


def simplest_move(match: Match) -> Value | None:
    """A broadcast that repeats nothing is a transpose; either, if it keeps the order, is a reshape."""
    op, source = match.op, match.operands[0]
    before, after = static_shape(source), static_shape(op.result)
    if before is None or after is None or math.prod(before) != math.prod(after) or 0 in after:
        return None
    if (places := _places(op)) is None or not _same_elements(source, op.result):
        return None
    moved = [place for place, size in zip(places, before, strict=True) if size != 1]
    if moved == sorted(moved):
        return match.replacement(_RESHAPE, [source])
    if op.name == _BROADCAST and len(before) == len(after):
        return match.replacement(_TRANSPOSE, [source], arrays(permutation=_inverse(places)))
    return None


def merge_slices(match: Match) -> Value | None:
    inner = _inner(match, _SLICE)
    shape = static_shape(match.op.result)
    if inner is None or shape is None or 0 in shape:
        return None
    starts, strides = [], []
    for (first, step), (offset, stride), size in zip(_steps(inner), _steps(match.op), shape, strict=True):
        starts.append(first + offset * step)
        strides.append(step * stride if size > 1 else 1)
    return _slice(match, inner.operands[0], starts, strides, shape)


def sliced_concatenate(match: Match) -> Value | None:
    """A slice that lies within one part needs only that part."""
    inner = _inner(match, "stablehlo.concatenate")
    shape = static_shape(match.op.result)
    if inner is None or shape is None or 0 in shape:
        return None
    axis = integer(inner, "dimension")
    starts, strides = integers(match.op, "start_indices"), integers(match.op, "strides")
    # Read once, since there may be as many slices as parts.
    if inner.result not in match.memo:
        sizes = takewhile(bool, map(static_shape, inner.operands))
        match.memo[inner.result] = [0, *accumulate(size[axis] for size in sizes if size)]
    offsets = match.memo[inner.result]
    index = bisect_right(offsets, starts[axis]) - 1
    if index + 1 == len(offsets) or starts[axis] + (shape[axis] - 1) * strides[axis] >= offsets[index + 1]:
        return None
    part = inner.operands[index]
    starts[axis] -= offsets[index]
    return _slice(match, part, starts, strides, shape) if _same_elements(part, inner.result) else None


def drop_empty_parts(match: Match) -> Value | None:
    axis = integer(match.op, "dimension")
    parts = [operand for operand in match.operands if shape_of(operand.type)[axis] != 0] or match.operands[:1]
    if len(parts) == len(match.operands) or not _are_static(*match.operands):
        return None
    return match.replacement(match.op.name, parts, attributes_of(match.op))


def _inner(match: Match, *names: str) -> ir.Operation | None:
    inner = match.producer(0, *names)
    if inner is None or not _same_elements(inner.operands[0], inner.result, match.op.result):
        return None
    return inner


def _same_elements(first: Value, *others: Value) -> bool:
    """Whether the values have one element type, and it is not quantized per axis.

    A merged op would have to follow that axis.
    """
    element = element_of(first)
    is_per_axis = not isinstance(element, ir.FloatType | ir.IntegerType) and "{" in str(element)
    return not is_per_axis and all(element_of(other) == element for other in others)


def _are_static(*values: Value) -> bool:
    return all(static_shape(value) is not None for value in values)


def _places(op: ir.Operation) -> list[int] | None:
    """Where each dimension of the operand lies in the result, if the op can be seen as a broadcast."""
    if op.name in (_BROADCAST, _DYNAMIC_BROADCAST):
        return integers(op, "broadcast_dimensions")
    if op.name == _TRANSPOSE:
        return _inverse(integers(op, "permutation"))
    before, after = static_shape(op.operands[0]), static_shape(op.result)
    if before is None or after is None or 0 in after:
        return None
    places: list[int] = []
    for place, size in enumerate(after):
        if before[len(places) : len(places) + 1] == [size]:
            places.append(place)
    return places if len(places) == len(before) else None


def _inverse(permutation: list[int]) -> list[int]:
    return sorted(range(len(permutation)), key=permutation.__getitem__)


def _steps(slice_: ir.Operation) -> Iterable[tuple[int, int]]:
    return zip(integers(slice_, "start_indices"), integers(slice_, "strides"), strict=True)


def _slice(
    match: Match, source: Value, starts: Sequence[int], strides: Sequence[int], shape: Sequence[int]
) -> Value:
    limits = (start + (size - 1) * step + 1 for start, step, size in zip(starts, strides, shape, strict=True))
    return match.replacement(
        _SLICE, [source], arrays(start_indices=starts, limit_indices=limits, strides=strides)
    )
