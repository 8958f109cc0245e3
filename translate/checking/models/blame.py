"""Finds the culprit among the steps that fail, and takes back any blame that a second source disputes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...execution.sources import OtherSources
from ...program.pieces import Piece, cut, divide
from ...reports import as_text
from ..review import Review
from .locating import failing_loop, failing_span, locate
from .passes import Passes, blame_passes
from .pieces import Finding, PieceChecker
from .step import Step


class Culprit(NamedTuple):
    checker: PieceChecker
    steps: Sequence[Piece]
    parts: list[str]
    """The sub-layers that fail too, each within the one before."""
    finding: Finding
    """On the fewest ops that fail."""
    passes: Passes


class Blame:
    """Making it does the work. The steps and the whole model that are not to blame become SKIPPED."""

    def __init__(
        self,
        checker: PieceChecker,
        sources: OtherSources,
        steps: Sequence[Step],
        whole: Step,
        tell: Callable[[str], object],
    ) -> None:
        self._checker, self._sources, self._tell = checker, sources, tell
        self.culprit: Culprit | None = None
        self.reviews: list[Review] = []
        """All but the last are objections."""
        self.loop: Step | None = None
        """A loop that fails, though the steps that stand for its iterations pass."""
        _ = self._among_steps(steps) or self._of_whole(steps, whole) or self._on_edge_cases(steps, whole)

    def _among_steps(self, steps: Sequence[Step]) -> bool:
        for step in (step for step in steps if step.finding.verdict.failed):
            if self._stands(self._checker, [step.finding.piece], step.finding):
                return True
            for other in steps:
                if other.text == step.text and other.finding.verdict.status == "MISMATCH":
                    other.excuse(self.reviews[-1])
        return False

    def _of_whole(self, steps: Sequence[Step], whole: Step) -> bool:
        status = whole.finding.verdict.status
        if not whole.finding.verdict.failed or status == "TIMEOUT":
            return whole.finding.verdict.failed
        # What is open or in dispute in a step is so in the whole model too.
        if not (self.reviews and status == "MISMATCH"):
            self._tell("each step passes, but the whole does not; joining neighbours")
            if self._of_larger_parts([step.finding.piece for step in steps], whole.finding):
                return True
        whole.excuse(self.reviews[-1])
        return False

    def _of_larger_parts(self, steps: Sequence[Piece], whole: Finding) -> bool:
        checker, rolled = self._checker, None
        if checker.graph.rolled is not checker.graph:
            (rolled := checker.of_rolled_graph()).record(checker.graph.rolled.body.ops)
            if loop := failing_loop(rolled):
                if stands := self._is_confirmed(rolled, loop):
                    self.loop = Step(rolled.oracle_for(loop.piece)[1], loop, None)
                    self.culprit = Culprit(rolled, [loop.piece], [], loop, blame_passes(rolled, loop))
                return stands
        if span := failing_span(checker, steps):
            return self._stands(checker, *span)
        if rolled:
            # The fault may need a loop as such, and the ops around it.
            layers = [cut(rolled.graph, nodes, name) for name, nodes in divide(rolled.graph, "layer")]
            if span := failing_span(rolled, layers) if len(layers) > 1 else _alone(rolled, layers[0]):
                return self._stands(rolled, *span)
        return self._is_confirmed(checker, whole)

    def _on_edge_cases(self, steps: Sequence[Step], whole: Step) -> bool:
        for step in (*steps, whole):
            while step.edge_failures:
                checker, finding = step.edge_failures[0]
                span = (
                    ([finding.piece], finding) if step is not whole else self._failing_steps(checker, steps)
                )
                if self._stands(checker, *span) if span else self._is_confirmed(checker, finding):
                    return True
                # The model's own values were judged, so its verdict stands.
                self._tell(as_text(f"on the edge case '{checker.edge_case}', {self.reviews.pop().objection}"))
                del step.edge_failures[0]
        return False

    def _failing_steps(
        self, checker: PieceChecker, steps: Sequence[Step]
    ) -> tuple[Sequence[Piece], Finding] | None:
        """The first step, or else the first neighbours, that fail on an edge case of the whole model."""
        pieces = [step.finding.piece for step in steps]
        checker.record(checker.graph.body.ops)
        failing = next((own for own in map(checker.check_piece, pieces) if own.verdict.failed), None)
        return ([failing.piece], failing) if failing else failing_span(checker, pieces)

    def _stands(self, checker: PieceChecker, steps: Sequence[Piece], finding: Finding) -> bool:
        if len(finding.piece.nodes) > 1:
            self._tell(as_text(f"looking inside {' and '.join(piece.name for piece in steps[:2])}"))
        checker, parts, finding = locate(checker, steps, finding)
        if stands := self._is_confirmed(checker, finding):
            self.culprit = Culprit(checker, steps, parts, finding, blame_passes(checker, finding))
        return stands

    def _is_confirmed(self, checker: PieceChecker, finding: Finding) -> bool:
        self.reviews.append(checker.review(finding, self._sources))
        return not self.reviews[-1].objection


def _alone(checker: PieceChecker, piece: Piece) -> tuple[Sequence[Piece], Finding] | None:
    finding = checker.check_piece(piece)
    return ([piece], finding) if finding.verdict.failed else None
