"""What convolutions share with the reductions over windows."""

from collections.abc import Sequence
from typing import Any

from ..forms import require

PADDINGS = (((0, 0), (0, 0)), ((1, 1), (1, 1)), ((0, 2), (3, 0)), ((-1, 0), (1, -1)))
STRIDES = ((1, 1), (2, 1), (2, 3))
DILATIONS = ((1, 1), (1, 2), (3, 2))


def count_windows(
    sizes: Sequence[int],
    window: Sequence[int],
    strides: Sequence[int],
    padding: Sequence[Any],
    base_dilations: Sequence[int],
    window_dilations: Sequence[int],
) -> list[int]:
    """How many windows fit along each axis."""
    counts = []
    for axis, size in enumerate(sizes):
        padded = ((size - 1) * base_dilations[axis] + 1 if size else 0) + sum(padding[axis])
        span = (window[axis] - 1) * window_dilations[axis] + 1
        require(padded >= 0)
        counts.append(max(0, (padded - span) // strides[axis] + 1))
    return counts
