"""Generates inputs that suit their use: weights that keep a deep network finite, and indices in range."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from ...core.limits import check_size
from ...core.op_classes import CONTRACTIONS, INDEXING, REARRANGING
from ...ir import (
    CallGraph,
    Value,
    body_of,
    constant_value,
    defining_op,
    dtype_of,
    element_count,
    leaf_types,
    ops_in,
    shape_of,
    string_attribute,
    terms_summed,
    to_numpy,
    walk,
)
from ...tensors.dtypes import integer_range, kind_of
from ...tensors.lazy import LazyTensor, blocks, read_all
from .constraints import InputConstraint, Repair, constraints_of
from .indices import Indices

_DEFAULT_INTEGER_BOUND = 10

_PASSES_VALUES_ON = REARRANGING | {
    *("stablehlo.convert", "stablehlo.optimization_barrier", "mhlo.copy", "sdy.sharding_constraint")
}


class _Demand(NamedTuple):
    """What a use asks of a value."""

    kind: str
    """"below" (an index), "fan_in" (a weight), "positive", or "repaired" for a precondition."""
    size: int = 0


def generate_inputs(module: ir.Module, function: ir.Operation, seed: int) -> list[NDArray[Any]]:
    """Generate from `seed` an array for each tensor that `function` takes. Its shapes must be static."""
    return read_all(lazy_inputs(module, function, seed))


def lazy_inputs(module: ir.Module, function: ir.Operation, seed: int) -> list[LazyTensor]:
    """Like `generate_inputs`, but each array is made when it is read.

    Its values depend on the seed and its own position, and not on which others are read.
    """
    uses = _Demands(module)
    demands, repairs = uses.traced(), uses.repairs()
    tensors: list[LazyTensor] = []
    for argument in body_of(function).arguments:
        for leaf in leaf_types(argument.type):
            dtype, shape = dtype_of(leaf), tuple(size or 0 for size in shape_of(leaf))
            make = partial(
                _generate,
                dtype,
                shape,
                demands.get(argument, {}),
                repairs.get(argument),
                [seed, len(tensors)],
            )
            tensors.append(LazyTensor(dtype, shape, make))
    return tensors


def _generate(
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    demands: dict[str, int],
    repair: Repair | None,
    seed: list[int],
) -> NDArray[Any]:
    check_size(math.prod(shape) * dtype.itemsize, "the data to generate")
    random = np.random.default_rng(seed)
    if dtype.kind == "c":
        values = np.asarray(random.standard_normal(shape) + 1j * random.standard_normal(shape)).astype(dtype)
    else:
        values = np.empty(math.prod(shape), dtype)
        for block in blocks(values.size):
            values[block] = _draw(random, block.stop - block.start, dtype, len(shape), demands).astype(dtype)
    return repair(values.reshape(shape), random) if repair else values.reshape(shape)


def _draw(
    random: np.random.Generator, count: int, dtype: np.dtype[Any], rank: int, demands: dict[str, int]
) -> NDArray[Any]:
    if dtype == np.bool_:
        return random.integers(0, 2, count)
    if kind_of(dtype) == "integer":
        bound = max(1, min(demands.get("below", _DEFAULT_INTEGER_BOUND), integer_range(dtype)[1] + 1, 2**62))
        return random.integers("positive" in demands and bound > 1, bound, count)
    if ("positive" in demands and "fan_in" not in demands) or "e8m0" in dtype.name:
        return random.uniform(0.5, 1.5, count)
    values: NDArray[Any] = random.standard_normal(count, np.float64 if dtype == np.float64 else np.float32)
    # Vectors are biases and scales, which should not grow what passes through them.
    values *= 1 / math.sqrt(max(1, demands.get("fan_in", 4 if rank == 1 else 1)))
    return values


class _Demands:
    """Carries each use's demand back to the values that it is made from."""

    def __init__(self, module: ir.Module) -> None:
        self._ops = [(op, constraints_of(op)) for op in walk(module.operation)]
        self._calls = CallGraph(module)

    def traced(self) -> dict[Value, dict[str, int]]:
        found: dict[Value, dict[str, int]] = defaultdict(dict)
        pending = [pair for op, constraints in self._ops for pair in _demands_of(op, constraints)]
        while pending:
            value, demand = pending.pop()
            known = found[value].get(demand.kind)
            # The tightest bound, and the widest fan-in, satisfy all the others.
            if known is None or (demand.size < known if demand.kind == "below" else demand.size > known):
                found[value][demand.kind] = demand.size
                pending += self._origins(value, demand)
        return found

    def repairs(self) -> dict[Value, Repair]:
        """A `Repair` for each value that reaches an op with a precondition, element for element."""
        found: dict[Value, Repair] = {}
        pending = [pair for op, constraints in self._ops for pair in _repairs_of(op, constraints)]
        while pending:
            value, repair = pending.pop()
            if value not in found and (count := element_count(value.type)) is not None:
                found[value] = repair
                origins = (origin for origin, _ in self._origins(value, _Demand("repaired")))
                pending += ((origin, repair) for origin in origins if element_count(origin.type) == count)
        return found

    def _origins(self, value: Value, demand: _Demand) -> Iterator[tuple[Value, _Demand]]:
        op = defining_op(value)
        if op is None:
            owner, index = value.owner.owner.operation, ir.BlockArgument(value).arg_number  # type: ignore[union-attr]
            passes_operands = owner.name in ("stablehlo.while", "sdy.manual_computation")
            givers = (
                [owner]
                if passes_operands
                else self._calls.calls_to.get(string_attribute(owner, "sym_name"), [])
            )
            yield from ((giver.operands[index], demand) for giver in givers)
            return
        name, operands = op.name.partition(".")[2], list(op.operands)
        if callee := self._calls.callee(op):
            operands = [ops_in(body_of(callee))[-1].operands[ir.OpResult(value).result_number]]
        elif op.name in INDEXING:
            operands = operands[:1]
        elif name == "select":
            operands = operands[1:]
        elif name in ("add", "subtract", "multiply") and demand.kind == "below":
            yield from _before_arithmetic(name, operands, demand)
            return
        elif op.name not in _PASSES_VALUES_ON and (demand.kind, name) not in {
            (kind, arithmetic)
            for kind in ("positive", "repaired")
            for arithmetic in ("add", "multiply", "divide")
        }:
            return
        yield from ((operand, demand) for operand in operands)


def _before_arithmetic(name: str, operands: list[Value], demand: _Demand) -> Iterator[tuple[Value, _Demand]]:
    for operand, other in (operands, operands[::-1]):
        step = _largest_constant(other)
        if step is None:
            share = demand.size // 2 if name == "add" else demand.size
        elif name == "multiply":
            share = (demand.size - 1) // max(step, 1) + 1
        else:
            # Adding the whole size is how front ends wrap negative indices, and we make none.
            share = demand.size - step if name == "add" and 0 < step < demand.size else demand.size
        yield operand, demand._replace(size=max(share, 1))


def _largest_constant(value: Value) -> int | None:
    while (op := defining_op(value)) and op.name in _PASSES_VALUES_ON | INDEXING and op.operands:
        value = op.operands[0]
    attribute = constant_value(value)
    if attribute is None or not isinstance(attribute, ir.DenseIntElementsAttr):
        return None
    array = to_numpy(attribute)
    return int(array.flat[0] if attribute.is_splat else array.max(initial=0))


def _demands_of(
    op: ir.Operation, constraints: Mapping[int, InputConstraint]
) -> Iterator[tuple[Value, _Demand]]:
    if op.name in CONTRACTIONS:
        yield from _weight_demands(op)
    for position, constraint in constraints.items():
        if constraint.wants_positive:
            yield op.operands[position], _Demand("positive")
        if indices := constraint.indices:
            columns = _columns(op.operands[position], indices)
            bounds = indices.bounds if len(columns) > 1 else [min(indices.bounds)]
            yield from (
                (column, _Demand("below", bound)) for column, bound in zip(columns, bounds, strict=True)
            )


def _columns(operand: Value, indices: Indices) -> list[Value]:
    """The value of each component, if the index vectors are joined from those. Otherwise the operand."""
    joined = defining_op(operand)
    if joined and joined.name == "stablehlo.concatenate" and len(joined.operands) == len(indices.sizes):
        is_along_vectors = ir.IntegerAttr(joined.attributes["dimension"]).value == indices.vector_axis
        return list(joined.operands) if is_along_vectors else [operand]
    return [operand]


def _repairs_of(
    op: ir.Operation, constraints: Mapping[int, InputConstraint]
) -> Iterator[tuple[Value, Repair]]:
    for position, (*_, indices, repair) in constraints.items():
        if repair is None:
            continue
        if indices is None or len(columns := _columns(op.operands[position], indices)) == 1:
            yield op.operands[position], repair
            continue
        # If the leading component is unique, so are the vectors, and then its order is theirs.
        leading = indices.significance[0]
        alone = indices._replace(
            shape=tuple(size or 1 for size in shape_of(columns[leading].type)),
            sizes=(indices.sizes[leading],),
            windows=(indices.windows[leading],),
            significance=(0,),
            are_unique=True,
        )
        yield columns[leading], alone.repaired


def _weight_demands(op: ir.Operation) -> Iterator[tuple[Value, _Demand]]:
    left, right = op.operands[0], op.operands[1]
    fan_in = terms_summed(op)
    yield right, _Demand("fan_in", fan_in)
    # In `W @ x` the weight is on the left, and what is on the right has been computed.
    while (earlier := defining_op(right)) and earlier.name in _PASSES_VALUES_ON:
        right = earlier.operands[0]
    if earlier is not None:
        yield left, _Demand("fan_in", fan_in)
