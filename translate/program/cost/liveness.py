"""Finds how much data is live at each op of a block."""

from collections.abc import Iterable, Sequence

from ..dataflow import Link


class Liveness:
    """Tracks live data, op by op in order. Data is live from the op that makes it to its last user."""

    def __init__(self) -> None:
        self._buffers: dict[Link, list[int]] = {}
        self._sizes: list[int] = []
        self._last_uses: list[int] = []
        self._made: list[int] = []

    def step(self, used: Sequence[Link], made: dict[Link, int], shared: dict[Link, list[Link]]) -> None:
        """Record one op.

        `made` has its new results' sizes, and `shared` the operands whose data the others are.
        """
        now, buffers = len(self._made), self._buffers
        for value in used:
            for buffer in buffers.get(value, ()):
                self._last_uses[buffer] = now
        for value, holders in shared.items():
            buffers[value] = list({buffer for holder in holders for buffer in buffers.get(holder, ())})
        for value, size in made.items():
            buffers[value] = [len(self._sizes)]
            self._sizes.append(size)
            self._last_uses.append(now)
        self._made.append(sum(made.values()))

    def bytes_at_each_step(self) -> Iterable[tuple[int, int]]:
        """Yield for each step the bytes that are live as it begins, and the bytes that it makes."""
        freed = [0] * len(self._made)
        for size, last_use in zip(self._sizes, self._last_uses, strict=True):
            freed[last_use] += size
        live = 0
        for made, gone in zip(self._made, freed, strict=True):
            yield live, made
            live += made - gone
