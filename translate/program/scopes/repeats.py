"""Finds the layers among ops without names: by source line, by repetition, and at narrow cuts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise
from typing import TypeAlias

import numpy as np
from jaxlib.mlir import ir

from ...ir import file_position, op_kind
from ..dataflow import Node

COMFORTABLE = 30
"""How many boxes a person takes in at once."""
_SMALLEST_PART = 12
_MOST_PARTS = 12
_SHORTEST_BLOCK = 4
_MOST_FRAMES = 64
_LANDMARKS = ("convolution", "dot_general", "dot", "while", "custom_call", "gather", "scatter", "sort")


@dataclass(slots=True, eq=False)
class Group:
    name: str
    children: list["Unit"] = field(default_factory=list)


Unit: TypeAlias = Node | Group


def nodes_in(unit: Unit) -> Iterator[Node]:
    pending = [unit]
    while pending:
        unit = pending.pop()
        if isinstance(unit, Node):
            yield unit
        else:
            pending += reversed(unit.children)


def subdivide(units: list[Unit]) -> list[Unit]:
    """Put units into groups that are few enough to read, keeping their order."""
    known: dict[ir.Attribute, tuple[str, ...]] = {}
    frames: dict[Unit, tuple[str, ...]] = {}
    for unit in units:
        if isinstance(unit, Node) and unit.op is not None:
            location = unit.located(unit.op.location)
            if (key := location.attr) not in known:
                known[key] = _frames(location)
            frames[unit] = known[key]
    return _by_source(units, frames, 0)


def _frames(location: ir.Location) -> tuple[str, ...]:
    """The call stack as `file:line`, outermost first."""
    frames: list[str] = []
    pending = [location]
    while pending and len(frames) < _MOST_FRAMES:
        location = pending.pop()
        if isinstance(location, ir.CallSiteLoc):
            pending += (location.callee, location.caller)
        elif isinstance(location, ir.NameLoc):
            pending.append(location.child_loc)
        elif position := file_position(location):
            file = position.file.replace("\\", "/").rpartition("/")[2]
            frames.append(f"{file}:{position.line}")
    return tuple(frames)


def _by_source(units: list[Unit], frames: dict[Unit, tuple[str, ...]], depth: int) -> list[Unit]:
    """Group units by source line. A line that runs twice gives two groups, to keep the program's order."""
    if len(units) <= _SMALLEST_PART:
        return units
    grouped: list[Unit] = []
    for frame, members in groupby(units, lambda unit: frames.get(unit, ())[depth : depth + 1]):
        run = list(members)
        if not frame or len(run) == 1:
            grouped += run
        elif len(run) == len(units):
            return _by_source(units, frames, depth + 1)
        else:
            grouped.append(Group(frame[0], _by_source(run, frames, depth + 1)))
    return _by_structure(grouped)


def _by_structure(units: list[Unit]) -> list[Unit]:
    if len(units) <= COMFORTABLE:
        return units
    widths = widths_between(units)
    grouped: list[Unit] = []
    position = 0
    for start, period, count in _repeats(units, widths):
        grouped += _as_parts(units[position:start])
        position = start + period * count
        blocks: list[Unit] = [
            Group(f"block {number}", _by_structure(units[first : first + period]))
            for number, first in enumerate(range(start, position, period))
        ]
        grouped.append(Group(f"{count} equal blocks ({_landmark(blocks[:1])} each)", blocks))
    if not position:
        return _cut(units, widths)
    grouped += _as_parts(units[position:])
    only = grouped[0]
    return only.children if len(grouped) == 1 and isinstance(only, Group) else grouped


def _as_parts(units: list[Unit]) -> list[Unit]:
    """Make a group of the units that lie between repeats, unless they are few."""
    if len(units) < _SHORTEST_BLOCK:
        return units
    return [Group(f"part ({_landmark(units)})", _by_structure(units))]


def widths_between(units: Sequence[Unit]) -> list[int]:
    """For the gap before each unit, and after the last: how many values cross it."""
    index = {node: position for position, unit in enumerate(units) for node in nodes_in(unit)}
    last_use = {edge[:2]: position for node, position in index.items() for edge in node.inputs}
    changes = [0] * (len(units) + 1)
    for (source, _), end in last_use.items():
        if index.get(source, end) < end:
            changes[index[source] + 1] += 1
            changes[end + 1] -= 1
    widths = list(accumulate(changes))
    # The ends are cuts already, and as good as the best one within.
    widths[0] = widths[-1] = min(widths[1:-1])
    return widths


def _repeats(units: Sequence[Unit], widths: Sequence[int]) -> list[tuple[int, int, int]]:
    """The start, period and count of the longest stretches that repeat back to back, in order."""
    codes: dict[object, int] = {}
    signatures = (tuple((node.label, *node.outputs) for node in nodes_in(unit)) for unit in units)
    sequence = [codes.setdefault(signature, len(codes)) for signature in signatures]
    array = np.array(sequence)
    found = []
    for period in _likely_periods(sequence):
        same = np.concatenate(([False], array[period:] == array[:-period], [False]))
        for start, stop in np.flatnonzero(np.diff(same)).reshape(-1, 2).tolist():
            length = stop - start + period
            is_long = length >= max(2 * period, len(units) // 16)
            if is_long and not _is_repetitive(sequence[start : start + period]):
                # Of the ways to lay blocks over the stretch, take that with the narrowest joints.
                count = length // period
                shifts = range(period if count > 3 else length - count * period + 1)
                shift = min(shifts, key=lambda choice: widths[start + choice + period])
                found.append((start + shift, period, (length - shift) // period))
    chosen: list[tuple[int, int, int]] = []
    for start, period, count in sorted(found, key=lambda choice: (-choice[1] * (choice[2] - 1), choice[1])):
        is_free = all(start + period * count <= other or other + p * c <= start for other, p, c in chosen)
        if is_free and count > 1:
            chosen.append((start, period, count))
    return sorted(chosen)


def _is_repetitive(block: list[int]) -> bool:
    """Whether a block is only a shorter block several times over."""
    return any(block[n:] == block[:-n] for n in range(1, len(block)) if len(block) % n == 0)


def _likely_periods(sequence: Sequence[int]) -> list[int]:
    """The commonest distances at which a short phrase comes again."""
    distances: Counter[int] = Counter()
    for length in (1, 4, 16):
        seen: dict[tuple[int, ...], int] = {}
        for position in range(len(sequence) - length + 1):
            phrase = tuple(sequence[position : position + length])
            distances[position - seen.get(phrase, position)] += 1
            seen[phrase] = position
    likely = (period for period, _ in distances.most_common())
    return [period for period in likely if _SHORTEST_BLOCK <= period <= len(sequence) // 2][:24]


def _cut(units: list[Unit], widths: Sequence[int]) -> list[Unit]:
    size = max(_SMALLEST_PART, len(units) // _MOST_PARTS)
    cuts = [0]
    while len(units) - cuts[-1] > 2 * size:
        ideal = cuts[-1] + size
        window = range(ideal - size // 2, ideal + size // 2 + 1)
        cuts.append(min(window, key=lambda gap: (widths[gap], abs(gap - ideal))))
    parts = (units[start:stop] for start, stop in pairwise([*cuts, len(units)]))
    return [Group(f"part {n} ({_landmark(part)})", _by_structure(part)) for n, part in enumerate(parts)]


def _landmark(units: Sequence[Unit]) -> str:
    """The op by which a person would know these units."""
    kinds = Counter(op_kind(node.label) for unit in units for node in nodes_in(unit))
    kind = (
        next((landmark for landmark in _LANDMARKS if landmark in kinds), None) or kinds.most_common(1)[0][0]
    )
    return f"{kinds[kind]} x {kind}" if kinds[kind] > 1 else kind
