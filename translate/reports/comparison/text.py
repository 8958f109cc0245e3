"""Puts the comparison of two reports into words."""

from typing import NamedTuple

from stablehlo_translate.schemas import report_pb2

from ..results import as_text

Change = report_pb2.Change

_TITLES = {
    Change.NEW_FAILURE: "new failures",
    Change.NO_LONGER_JUDGED: "no longer judged",
    Change.LARGER_ERROR: "larger errors",
    Change.SLOWER: "slower",
    Change.FIXED: "fixed",
    Change.SMALLER_ERROR: "smaller errors",
    Change.FASTER: "faster",
    Change.OTHER: "other changes",
    Change.ADDED: "added",
    Change.REMOVED: "removed",
}
_IMPROVEMENTS = (Change.FIXED, Change.SMALLER_ERROR, Change.FASTER)
_MOST_SHOWN, _MOST_NAMED = 10, 4


class ChangeGroup(NamedTuple):
    title: str
    changes: list[report_pb2.Change]
    is_regression: bool
    is_improvement: bool


def regressions_in(comparison: report_pb2.Comparison) -> int:
    """How many of a comparison's changes are regressions, which should fail a run."""
    return sum(change.is_regression for change in comparison.changes)


def grouped_changes(comparison: report_pb2.Comparison) -> list[ChangeGroup]:
    """Group changes by kind, regressions first. Within a kind, the figures that moved furthest come first."""
    ordered = sorted(
        comparison.changes, key=lambda change: (not change.is_regression, -abs(change.after - change.before))
    )
    return [
        ChangeGroup(title, changes, changes[0].is_regression, kind in _IMPROVEMENTS)
        for kind, title in _TITLES.items()
        if (changes := [change for change in ordered if change.kind == kind])
    ]


def headline(comparison: report_pb2.Comparison) -> str:
    count = regressions_in(comparison)
    found = f"{count} regression(s)" if count else "no regression" if comparison.changes else "no change"
    return f"{found} since {comparison.name}; {comparison.compared:,} result(s) are in both"


def comparison_text(comparison: report_pb2.Comparison) -> str:
    """A comparison's changes as text for a terminal, grouped by kind. Long lists are cut short."""
    lines = [headline(comparison), *(f"  note: {note}" for note in comparison.notes)]
    for title, changes, _, _ in grouped_changes(comparison):
        if changes[0].kind in (Change.ADDED, Change.REMOVED):
            names = [change.name for change in changes[:_MOST_NAMED]]
            more = ", ..." if len(changes) > _MOST_NAMED else ""
            lines.append(f"{title} ({len(changes):,}): {', '.join(names)}{more}")
            continue
        lines.append(f"{title} ({len(changes):,}):")
        for change in changes[:_MOST_SHOWN]:
            lines.append(f"  {change.name}: {change.detail}")
            if change.location not in ("", "unknown"):
                lines.append(f"    at {change.location}")
        if len(changes) > _MOST_SHOWN:
            lines.append(f"  and {len(changes) - _MOST_SHOWN:,} more")
    return as_text("\n".join(lines))
