"""`sort` and `top_k`. Every sort here is stable."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..definitions import defines
from ..evaluation import Op
from ..numbers import Array, convert, native, total_order


@defines("sort")
def sort(op: Op, *inputs: Array) -> list[Array]:
    axis = op.integer("dimension", -1)
    rows = [np.moveaxis(own, axis, -1) for own in inputs]
    order = _order_by_key(op, rows)
    order = _order_by_comparator(op, rows) if order is None else order
    return [np.moveaxis(np.take_along_axis(own, order, -1), -1, axis) for own in rows]


def comes_first(op: Op, lhs: Sequence[Array], rhs: Sequence[Array]) -> Array:
    """What a sort's comparator says of each pair of elements."""
    return op.on_elements(0, *(side for pair in zip(lhs, rhs, strict=True) for side in pair))[0]


def _order_by_key(op: Op, rows: Sequence[Array]) -> Array | None:
    """The order, if the comparator computes one key from each side and compares the two; else None."""
    block = op.written.node.regions[0]
    last = block.returned[0].source
    if (
        last.label != "stablehlo.compare"
        or last.block is not block
        or not op.process.evaluator.is_elementwise(block)
    ):
        return None
    sides = {link: {position % 2} for position, link in enumerate(block.arguments)}
    for node in block.nodes:
        for result in node.results if node.role != "argument" else ():
            sides[result] = set().union(*(sides.get(link, ()) for link in node.takes))
    seen: dict[str, Any] = {}

    def watch(inner: Op, operands: Sequence[Any], results: list[Any]) -> list[Any]:
        if inner.written.node is last:
            seen.update(op=inner, keys=[convert(key, native(key.dtype)) for key in operands])
        return results

    watching = replace(op.process, mode=replace(op.process.mode, watch=watch))
    watching.run_block(block, [own for own in rows for _ in "lr"], op.values)
    (lhs, rhs), direction = seen["keys"], seen["op"].choice("comparison_direction")
    if seen["op"].choice("compare_type") == "TOTALORDER" and lhs.dtype.kind == "f":
        lhs, rhs = total_order(lhs), total_order(rhs)
    # A NaN is unequal to itself, so keys that have no order are refused too.
    if (
        [sides.get(link) for link in last.takes] != [{0}, {1}]
        or direction not in ("LT", "GT")
        or not np.array_equal(lhs, rhs)
    ):
        return None
    return np.argsort(lhs, -1, kind="stable") if direction == "LT" else _descending(lhs)


def _descending(keys: Array) -> Array:
    return np.asarray(keys.shape[-1] - 1 - np.argsort(keys[..., ::-1], -1, kind="stable")[..., ::-1])


def _order_by_comparator(op: Op, rows: Sequence[Array]) -> Array:
    """Batcher's merge exchange, a network whose comparisons come in a few large batches."""
    length = rows[0].shape[-1]
    order, positions = np.broadcast_to(np.arange(length), rows[0].shape).copy(), np.arange(length)
    top = 1 << max(0, (length - 1).bit_length() - 1)
    for bit in (top >> shift for shift in range(top.bit_length())):
        limit, remainder, distance = top, 0, bit
        while True:
            low = positions[(positions & bit == remainder) & (positions + distance < length)]
            first, second = order[..., low], order[..., low + distance]
            lhs, rhs = ([np.take_along_axis(own, side, -1) for own in rows] for side in (first, second))
            before, after = comes_first(op, lhs, rhs), comes_first(op, rhs, lhs)
            swaps = np.where(before == after, second < first, after)
            order[..., low], order[..., low + distance] = (
                np.where(swaps, second, first),
                np.where(swaps, first, second),
            )
            if limit == bit:
                break
            limit, remainder, distance = limit // 2, bit, limit - bit
    return order


@defines("chlo.top_k")
def top_k(op: Op, operand: Array) -> list[Array]:
    keys = convert(operand, native(operand.dtype))
    order = _descending(total_order(keys) if keys.dtype.kind == "f" else keys)[..., : op.integer("k")]
    return [np.take_along_axis(operand, order, -1), op.rounded(order, 1)]
