"""Ops that combine many elements by a region. The spec leaves the order open."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from jaxlib.mlir import ir

from ..definitions import declared, defines
from ..evaluation import Op
from ..numbers import Array, DType, convert, native, sliced, sliding_windows, wider
from .movement import padded

_UFUNCS: dict[str, np.ufunc] = {
    "add": np.add,
    "multiply": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_MOST_STEPS = 256
"""The most elements that a region combines one after another. More are combined as a tree."""
_SMALL_WINDOW = 64


def simple_combiner(op: Op, region: int) -> np.ufunc | None:
    """The ufunc that does what a region does, if it only applies one such op to its two arguments."""
    block = op.written.node.regions[region]
    if len(block.nodes) != 4 or len(block.arguments) != 2:
        return None
    only = block.nodes[2]
    is_simple = set(only.inputs) == set(block.arguments) and list(block.returned) == list(only.results)
    return _UFUNCS.get(only.label.removeprefix("stablehlo.")) if is_simple else None


def accumulator(dtype: DType) -> DType:
    """The type in which a simple combiner works on values held in `dtype`. It rounds once, at the end."""
    return native(wider(dtype) if dtype.itemsize <= 4 or dtype == np.complex64 else dtype)


def combined(op: Op, terms: Sequence[Array], init_values: Sequence[Array], count: int) -> list[Array]:
    """Reduce the last `count` axes of `terms` by the op's region, starting from `init_values`."""
    dtypes, shape = op.region_dtypes(0), terms[0].shape[: terms[0].ndim - count]
    if ufunc := simple_combiner(op, 0):
        return [op.rounded(_by_ufunc(ufunc, convert(terms[0], native(dtypes[0])), init_values[0], count))]
    terms, init_values = (list(map(convert, arrays, dtypes)) for arrays in (terms, init_values))
    while math.prod(terms[0].shape[len(shape) :]) > _MOST_STEPS:
        terms = [own.reshape(*shape, math.prod(own.shape[len(shape) :])) for own in terms]
        even = terms[0].shape[-1] // 2 * 2
        pairs = op.on_elements(
            0, *(own[..., 0:even:2] for own in terms), *(own[..., 1:even:2] for own in terms)
        )
        terms = [
            np.concatenate([convert(pair, own.dtype), own[..., even:]], -1)
            for pair, own in zip(pairs, terms, strict=True)
        ]
    results = [np.broadcast_to(value, shape) for value in init_values]
    for index in np.ndindex(terms[0].shape[len(shape) :]):
        results = op.on_elements(0, *results, *(own[(..., *index)] for own in terms))
    return [op.rounded(result, index) for index, result in enumerate(results)]


def _by_ufunc(ufunc: np.ufunc, terms: Array, init_value: Array, count: int) -> Array:
    wide = terms.dtype if ufunc in (np.maximum, np.minimum) else accumulator(terms.dtype)
    axes, initial = tuple(range(terms.ndim - count, terms.ndim)), convert(init_value, wide)
    if count > 1 and math.prod(terms.shape[-count:]) <= _SMALL_WINDOW:
        # numpy is slow to reduce short axes.
        result = np.full(terms.shape[:-count], initial, wide)
        for index in np.ndindex(terms.shape[-count:]):
            ufunc(result, terms[(..., *index)], out=result)
    else:
        result = np.asarray(ufunc.reduce(terms, axes, wide, initial=initial[()]))
    if ufunc in (np.maximum, np.minimum) and wide.kind == "f" and (result == 0).any():
        # IEEE 754 puts -0 below +0, and numpy does not.
        winner = wide.type(0.0 if ufunc is np.maximum else -0.0)
        zeros = np.asarray(result == 0)
        wins = [(own == 0) & (np.signbit(own) == np.signbit(winner)) for own in (terms[zeros], initial)]
        result[zeros] = np.where(wins[0].any(tuple(range(1, count + 1))) | wins[1], winner, -winner)
    return result


@defines("reduce")
def reduce(op: Op, *operands: Array) -> list[Array]:
    count, dimensions = len(operands) // 2, sorted(op.integers("dimensions"))
    terms = [np.moveaxis(own, dimensions, range(-len(dimensions), 0)) for own in operands[:count]]
    return combined(op, terms, operands[count:], len(dimensions))


def windows(operand: Array, sizes: Sequence[int], strides: Sequence[int], dilations: Sequence[int]) -> Array:
    """A view with an axis for each of the operand's to place a window, and then one for each within it."""
    spans = [max(0, (size - 1) * dilation + 1) for size, dilation in zip(sizes, dilations, strict=True)]
    triples = zip(operand.shape, spans, strides, strict=True)
    counts = [0 if span > size or not size else (size - span) // stride + 1 for size, span, stride in triples]
    if not all(counts):
        return np.zeros((*counts, *sizes), operand.dtype)
    steps = (slice(None, None, step) for step in (*strides, *dilations))
    return sliced(sliding_windows(operand, spans), steps)


def windows_of(op: Op, operand: Array, padding_value: Any) -> Array:
    """The `windows` that an op's attributes describe."""
    ones = [1] * operand.ndim
    low, high = np.array(op.integers("padding", [[0, 0]] * operand.ndim), int).reshape(-1, 2).T.tolist()
    whole = padded(
        operand, padding_value, low, high, [dilation - 1 for dilation in op.integers("base_dilations", ones)]
    )
    return windows(
        whole, *(op.integers(f"window_{name}", ones) for name in ("dimensions", "strides", "dilations"))
    )


@defines("reduce_window")
def reduce_window(op: Op, *operands: Array) -> list[Array]:
    count, dtypes = len(operands) // 2, op.region_dtypes(0)
    if simple_combiner(op, 0):
        # Before the windows, which would make a copy as large as all of them.
        dtypes = list(map(native, dtypes))
    inputs, init_values = (
        list(map(convert, arrays, dtypes)) for arrays in (operands[:count], operands[count:])
    )
    if (result := _cumulative(op, inputs[0], init_values[0])) is not None:
        return [op.rounded(result)]
    return combined(op, list(map(partial(windows_of, op), inputs, init_values)), init_values, inputs[0].ndim)


def _cumulative(op: Op, operand: Array, init_value: Array) -> Array | None:
    """The result of a `reduce_window` that is a running sum or the like, in linear time; else None."""
    ufunc, sizes = simple_combiner(op, 0), op.integers("window_dimensions")
    steps = [*op.integers("window_strides"), *op.integers("window_dilations"), *op.integers("base_dilations")]
    if (
        ufunc is None
        or max(sizes, default=0) <= _SMALL_WINDOW
        or set(steps) - {1}
        or ufunc(init_value, init_value) != init_value
    ):
        return None
    axis, padding = int(np.argmax(sizes)), op.integers("padding", [[0, 0]] * operand.ndim)
    length = operand.shape[axis]
    if (
        math.prod(sizes) != length
        or sizes[axis] != length
        or np.count_nonzero(padding) != 1
        or sum(padding[axis]) != length - 1
    ):
        return None
    flipped = () if padding[axis][0] else (axis,)
    return np.asarray(
        ufunc(
            np.flip(ufunc.accumulate(np.flip(operand, flipped), axis, accumulator(operand.dtype)), flipped),
            init_value,
        )
    )


@defines("map")
def map_(op: Op, *inputs: Array) -> list[Array]:
    return op.on_elements(0, *inputs)


@defines("chlo.scan")
def scan(op: Op, *operands: Array) -> list[Array]:
    count, axis = op.integers("operandSegmentSizes")[0], op.integer("dimension")
    inputs, carries, outputs = operands[:count], operands[count:], []
    length = inputs[0].shape[axis] if inputs else op.integer("scan_dim_size")
    order = slice(None, None, -1 if op.flag("is_reverse") else 1)
    for index in range(length)[order]:
        results = op.run_region(0, *(np.asarray(own.take(index, axis)) for own in inputs), *carries)
        outputs.append(results[: len(results) - len(carries)])
        carries = tuple(results[len(results) - len(carries) :])
    if not length:
        return [
            *(
                np.zeros(ir.ShapedType(value.type).shape, declared(value.type))
                for value in op.written.node.values[: len(op.written.dtypes) - len(carries)]
            ),
            *carries,
        ]
    columns = enumerate(zip(*outputs[order], strict=True))
    return [*(np.stack([op.rounded(row, index) for row in rows], axis) for index, rows in columns), *carries]
