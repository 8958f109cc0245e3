"""What came of one step of a model."""

from dataclasses import dataclass, field

from ...core.diagnostics import Diagnostic
from ...execution.trials import Verdict
from ...tensors import Deviation
from ..review import Review
from .edge_cases import EdgeFailure
from .pieces import Finding


@dataclass
class Step:
    text: bytes
    """The text of the step's module."""
    finding: Finding
    """How the step did when it was fed the reference's values."""
    accumulated: tuple[Deviation, Deviation] | None
    """Its error when it was fed the backend's own, and the noise when it was fed the reference's own."""
    is_not_finite: tuple[bool, bool] = (False, False)
    """Whether the step gives a NaN or overflows: on the backend, and on the reference."""
    edge_runs: int = 0
    edge_failures: list[EdgeFailure] = field(default_factory=list)
    obstacle: Diagnostic | None = None
    """Why the reference cannot run it. Later steps then get generated values in the place of its results."""

    @property
    def verdict(self) -> Verdict:
        """The verdict on the model's own values, unless it fails only on an edge case."""
        if self.finding.verdict.failed or not self.edge_failures:
            return self.finding.verdict
        checker, (_, verdict, *_) = self.edge_failures[0]
        return verdict._replace(message=f"{verdict.message}; on the edge case '{checker.edge_case}'")

    def excuse(self, review: Review) -> None:
        """Take back the blame, and keep the reason."""
        self.finding = self.finding._replace(verdict=review.applied_to(self.finding.verdict))
