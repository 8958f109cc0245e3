"""Orders and prunes the steps of a run, so that it holds few values at once and does no needless work."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import TypeVar

StepT = TypeVar("StepT", bound=Hashable)
LinksOf = Callable[[StepT], Iterable[Hashable]]

_MOST_SOURCES = 3
"""The most tensors that make one weight. A quantized one has integers, scales and zero points."""


def just_in_time(steps: Sequence[StepT], inputs: LinksOf[StepT], outputs: LinksOf[StepT]) -> list[StepT]:
    """Reorder steps so that each weight is prepared just before its use. None may have side effects.

    Models often convert all their weights first, which would hold them all in memory.
    """
    sources: dict[Hashable, frozenset[Hashable] | None] = {}
    waiting: dict[Hashable, StepT] = {}
    ordered: dict[StepT, None] = {}

    def place(last: StepT) -> None:
        pending = [last]
        while pending:
            earlier = (waiting[value] for value in inputs(pending[-1]) if value in waiting)
            if unplaced := [step for step in earlier if step not in ordered]:
                pending += reversed(unplaced)
            else:
                ordered[pending.pop()] = None

    for step in steps:
        found = [sources.get(value, frozenset([value])) for value in inputs(step)]
        own = None if None in found else frozenset().union(*filter(None, found))
        if own is not None and len(own) <= _MOST_SOURCES:
            waiting.update(dict.fromkeys(outputs(step), step))
        else:
            own = None
            place(step)
        sources.update(dict.fromkeys(outputs(step), own))
    for step in steps:
        place(step)
    return list(ordered)


def needed_for(
    wanted: Collection[StepT], steps: Sequence[StepT], inputs: LinksOf[StepT], outputs: LinksOf[StepT]
) -> list[StepT]:
    """The `wanted` steps and those that they depend on, in order."""
    values: set[Hashable] = set()
    needed = []
    for step in reversed(steps):
        if step in wanted or not values.isdisjoint(outputs(step)):
            needed.append(step)
            values.update(inputs(step))
    return needed[::-1]
