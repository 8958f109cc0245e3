"""The colours of nodes and groups, the same in every format."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

from stablehlo_translate.program.dataflow import Scope

from .model import Box, Drawing, Graph, OpStatus

Colouring = Literal["status", "error", "time", "flops"]

CALLEE_FAILED = "fails in the callee"
"""The status of a call whose callee holds a failure. It is ours, and in no report."""
NOT_RUN, FAILS_ELSEWHERE = "not run here", "not run here; fails elsewhere"
"""The statuses of an op whose bundle was run, but on the values of another occurrence."""
TIMED = "timed"
"""The status of an op that a benchmark ran. Its results were not checked."""
CULPRIT = "culprit"
"""The status of the fewest ops of a step that fail."""
TO_THE_CULPRIT = "calls the culprit"
_TROUBLE = "#c5221f"
_BY_ROLE = {"argument": "#e3edfd", "constant": "#f1f3f4", "stand-in": "#fafafa"}
_BY_STATUS = {
    "PASSED": "#b7e1c1",
    "MISMATCH": "#fdc57b",
    "COMPILE_ERROR": "#f6a09a",
    "RUN_ERROR": "#f6a09a",
    "CRASHED": "#e79ad8",
    "TIMEOUT": "#c3b0f5",
    CALLEE_FAILED: "#fde3e1",
    CULPRIT: "#f26d64",
    TO_THE_CULPRIT: "#f58d86",
    TIMED: "#d2e3fc",
    NOT_RUN: "#eef5f0",
    FAILS_ELSEWHERE: "#feefd9",
}
BY_MARK = {"added": "#b7e1c1", "changed": "#fdf0a6", "removed": "#f6a09a", "changed in the callee": "#fde2b8"}
_CHANGE = "#b06000"
_NO_VERDICT = "#dadce0"
_BY_ERROR = ((0.0, "#b7e1c1"), (1e-6, "#dcefb4"), (1e-4, "#fdf0a6"), (1e-2, "#fdc57b"), (math.inf, "#f6a09a"))
"""Each colour with the largest error that gets it. The scale is fixed, so that two runs compare."""
_BY_SHARE = (
    (0.001, "#fffbe6"),
    (0.003, "#fdf0a6"),
    (0.01, "#fddb85"),
    (0.03, "#fdb866"),
    (0.1, "#f98f5f"),
    (math.inf, "#f26d64"),
)


def fill_of(box: Box, colouring: Colouring) -> str:
    """The colour that fills a box; empty for a plain op."""
    if box.mark:
        return BY_MARK[box.mark]
    return verdict_colour(box.verdict, colouring) if box.verdict else _BY_ROLE.get(box.role, "")


def verdict_colour(verdict: OpStatus, colouring: Colouring) -> str:
    if colouring == "status":
        return _BY_STATUS.get(verdict.status, _NO_VERDICT)
    figure, bands = getattr(verdict, colouring), _BY_ERROR if colouring == "error" else _BY_SHARE
    if figure is None:
        return _NO_VERDICT
    return next((colour for most, colour in bands if figure <= most), bands[-1][1])


def legend_of(steps: Sequence[Drawing], colouring: Colouring) -> list[tuple[str, str]]:
    """The meaning of each colour in use, with the colour. Empty if the colours need no explaining."""
    if marks := {box.mark for step in steps for graph in step.graphs for box in graph.boxes if box.mark}:
        return [(mark, BY_MARK[mark]) for mark in sorted(marks)]
    verdicts = {box.verdict for step in steps for graph in step.graphs for box in graph.boxes if box.verdict}
    if colouring == "status":
        return sorted(
            {(verdict.status, verdict_colour(verdict, colouring)) for verdict in verdicts if verdict.status}
        )
    bands = [
        ("no error" if not most else f"error up to {most:g}" if most < math.inf else "more", colour)
        for most, colour in _BY_ERROR
    ]
    if colouring != "error":
        bands = [
            (f"up to {100 * most:g}%" if most < math.inf else "more", colour) for most, colour in _BY_SHARE
        ]
        whose = " in its layer" if any(verdict.step for verdict in verdicts) else ""
        bands[0] = (f"{bands[0][0]} of the {colouring}{whose}", bands[0][1])
    lacking = [("no figure", _NO_VERDICT)] if any(getattr(own, colouring) is None for own in verdicts) else []
    return [*bands, *lacking] if verdicts else []


def is_failure(status: str) -> bool:
    return status not in ("", "PASSED", "SKIPPED", "UNKNOWN", TIMED, NOT_RUN, FAILS_ELSEWHERE)


def has_failed(box: Box) -> bool:
    return box.verdict is not None and is_failure(box.verdict.status)


def borders_of(graph: Graph) -> dict[Scope, str]:
    """A colour for each group that holds a failure or a change, which must show while it is closed."""
    scopes = {box.scope: _CHANGE for box in graph.boxes if box.mark}
    steps: dict[str, list[Box]] = defaultdict(list)
    for box in filter(has_failed, graph.boxes):
        steps[box.verdict.step if box.verdict else ""].append(box)
    scopes |= {box.scope: _TROUBLE for box in steps.pop("", ())}
    for boxes in steps.values():
        # A step fails as a whole. Within it, only the way to its culprit is known.
        leads = [
            box.scope for box in boxes if box.verdict and box.verdict.status in (CULPRIT, TO_THE_CULPRIT)
        ]
        scopes |= dict.fromkeys(leads or [_around_most([box.scope for box in boxes])], _TROUBLE)
    return {scope[:length]: colour for scope, colour in scopes.items() for length in range(1, len(scope) + 1)}


def _around_most(scopes: Sequence[Scope]) -> Scope:
    """The innermost group that holds nearly all. A layer also has a few ops that prepare its inputs."""
    counts = Counter(scope[:length] for scope in scopes for length in range(len(scope) + 1))
    return max((scope for scope, count in counts.items() if count >= 0.8 * len(scopes)), key=len)
