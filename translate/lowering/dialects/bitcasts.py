"""Lowers `mhlo.bitcast`, which reads the same memory through another shape and layout.

The operand is laid out as a flat array in memory order, and the result is picked out of that.
XLA's layouts are described at https://openxla.org/xla/shapes and https://openxla.org/xla/tiled_layout
"""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from ...ir import (
    Value,
    constant,
    create,
    defining_op,
    dtype_of,
    element_count,
    entries_of,
    error_at,
    replace_op,
    string_attribute,
    to_numpy,
)

_MOST_TRACED = 1 << 28
"""The most elements of a padded bitcast whose origin we are willing to follow."""
_MOST_NUMBERED = 1 << 16

Sizes = tuple[int, ...]


class _Storage(NamedTuple):
    shape: Sizes
    major_to_minor: Sizes
    tiles: tuple[Sizes, ...]


class _Step(NamedTuple):
    kind: str
    """transpose, reshape, pad or slice."""
    before: Sizes
    after: Sizes
    order: Sizes = ()

    def undone(self) -> "_Step":
        order = tuple(map(self.order.index, range(len(self.order))))
        return _Step("slice" if self.kind == "pad" else self.kind, self.after, self.before, order)


def lower_bitcast(op: ir.Operation) -> None:
    """Replace a bitcast with ops that give the same values, or raise an error that says why none do."""
    operand, result = op.operands[0], op.result
    if not all(_is_static(value.type) for value in (operand, result)):
        raise _refusal(op, "only tensors of static shape have a known place in memory")
    producer = defining_op(operand)
    # XLA's importer leaves out the tiles of the operand and of a scalar, so ours adds them here.
    entries = entries_of(op.attributes.get("mhlo.frontend_attributes"))
    given = {key: text.value for key, text in entries.items() if isinstance(text, ir.StringAttr)}
    described = string_attribute(producer, "xla_shape") if producer else ""
    source = _storage(op, operand, "source_layout", described, given.get("source_tiles"))
    target = _storage(
        op, result, "result_layout", string_attribute(op, "xla_shape"), given.get("result_tiles")
    )
    element_types = [ir.ShapedType(value.type).element_type for value in (operand, result)]
    old_bits, new_bits = _widths(op, *element_types)
    if old_bits == new_bits and _tiles_cancel(source, target):
        source, target = source._replace(tiles=()), target._replace(tiles=())
    storing = _steps_to_memory(source)
    loading = [step.undone() for step in reversed(_steps_to_memory(target))]
    stored, loaded = storing[-1].after, loading[0].before
    # Small arrays are padded to a whole tile, and the two tiles need not be of one size.
    if old_bits == new_bits and stored != loaded and _is_padded(storing + loading):
        storing.append(_Step("pad" if stored < loaded else "slice", stored, loaded))
    if storing[-1].after[0] * old_bits != loading[0].before[0] * new_bits:
        raise _refusal(op, "the operand and the result take different amounts of memory")
    if any(step.kind == "pad" for step in storing) and not _avoids_padding(storing + loading):
        raise _refusal(op, "the result may hold the padding of the operand's tiles, which has no value")

    if element_types[0] == element_types[1] and _keeps_order(storing + loading):
        value = _apply(op, operand, [_Step("reshape", source.shape, target.shape)])
    elif element_types[0] == element_types[1]:
        value = _apply(op, operand, storing + loading)
    elif not source.shape and not target.shape:
        # Comparators have these, and must stay on scalars.
        value = create("stablehlo.bitcast_convert", [operand], [result.type], at=op).result
    else:
        flat = _reinterpret(op, _apply(op, operand, storing), element_types[1], old_bits, new_bits)
        value = _apply(op, flat, loading)
    replace_op(op, [value])


def _is_static(type_: ir.Type) -> bool:
    return isinstance(type_, ir.RankedTensorType) and element_count(type_) is not None


def _refusal(op: ir.Operation, reason: str) -> Exception:
    hint = "start from the dump that XLA made before its optimizations"
    return error_at(op, f"cannot lower this 'mhlo.bitcast' to StableHLO: {reason}", hint=hint)


def _storage(op: ir.Operation, value: Value, key: str, xla_shape: str, tiles: str | None) -> _Storage:
    shape = tuple(ir.RankedTensorType(value.type).shape)
    layout = re.fullmatch(r"\w+\[[^\]]*\]\{([\d,]*)(?::(.*))?\}", xla_shape)
    if key in op.attributes:
        minor_to_major = to_numpy(op.attributes[key]).reshape(-1).tolist()
    elif layout:
        minor_to_major = list(_numbers(layout[1]))
    elif xla_shape.startswith("("):
        raise _refusal(op, f"it has no {key}")
    else:
        minor_to_major = list(reversed(range(len(shape))))
    if sorted(minor_to_major) != list(range(len(shape))):
        raise _refusal(op, f"{minor_to_major} is not a layout of {value.type}")
    if tiles is None and not layout and ":T(" in xla_shape:
        raise _refusal(op, "its operand is part of a tuple, and nothing says which tiles it has")
    if tiles is None:
        found = re.match(r"T((?:\([^)]*\))+)", (layout and layout[2]) or "")
        tiles = found[1] if found else ""
    if not re.fullmatch(r"(\([1-9]\d*(,[1-9]\d*)*\))*", tiles):
        raise _refusal(op, f"tiles such as T{tiles} are not supported")
    return _Storage(shape, tuple(minor_to_major[::-1]), tuple(map(_numbers, re.findall(r"[\d,]+", tiles))))


def _numbers(text: str) -> Sizes:
    return tuple(map(int, re.findall(r"\d+", text)))


def _widths(op: ir.Operation, old: ir.Type, new: ir.Type) -> tuple[int, int]:
    """The bits of an element before and after; only their ratio matters."""
    if old == new:
        return 1, 1
    old_bits, new_bits = (getattr(layout, "width", 0) for layout in (old, new))
    # Whether narrower elements are packed depends on the backend.
    if min(old_bits, new_bits) < 8 and not old_bits == new_bits > 1:
        raise _refusal(op, f"StableHLO cannot read the bytes of {old} as {new}")
    return old_bits, new_bits


def _tiles_cancel(source: _Storage, target: _Storage) -> bool:
    """Whether two layouts tile the same minor dimensions in the same way."""
    if source.tiles != target.tiles or not source.tiles:
        return False
    rank = len(source.tiles[0])
    first, second = (
        [layout.shape[axis] for axis in layout.major_to_minor[-rank:]] for layout in (source, target)
    )
    return first == second and all(len(tile) <= rank for tile in source.tiles)


def _steps_to_memory(storage: _Storage) -> list[_Step]:
    steps = [_transposing(storage.shape, storage.major_to_minor)]
    for tile in storage.tiles:
        sizes = (1,) * (len(tile) - len(steps[-1].after)) + steps[-1].after
        steps.append(_Step("reshape", steps[-1].after, sizes))
        outer = len(sizes) - len(tile)
        pairs = [(-(-size // edge), edge) for size, edge in zip(sizes[outer:], tile, strict=True)]
        padded = sizes[:outer] + tuple(count * edge for count, edge in pairs)
        if padded != sizes:
            steps.append(_Step("pad", sizes, padded))
        split = sizes[:outer] + sum(pairs, ())
        steps.append(_Step("reshape", padded, split))
        order = (*range(outer), *range(outer, len(split), 2), *range(outer + 1, len(split), 2))
        steps.append(_transposing(split, order))
    return [*steps, _Step("reshape", steps[-1].after, (math.prod(steps[-1].after),))]


def _transposing(sizes: Sizes, order: Sizes) -> _Step:
    return _Step("transpose", sizes, tuple(sizes[axis] for axis in order), order)


def _is_padded(steps: Sequence[_Step]) -> bool:
    return any(step.kind in ("pad", "slice") for step in steps)


def _avoids_padding(steps: Sequence[_Step]) -> bool:
    if max(math.prod(step.after) for step in steps) > _MOST_TRACED:
        return False
    is_data = _traced(np.ones(steps[0].before, bool), steps)
    return is_data is not None and bool(is_data.all())


def _keeps_order(steps: Sequence[_Step]) -> bool:
    """Whether a small bitcast only adds padding and takes it off again, which is a reshape."""
    if not _is_padded(steps) or max(math.prod(step.after) for step in steps) > _MOST_NUMBERED:
        return False
    numbers = np.arange(1, math.prod(steps[0].before) + 1)
    moved = _traced(numbers.reshape(steps[0].before), steps)
    return moved is not None and np.array_equal(moved.ravel(), numbers)


def _traced(array: NDArray[Any], steps: Sequence[_Step]) -> NDArray[Any] | None:
    """What the steps make of an array, with zeros as padding. None if the elements change their width."""
    for step in steps:
        if array.shape != step.before:
            return None
        if step.kind == "pad":
            array = np.pad(array, [(0, b - a) for a, b in zip(step.before, step.after, strict=True)])
        elif step.kind == "slice":
            array = array[tuple(map(slice, step.after))]
        else:
            array = array.reshape(step.after) if step.kind == "reshape" else array.transpose(step.order)
    return array


def _simplified(steps: Sequence[_Step]) -> list[_Step]:
    """The same moves in fewer ops: most bitcasts are one reshape, or one transpose."""
    kept: list[_Step] = []
    for step in steps:
        moved = [axis for axis in step.order if step.before[axis] != 1]
        if step.kind == "transpose" and moved == sorted(moved):
            step = _Step("reshape", step.before, step.after)
        if kept and kept[-1].kind == step.kind == "reshape":
            step = _Step("reshape", kept.pop().before, step.after)
        elif kept and kept[-1].kind == step.kind == "transpose":
            first = kept.pop()
            step = _transposing(first.before, tuple(first.order[axis] for axis in step.order))
        if step.before != step.after or list(step.order) != sorted(step.order):
            kept.append(step)
    return kept


def _apply(op: ir.Operation, value: Value, steps: Sequence[_Step]) -> Value:
    element_type = ir.ShapedType(value.type).element_type
    for step in _simplified(steps):
        operands, zeros = [value], [0] * len(step.after)
        lists: dict[str, Sequence[int]] = {}
        if step.kind == "transpose":
            lists = {"permutation": step.order}
        elif step.kind == "slice":
            lists = {"start_indices": zeros, "limit_indices": step.after, "strides": [1] * len(zeros)}
        elif step.kind == "pad":
            high = [after - before for before, after in zip(step.before, step.after, strict=True)]
            lists = {"edge_padding_low": zeros, "edge_padding_high": high, "interior_padding": zeros}
            scalar = ir.RankedTensorType.get([], element_type)
            operands.append(constant(np.zeros((), dtype_of(scalar)), scalar, at=op))
        attributes = {name: ir.DenseI64ArrayAttr.get(list(numbers)) for name, numbers in lists.items()}
        type_ = ir.RankedTensorType.get(list(step.after), element_type)
        value = create(f"stablehlo.{step.kind}", operands, [type_], attributes, at=op).result
    return value


def _reinterpret(op: ir.Operation, flat: Value, element_type: ir.Type, old_bits: int, new_bits: int) -> Value:
    """Read a flat array's bits as another type.

    `bitcast_convert` has a wide element's parts on a last axis.
    """
    (count,) = ir.RankedTensorType(flat.type).shape
    new_count = count * old_bits // new_bits
    sizes = [count, old_bits // new_bits] if old_bits > new_bits else [new_count]
    if old_bits < new_bits:
        flat = _apply(op, flat, [_Step("reshape", (count,), (new_count, new_bits // old_bits))])
    type_ = ir.RankedTensorType.get(sizes, element_type)
    converted = create("stablehlo.bitcast_convert", [flat], [type_], at=op).result
    return _apply(op, converted, [_Step("reshape", tuple(sizes), (new_count,))])
