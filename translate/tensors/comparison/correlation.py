"""Pearson's correlation of two arrays that arrive in blocks."""

import numpy as np
from numpy.typing import NDArray


class Correlation:
    def __init__(self) -> None:
        self._count = 0
        self._are_equal = True
        self._lowest, self._highest = np.full(2, np.inf), np.full(2, -np.inf)
        # The sums are of values divided by their largest magnitude so far, or the squares could overflow.
        self._scales = np.full(2, np.finfo(np.float64).tiny)
        self._means, self._products = np.zeros(2), np.zeros((2, 2))

    def add(self, found: NDArray[np.float64], expected: NDArray[np.float64]) -> None:
        """Add a block of values from both arrays. The values must be finite."""
        if not (count := expected.size):
            return
        pair = np.stack([found, expected])
        self._are_equal = self._are_equal and np.array_equal(found, expected)
        self._lowest = np.minimum(self._lowest, pair.min(axis=1))
        self._highest = np.maximum(self._highest, pair.max(axis=1))
        scales = np.maximum(self._scales, np.maximum(-self._lowest, self._highest))
        shrunk, self._scales = self._scales / scales, scales
        self._means *= shrunk
        self._products *= np.outer(shrunk, shrunk)

        pair /= scales[:, None]
        means = pair.mean(axis=1)
        pair -= means[:, None]
        shift, total = means - self._means, self._count + count
        self._products += np.einsum("ik,jk", pair, pair) + np.outer(shift, shift) * (
            self._count * count / total
        )
        self._means += shift * (count / total)
        self._count = total

    @property
    def value(self) -> float | None:
        """The correlation so far; None if the expected values are all alike, which leaves it undefined."""
        varies = self._lowest < self._highest
        if not varies[1]:
            return None
        if self._are_equal or not varies[0]:
            return float(self._are_equal)
        return float(np.clip(self._products[0, 1] / np.sqrt(self._products.diagonal().prod()), -1, 1))
