"""Runs a later program step by step, and holds its values against those of an earlier one."""

import math
import tempfile
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from stablehlo_translate.schemas import report_pb2

from ...core.call import FolderCall
from ...core.shared_options import BackendOptions, EntryOptions, ToleranceOptions
from ...evaluator.numbers import convert
from ...execution.runner import Store, group_leaves
from ...execution.trials import Verdict
from ...ir import error_at, leaf_types, shape_of, working_on
from ...program.dataflow import Link, Node
from ...program.graph import ProgramGraph
from ...program.pieces import Piece, origin_of, piece_of
from ...reports import as_text
from ...tensors import LazyTensor, deviation, general_tolerance
from ...tensors.dtypes import Arrays
from ..backend import BackendUnderTest
from ..heading import new_check_report
from ..judge import Criteria, Judgement, Rounding, judge
from ..models.check import StepListener, require_devices, telling, whole_of
from ..models.dividing import steps_of
from ..models.filling import add_step, fill_from
from ..models.logits import add_top_choices
from ..models.pieces import Finding, PieceChecker, can_run_whole, on_the_reference
from ..models.step import Step
from ..review import Review
from .counterparts import Counterparts, is_like
from .version import Compared, inputs_of_later

_NEAR = 0.25
_ELSEWHERE = (
    "it gives other values, but later ones agree: the programs may divide their work differently here"
)


def compare_versions(
    call: FolderCall, before: Compared, after: Compared, backend: BackendUnderTest, listener: StepListener
) -> report_pb2.Report:
    entry, report = call.options(EntryOptions).entry, new_check_report(call, backend)
    report.before, report.after, report.backend = (
        as_text(before.program.label),
        as_text(after.program.label),
        backend.name,
    )
    if not (options := call.options(BackendOptions)).backend and not options.backend_command:
        report.flags[:] = [
            f"--backend={backend.name}" if own.startswith("--backend=") else own for own in report.flags
        ]
    with working_on(before.program.module):
        old, old_steps = steps_of(call, ProgramGraph.of(before.program.module, entry))
    with working_on(after.program.module):
        inputs = inputs_of_later(call, before, after)
        new, steps = steps_of(call, ProgramGraph.of(after.program.module, entry))
        require_devices(new, backend)
        _require_same_results(old, new, report.before)
    counterparts = Counterparts(old, old_steps, new, steps)
    with working_on(old.module):
        earlier = _Earlier(call, PieceChecker(call, old, backend, before.inputs), old_steps, counterparts)
    with working_on(new.module):
        _Later(call, PieceChecker(call, new, backend, inputs), earlier, counterparts).fill(
            report, steps, inputs, listener
        )
    report.reference_notes.extend(earlier.checker.reference.notes)
    return report


def _require_same_results(old: ProgramGraph, new: ProgramGraph, name: str) -> None:
    sizes = (
        [
            math.prod(size or 0 for size in shape_of(leaf))
            for link in graph.body.returned
            for leaf in leaf_types(link.type)
        ]
        for graph in (old, new)
    )
    if (theirs := next(sizes)) != (ours := next(sizes)):
        raise error_at(new.main, f"its results have {ours} elements, and those of {name} have {theirs}")


class _Earlier:
    """The true values of the earlier program, and those that it gives when each op rounds."""

    def __init__(
        self, call: FolderCall, checker: PieceChecker, steps: Sequence[Piece], counterparts: Counterparts
    ) -> None:
        self.checker, self.steps = checker, steps
        self._noisy = Store(Path(tempfile.mkdtemp(dir=call.scratch)))
        wanted = set(chain.from_iterable(counterparts.likely.values()))
        for step in steps:
            inner = [link for node in step.nodes for link in node.results if link in wanted]
            piece = piece_of(
                checker.graph, step.nodes, step.inputs, list(dict.fromkeys([*step.outputs, *inner]))
            )
            oracle = checker.oracle_for(piece)[0]
            with on_the_reference(piece):
                checker.remember(piece.outputs, oracle.results(checker.inputs_of(piece)))
                noisy = oracle.noisy(self._values(piece.inputs))
            self._noisy.put(piece.outputs, group_leaves(noisy, piece.outputs))
            oracle.forget()

    def truth(self, links: Sequence[Link]) -> Arrays:
        return [leaf for link in links for leaf in self.checker.values_of(link)]

    def rounding(self, links: Sequence[Link]) -> Rounding:
        return Rounding(self.truth(links), self._values(links))

    def _values(self, links: Sequence[Link]) -> Arrays:
        stores = (self.checker.true_values if link.source.is_leaf else self._noisy for link in links)
        return [leaf for store, link in zip(stores, links, strict=True) for leaf in store[link]]


class _Later:
    """The checker's own values are here those that the backend gives for the later program."""

    def __init__(
        self, call: FolderCall, checker: PieceChecker, earlier: _Earlier, counterparts: Counterparts
    ) -> None:
        self._call, self._checker, self._earlier, self._counterparts = call, checker, earlier, counterparts
        self._paired: dict[Link, Link] = {}
        self._givers: dict[Link, Step] = {}

    def fill(
        self,
        report: report_pb2.Report,
        pieces: Sequence[Piece],
        inputs: Sequence[LazyTensor],
        listener: StepListener,
    ) -> None:
        tell, steps = telling(self._call, listener, pieces), []
        for piece in pieces:
            steps.append(step := self._run(piece))
            self._givers.update(dict.fromkeys(piece.outputs, step))
            tell(step)
        whole, found = self._run_whole(inputs, steps)
        for step in steps:
            if whole.finding.verdict.status == "PASSED":
                _excuse(step)
            add_step(report, report.after, step)
        fill_from(report.whole, whole)
        if found is not None:
            add_top_choices(
                report,
                self._checker.graph,
                found,
                self._earlier.truth(self._earlier.checker.graph.body.returned),
            )
        if culprit := next((step for step in steps if step.finding.verdict.status == "MISMATCH"), None):
            # The change may lie in an earlier step, whose results had nothing to be held against.
            behind, pending = set[int](), [culprit]
            while pending:
                links = (link for link in pending.pop().finding.piece.inputs if link not in self._paired)
                givers = {
                    id(self._givers[link]): self._givers[link] for link in links if link in self._givers
                }
                pending += (giver for key, giver in givers.items() if key not in behind)
                behind.update(givers)
            span = [step.finding.piece for step in steps if id(step) in behind or step is culprit]
            report.culprit_steps.extend(as_text(piece.name) for piece in span)
            report.culprit = report.culprit_steps[0]
            if node := next(filter(None, map(self._first_other_op, span)), None):
                report.culprit_ops.add(**origin_of(node)._asdict())

    def _inputs(self, piece: Piece) -> Arrays:
        """The earlier program's values where there are such, and else the backend's own."""
        arrays = []
        for link in piece.inputs:
            own = self._checker.values_of(link)
            arrays += (
                [_like(*self._earlier.truth([self._paired[link]]), *own)] if link in self._paired else own
            )
        return arrays

    def _run(self, piece: Piece) -> Step:
        checker = self._checker
        (oracle, text), arrays, own = checker.oracle_for(piece), self._inputs(piece), checker.inputs_of(piece)
        (verdict, isolated), (_, in_a_row) = checker.backend.results_of(oracle, text, [arrays, own])
        with on_the_reference(piece):
            checker.remember(piece.outputs, oracle.results(own) if in_a_row is None else in_a_row)
        if isolated is None or in_a_row is None:
            return Step(text, Finding(piece, verdict), None)
        runs = [
            dict(zip(piece.outputs, group_leaves(run, piece.outputs), strict=True))
            for run in (isolated, in_a_row)
        ]
        for link in piece.outputs:
            self._pair(link, [run[link] for run in runs])
        if not (links := [link for link in piece.outputs if link in self._paired]):
            return Step(
                text, Finding(piece, Verdict("SKIPPED", "none of its results has a counterpart")), None
            )
        earlier = [self._paired[link] for link in links]
        alone, after_the_others = (
            self._judged([run[link][0] for link in links], earlier, links) for run in runs
        )
        if alone.verdict.failed and after_the_others.verdict.status == "PASSED":
            # It needs the values that it got, so those that we gave it were no counterparts.
            for link in (link for link in piece.inputs if link in self._givers):
                _excuse(self._givers[link])
            alone = after_the_others
        verdict = verdict._replace(status=alone.verdict.status, message=alone.verdict.message)
        return Step(text, Finding(piece, verdict, None, alone.figures), after_the_others.figures)

    def _pair(self, link: Link, runs: Sequence[Arrays]) -> None:
        def distance(other: Link) -> float:
            (truth,) = self._earlier.truth([other])
            errors = (deviation(_like(found, truth), truth) for (found,) in runs)
            return min(math.inf if error.not_finite else error.relative_error for error in errors)

        likely = self._counterparts.likely[link]
        distances = {other: distance(other) for other in (*likely, *self._counterparts.possible[link])}
        if near := [other for other in distances if other in likely or distances[other] < _NEAR]:
            self._paired[link] = min(near, key=distances.__getitem__)

    def _judged(self, found: Arrays, earlier: Sequence[Link], links: Sequence[Link]) -> Judgement:
        rounding = self._earlier.rounding(earlier)
        criteria = Criteria(
            rounding.values, None, rounding, takes_ulps=False, names=self._checker.names_of(links)
        )
        return judge(list(map(_like, found, rounding.values)), criteria, self._call.options(ToleranceOptions))

    def _run_whole(self, inputs: Sequence[LazyTensor], steps: Sequence[Step]) -> tuple[Step, Arrays | None]:
        checker, earlier = self._checker, self._earlier.checker.graph.body.returned
        links, piece = checker.graph.body.returned, whole_of(checker.graph)
        oracle, text = checker.oracle_for(piece)
        in_a_row = [leaf for link in links for leaf in checker.values_of(link)]
        verdict, found = Verdict("PASSED"), cast(Arrays | None, in_a_row)
        if can_run_whole(piece):
            ((verdict, found),) = checker.backend.results_of(
                oracle, text, [(tensor.read() for tensor in inputs)]
            )
        elif failed := next(
            (step for step in steps if step.finding.verdict.failed and not step.finding.figures), None
        ):
            verdict, found = failed.finding.verdict, None
        if found is None:
            return Step(text, Finding(piece, verdict), None), None
        (verdict, figures), accumulated = (
            self._judged(found, earlier, links),
            self._judged(in_a_row, earlier, links).figures,
        )
        return Step(text, Finding(piece, verdict, None, figures), accumulated), list(
            map(_like, found, self._earlier.truth(earlier))
        )

    def _first_other_op(self, piece: Piece) -> Node | None:
        """The first op of a step whose result is not its counterpart's, both on the reference."""
        earlier, matched = self._earlier, self._counterparts.ops
        inner = self._checker.with_values(piece.inputs, map(LazyTensor.of, self._inputs(piece)))
        inner.record(piece.nodes)
        theirs = {matched[node] for node in piece.nodes if node in matched}
        with working_on(earlier.checker.graph.module):
            for step in (step for step in earlier.steps if not theirs.isdisjoint(step.nodes)):
                earlier.checker.record(step.nodes)
        for node in (node for node in piece.nodes if node in matched):
            for link, other in zip(node.results, matched[node].results, strict=False):
                if is_like(link, other) and shape_of(link.type) == shape_of(other.type):
                    (truth,) = earlier.truth([other])
                    found, tolerance = (
                        _like(inner.values_of(link)[0], truth),
                        general_tolerance(truth, accumulates=True),
                    )
                    if judge(
                        [found], Criteria([truth], [tolerance]), self._call.options(ToleranceOptions)
                    ).verdict.failed:
                        return node
        return None


def _excuse(step: Step) -> None:
    if step.finding.verdict.status == "MISMATCH":
        step.excuse(Review(objection=_ELSEWHERE))


def _like(array: NDArray[Any], model: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        return np.asarray(convert(array, model.dtype)).reshape(
            model.shape if array.size == model.size else array.shape
        )
