"""Pairs the occurrences or steps of two reports by their places in the graph, and not by files and lines."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import PurePath
from typing import TypeVar

from stablehlo_translate.schemas import report_pb2

from ..results import has_failed

T = TypeVar("T", report_pb2.Occurrence, report_pb2.Step)


def pair_occurrences(old: report_pb2.Result, new: report_pb2.Result) -> dict[int, int]:
    """For each of the new occurrences that the old result has too, which of its own that is."""
    models = [{PurePath(place.model).name for place in result.occurrences} for result in (old, new)]

    def model_of(place: report_pb2.Occurrence) -> str:
        # A model that was renamed goes by its turn among the others.
        return name if (name := PurePath(place.model).name) in models[0] and name in models[1] else ""

    return _paired(old.occurrences, new.occurrences, lambda own: (model_of(own), _lasting_name(own.location)))


def pair_steps(old: Sequence[report_pb2.Step], new: Sequence[report_pb2.Step]) -> dict[int, int]:
    return _paired(
        old,
        new,
        lambda step: (_lasting_name(step.name), step.id),
        lambda step: _lasting_name(step.name),
        # Our own names for layers count the blocks before them. An author's name is not overruled.
        lambda step: step.id if re.search(r"\b(?:part|block) \d", step.name) else id(step),
    )


def _lasting_name(location: str) -> str:
    """A location or a step's name without the files, lines and numbers that an edit elsewhere changes."""
    if re.search(r":\d+:\d+$", location):
        return ""
    name = location.partition(" (")[0] if re.search(r":\d+\)$", location) else location
    return re.sub(r":\d+\b| [%#]\w+", "", name)


def _paired(old: Sequence[T], new: Sequence[T], *keys: Callable[[T], Hashable]) -> dict[int, int]:
    """Pair entries with equal keys, in their order. What one key leaves over goes to the next."""
    pairs: dict[int, int] = {}
    for key in keys:
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, (entries, taken) in enumerate(((old, set(pairs.values())), (new, pairs))):
            for index, entry in enumerate(entries):
                groups[key(entry)][side].extend([] if index in taken else [index])
        for before, after in groups.values():
            if len(before) != len(after):
                # Nothing tells which one came or went, so only more failures than before are new.
                before.sort(key=lambda index: not has_failed(old[index]))
                after.sort(key=lambda index: not has_failed(new[index]))
            pairs.update(zip(after, before, strict=False))
    return pairs
