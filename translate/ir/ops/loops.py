"""Finds how often a loop runs."""

import numpy as np
from jaxlib.mlir import ir

from ..constants import constant_value, to_numpy
from ..types import dtype_of
from ..walking import Value, body_of, defining_op, ops_in


def trip_count(loop: ir.Operation) -> int | None:
    """How many times a `while` runs its body, or None if that is not known.

    It is known if the loop counts up from one constant to another in equal steps, as JAX's `scan` does.
    """
    condition, body = body_of(loop, 0), body_of(loop, 1)
    test = defining_op(ops_in(condition)[-1].operands[0])
    if (
        test is None
        or test.name != "stablehlo.compare"
        or "LT" not in str(test.attributes["comparison_direction"])
    ):
        return None
    counters: list[Value] = list(condition.arguments)
    if test.operands[0] not in counters:
        return None
    index = counters.index(test.operands[0])
    step = defining_op(ops_in(body)[-1].operands[index])
    if step is None or step.name != "stablehlo.add" or step.operands[0] != body.arguments[index]:
        return None
    start, stop, stride = (
        _integer(loop, value) for value in (loop.operands[index], test.operands[1], step.operands[1])
    )
    if start is None or stop is None or stride is None or stride < 1:
        return None
    counter = dtype_of(test.operands[0].type)
    may_wrap = stride > 1 and (counter.kind not in "iu" or stop + stride > np.iinfo(counter).max)
    return None if may_wrap else max(0, -((start - stop) // stride))


def unchanged_by(loop: ir.Operation) -> list[int]:
    """The positions of the values that a `while` passes unchanged from one iteration to the next."""
    body = body_of(loop, 1)
    pairs = zip(body.arguments, ops_in(body)[-1].operands, strict=True)
    return [index for index, (taken, given) in enumerate(pairs) if taken == given]


def _integer(loop: ir.Operation, value: Value) -> int | None:
    for index in unchanged_by(loop):
        if value in (body_of(loop, 0).arguments[index], body_of(loop, 1).arguments[index]):
            value = loop.operands[index]
    attribute = constant_value(value)
    return int(to_numpy(attribute)) if isinstance(attribute, ir.DenseIntElementsAttr) else None
