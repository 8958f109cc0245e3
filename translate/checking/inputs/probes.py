"""Inputs of our own for an op: ones that tell more than the model's did, and the edge cases."""

import itertools
import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from ...core.shared_options import DotPrecision
from ...execution.runner import Leaves
from ...ir import CONTRACTIONS, dtype_of
from ...tensors.dtypes import Arrays, float_limits, integer_range, is_inexact, kind_of, widened
from ..truth import accuracy
from ..truth.oracle import Oracle
from .edge_values import Pool, bands_of, pool_of
from .indices import Indices
from .sampler import InputSampler

_MOST_ROUNDS = 8
"""The most runs for one class of edge case, if an op's tensors cannot hold all its pairs of values."""
_SAFE_TO_VARY = (
    "fft",
    "cholesky",
    "triangular_solve",
    "batch_norm",
    "chlo.erf",
    "chlo.lgamma",
    "chlo.digamma",
    "chlo.bessel",
)
_SHORTEST_WITH_A_TAIL = 16
_COMPARING = ("compare", "maximum", "minimum", "clamp")


def can_be_probed(oracle: Oracle) -> bool:
    """Whether it is safe to try an oracle's op on inputs of our own.

    It is not for a loop, which might never end, nor for an op whose preconditions we do not know.
    """
    subject = oracle.subject
    if subject is None or all(argument is None for argument in subject.arguments):
        return False
    return subject.kind != "other" or subject.name == "case" or subject.name.startswith(_SAFE_TO_VARY)


def rescaled(base: Arrays) -> Iterator[Leaves]:
    """Yield variations of some inputs, with one float argument at a time made small, zero, or large.

    They suit any op that takes all finite floats, and show a wrong epsilon or an overflow.
    """
    for index, array in enumerate(base):
        for factor in (2**-10, 0, 2**6) if is_inexact(array.dtype) else ():
            with np.errstate(all="ignore"):
                scaled = np.asarray(widened(array) * factor).astype(array.dtype)
            if np.isfinite(scaled).all():
                yield [*base[:index], scaled, *base[index + 1 :]]


class Probes:
    """Makes lists of arguments of our own for an oracle's op, the same ones for the same seed.

    `can_be_probed(oracle)` must hold.
    """

    def __init__(self, oracle: Oracle, base: Arrays, seed: int) -> None:
        self._new_sampler = partial(InputSampler, oracle, base, seed=seed)
        self._seed = seed

    @property
    def takes_integers(self) -> bool:
        """Whether any of the op's data arguments holds integers."""
        sampler = self._new_sampler()
        return any(kind_of(sampler.base[argument].dtype) == "integer" for argument in sampler.data)

    def generated(self, attempt: int = 0) -> Leaves:
        """Ordinary random arguments. Each `attempt` gives different ones."""
        sampler = self._new_sampler(seed=self._seed + attempt)
        arrays, name = sampler.typical(), sampler.subject.name
        if name in _COMPARING:
            # Random numbers are never equal, and may all lie on one side of a constant.
            for argument in sampler.data:
                other = (sampler.positions[argument] + 1) % len(sampler.subject.arguments)
                is_copied = sampler.filled(
                    argument, lambda count: sampler.random.random(count) < 0.25
                ).astype(bool)
                if (near := sampler.oracle.operand(other, arrays)).size <= arrays[argument].size:
                    arrays[argument] = np.where(is_copied, near, arrays[argument])
        elif name == "convert":
            _sprinkle(arrays[0], np.zeros(1, arrays[0].dtype), arrays[0].size // 8, sampler.random)
        elif name == "is_finite" or name.startswith("chlo.is_"):
            for pool in filter(None, (pool_of(edge_case, arrays[0].dtype) for edge_case in ("nan", "inf"))):
                _sprinkle(arrays[0], pool.special, arrays[0].size // 4, sampler.random)
        return sampler.finished(arrays)

    def sharper(self, precision: DotPrecision) -> Iterator[Leaves]:
        """Yield arguments for an op that combines so many values that ordinary ones would hide a fault."""
        sampler = self._new_sampler()
        subject = sampler.subject
        if (
            subject.name == "reduce"
            and subject.kind == "exact"
            and subject.terms > _SHORTEST_WITH_A_TAIL
            and sampler.data
        ):
            yield from map(sampler.finished, _decided_at_the_end(sampler))
        if subject.kind != "sum" or kind_of(dtype := dtype_of(subject.op.result.type)) != "float":
            return
        error, step = accuracy.sum_error(subject, dtype), accuracy.sum_step(subject.op, dtype)
        if step or accuracy.operand_step(subject.op, precision) or error * subject.terms > 0.25:
            # No order of adding rounds these, so a lost term shows.
            most = min(2 / (step or accuracy.epsilon(dtype)), 0.25 / error)
            yield sampler.finished(sampler.whole_numbers(most))
        if step and subject.op.name in CONTRACTIONS and subject.terms > _SHORTEST_WITH_A_TAIL:
            # With a term or two in each sum, operands that lose bits show.
            pairs = zip(sampler.whole_numbers(4), sampler.typical(), strict=True)
            yield sampler.finished([np.where(chosen != 0, values, chosen) for chosen, values in pairs])

    def edge_cases(self, edge_case: str) -> Iterator[Leaves]:
        """Yield arguments for one class of `EDGE_CASES`; nothing if the class does not apply to the op."""
        sampler = self._new_sampler()
        if edge_case in ("repeated", "out-of-range"):
            cases = _with_indices(sampler, edge_case)
        elif sampler.subject.kind == "other" or not sampler.data:
            return
        elif edge_case in ("huge", "tiny"):
            cases = _in_bands(sampler, edge_case)
        elif edge_case in ("ties", "negative"):
            cases = _ties(sampler) if edge_case == "ties" else _negative(sampler)
        else:
            cases = _from_pools(sampler, edge_case)
        yield from map(sampler.finished, cases)


def _decided_at_the_end(sampler: InputSampler) -> Iterator[Leaves]:
    """Yield inputs in which each row's last value decides the result. A blocked kernel may never read it."""
    subject, keys = sampler.subject, sampler.data[0]
    axes, dtype = list(ir.DenseI64ArrayAttr(subject.op.attributes["dimensions"])), sampler.base[keys].dtype
    last = tuple(-1 if axis in axes else slice(None) for axis in range(sampler.base[keys].ndim))
    for is_high in {"maximum": [True], "or": [True], "minimum": [False], "and": [False]}.get(
        subject.combiner, [True, False]
    ):
        arrays = sampler.typical()
        arrays[keys] = np.full_like(arrays[keys], not is_high)
        arrays[keys][last] = np.array(is_high).astype(dtype)
        yield arrays


def _from_pools(sampler: InputSampler, edge_case: str) -> Iterator[Leaves]:
    subject = sampler.subject
    pools = {
        argument: pool
        for argument in sampler.data
        if (pool := pool_of(edge_case, sampler.base[argument].dtype))
    }
    if not pools or (edge_case == "nan" and (not subject.orders_nans or subject.name == "chlo.top_k")):
        return
    if subject.is_elementwise:
        yield from _all_pairs(sampler, pools)
        return
    if subject.op.name in CONTRACTIONS:
        # An infinite kernel times the padding, which a backend may or may not compute, would be NaN.
        pools = {
            argument: pool
            for argument, pool in pools.items()
            if sampler.positions[argument] == 0 or "conv" not in subject.name
        }
    arrays = sampler.typical()
    for argument, pool in pools.items():
        # Few enough for most sums to stay clear of them.
        share = 4 * (subject.terms if edge_case in ("nan", "inf", "extreme") else 1)
        _sprinkle(arrays[argument], pool.special, arrays[argument].size // share, sampler.random)
    yield arrays
    if (
        subject.name in ("reduce", "reduce_window")
        and edge_case in ("inf", "extreme")
        and subject.kind == "exact"
    ):
        # A kernel that starts from the largest finite value, say, needs a row of nothing else to show it.
        for choice in (0, 1):
            yield _replaced(
                sampler.typical(),
                {
                    argument: np.full_like(arrays[argument], pool.special[choice])
                    for argument, pool in pools.items()
                },
            )


def _all_pairs(sampler: InputSampler, pools: dict[int, Pool]) -> Iterator[Leaves]:
    """Yield inputs in which each special value of each operand meets every value of the others."""
    values = {argument: np.concatenate(pool) for argument, pool in pools.items()}
    combinations = [
        picks
        for picks in itertools.product(*(range(len(own)) for own in values.values()))
        if any(pick < len(pool.special) for pick, pool in zip(picks, pools.values(), strict=True))
    ]
    table = sampler.random.permutation(np.array(combinations))
    size = max(1, max(sampler.base[argument].size for argument in pools))
    for start in range(0, min(len(table), size * _MOST_ROUNDS), size):
        columns = np.roll(table, -start, axis=0).T
        picked = {
            argument: np.resize(own[column], sampler.base[argument].shape)
            for (argument, own), column in zip(values.items(), columns, strict=True)
        }
        yield _replaced(sampler.typical(), picked)


def _in_bands(sampler: InputSampler, edge_case: str) -> Iterator[Leaves]:
    subject, random = sampler.subject, sampler.random
    floats = [argument for argument in sampler.data if is_inexact(sampler.base[argument].dtype)]
    if not floats or subject.kind == "product":
        return
    dtype = sampler.base[floats[0]].dtype
    if dtype.kind == "c" and subject.kind != "exact" and subject.name != "abs":
        return

    def draw(band: tuple[float, float], count: int) -> NDArray[Any]:
        parts = np.exp(random.uniform(math.log(band[0]), math.log(band[1]), (2, count))) * random.choice(
            [-1, 1], (2, count)
        )
        return parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0]  # type: ignore[no-any-return]

    bands = bands_of(edge_case, dtype)
    if (
        edge_case == "huge"
        and bands
        and subject.is_elementwise
        and subject.name in ("add", "subtract", "convert")
    ):
        largest = float(float_limits(dtype).max)
        bands.append((largest / 4, largest))
    if subject.kind == "exact" and not subject.is_elementwise and bands:
        bands = [(bands[0][0], bands[-1][1])]
    # The products of two such values would all overflow or vanish.
    is_multiplying = subject.op.name in CONTRACTIONS or subject.name in ("multiply", "power")
    varied = [
        argument
        for argument in floats[: 1 if is_multiplying else None]
        if sampler.base[argument].dtype == dtype
    ]
    for low, high in bands:
        band = (low, max(low, high / subject.terms) if edge_case == "huge" and high == bands[-1][1] else high)
        yield _replaced(
            sampler.typical(),
            {argument: sampler.filled(argument, partial(draw, band)) for argument in varied},
        )


def _ties(sampler: InputSampler) -> Iterator[Leaves]:
    subject, arrays = sampler.subject, sampler.typical()
    if not subject.is_elementwise:
        if subject.name in ("sort", "chlo.top_k") or subject.combiner:
            # Only the keys, so that the other operands show which of the equal ones was taken.
            keys, few = (
                sampler.data[0],
                partial(sampler.random.choice, [0, 1, 1, 1] if subject.kind == "product" else [0, 1, 2]),
            )
            yield _replaced(arrays, {keys: sampler.filled(keys, few)})
        return
    if len(subject.arguments) < 2 or subject.name == "select":
        return
    model = (
        sampler.oracle.operand(subject.arguments.index(None), arrays)
        if None in subject.arguments
        else arrays[sampler.data[0]]
    )
    equal = {argument: np.resize(model, arrays[argument].shape) for argument in sampler.data}
    yield _replaced(arrays, equal)
    if (
        subject.name in _COMPARING
        and kind_of(model.dtype) in ("float", "integer")
        and model.dtype.itemsize > 1
    ):
        # Neighbours, which a comparison in a narrower type takes for equal.
        last = sampler.data[-1]
        bits = equal[last].view(f"u{model.itemsize}")
        is_normal = np.isfinite(equal[last]) & (widened(equal[last]) != 0)
        yield _replaced(
            arrays, equal | {last: np.where(is_normal, bits ^ bits.dtype.type(1), bits).view(model.dtype)}
        )


def _negative(sampler: InputSampler) -> Iterator[Leaves]:
    signed = [argument for argument in sampler.data if _has_a_sign(sampler.base[argument].dtype)]
    mixed = [[argument] for argument in signed] if sampler.subject.is_elementwise and len(signed) == 2 else []
    for chosen in (signed, *mixed) if signed else ():
        arrays = sampler.typical()
        for argument in signed:
            values = np.abs(arrays[argument])
            values = np.where(values == 0, np.ones((), values.dtype), values)
            arrays[argument] = np.asarray(-values if argument in chosen else values)
        yield arrays


def _has_a_sign(dtype: np.dtype[Any]) -> bool:
    return (
        "e8m0" not in dtype.name
        if kind_of(dtype) == "float"
        else kind_of(dtype) == "integer" and integer_range(dtype)[0] < 0
    )


def _with_indices(sampler: InputSampler, edge_case: str) -> Iterator[Leaves]:
    arguments = sampler.arguments_with("index")
    for is_low in (False, True) if arguments and edge_case == "out-of-range" else (False,):
        arrays, changed = sampler.typical(), {}
        for argument in arguments:
            indices, array = sampler.indices[sampler.positions[argument]], arrays[argument]
            vectors, (lowest, highest) = indices.as_vectors(array), integer_range(array.dtype)
            if edge_case == "repeated":
                if indices.are_unique or sampler.needs_distinct_indices or vectors.shape[1] < 2:
                    continue
                vectors = vectors[
                    :, sampler.random.integers(0, max(1, vectors.shape[1] // 4), vectors.shape[1])
                ]
            else:
                vectors = _out_of_range(
                    indices.as_vectors(
                        indices.repaired(array, sampler.random, distinct=sampler.needs_distinct_indices)
                    ),
                    indices,
                    is_low=is_low,
                    is_dropped=sampler.subject.name == "scatter",
                )
            if vectors.size and lowest <= vectors.min() and vectors.max() <= highest:
                changed[argument] = indices.from_vectors(vectors, array)
        if changed:
            yield _replaced(arrays, changed)


def _out_of_range(vectors: NDArray[Any], indices: Indices, *, is_low: bool, is_dropped: bool) -> NDArray[Any]:
    """Move every other index vector out of range.

    A scatter's window goes wholly outside, since backends differ on half of one.
    """
    moved = np.arange(0, vectors.shape[1], 2)
    components = moved // 2 % len(indices.sizes)
    windows, steps = np.array(indices.windows)[components], moved // 2
    if is_dropped:
        beyond = -windows * (steps + 1) if is_low else np.array(indices.sizes)[components] + windows * steps
    else:
        beyond = -1 - steps % 3 if is_low else np.array(indices.bounds)[components] + steps % 3 * 7
    vectors[:, moved, components] = beyond
    return vectors


def _sprinkle(array: NDArray[Any], values: NDArray[Any], count: int, random: np.random.Generator) -> None:
    flat = array.reshape(-1)
    count = min(flat.size, max(count, len(values)), 1 << 20)
    flat[random.choice(flat.size, count, replace=False)] = np.resize(values, count)


def _replaced(arrays: Leaves, new: dict[int, NDArray[Any]]) -> Leaves:
    return [new.get(argument, array) for argument, array in enumerate(arrays)]
