"""The table of steps on the terminal. Its rows appear as the steps end."""

import math
from collections.abc import Sequence
from typing import Any

from stablehlo_translate import Call
from stablehlo_translate.reports import has_failed, status_of
from stablehlo_translate.schemas import report_pb2

from .wording import figure

_MOST_ROWS = 60
_MOST_OF_A_KIND = 10
"""Of a longer model, this many steps are shown of each kind: spread over it, failing, and worst."""
_WHOLE = "the whole model"


class Table:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._shown: dict[int, report_pb2.Status] = {}
        self._count = self._failures = 0

    def begin(self, names: Sequence[str]) -> None:
        self._width = max(map(len, [*names, _WHOLE]))
        self._every = 1 if len(names) <= _MOST_ROWS else math.ceil(len(names) / _MOST_OF_A_KIND)
        self._print("step", "status", "isolated", "accumulated", "noise")

    def add(self, step: report_pb2.Step) -> None:
        self._failures += has_failed(step)
        if self._count % self._every == 0 or (has_failed(step) and self._failures <= _MOST_OF_A_KIND):
            self._show(self._count, step)
        self._count += 1

    def finish(self, report: report_pb2.Report) -> None:
        """Add the whole model, and the steps of which there is more to say."""
        self._show(-1, report.whole)
        steps = list(enumerate(report.steps))
        worst = sorted(steps, key=lambda pair: (not has_failed(pair[1]), -pair[1].isolated.relative_error))
        later = {index for index, _ in worst[:_MOST_OF_A_KIND] if index not in self._shown}
        later |= {index for index, step in steps if self._shown.get(index, step.status) != step.status}
        later |= set(range(self._count, len(steps)))
        if later:
            self._call.print("on a closer look:" if self._every == 1 else "and the worst of the others:")
        for index in sorted(later):
            self._show(*steps[index])
        if len(self._shown) <= len(steps):
            self._call.print(f"({len(self._shown) - 1} of {len(steps):,} steps)")

    def _show(self, index: int, step: report_pb2.Step) -> None:
        self._shown[index] = step.status
        names: Sequence[Any] = ("isolated", "accumulated", "noise")
        self._print(
            step.name,
            status_of(step),
            *(figure(getattr(step, own)) if step.HasField(own) else "-" for own in names),
        )

    def _print(self, *row: str) -> None:
        self._call.print(f"{row[0]:<{self._width}}  {row[1]:<13}{row[2]:>9}{row[3]:>13}{row[4]:>9}")
