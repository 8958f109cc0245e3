"""Takes a model through its steps, on the backend and on the reference side by side."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...execution.runner import Leaves, Store, group_leaves
from ...execution.trials import Verdict
from ...ir import leaf_types
from ...program.dataflow import Link
from ...program.pieces import Piece
from ...tensors import Deviation, is_inexact
from ...tensors.dtypes import Arrays
from ..judge import Rounding, criteria_for
from ..review import Review
from .edge_cases import EdgeFailure
from .functions import MetFunctions
from .pieces import Finding, PieceChecker, on_the_reference


class Sides(NamedTuple):
    """The same values from three runs of a model, each of which went on from its own earlier values."""

    truth: Leaves
    """The reference's values, in wider types."""
    noisy: Leaves
    """The reference's values, rounded after each op."""
    backend: Leaves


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


def run_steps(
    checker: PieceChecker, pieces: Sequence[Piece], on_step: Callable[[], object]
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

    def perform(piece: Piece) -> list[Leaves]:
        (oracle, text), arrays = checker.oracle_for(piece), checker.inputs_of(piece)
        given, wide = sides_of(piece.inputs, arrays), _positions(piece.inputs, computed)
        with on_the_reference(piece):
            truth = oracle.unrounded(arrays, wide)
            isolated = in_a_row = Rounding(truth, oracle.noisy(arrays, met := MetFunctions()))
            if wide:
                in_a_row = Rounding(truth := oracle.unrounded(given.truth, wide), oracle.noisy(given.noisy))
            checker.remember(piece.outputs, in_a_row.values)
            runs = checker.backend.results_of(
                oracle.module, text, [arrays, given.backend] if wide else [arrays]
            )
            finding = checker.finding(piece, *runs[0], oracle, lambda: criteria_for(oracle, arrays, isolated))
            finding = finding if oracle.subject else checker.with_functions(finding, oracle, met)
        found = runs[-1][1]
        not_finite = (_is_not_finite(found or [], truth), _is_not_finite(in_a_row.noisy, truth))
        steps.append(
            Step(
                text,
                finding._replace(found=None),
                None if found is None else in_a_row.figures(found),
                not_finite,
            )
        )
        on_step()
        sides = (truth, in_a_row.noisy, in_a_row.values if found is None or oracle.is_random else found)
        grouped = (group_leaves(side, piece.outputs) for side in sides)
        return [[leaf for leaves in three for leaf in leaves] for three in zip(*grouped, strict=True)]

    results = checker.graph.body.returned
    kept = [link for link in results if link in computed]
    store.put(kept, checker.reference.run(pieces, store, results=kept, perform=perform))
    return steps, sides_of(results, [leaf for link in results for leaf in checker.true_values[link]])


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
