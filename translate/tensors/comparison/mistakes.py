"""Keeps, block by block, what a person needs to see of the elements that are wrong."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_WORST_KEPT = 8
_MOST_ROWS, _MOST_COLUMNS = 32, 64


class WrongElement(NamedTuple):
    position: tuple[int, ...]
    expected: str
    found: str
    allowed: float
    """The error that would have passed."""


class ErrorMap(NamedTuple):
    """The tensor as a matrix whose columns are its last axis, cut into cells."""

    shape: tuple[int, ...]
    columns: int
    shares: tuple[float, ...]
    """For each cell, row by row, the share of its elements that is wrong."""


class Mistakes:
    def __init__(self, actual: NDArray[Any], expected: NDArray[Any]) -> None:
        self.count = self._first = 0
        self._actual, self._expected = actual, expected
        self._worst: list[tuple[float, int, float]] = []
        self._width = expected.shape[-1] if expected.ndim else 1
        self._height = expected.size // self._width
        self._cells = np.zeros((min(self._height, _MOST_ROWS), min(self._width, _MOST_COLUMNS)), np.int64)

    def add(self, positions: NDArray[Any], errors: NDArray[Any], allowed: NDArray[Any]) -> None:
        """Record a block's wrong elements. `positions` count through the flat tensor, in rising order."""
        if not positions.size:
            return
        if not self.count:
            self._first = int(positions[0])
        self.count += positions.size
        excess = np.where(allowed > 0, errors / allowed, errors)
        chosen = np.argsort(-excess, kind="stable")[:_WORST_KEPT]
        found = ((-float(excess[place]), int(positions[place]), float(allowed[place])) for place in chosen)
        self._worst = sorted([*self._worst, *found])[:_WORST_KEPT]
        (rows, columns), (row, column) = self._cells.shape, np.divmod(positions, self._width)
        cells = row * rows // self._height * columns + column * columns // self._width
        self._cells += np.bincount(cells, minlength=self._cells.size).reshape(rows, columns)

    def described(self) -> str:
        first = self._element(self._first, 0)
        where = f"{self.count:,} of {self._expected.size:,}, first at {list(first.position)}"
        return f"{where}: expected {first.expected}, found {first.found}"

    def worst(self) -> tuple[WrongElement, ...]:
        """The wrong elements that are furthest beyond their allowed error."""
        return tuple(self._element(position, allowed) for _, position, allowed in self._worst)

    def map(self) -> ErrorMap:
        lengths = [
            np.diff([math.ceil(cell * size / count) for cell in range(count + 1)])
            for size, count in zip((self._height, self._width), self._cells.shape, strict=True)
        ]
        shares = self._cells / np.outer(*lengths)
        return ErrorMap(self._expected.shape, self._cells.shape[1], tuple(shares.reshape(-1).tolist()))

    def _element(self, flat: int, allowed: float) -> WrongElement:
        position = tuple(map(int, np.unravel_index(flat, self._expected.shape)))
        return WrongElement(position, str(self._expected[position]), str(self._actual[position]), allowed)
