"""Draws the operands of one op at random, each as its role in the op requires."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from ...execution.runner import Leaves
from ...ir import dtype_of
from ...tensors.dtypes import Arrays, float_limits, identity_of, integer_range, kind_of, widened
from ..truth.oracle import Oracle
from .constraints import InputConstraint, Role, constraints_of

_PERIOD = 1_048_573
"""A large tensor repeats this many values. A prime, so that no two rows are alike."""


class InputSampler:
    """Draws random arguments for a module's subject. The valid arguments `base` supply what must not vary."""

    def __init__(self, oracle: Oracle, base: Arrays, seed: int) -> None:
        assert oracle.subject is not None
        self.oracle, self.subject, self.base = oracle, oracle.subject, list(base)
        self.random = np.random.default_rng(seed)
        self._constraints = defaultdict(InputConstraint, constraints_of(self.subject.op))
        self.indices = {position: own.indices for position, own in self._constraints.items() if own.indices}
        self.positions: dict[int, int] = {}
        """For each argument, the operand that it is. If it is several, the one with the strictest role."""
        for position in sorted(
            range(len(self.subject.arguments)),
            key=lambda position: -get_args(Role).index(self._role_of(position)),
        ):
            if (argument := self.subject.arguments[position]) is not None:
                self.positions.setdefault(argument, position)
        self.data = self.arguments_with("data")

    @property
    def needs_distinct_indices(self) -> bool:
        """Whether the op is a scatter whose result depends on which of several updates comes last."""
        return self.subject.combiner in ("pick", "other")

    def arguments_with(self, role: Role) -> list[int]:
        return sorted(
            argument for argument, position in self.positions.items() if self._role_of(position) == role
        )

    def filled(self, argument: int, draw: Callable[[int], Any]) -> NDArray[Any]:
        """An array with an argument's shape and type, filled with what `draw(count)` gives."""
        like = self.base[argument]
        with np.errstate(all="ignore"):
            values = np.asarray(draw(min(like.size, _PERIOD)))
            if "e8m0" in like.dtype.name:
                # It has no sign and no zero, and would hold those as NaNs.
                values = np.where(values == 0, 1, np.abs(values))
            return np.resize(values.astype(like.dtype), like.shape)

    def typical(self) -> Leaves:
        """Ordinary arguments of both signs. Integers cover their type, as far as the op does not overflow."""
        arrays = list(self.base)
        for argument, position in self.positions.items():
            role = self._role_of(position)
            if role == "initial":
                arrays[argument] = identity_of(self.subject.combiner, self.base[argument].dtype)
            elif role == "index":
                indices = self.indices[position]
                vectors = self.random.integers(
                    0,
                    [min(bound, integer_range(self.base[argument].dtype)[1]) for bound in indices.bounds],
                    indices.as_vectors(self.base[argument]).shape,
                )
                arrays[argument] = indices.from_vectors(vectors, self.base[argument])
            elif role != "fixed":
                arrays[argument] = self.filled(argument, partial(self._typical_values, argument, position))
        return arrays

    def finished(self, arrays: Leaves) -> Leaves:
        """Repair drawn arguments, taking out the values that the op must not be given."""
        subject = self.subject
        for argument, position in self.positions.items():
            if position in self.indices:
                arrays[argument] = self.indices[position].repaired(
                    arrays[argument], self.random, distinct=self.needs_distinct_indices
                )
            elif repair := self._constraints[position].repair:
                arrays[argument] = repair(arrays[argument], self.random)
        if self._constraints[1].is_divisor and kind_of(dtype_of(subject.op.result.type)) == "integer":
            # Processors trap on these.
            dividend, divisor = (self.oracle.operand(position, arrays) for position in (0, 1))
            lowest = integer_range(dividend.dtype)[0]
            overflows = (widened(dividend) == lowest) & (widened(divisor) == -1)
            if (second := subject.arguments[1]) is not None:
                arrays[second] = np.where(
                    overflows | (widened(divisor) == 0), np.ones((), divisor.dtype), divisor
                )
            elif (first := subject.arguments[0]) is not None:
                arrays[first] = np.where(overflows, np.ones((), dividend.dtype), dividend)
        # numpy widens the types that it lacks, such as i4, as it computes.
        return [
            np.asarray(array).astype(like.dtype, copy=False)
            for array, like in zip(arrays, self.base, strict=True)
        ]

    def whole_numbers(self, most: float) -> Leaves:
        """For a sum: terms from -2 to 2, few enough for the sum of their magnitudes to stay below `most`."""
        arrays, random = self.typical(), self.random
        summed = [argument for argument in self.data if self.positions[argument] in self.subject.summed]
        largest = max(summed, key=lambda argument: arrays[argument].size, default=None)
        density = min(1.0, most / (4 * self.subject.terms))
        for argument in summed:
            shares = [1 - density, *[density / 4] * 4] if argument == largest else [0, 0.5, 0.5, 0, 0]
            arrays[argument] = self.filled(argument, partial(random.choice, [0, 1, -1, 2, -2], p=shares))
            # Kernels lose the terms at the ends.
            arrays[argument].reshape(-1)[:: max(1, arrays[argument].size - 1)] = 1
        return arrays

    def _role_of(self, position: int) -> Role:
        role = self._constraints[position].role
        if role == "initial" and self.subject.combiner in ("pick", "other"):
            return "fixed"
        is_integer = kind_of(dtype_of(self.subject.op.operands[position].type)) == "integer"
        return "data" if role == "count" and not is_integer else role

    def _typical_values(self, argument: int, position: int, count: int) -> Any:
        subject, random, dtype = self.subject, self.random, self.base[argument].dtype
        if kind_of(dtype) == "bool":
            # So that a reduction gives both answers.
            rare = 1 - 0.5 ** (1 / subject.terms)
            return random.random(count) < {
                "and": 1 - rare,
                "minimum": 1 - rare,
                "multiply": 1 - rare,
                "xor": 0.5,
            }.get(subject.combiner, rare)
        if kind_of(dtype) == "integer":
            return self._integers(dtype, position, count)
        if dtype.kind == "c":
            return random.standard_normal(count) + 1j * random.standard_normal(count)
        if domain := self._constraints[position].domain:
            return random.uniform(*domain, count)
        if subject.kind == "product":
            return random.choice([-1, 1], count) * np.exp(
                random.standard_normal(count) / math.sqrt(subject.terms)
            )
        if subject.name.startswith("batch_norm") and self.base[argument].ndim == 1:
            return random.uniform(0.5, 1.5, count)
        spread = 3 if subject.is_elementwise and dtype.itemsize > 1 else 1
        values = random.standard_normal(count) * spread
        return np.abs(values) if float(float_limits(dtype).min) > 0 else values

    def _integers(self, dtype: np.dtype[Any], position: int, count: int) -> Any:
        subject, random = self.subject, self.random
        lowest, highest = integer_range(dtype)
        bits = highest.bit_length()
        if self._role_of(position) == "count":
            return random.integers(
                0, 4 if subject.name == "power" else (highest - lowest).bit_length(), count
            )
        if subject.kind == "product":
            return np.where(random.random(count) < bits / 4 / subject.terms, 2, 1) * random.choice(
                [-1, 1] if lowest else [1], count
            )
        if subject.kind == "sum":
            room = (
                integer_range(dtype_of(subject.op.result.type))[1].bit_length() - subject.terms.bit_length()
            )
            bits = max(1, min(bits, room if subject.combiner else room // 2))
        elif subject.name == "power":
            bits = max(1, bits // 3)
        # Each length is equally likely, so small numbers and high bits both occur.
        lengths = random.integers(1, bits, count, endpoint=True).astype(np.uint64)
        values = (
            random.integers(2**63, 2**64, count, np.uint64) >> (np.uint64(64) - lengths)
        ) - random.integers(0, 2, count, np.uint64)
        return values.astype(np.int64) * random.choice([-1, 1], count) if lowest else values
