"""Finds which of a step's features make it fail. Those become a rule, which later programs avoid."""

from collections.abc import Callable, Iterator
from random import Random

from ...execution.trials import Verdict
from ...generating.element_types import COMMON
from ...generating.forms import Form
from ...generating.suite import SuiteCase
from .features import word_for
from .generator import Generator
from .programs import Features, RandomOp

_DRAWS = 4
"""How many sets of operands are drawn for a variant, until one is fit."""


class RuleFinder:
    """`verdict_of` tries a step alone."""

    def __init__(self, forms: list[Form], verdict_of: Callable[[RandomOp], Verdict]) -> None:
        self._forms, self._verdict_of = forms, verdict_of

    def rule_for(self, step: RandomOp, status: str) -> tuple[Features, RandomOp]:
        """The features that the failure seems to need, and the plainest step that was seen to have it."""
        self._status, self._plainest = status, step
        if any(self._fails(inner) for inner, _ in step.inside):
            step = self._plainest
        if (case := step.case) is None:
            return step.features, step
        form = case.form
        if case.element_type not in COMMON and self._is_refused_everywhere(case.element_type):
            return frozenset([case.element_type]), step
        shapes = [(None, form.shapes[0]), *_alike_shapes(case)]
        word, shape = next(
            pair for pair in shapes if pair[1] == case.shape or self._fails(case._replace(shape=pair[1]))
        )
        case = case._replace(shape=shape)
        for choice in case.chosen:
            fewer = case._replace(chosen=tuple(other for other in case.chosen if other != choice))
            case = fewer if self._fails(fewer) else case
        words = {form.op, *(word_for(*choice) for choice in case.chosen), *filter(None, [word])}
        kept = self._plainest
        other = next((name for name in form.types if name in COMMON and name != case.element_type), None)
        if other is None or not self._fails(case._replace(element_type=other)):
            words.add(case.element_type)
        elif case.element_type == form.types[0]:
            self._plainest = kept
        return frozenset(words & step.features), self._plainest

    def _is_refused_everywhere(self, element_type: str) -> bool:
        form = next(form for form in self._forms if form.op == "transpose")
        kept = self._plainest
        is_refused = self._status != "MISMATCH" and self._fails(SuiteCase(form, element_type, form.shapes[0]))
        self._plainest = kept
        return is_refused and not self._fails(SuiteCase(form, form.types[0], form.shapes[0]))

    def _fails(self, case: SuiteCase) -> bool:
        draws = (Generator(Random(seed), (), ()).step_of(case) for seed in range(_DRAWS))
        step = next(filter(None, draws), None)
        if step is None or self._verdict_of(step).status != self._status:
            return False
        self._plainest = step
        return True


def _alike_shapes(case: SuiteCase) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Shapes that have ever more in common with that of a case, each with the word for what that is."""
    if 0 in case.shape:
        yield "empty", case.shape
    yield f"rank {len(case.shape)}", tuple(range(4, 4 + len(case.shape)))
    yield f"shape {'x'.join(map(str, case.shape))}", case.shape
