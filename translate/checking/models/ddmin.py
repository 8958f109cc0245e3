"""Delta debugging: a small subset of some items that still has a property."""

from collections.abc import Callable, Iterator


def minimize(count: int, holds: Callable[[tuple[int, ...]], bool]) -> Iterator[tuple[int, ...]]:
    """Yield ever smaller subsets of `range(count)` for which `holds`. No item of the last can go."""
    best = tuple(range(count))
    refuted: set[tuple[int, ...]] = set()
    size = (count + 1) // 2
    while size and len(best) > 1:
        start, shrank = 0, False
        while start < len(best):
            candidate = best[:start] + best[start + size :]
            if candidate and candidate not in refuted and holds(candidate):
                best, shrank = candidate, True
                yield best
            else:
                refuted.add(candidate)
                start += size
        # Removing one item can free another, so single items are tried until none goes.
        size = min((size + 1) // 2, (len(best) + 1) // 2) if size > 1 else int(shrank)
