"""Judges several ops among which one has a free choice, such as the signs of eigenvectors.

The backend runs that op alone. If its results are right, the true values of the later ops follow from them.
"""

from collections.abc import Sequence
from typing import Any

from ..core.diagnostics import TranslateError
from ..core.shared_options import ToleranceOptions
from ..evaluator.evaluation import WIDE, Op
from ..evaluator.numbers import convert
from ..execution.spec import Reference, assembled
from ..ir import Cutter, dtype_of, walk, working_on
from ..lowering import target_of
from ..tensors.dtypes import Arrays
from .backend import BackendUnderTest
from .judge import Criteria, Judgement, Rounding, criteria_for, judge
from .review import Review, why_a_choice_excuses
from .truth.choices import calls_with_choice
from .truth.oracle import Oracle


class _WrongChoiceError(Exception):
    """The op is wrong by itself."""


def judge_with_choices(
    failure: Judgement,
    found: Arrays,
    criteria: Criteria,
    options: ToleranceOptions,
    oracle: Oracle,
    arrays: Arrays,
    backend: BackendUnderTest,
    reference: Reference,
) -> Judgement:
    """Judge again results that failed against our own choices."""
    targets = set(map(target_of, calls_with_choice(oracle.ops)))
    evaluator = reference.new_evaluator(oracle.module, keep=targets)
    cutter = Cutter(evaluator.module)

    def ask(op: Op, values: Sequence[Any]) -> list[Any]:
        call = op.operation
        taken = dict(zip(call.operands, values, strict=False))
        with working_on(evaluator.module):
            module = cutter.ops([call], list(taken), list(call.results))
        alone = Oracle(module, reference, text := str(module).encode())
        operands = [convert(value, dtype_of(operand.type)) for operand, value in taken.items()]
        ((_, chosen),) = backend.results_of(alone, text, [operands])
        if chosen is None:
            raise TranslateError("the backend cannot run it alone")
        if judge(chosen, criteria_for(alone, operands), ToleranceOptions()).verdict.failed:
            raise _WrongChoiceError
        leaves = iter(chosen)
        return [assembled(type_, leaves) for type_ in call.results.types]

    evaluator.overrides = dict.fromkeys(calls_with_choice(walk(evaluator.module.operation)), ask)
    excused = failure._replace(
        verdict=Review(objection=why_a_choice_excuses(oracle)).applied_to(failure.verdict)
    )
    try:
        rounding = Rounding(evaluator.run(arrays, WIDE), evaluator.run(arrays))
    except _WrongChoiceError:
        return failure
    except TranslateError:
        return excused
    following = judge(found, criteria._replace(values=rounding.values, rounding=rounding), options)
    if not following.verdict.failed:
        return following
    # Among the other ops, the backend may have chosen otherwise than it did alone.
    choice_matters = judge(rounding.values, criteria, ToleranceOptions()).verdict.failed
    return excused if choice_matters else failure
