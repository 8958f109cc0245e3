"""Fills in a report's page, which needs no script and no network."""

from typing import Any

from stablehlo_translate.schemas import report_pb2

from ..core.units import duration, quantity
from .comparison.text import grouped_changes, headline
from .results import as_text, layout_of, status_of

_OF_FAILURES = (
    report_pb2.Change.NEW_FAILURE,
    report_pb2.Change.LARGER_ERROR,
    report_pb2.Change.NO_LONGER_JUDGED,
)


def render(package: str, template: str, **values: Any) -> str:
    """Fill in a Jinja template that lies in `package`, and return the page. All text is escaped.

    It may extend `base.html`, and include `about.html` and `baseline.html`. Those need the value `report`.
    """
    import jinja2  # Slow to import, and comparing reports does not need it.

    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name, ".") for name in (package, str(__package__))]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: as_text(value) if type(value) is str else value,
    )
    environment.filters.update(duration=duration, quantity=quantity)
    environment.globals.update(
        status_of=status_of, grouped_changes=grouped_changes, headline=headline, anchor_of=_anchor_of
    )
    return environment.get_template(template).render(**values)


def _anchor_of(report: report_pb2.Report, change: report_pb2.Change) -> str:
    """The id of the part of the page that a change is about; empty if there is none."""
    if change.kind == report_pb2.Change.REMOVED or not (report.results or report.steps):
        return ""
    if layout_of(report) == "check-model":
        return f"step {change.name}"
    # A page of thousands of cases lists only those that failed or were skipped.
    is_listed = report.kind in ("check-ops", "benchmark") or change.kind in _OF_FAILURES
    return (change.id or "failures") if is_listed else ""
