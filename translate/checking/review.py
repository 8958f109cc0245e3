"""Before anything is blamed, a second source must bear out the reference."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..core.diagnostics import TranslateError
from ..core.shared_options import ToleranceOptions
from ..execution.sources import OtherSource, OtherSources
from ..execution.trials import Verdict
from ..lowering import target_of
from ..tensors import Comparison
from ..tensors.comparison.elements import wrong_signature
from ..tensors.dtypes import Arrays
from .judge import Criteria, Rounding, judge
from .truth.choices import calls_with_choice
from .truth.leeway import open_results
from .truth.liberties import Drifting, is_long_sum
from .truth.oracle import Oracle

_DISPUTE = "the sources of true values disagree, so no one is blamed"
_BY_OP = "; --by=op judges each op"


class Review(NamedTuple):
    confirmed_by: str = ""
    """The source that agrees with the reference. Empty if none does, or none could run the module."""
    objection: str = ""
    """Why no one is to be blamed; empty if the blame stands."""
    is_dispute: bool = False
    """Whether the objection is that a second source gives other results than the reference."""

    def applied_to(self, verdict: Verdict) -> Verdict:
        skipped = verdict._replace(
            status="SKIPPED",
            message=self.objection,
            comparison=Comparison(),
            ulps=None,
            is_disputed=self.is_dispute,
        )
        return skipped if self.objection else verdict


def review_mismatch(
    sources: OtherSources,
    oracle: Oracle,
    arrays: Arrays,
    criteria: Criteria,
    found: Arrays | None = None,
    *,
    only_quick: bool = False,
) -> Review:
    """Say whether results that do not meet the criteria are surely wrong."""
    if found is not None and (reason := why_excused(oracle, arrays, criteria, found)):
        return Review(objection=reason)

    def problem(_: OtherSource, results: Arrays) -> str:
        return judge(results, criteria, ToleranceOptions()).verdict.comparison.problem

    return _asked(_true_values(sources, oracle, arrays, only_quick), problem)


def review_ruin(sources: OtherSources, oracle: Oracle, arrays: Arrays, rounding: Rounding) -> Review:
    """Say whether it is surely the program's own types that take its results far from the true ones."""

    def problem(source: OtherSource, results: Arrays) -> str:
        if Rounding(rounding.truth, results).noise_dominates:
            return "it gives other results in wider floats too"
        own = sources.results(source, oracle.module, arrays, oracle.devices)
        is_ruined = own is None or Rounding(rounding.truth, own).noise_dominates
        return "" if is_ruined else "it gets near them in the program's own types"

    return _asked(_true_values(sources, oracle, arrays), problem)


def _true_values(
    sources: OtherSources, oracle: Oracle, arrays: Arrays, only_quick: bool = False
) -> Iterator[tuple[OtherSource, Arrays]]:
    for source in sources.for_module(oracle.module, only_quick=only_quick):
        attempts = (
            sources.results(source, module, arrays, oracle.devices) for module in oracle.forms_for_truth()
        )
        if (results := next((own for own in attempts if own is not None), None)) is not None:
            yield source, results


def _asked(
    answers: Iterator[tuple[OtherSource, Arrays]], problem_of: Callable[[OtherSource, Arrays], str]
) -> Review:
    review = Review()
    for source, results in answers:
        if not (problem := problem_of(source, results)):
            return Review(source.title)
        review = Review(
            objection=f"{_DISPUTE}: {source.title} does not give the reference's results ({problem})",
            is_dispute=True,
        )
        if not source.is_a_compiler:
            break
    return review


def why_excused(oracle: Oracle, arrays: Arrays, criteria: Criteria, found: Arrays) -> str:
    """Why several ops may give `found`, though rounding does not explain it; empty if they may not."""
    if (rounding := criteria.rounding) is None or oracle.subject or wrong_signature(found, criteria.values):
        return ""

    def fails(results: Arrays, against: Criteria = criteria) -> bool:
        return judge(results, against, ToleranceOptions()).verdict.failed

    if not fails(found):
        return ""
    if reason := why_a_choice_excuses(oracle):
        return reason
    with suppress(TranslateError):
        masks, op_name = open_results(oracle, arrays, rounding.noisy, is_edge_case=False)
        if op_name and not fails(list(map(np.where, masks, criteria.values, found))):
            return f"it differs only where the spec leaves the result of '{op_name}' open{_BY_OP}"
        if any(map(is_long_sum, oracle.ops)):
            drifting = Rounding(rounding.truth, oracle.noisy(arrays, Drifting()))
            if not fails(found, criteria._replace(rounding=drifting)):
                return f"the order of a long sum, which the spec leaves open, can explain its error{_BY_OP}"
    return ""


def why_a_choice_excuses(oracle: Oracle) -> str:
    calls = calls_with_choice(oracle.ops)
    return f"it holds '{target_of(calls[0])}', which has several right results{_BY_OP}" if calls else ""
