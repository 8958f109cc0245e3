"""Makes one axis of a program shorter, together with all the axes that must follow it.

No table says which those are. An op that is no longer valid has its other axes changed until it is again.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice, product

import numpy as np
from jaxlib.mlir import ir

from ...ir import (
    CONSTANTS,
    Value,
    body_of,
    defining_op,
    dense_from_numpy,
    element_count,
    entry_function,
    ops_in,
    to_numpy,
    update_signature,
    with_shape,
)
from ...ir.errors import is_valid

_MOST_ATTEMPTS = 2000
_HANDING_ON = ("func.return", *(f"stablehlo.{name}" for name in ("return", "while", "if", "case")))

Axis = tuple[Value, int]
_Change = tuple[Axis, int]


def free_axes(module: ir.Module) -> list[Axis]:
    """The axes that nothing in `@main` decides: of its arguments, and of what it makes from nothing."""
    body = body_of(entry_function(module))
    made = (result for op in ops_in(body) if not len(op.operands) for result in op.results)
    return [(value, axis) for value in (*body.arguments, *made) for axis in range(len(_shape(value)))]


def size_of(axis: Axis) -> int:
    return _shape(axis[0])[axis[1]]


def resize(module: ir.Module, axis: Axis, size: int) -> bool:
    """Returns whether the module could be made valid again. If not, it is of no use."""
    main = entry_function(module)
    old: dict[Axis, int] = {axis: size_of(axis)}
    _set(axis, size)
    pending = [axis[0]]
    while pending:
        value = pending.pop()
        for twin in _twins(value):
            for index, size in enumerate(_shape(value)):
                if size != size_of((twin, index)):
                    if (twin, index) in old:
                        return False
                    old[twin, index] = size_of((twin, index))
                    _set((twin, index), size)
                    pending.append(twin)
        for op in filter(None, (defining_op(value), *(use.owner.operation for use in value.uses))):
            if op.name in _HANDING_ON:
                continue
            if (changes := _mended(op, old)) is None:
                return False
            pending += (changed for (changed, _), _ in changes)
    update_signature(main)
    return is_valid(module.operation)


def _twins(value: Value) -> Iterator[Value]:
    """The values that loops and branches make of one value, which all have its type."""
    places = [(use.owner.operation, use.operand_number) for use in value.uses]
    places = [
        (op.parent, index) if op.name == "stablehlo.return" and op.parent else (op, index)
        for op, index in places
        if op.name in ("stablehlo.return", "stablehlo.while")
    ]
    if isinstance(value, ir.BlockArgument):
        places.append((value.owner.owner.operation, value.arg_number))
    elif isinstance(value, ir.OpResult):
        places.append((value.owner.operation, value.result_number))
    for op, index in places:
        if op.name == "stablehlo.while":
            yield from (op.operands[index], op.results[index], ops_in(body_of(op, 1))[-1].operands[index])
            yield from (body_of(op, region).arguments[index] for region in (0, 1))
        elif op.name in ("stablehlo.if", "stablehlo.case"):
            yield op.results[index]
            yield from (ops_in(region.blocks[0])[-1].operands[index] for region in op.regions)


def _mended(op: ir.Operation, old: dict[Axis, int]) -> Sequence[_Change] | None:
    """Change the fewest of an op's axes that make it valid. `old` has the first size of each that changed."""
    values = list(dict.fromkeys([*op.operands, *op.results]))
    axes = [(value, index) for value in values for index in range(len(_shape(value)))]
    moves = list(dict.fromkeys((old[axis], size_of(axis)) for axis in axes if axis in old))
    _fit_attributes(op)
    choices = {axis: sizes for axis in axes if axis not in old and (sizes := _sizes_for(op, axis, moves))}
    for changes in islice(_fewest_first(choices), _MOST_ATTEMPTS):
        before = {axis: size_of(axis) for axis, _ in changes}
        for axis, size in changes:
            _set(axis, size)
        if is_valid(op):
            old.update(before)
            return changes
        for axis, size in before.items():
            _set(axis, size)
    return None


def _fewest_first(choices: dict[Axis, list[int]]) -> Iterator[list[_Change]]:
    for count in range(len(choices) + 1):
        for axes in combinations(choices, count):
            for sizes in product(*(choices[axis] for axis in axes)):
                yield list(zip(axes, sizes, strict=True))


def _sizes_for(op: ir.Operation, axis: Axis, moves: Sequence[tuple[int, int]]) -> list[int]:
    """What an axis may become: as short as one of its size did, or shorter by as much, or in proportion."""
    size = size_of(axis)
    same = [new for old, new in moves if old == size]
    if axis[0] not in list(op.results) and op.name not in ("stablehlo.reshape", "stablehlo.concatenate"):
        return same
    others = (
        own for old, new in moves for own in (size - old + new, size * new // old, -(-size * new // old))
    )
    everything = (
        range(size - 1, 0, -1)
        if op.name in ("stablehlo.slice", "stablehlo.reduce_window", "stablehlo.convolution")
        else ()
    )
    return list(dict.fromkeys(own for own in (*same, *others, *everything) if 0 < own < size))


def _fit_attributes(op: ir.Operation) -> None:
    """Keep an op's data, and the part that it takes of its operand, within the new sizes."""
    if op.name in CONSTANTS and isinstance(data := op.attributes["value"], ir.DenseElementsAttr):
        if data.type != op.result.type and "!quant" not in str(op.result.type):
            kept = to_numpy(data)[tuple(map(slice, _shape(op.result)))]
            op.attributes["value"] = dense_from_numpy(np.ascontiguousarray(kept), op.result.type)
        return
    for name, margin in (("limit_indices", 0), ("start_indices", 1), ("slice_sizes", 0)):
        if isinstance(given := op.attributes.get(name), ir.DenseI64ArrayAttr):
            pairs = zip(given, _shape(op.operands[0]), strict=False)
            op.attributes[name] = ir.DenseI64ArrayAttr.get(
                [min(own, max(0, size - margin)) for own, size in pairs]
            )


def _shape(value: Value) -> list[int]:
    type_ = value.type
    return type_.shape if isinstance(type_, ir.RankedTensorType) and element_count(type_) is not None else []


def _set(axis: Axis, size: int) -> None:
    shape = _shape(axis[0])
    shape[axis[1]] = size
    axis[0].set_type(with_shape(axis[0].type, shape))
