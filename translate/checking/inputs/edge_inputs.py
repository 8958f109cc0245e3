"""Edge cases for a piece of a model. Several ops get the same classes of values as one op does."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...evaluator.numbers import convert
from ...execution.runner import Leaves
from ...tensors.dtypes import Arrays, float_limits, integer_range, kind_of, widened
from ..truth.oracle import Oracle
from .edge_values import pool_of
from .probes import Probes, can_be_probed

_MOST_ALONE = 3
"""How many arguments are each varied by themselves. They are varied all together too."""


def edge_inputs(
    oracle: Oracle, base: Arrays, varied: Sequence[int], edge_case: str, seed: int
) -> Iterator[Leaves]:
    """Yield arguments of one class. For several ops, only those at `varied` differ from `base`."""
    if can_be_probed(oracle):
        yield from Probes(oracle, base, seed).edge_cases(edge_case)
        return
    random = np.random.default_rng(seed)
    beyond = max((size for array in base for size in array.shape), default=1)
    with np.errstate(all="ignore"):
        variants = {
            index: own for index in varied if (own := _variants(base[index], edge_case, beyond, random))
        }
    groups = [[index] for index in variants][:_MOST_ALONE] + ([list(variants)] if len(variants) > 1 else [])
    for group in groups:
        for turn in range(max(len(variants[index]) for index in group)):
            changed = {index: variants[index][turn % len(variants[index])] for index in group}
            yield [changed.get(index, array) for index, array in enumerate(base)]


def _variants(array: NDArray[Any], edge_case: str, beyond: int, random: np.random.Generator) -> Leaves:
    """Some forms of one argument that have values of a class; none if the class does not suit its type."""
    kind, dtype = kind_of(array.dtype), array.dtype

    def mixed(values: Sequence[float] | NDArray[Any], share: float) -> NDArray[Any]:
        flat = array.flatten()
        count = min(flat.size, max(len(values), int(flat.size * share)))
        flat[random.choice(flat.size, count, replace=False)] = np.resize(
            np.array(values).astype(dtype), count
        )
        return flat.reshape(array.shape)

    if kind not in ("float", "integer") or not array.size:
        return []
    if edge_case == "ties":
        return [mixed([0, 1, 2], 1)]
    if pool := pool_of(edge_case, dtype):
        # One NaN spoils a whole row, and many would leave nothing to judge.
        special = pool.special[None] if array.size > 1 else pool.special[:3, None]
        return [mixed(values, 1 / 1024 if edge_case in ("nan", "inf") else 1 / 2) for values in special]
    lowest, highest = (
        integer_range(dtype) if kind == "integer" else (float_limits(dtype).min, float_limits(dtype).max)
    )
    if edge_case == "negative" and lowest < 0:
        return [convert(np.where(array == 0, -1, -np.abs(widened(array))), dtype)]
    if kind == "float" and edge_case in ("huge", "tiny") and dtype.itemsize > 1:
        factors = (100, float(highest) ** 0.4)
        return [
            convert(widened(array) * factor ** (1 if edge_case == "huge" else -1), dtype)
            for factor in factors
        ]
    if kind == "integer" and edge_case == "repeated" and array.size > 1:
        return [mixed(array.flat[:2], 1)]
    if kind == "integer" and edge_case == "out-of-range":
        sides = ([beyond, 2 * beyond + 7], [-1, -2 * beyond - 7])
        return [
            mixed(np.clip(side, lowest, min(highest, 2**62)), 1 / 2) for side in sides[: 2 if lowest else 1]
        ]
    return []
