"""Compares two failures of one op or step, lest an old failure hide a new one."""

from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

from stablehlo_translate.schemas import report_pb2

from ..errors import error_line, telling_line, words_of
from ..results import failed_runs, has_failed, inputs_in_words
from .moves import Move, moved_error, moved_step_error
from .places import pair_occurrences

Entry = report_pb2.Result | report_pb2.Step


class _Case(NamedTuple):
    """The runs on one occurrence, one class of edge case, or generated inputs."""

    words: str
    failure: report_pb2.Run | None


class CasePairs:
    """What an op or a step was run on in two reports, under the same keys."""

    def __init__(self, old: Entry, new: Entry) -> None:
        self._old, self._new = old, new
        if isinstance(old, report_pb2.Result) and isinstance(new, report_pb2.Result):
            pairs = pair_occurrences(old, new)
            self._before = _cases(old, {index: index for index in range(len(old.occurrences))})
            self._after = _cases(new, pairs)
        else:
            self._before, self._after = _cases(old, {}), _cases(new, {})

    def newly_failing(self) -> str:
        """Words for a case that fails now, and that passed or did not exist; empty if there is none."""
        for key, case in self._after.items():
            is_added = isinstance(key, int) and key < 0 and bool(self._before)
            if case.failure and (is_added or self._passed_before(key)):
                return case.words
        return ""

    def not_tried_again(self) -> str:
        """Words for a case that failed, and was not run now; empty if there is none."""
        missed = (case for key, case in self._before.items() if case.failure and key not in self._after)
        return next((case.words for case in missed), "")

    def other_way(self) -> str:
        """Words for a case that fails with another status or error than it did; empty if none does."""
        for words, before, after in self._failing_in_both():
            if before.status != after.status or (
                after.status != report_pb2.MISMATCH and _words(before) != _words(after)
            ):
                return words or "than before"
        return ""

    def moves(self, *, has_same_inputs: bool) -> Iterator[Move]:
        """How the errors of the mismatches moved."""
        old, new = self._old, self._new
        if isinstance(old, report_pb2.Step) and isinstance(new, report_pb2.Step):
            yield from filter(None, [moved_step_error(old, new)])
        element_type = new.element_type if isinstance(new, report_pb2.Result) else ""
        for words, before, after in self._failing_in_both() if has_same_inputs else ():
            if isinstance(before, report_pb2.Step) or isinstance(after, report_pb2.Step):
                continue
            if before.status == after.status == report_pb2.MISMATCH and (
                move := moved_error(before, after, element_type)
            ):
                yield move._replace(detail=f"{move.detail} {words}".rstrip())

    def _passed_before(self, key: Hashable) -> bool:
        if isinstance(self._old, report_pb2.Step):
            # A step lists only the classes that it failed, and is run on none if its own values fail.
            return bool(self._old.edge_runs) and key not in self._old.failed_edge_cases
        return key in self._before and not self._before[key].failure

    def _failing_in_both(self) -> Iterator[tuple[str, report_pb2.Run | Entry, report_pb2.Run | Entry]]:
        for key, case in self._after.items():
            before = self._before[key].failure if key in self._before else None
            if before and case.failure and before.message and case.failure.message:
                yield case.words, before, case.failure
        # An older report has figures only for the deciding run. An op that did not compile has no run.
        old, new = self._old, self._new
        deciding = _deciding(self._before, old), _deciding(self._after, new)
        if deciding[0] == deciding[1] or None in deciding:
            yield "", old, new


def _cases(entry: Entry, places: Mapping[int, int]) -> dict[Hashable, _Case]:
    """An occurrence's key is its place in the old report, or else negative."""
    cases: dict[Hashable, _Case] = {}
    for run in entry.runs if isinstance(entry, report_pb2.Result) else entry.edge_failures:
        is_placed = run.HasField("occurrence") and not run.edge_case
        key = places.get(run.occurrence, -1 - run.occurrence) if is_placed else run.edge_case
        if key not in cases or not cases[key].failure:
            cases[key] = _Case(inputs_in_words(entry, run), run if has_failed(run) else None)
    return cases


def _deciding(cases: Mapping[Hashable, _Case], entry: Entry) -> Hashable:
    """The key of the case that an entry's own status and figures are of; None if it did not get to run."""
    runs = failed_runs(entry)[:1] if isinstance(entry, report_pb2.Result) else []
    return next((key for key, case in cases.items() if case.failure in runs), None)


def _words(failure: report_pb2.Run | Entry) -> list[str]:
    if isinstance(failure, report_pb2.Result):
        return words_of(error_line(failure))
    return words_of(telling_line(failure.message))
