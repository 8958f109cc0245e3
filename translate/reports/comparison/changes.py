"""Finds what changed between two reports of one kind."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple, TypeVar

from stablehlo_translate.schemas import report_pb2

from ...core.diagnostics import UsageError
from ...core.units import quantity
from ..errors import error_line
from ..results import all_steps, has_failed, kind_of, layout_of, status_of
from .failures import CasePairs, Entry
from .moves import Move, moved_error, moved_step_error, moved_time
from .places import pair_steps

Change = report_pb2.Change
EntryT = TypeVar("EntryT", report_pb2.Result, report_pb2.Step)

_PHASES = ("start", "compile", "run", "compare")
_REGRESSIONS = (Change.NEW_FAILURE, Change.NO_LONGER_JUDGED, Change.LARGER_ERROR, Change.SLOWER)
_OF_ERRORS = (Change.SMALLER_ERROR, Change.LARGER_ERROR)
_LONGEST_MESSAGE = 200


class _Found(NamedTuple):
    kind: "report_pb2.Change.Kind"
    detail: str
    before: float | None = None
    after: float | None = None


def compare_reports(
    old: report_pb2.Report, new: report_pb2.Report, old_name: str, time_margin: float
) -> report_pb2.Comparison:
    """List what changed between two reports. Reports of different kinds are a `UsageError`.

    To count as changed, a time must move by the share `time_margin` beyond its noise.
    """
    if layout_of(old) != layout_of(new) or (old.kind and new.kind and old.kind != new.kind):
        raise UsageError(f"cannot compare a report of --{kind_of(old)} with one of --{kind_of(new)}")
    return changes_between(old, new, old_name, time_margin)


def changes_between(
    old: report_pb2.Report, new: report_pb2.Report, old_name: str, time_margin: float
) -> report_pb2.Comparison:
    comparer = _Comparer(old, new, time_margin)
    comparer.comparison.name, comparer.comparison.created = old_name, old.created
    comparer.add_inputs()
    if layout_of(new) == "check-model":
        comparer.add(*_steps(old, new))
    else:
        comparer.add(*_models(old, new))
        if layout_of(new) == "check-ops" or new.benchmark.by != "model" or not new.benchmark.models:
            comparer.add(*({result.id: result for result in report.results} for report in (old, new)))
    comparer.add_notes()
    return comparer.comparison


class _Comparer:
    def __init__(self, old: report_pb2.Report, new: report_pb2.Report, time_margin: float) -> None:
        self.comparison = report_pb2.Comparison()
        self._old, self._new, self._time_margin = old, new, time_margin
        self._with_other_inputs = 0

    def add(self, old: Mapping[str, EntryT], new: Mapping[str, EntryT]) -> None:
        for key, entry in new.items():
            self.comparison.compared += key in old
            if found := self._change(old[key], entry) if key in old else _arrival(entry):
                self._record(key, entry, found)
        for key, entry in old.items():
            if key not in new:
                self._record(key, entry, _Found(Change.REMOVED, f"was {self._state(entry)}"))

    def add_inputs(self) -> None:
        """Count an input that no longer opens as a regression, lest its lost ops look like a success."""
        known = {PurePath(failure.model).name for failure in self._old.failures}
        for failure in self._new.failures:
            if PurePath(failure.model).name not in known:
                self.comparison.changes.add(
                    kind=Change.NEW_FAILURE,
                    name=failure.model,
                    detail=f"cannot be used: {_first_line(failure.error)}",
                    is_regression=True,
                )

    def add_notes(self) -> None:
        old, new, notes = self._old, self._new, self.comparison.notes
        before, after = (
            " ".join(flag for flag in own.flags if flag not in other.flags) or "nothing"
            for own, other in ((old, new), (new, old))
        )
        if before != after:
            notes.append(f"the flags differ: {before} became {after}")
        notes.extend(
            f"{name} {old.versions[name]} became {version}"
            for name, version in sorted(new.versions.items())
            if old.versions.get(name, version) != version
        )
        if old.benchmark.host != new.benchmark.host:
            notes.append(f"the hosts differ: {old.benchmark.host} became {new.benchmark.host}")
        for earlier, later in zip(old.benchmark.backends[:1], new.benchmark.backends, strict=False):
            peaks = earlier.peak_flops, later.peak_flops
            if earlier.peak_type == later.peak_type and max(peaks) > min(peaks) * (1 + self._time_margin) > 0:
                before, after = (quantity(peak, "flop/s") for peak in peaks)
                notes.append(
                    f"the measured peak of {before} became {after}, so the machine's load may differ"
                )
        if self._with_other_inputs:
            notes.append(
                f"{self._with_other_inputs} op(s) had other inputs, so their errors were not compared"
            )
        if not self.comparison.compared:
            notes.append("the two reports have nothing in common")

    def _record(self, key: str, entry: Entry, found: _Found) -> None:
        is_known = isinstance(entry, report_pb2.Result) and entry.known_failure
        location = ""
        if (
            isinstance(entry, report_pb2.Result)
            and key == entry.id
            and entry.failed_occurrence < len(entry.occurrences)
        ):
            location = entry.occurrences[entry.failed_occurrence].location
        self.comparison.changes.add(
            kind=found.kind,
            name=key,
            id=entry.id,
            location=location,
            detail=found.detail.removesuffix(f"; at {location}")
            + (" (a known failure)" if is_known and found.kind != Change.REMOVED else ""),
            before=found.before,
            after=found.after,
            is_regression=found.kind in _REGRESSIONS and not is_known,
        )

    def _change(self, old: EntryT, new: EntryT) -> _Found | None:
        step = f"{self._state(old)} became {self._state(new)}"
        if has_failed(new) and not has_failed(old):
            return _Found(Change.NEW_FAILURE, _with_message(step, new))
        if has_failed(new):
            return self._change_of_failure(old, new, step)
        if new.status != report_pb2.PASSED:
            if old.status == new.status:
                return None
            kind = Change.NO_LONGER_JUDGED if old.status == report_pb2.PASSED else Change.OTHER
            return _Found(kind, _with_message(step, new))
        if has_failed(old):
            untried = self._not_tried_again(old, new)
            return _Found(Change.OTHER, f"{step}, but {untried}") if untried else _Found(Change.FIXED, step)
        return self._move(old, new) if old.status == new.status else _Found(Change.OTHER, step)

    def _change_of_failure(self, old: EntryT, new: EntryT, step: str) -> _Found | None:
        cases = CasePairs(old, new)
        if old.status != new.status and cases.other_way():
            return _Found(Change.NEW_FAILURE, _with_message(f"fails in another way: {step}", new))
        if where := cases.newly_failing():
            return _Found(Change.NEW_FAILURE, f"now also fails {where}")
        if where := cases.other_way():
            return _Found(Change.NEW_FAILURE, _with_message(f"fails in another way {where}", new))
        is_same = isinstance(old, report_pb2.Step) or old.inputs_hash == new.inputs_hash
        self._with_other_inputs += not is_same and old.status == new.status == report_pb2.MISMATCH
        if move := max(
            cases.moves(has_same_inputs=is_same), key=lambda own: own.after > own.before, default=None
        ):
            return _moved(move._replace(detail=f"still fails, and {move.detail}"), _OF_ERRORS)
        return _Found(Change.OTHER, _with_message(step, new)) if old.status != new.status else None

    def _move(self, old: EntryT, new: EntryT) -> _Found | None:
        move: Move | None
        kinds = _OF_ERRORS
        if isinstance(old, report_pb2.Step):
            move = moved_step_error(old, new)
        elif layout_of(self._new) == "benchmark":
            move, kinds = moved_time(old, new, self._time_margin), (Change.FASTER, Change.SLOWER)
        elif old.inputs_hash != new.inputs_hash:
            self._with_other_inputs += old.HasField("max_abs_error") and new.HasField("max_abs_error")
            return None
        else:
            move = moved_error(old, new, new.element_type)
        return move and _moved(move, kinds)

    def _not_tried_again(self, old: EntryT, new: EntryT) -> str:
        """Why a pass does not show that the failure is gone; empty if it does."""
        if isinstance(old, report_pb2.Step):
            return ""
        reached = self._new.last_phase or "compare"
        if old.phase in _PHASES and reached in _PHASES[: _PHASES.index(old.phase)]:
            return f"it failed in the {old.phase} phase, which this run left out"
        missed = CasePairs(old, new).not_tried_again()
        return missed and f"it was not run {missed}, where it failed"

    def _state(self, entry: Entry) -> str:
        is_timed = layout_of(self._new) == "benchmark" and entry.status == report_pb2.PASSED
        return "timed" if is_timed else status_of(entry)


def _arrival(entry: Entry) -> _Found:
    if has_failed(entry):
        return _Found(Change.NEW_FAILURE, _with_message(f"new, and {status_of(entry)}", entry))
    return _Found(Change.ADDED, "new")


def _moved(move: Move, kinds: Sequence["report_pb2.Change.Kind"]) -> _Found:
    """`kinds` are those for a fall and for a rise."""
    before, after = (figure if math.isfinite(figure) else None for figure in move[:2])
    return _Found(kinds[move.after > move.before], move.detail, before, after)


def _steps(old: report_pb2.Report, new: report_pb2.Report) -> list[dict[str, report_pb2.Step]]:
    """The steps of both, by the names that they have now."""
    before, after = all_steps(old), all_steps(new)
    names = {was: after[now].name for now, was in pair_steps(before, after).items()}
    taken = {step.name for step in after}
    keys = (
        names.get(index) or step.name + (" (as it was)" if step.name in taken else "")
        for index, step in enumerate(before)
    )
    return [dict(zip(keys, before, strict=True)), {step.name: step for step in after}]


def _models(*reports: report_pb2.Report) -> list[dict[str, report_pb2.Result]]:
    """The whole models of benchmarks, by file name, since each night's run may have a folder of its own."""
    found = []
    for report in reports:
        labels = [
            model.occurrences[0].model if model.occurrences else "" for model in report.benchmark.models
        ]
        uses = Counter(PurePath(label).name for label in labels)
        names = (PurePath(label).name if uses[PurePath(label).name] == 1 else label for label in labels)
        found.append(
            {
                f"the whole of {name}": model
                for name, model in zip(names, report.benchmark.models, strict=True)
            }
        )
    return found


def _with_message(text: str, entry: Entry) -> str:
    is_error = has_failed(entry) and entry.status != report_pb2.MISMATCH
    said = error_line(entry) if is_error and isinstance(entry, report_pb2.Result) else entry.message
    return ": ".join(filter(None, [text, _first_line(said)]))


def _first_line(message: str) -> str:
    return message.strip().partition("\n")[0][:_LONGEST_MESSAGE]
