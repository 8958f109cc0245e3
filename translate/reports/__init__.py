"""What all reports share: their heading, their page's frame, and how two of them differ."""

from .comparison.baseline import Baseline
from .comparison.changes import compare_reports
from .comparison.text import comparison_text, regressions_in
from .heading import backend_flags, new_report
from .pages import render
from .plain import publish_results
from .results import add_occurrence, as_text, has_failed, is_named, kind_of, status_of, targets_of

__all__ = [
    "Baseline",
    "add_occurrence",
    "as_text",
    "backend_flags",
    "compare_reports",
    "comparison_text",
    "has_failed",
    "is_named",
    "kind_of",
    "new_report",
    "publish_results",
    "regressions_in",
    "render",
    "status_of",
    "targets_of",
]
