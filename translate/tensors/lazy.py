"""A tensor whose values stay on disk, or are not made yet, until something needs them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.limits import check_size
from ..core.source import Source

_BLOCK_ELEMENTS = 1 << 20


@dataclass(frozen=True, eq=False)
class LazyTensor:
    """A tensor of known dtype and shape, whose array `read()` reads or generates anew at each call."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    read: Callable[[], NDArray[Any]]
    name: str = ""
    """Its key in its file, if it has one."""
    file: str = ""
    """The name of the file that holds it, if any."""
    offset: int | None = None
    """Where its bytes start in `file`, if they lie there just as in the array."""
    _source: Source | None = None
    """What `offset` refers to."""

    @classmethod
    def of(cls, array: NDArray[Any]) -> "LazyTensor":
        """Wrap an array that is already in memory."""
        return cls(array.dtype, array.shape, lambda: array)

    @property
    def nbytes(self) -> int:
        """The size of its array in bytes."""
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def label(self) -> str:
        """What a message calls it."""
        if self.name and self.file:
            return f"'{self.name}' in '{self.file}'"
        return f"'{self.name or self.file}'" if self.name or self.file else "the array"


def blocks(size: int) -> Iterator[slice]:
    """Cuts a flat array into parts, so that work in a wider type needs little memory."""
    return (slice(start, min(start + _BLOCK_ELEMENTS, size)) for start in range(0, size, _BLOCK_ELEMENTS))


def read_all(tensors: Sequence[LazyTensor]) -> list[NDArray[Any]]:
    """Read the array of each tensor. It refuses at once if they could never be in memory together."""
    check_size(sum(tensor.nbytes for tensor in tensors), "the data of the program")
    return [tensor.read() for tensor in tensors]
