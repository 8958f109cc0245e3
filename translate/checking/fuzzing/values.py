"""The values of a random program's arguments and constants."""

from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...evaluator.numbers import convert
from ...generating.forms import Shape
from ...tensors.dtypes import float_limits, integer_range, kind_of
from ..inputs.constraints import InputConstraint
from ..inputs.edge_values import pool_of

_INVITING = (0, 0, 0, 1, 1, 1, -1, -1, 2, 2, 0.5, 3, -2, 4, -0.5, 7, 8)
"""The constants that rewrites look for."""
_SPECIAL = (np.nan, np.inf, -np.inf, 0.0, -0.0)


def random_array(
    random: Random, shape: Shape, dtype: np.dtype[Any], constraint: InputConstraint, *, may_be_special: bool
) -> NDArray[Any]:
    """Values that suit an operand. Most sums and products of them are exact, so that more ops can follow."""
    numbers, kind = np.random.default_rng(random.getrandbits(64)), kind_of(dtype)
    may_be_special &= constraint.repair is None
    values: Any
    if constraint.indices:
        # Half the time, some are out of range on either side.
        bound, beyond = max(constraint.indices.bounds), random.choice((0, 3))
        values = numbers.integers(-beyond, max(1, bound) + beyond, shape)
    elif kind == "bool":
        values = numbers.random(shape) < random.choice((0.5, 0.5, 0.1, 0.9))
    elif kind == "integer":
        low, high = random.choice(((-4, 5), (0, 4), (1, 8), (-100, 100), (-(2**20), 2**20)))
        values = numbers.integers(*((0, 4) if constraint.role == "count" else (low, high)), shape)
        values = np.where(values == 0, int(constraint.is_divisor), values)
    elif random.random() < 0.3:
        values = numbers.standard_normal(shape) * random.choice((0.3, 1, 3))
    else:
        values = numbers.integers(*random.choice(((-16, 17), (-4, 5), (1, 17))), shape) / 4
    if kind in ("float", "complex") and constraint.wants_positive and not may_be_special:
        values = np.abs(values) + 0.25
    if kind == "complex":
        values = values + 1j * numbers.integers(-8, 9, shape) / 4
    array = _held(values, dtype)
    if may_be_special and kind in ("float", "integer") and random.random() < 0.5:
        pool = pool_of("extreme" if kind == "integer" else random.choice(("nan", "inf", "zeros")), dtype)
        if pool:
            array = np.where(numbers.random(shape) < 0.15, numbers.choice(pool.special, shape), array)
    if constraint.indices:
        array = constraint.indices.repaired(array, numbers, distinct=random.random() < 0.5)
    elif constraint.repair:
        array = constraint.repair(array, numbers)
    return np.asarray(array, order="C")


def inviting_number(random: Random, dtype: np.dtype[Any], *, may_be_special: bool) -> NDArray[Any]:
    if kind_of(dtype) == "integer" and random.random() < 0.1:
        return np.array(random.choice(integer_range(dtype))).astype(dtype)
    is_special = may_be_special and kind_of(dtype) == "float" and dtype.itemsize > 1 and random.random() < 0.3
    return _held(np.array(random.choice(_SPECIAL if is_special else _INVITING)), dtype)


def _held(values: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The nearest values that a type has."""
    values = np.asarray(values)
    if kind_of(dtype) == "integer":
        lowest, highest = integer_range(dtype)
        values = np.clip(values if lowest else np.abs(values), max(lowest, -(2**62)), min(highest, 2**62))
    elif kind_of(dtype) == "float" and dtype.itemsize == 1:
        values = np.clip(values, float(float_limits(dtype).min), float(float_limits(dtype).max))
    with np.errstate(all="ignore"):
        return np.asarray(convert(np.asarray(values), dtype))
