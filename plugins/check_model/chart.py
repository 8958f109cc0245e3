"""Lays out the chart of the errors along a model, on a logarithmic scale."""

import math
import posixpath
from itertools import groupby
from typing import Any

from stablehlo_translate.reports import has_failed, status_of
from stablehlo_translate.schemas import report_pb2

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 1100, 376, 70, 110, 38, 110
_MOST_LABELS, _MOST_DOTS = 40, 400
_LONGEST_LABEL = 24
_SERIES = ("noise", "accumulated", "isolated")


def chart_of(report: report_pb2.Report) -> dict[str, Any]:
    steps = report.steps
    errors = {name: [_plotted(step, name) for step in steps] for name in _SERIES}
    shared = len(posixpath.commonpath([posixpath.dirname(step.name.lstrip("/")) for step in steps]))
    exponents = [math.log10(error) for series in errors.values() for error in series if error]
    highest = math.ceil(max(exponents, default=0))
    # The lowest line stands for zero.
    lowest = max(math.floor(min(exponents, default=-8)), highest - 16) - 1
    floor, spacing = _HEIGHT - _BOTTOM, (_WIDTH - _LEFT - _RIGHT) / len(steps)

    def x(index: int) -> float:
        return round(_LEFT + (index + 0.5) * spacing, 1)

    def y(error: float) -> float:
        exponent = max(math.log10(error), lowest) if error else lowest
        return round(floor - (exponent - lowest) / (highest - lowest) * (floor - _TOP), 1)

    every = math.ceil(len(steps) / _MOST_LABELS)
    return {
        "width": _WIDTH,
        "height": _HEIGHT,
        "left": _LEFT,
        "right": _WIDTH - _RIGHT,
        "top": _TOP,
        "off_the_scale": _TOP - 24,
        "floor": floor,
        "spacing": round(max(spacing, 2), 1),
        "grid": [
            (y(10.0**exponent), "0" if exponent == lowest else f"1e{exponent}")
            for exponent in range(lowest, highest + 1)
        ],
        "series": {
            name: [
                [(x(index), y(error or 0), steps[index].name, error) for index, error in run]
                for is_gap, run in groupby(enumerate(series), lambda pair: pair[1] is None)
                if not is_gap
            ]
            for name, series in errors.items()
        },
        "has_dots": len(steps) <= _MOST_DOTS,
        "gaps": [
            (x(index), name, words, step.name)
            for index, step in enumerate(steps)
            for name in ("accumulated", "isolated")
            if (words := _why_no_figure(step, name))
        ],
        "labels": [
            (x(index), _end_of(step.name[shared:].lstrip("/")))
            for index, step in enumerate(steps)
            if index % every == 0
        ],
        "failing": [
            x(index)
            for index, step in enumerate(steps)
            if has_failed(step) or step.name in report.culprit_steps
        ],
    }


def _plotted(step: report_pb2.Step, name: str) -> float | None:
    """The error to plot for a step; None if it has none, or has a NaN, which has no place on the scale."""
    error: report_pb2.Error = getattr(step, name)
    return error.relative_error if step.HasField(name) and not error.not_finite else None


def _why_no_figure(step: report_pb2.Step, name: str) -> str:
    """What went wrong in a step that has no place on the scale; empty for any other."""
    if getattr(step, name).not_finite:
        return "NaN or infinity"
    return status_of(step) if name == "isolated" and has_failed(step) and not step.HasField(name) else ""


def _end_of(name: str) -> str:
    return name if len(name) <= _LONGEST_LABEL else "…" + name[1 - _LONGEST_LABEL :]
