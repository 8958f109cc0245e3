"""Takes a model through its steps, on the backend and on the reference side by side."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...core.diagnostics import TranslateError
from ...execution.runner import Leaves, Store, group_leaves
from ...execution.trials import Verdict
from ...ir import element_count, leaf_types
from ...program.dataflow import Link
from ...program.pieces import Piece
from ...tensors import is_inexact
from ...tensors.dtypes import Arrays
from ..inputs.model_inputs import generate_inputs
from ..judge import Rounding, criteria_for
from ..truth.oracle import Oracle
from .functions import MetFunctions
from .journal import StepJournal
from .pieces import Finding, NoTrueValuesError, PieceChecker, on_the_reference
from .step import Step

_STEPS_AHEAD = 3
_FEWEST_OPS_FOR_MORE_WORKERS = 300


class Sides(NamedTuple):
    """The same values from three runs of a model, each of which went on from its own earlier values."""

    truth: Leaves
    """The reference's values, in wider types."""
    noisy: Leaves
    """The reference's values, rounded after each op."""
    backend: Leaves


def run_steps(
    checker: PieceChecker, pieces: Sequence[Piece], journal: StepJournal, on_step: Callable[[Step], object]
) -> tuple[list[Step], Sides]:
    """Run the pieces in order, and return the steps and the model's results.

    After a step that gives no results, the run goes on with the reference's.
    """
    store, steps = Store(), []
    computed = {link for piece in pieces for link in piece.outputs}

    def sides_of(links: Sequence[Link], true: Arrays) -> Sides:
        """Take the values' `Sides` from the store, which has a value's three sides one after another."""
        sides = Sides([], [], [])
        for link, own in zip(links, group_leaves(true, links), strict=True):
            leaves = store[link] if link in computed else own * 3
            for index, side in enumerate(sides):
                side += leaves[index * len(own) : (index + 1) * len(own)]
        return sides

    upcoming = _Upcoming(checker, pieces)

    def perform(piece: Piece) -> list[Leaves]:
        (oracle, text), arrays = upcoming.take(compiles=not journal.may_have_more), checker.inputs_of(piece)
        key = journal.key(text, zip(piece.inputs, group_leaves(arrays, piece.inputs), strict=True))
        if (done := journal.load(key, piece, text, checker)) is None:
            known = len(checker.function_errors)
            try:
                done = _run_step(
                    checker, piece, oracle, text, arrays, sides_of(piece.inputs, arrays), computed
                )
                journal.add(key, *done, checker.function_errors[known:])
            except NoTrueValuesError as error:
                done = _passed_over(checker, piece, text, error)
        step, given = done
        count = len(given) // len(Sides._fields)
        sides = [given[index * count : (index + 1) * count] for index in range(len(Sides._fields))]
        checker.remember(piece.outputs, Rounding(sides[0], sides[1]).values)
        steps.append(step)
        on_step(step)
        grouped = (group_leaves(side, piece.outputs) for side in sides)
        return [[leaf for leaves in three for leaf in leaves] for three in zip(*grouped, strict=True)]

    results = checker.graph.body.returned
    kept = [link for link in results if link in computed]
    store.put(kept, checker.reference.run(pieces, store, results=kept, perform=perform))
    return steps, sides_of(results, [leaf for link in results for leaf in checker.values_of(link)])


def _run_step(
    checker: PieceChecker,
    piece: Piece,
    oracle: Oracle,
    text: bytes,
    arrays: Arrays,
    given: Sides,
    computed: set[Link],
) -> tuple[Step, Arrays]:
    """Also returns the three `Sides` of its results, one after another."""
    wide = _positions(piece.inputs, computed)
    with on_the_reference(piece):
        truth = oracle.unrounded(arrays, wide)
        isolated = in_a_row = Rounding(truth, oracle.noisy(arrays, met := MetFunctions()))
        if wide:
            in_a_row = Rounding(truth := oracle.unrounded(given.truth, wide), oracle.noisy(given.noisy))
        runs = checker.backend.results_of(oracle, text, [arrays, given.backend] if wide else [arrays])
        finding = checker.finding(piece, *runs[0], oracle, lambda: criteria_for(oracle, arrays, isolated))
        finding = finding if oracle.subject else checker.with_functions(finding, oracle, met)
    found = runs[-1][1]
    not_finite = (_is_not_finite(found or [], truth), _is_not_finite(in_a_row.noisy, truth))
    step = Step(
        text, finding._replace(found=None), None if found is None else in_a_row.figures(found), not_finite
    )
    return step, [*truth, *in_a_row.noisy, *(in_a_row.values if found is None or oracle.is_random else found)]


def _passed_over(
    checker: PieceChecker, piece: Piece, text: bytes, error: TranslateError
) -> tuple[Step, Arrays]:
    types = [leaf for link in piece.outputs for leaf in leaf_types(link.type)]
    if checker.devices or None in map(element_count, types):
        raise error
    module, body = checker.graph.cutter.start(types)
    checker.graph.cutter.finish(module, [])
    problem = error.diagnostics[0]
    step = Step(text, Finding(piece, Verdict("SKIPPED", problem.message)), None, obstacle=problem)
    return step, generate_inputs(module, body.owner.operation, 0) * len(Sides._fields)


class _Upcoming:
    """Has the backend compile the next steps while the reference works on this one."""

    def __init__(self, checker: PieceChecker, pieces: Sequence[Piece]) -> None:
        self._checker, self._oracles = checker, map(checker.oracle_for, pieces)
        self._ready = deque(islice(self._oracles, _STEPS_AHEAD))
        self._may_start = is_worth_more_workers(checker)

    def take(self, *, compiles: bool) -> tuple[Oracle, bytes]:
        self._ready.extend(islice(self._oracles, 1))
        for _, text in self._ready if compiles else ():
            self._checker.backend.compile_ahead(text, self._checker.devices, may_start=self._may_start)
        return self._ready.popleft()


def is_worth_more_workers(checker: PieceChecker) -> bool:
    """Whether a model takes longer to compile than a worker does to start."""
    return len(checker.graph.ops) >= _FEWEST_OPS_FOR_MORE_WORKERS


def _positions(values: Iterable[Link], computed: set[Link]) -> tuple[int, ...]:
    owners = (value for value in values for _ in leaf_types(value.type))
    return tuple(position for position, value in enumerate(owners) if value in computed)


def _is_not_finite(arrays: Arrays, truth: Arrays) -> bool:
    """Whether the arrays hold a NaN or an overflow. An infinity that `truth` has too is only a mask."""
    pairs = zip(arrays, truth, strict=False)
    return any(
        is_inexact(own.dtype) and (np.isnan(own) | (np.isinf(own) & ~np.isinf(wide))).any()
        for own, wide in pairs
    )
