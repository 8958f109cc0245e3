"""Loops, branches and calls; tuples and tokens."""

import math
import re
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from jaxlib.mlir import ir

from ...core.diagnostics import TranslateError
from ...core.factorizations import KEPT_BY_EVALUATOR
from ...ir import callee_name, error_at, string_attribute
from ...ir.ops.factorizations import factorization_of
from .. import lapack
from ..definitions import CannotEvaluateError, defines
from ..evaluation import Op
from ..numbers import Array

_LONG_LOOP_ITERATIONS, _LONG_LOOP_OPS = 2_000, 100_000
"""A loop that has passed both goes on in the fallback, if there is one. Python would take too long."""


@defines("while")
def while_(op: Op, *carried: Any) -> list[Any]:
    process, iterations = op.process, 0
    most_ops = process.ops_run + _LONG_LOOP_OPS if process.evaluator.fallback else math.inf
    while op.run_region(0, *carried)[0]:
        if iterations >= _LONG_LOOP_ITERATIONS and process.ops_run > most_ops:
            try:
                return process.elsewhere(
                    op, carried, f"it had not ended after {_LONG_LOOP_ITERATIONS:,} iterations"
                )
            except TranslateError:
                most_ops = math.inf
        carried, iterations = tuple(op.run_region(1, *carried)), iterations + 1
    return list(carried)


@defines("if")
def if_(op: Op, pred: Array) -> list[Any]:
    return op.run_region(0 if pred else 1)


@defines("case")
def case(op: Op, index: Array) -> list[Any]:
    count = len(op.written.node.regions)
    return op.run_region(int(index) if 0 <= index < count else count - 1)


@defines("func.call composite")
def call(op: Op, *inputs: Any) -> list[Any]:
    return op.process.call(op.once("callee", callee_name) or "", inputs)


@defines("async_start")
def async_start(op: Op, *operands: Any) -> tuple[Any, ...]:
    return tuple(op.run_region(0, *operands))


@defines("async_done")
def async_done(_: Op, future: tuple[Any, ...]) -> list[Any]:
    return list(future)


@defines("optimization_barrier", is_elementwise=True)
def optimization_barrier(_: Op, *operands: Any) -> list[Any]:
    return list(operands)


@defines("tuple")
def tuple_(_: Op, *values: Any) -> tuple[Any, ...]:
    return values


@defines("get_tuple_element")
def get_tuple_element(op: Op, operand: tuple[Any, ...]) -> list[Any]:
    return [operand[op.integer("index")]]


@defines("after_all create_token")
def after_all(_: Op, *tokens: None) -> None:
    return None


@defines("custom_call")
def custom_call(op: Op, *inputs: Any) -> list[Any]:
    """Only the targets that the spec itself defines, JAX's check of dynamic shapes, and two of LAPACK's."""
    target = string_attribute(op.operation, "call_target_name")
    if target in ("Pin", "Unpin"):
        return list(inputs)
    if target == "CreateBuffer":
        return [np.zeros(ir.ShapedType(op.operation.result.type).shape, op.dtype)]
    if any(fnmatchcase(target, own) for own in KEPT_BY_EVALUATOR) and (
        asked := factorization_of(op.operation)
    ):
        return lapack.factors(op, target, asked, inputs[0])
    if target != "shape_assertion":
        raise CannotEvaluateError(f"the custom call '{target}' has no known meaning")
    if not inputs[0]:
        message = string_attribute(op.operation, "error_message")
        raise error_at(
            op.operation, re.sub(r"\{(\d+)\}", lambda found: str(inputs[int(found[1]) + 1]), message)
        )
    return []
