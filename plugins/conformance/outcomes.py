"""Sorts results by what they mean for a backend's support of an op, and counts them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, Self, TypeVar

from stablehlo_translate.reports import has_failed
from stablehlo_translate.reports.ops.summary import fails_only_on_edge_cases
from stablehlo_translate.schemas import report_pb2

KeyT = TypeVar("KeyT", bound=Hashable)

OUTCOMES = {
    "wrong": "wrong on ordinary values",
    "crashes": "crashed or hung",
    "edge": "wrong only on edge cases",
    "refused": "refused",
    "right": "passed",
    "unjudged": "not judged",
}
"""Each with its words, the worst first."""


def outcome_of(result: report_pb2.Result) -> str:
    if not has_failed(result):
        return "right" if result.status == report_pb2.PASSED else "unjudged"
    if result.status == report_pb2.MISMATCH:
        return "edge" if fails_only_on_edge_cases(result) else "wrong"
    return "refused" if result.status in (report_pb2.COMPILE_ERROR, report_pb2.RUN_ERROR) else "crashes"


class Tally(NamedTuple):
    counts: Counter[str]
    """By outcome."""
    example: str
    """The id of a result that has the worst of them."""

    @classmethod
    def of(cls, results: Iterable[report_pb2.Result]) -> Self:
        outcomes = {result.id: outcome_of(result) for result in results}
        order = list(OUTCOMES)
        return cls(Counter(outcomes.values()), min(outcomes, key=lambda id_: order.index(outcomes[id_])))

    @property
    def worst(self) -> str:
        return next(filter(self.counts.get, OUTCOMES))

    @property
    def judged(self) -> int:
        return self.counts.total() - self.counts["unjudged"]

    @property
    def in_words(self) -> str:
        return ", ".join(
            f"{self.counts[name]:,} {words}" for name, words in OUTCOMES.items() if self.counts[name]
        )


def tallied(
    results: Iterable[report_pb2.Result], key: Callable[[report_pb2.Result], KeyT]
) -> dict[KeyT, Tally]:
    groups: dict[KeyT, list[report_pb2.Result]] = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return {name: Tally.of(group) for name, group in groups.items()}


def ulps_by_function(report: report_pb2.Report) -> dict[tuple[str, str], float]:
    return {(function.op_name, function.element_type): function.max_ulps for function in report.functions}


def type_order(name: str) -> tuple[int, int, str]:
    """By class, and then by width."""
    kind, width = re.match(r"b?([a-z]*)\D*(\d*)", name).groups()  # type: ignore[union-attr]
    classes = ("i", "ui", "f", "complex")
    return classes.index(kind) if kind in classes else len(classes), int(width or 0), name
