"""Checks a model on a backend, whole and step by step, and fills in the report."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Protocol, cast

from stablehlo_translate.schemas import report_pb2

from ...core.call import Call, FolderCall
from ...core.diagnostics import Diagnostic
from ...core.report_options import EdgeCaseOptions, ResumeOptions
from ...core.shared_options import EntryOptions, ExpectedOptions, InputOptions, ToleranceOptions
from ...core.source import Program
from ...execution.boundary import drop_debug_callbacks
from ...execution.sources import OtherSources
from ...execution.trials import Trial, Verdict
from ...ir import devices_needed, error_at, leaf_types
from ...lowering import prepare
from ...program.graph import ProgramGraph
from ...program.pieces import Piece, cut
from ...reports import as_text
from ...reports.functions import add_functions
from ...tensors import LazyTensor, deviation, worst_deviation
from ...tensors.dtypes import Arrays
from ..backend import BackendUnderTest
from ..expected import in_types_of, read_expected, who_is_at_fault
from ..heading import new_check_report
from ..inputs.device_inputs import inputs_of_model
from ..judge import Criteria, Rounding, criteria_for, judge
from ..review import review_ruin
from .blame import Blame
from .dividing import steps_of
from .edge_cases import is_small, run_edge_cases
from .filling import fill_from, fill_report, fill_step, status_number
from .journal import StepJournal
from .logits import add_top_choices
from .pieces import Finding, PieceChecker, can_run_whole
from .step import Step
from .steps import is_worth_more_workers, run_steps

_MOST_OBSTACLES_NAMED = 3


class StepListener(Protocol):
    """Hears of the steps while a check runs."""

    def begin(self, names: Sequence[str]) -> None: ...
    def add(self, step: report_pb2.Step) -> None: ...


def telling(call: Call, listener: StepListener, pieces: Sequence[Piece]) -> Callable[[Step], None]:
    """A function to call with each step as it ends."""
    listener.begin([as_text(piece.name) for piece in pieces])
    ticks = call.progress(pieces, len(pieces), "step")
    next(ticks)

    def tell(step: Step) -> None:
        fill_from(row := report_pb2.Step(), step)
        listener.add(row)
        next(ticks, None)

    return tell


def whole_of(graph: ProgramGraph) -> Piece:
    """The model as it was written, with its calls, its loops and its constants; or else too large to run."""
    whole = cut(graph, graph.body.ops, "the whole model")
    if not can_run_whole(whole):
        return whole
    as_written = partial(graph.cutter.function, graph.main)
    return replace(whole, inputs=graph.body.arguments, outputs=graph.body.returned, module=as_written)


def require_devices(graph: ProgramGraph, backend: BackendUnderTest) -> int:
    """Refuse a model that needs more devices than the backend has. Returns how many it needs."""
    if (needed := devices_needed(graph.module)) > 1:
        empty = (
            f"module attributes {{mhlo.num_replicas = {needed} : i32}} {{ func.func @main() {{ return }} }}"
        )
        if (verdict := backend.verdict(Trial(empty.encode(), compile_only=True))).status == "SKIPPED":
            hint = "--drop-shardings makes a sharded model one for a single device"
            raise error_at(graph.main, f"the model is for several devices: {verdict.message}", hint=hint)
    return needed


class ModelCheck:
    """One check of one model. Making it carries it out."""

    def __init__(
        self, call: FolderCall, program: Program, backend: BackendUnderTest, listener: StepListener
    ) -> None:
        prepare(call, program, needs_weights=True, lazily=True)
        inputs, devices = inputs_of_model(call, program)
        drop_debug_callbacks(call, program.module)
        graph, path = (
            ProgramGraph.of(program.module, call.options(EntryOptions).entry),
            call.options(ExpectedOptions).expected,
        )
        self.report = new_check_report(call, backend)
        self.report.devices = needed if (needed := require_devices(graph, backend)) > 1 else 0
        types = [leaf for link in graph.body.returned for leaf in leaf_types(link.type)]
        expected = read_expected(path, types) if path else None
        graph, pieces = steps_of(call, graph)
        self._call, self.checker = call, PieceChecker(call, graph, backend, inputs, devices)

        journal = StepJournal(call.output, self.report, resume=call.options(ResumeOptions).resume)
        if (
            can_run_whole(piece := whole_of(graph))
            and is_worth_more_workers(self.checker)
            and len(pieces) > 1
        ):
            backend.compile_ahead(self.checker.oracle_for(piece)[1], devices, may_start=True, is_last=True)
        steps, sides = run_steps(self.checker, pieces, journal, telling(call, listener, pieces))
        if call.options(ResumeOptions).resume:
            call.report(f"resumed: {journal.resumed} of {len(steps)} step(s) were done")
        rounding = Rounding(sides.truth, sides.noisy)
        unjudged = [step for step in steps if step.obstacle]
        if invented := [
            step for step in unjudged if any(leaf_types(own.type) for own in step.finding.piece.outputs)
        ]:
            reason = f"the reference cannot run {invented[0].finding.piece.name}, so its results are unknown"
            whole, found = Step(b"", Finding(piece, Verdict("SKIPPED", reason)), None), None
        else:
            whole, found = self._check_whole(piece, inputs, rounding, sides.backend, steps)
        for step in (invented or unjudged)[:_MOST_OBSTACLES_NAMED]:
            call.report(replace(cast(Diagnostic, step.obstacle), severity="error" if invented else "warning"))
        self._run_edge_cases(steps, whole)
        with OtherSources(call) as self._sources:
            self._review_ruin(whole, rounding)
            blame = Blame(self.checker, self._sources, steps, whole, call.report)
            if expected and found is not None:
                self._check_expected(expected, rounding, found, piece)
        self.culprit = blame.culprit
        fill_report(self.report, program.label, steps, whole, blame)
        self.report.reference_notes.extend(self.checker.reference.notes)
        add_functions(self.report, self.checker.function_errors)
        if found is not None:
            add_top_choices(self.report, graph, found, sides.truth)

    def _check_whole(
        self,
        whole: Piece,
        inputs: Sequence[LazyTensor],
        rounding: Rounding,
        in_steps: Arrays,
        steps: Sequence[Step],
    ) -> tuple[Step, Arrays]:
        """Also returns the backend's results: of one run, or else of the steps in a row."""
        checker, has_obstacles = self.checker, any(step.obstacle for step in steps)
        fits = can_run_whole(whole) and not has_obstacles
        oracle, text = checker.oracle_for(whole)

        @cache
        def criteria() -> Criteria:
            # Only the rules for a single op need its operands.
            return criteria_for(oracle, [] if oracle.subject is None else checker.inputs_of(whole), rounding)

        # A step that gave nothing handed on the true values, so then the results are not the backend's.
        all_ran = all(step.accumulated or step.obstacle for step in steps)
        if fits:
            ((verdict, found),) = checker.backend.results_of(
                oracle, text, [(tensor.read() for tensor in inputs)]
            )
            finding = checker.finding(whole, verdict, found, oracle, criteria)
        if not fits or (all_ran and any(step.finding.verdict.failed for step in steps)):
            in_a_row = checker.finding(whole, Verdict("PASSED"), in_steps, oracle, criteria)
            self.report.steps_in_a_row = status_number(in_a_row.verdict) if all_ran else report_pb2.UNKNOWN
        if not fits:
            finding, verdict = in_a_row._replace(figures=None), in_a_row.verdict
            if not (verdict.status == "SKIPPED" and rounding.noise_dominates):
                why = "cannot be run" if has_obstacles else "does not fit in memory"
                remark = f"it {why} as a whole, so its steps were judged in a row"
                status = "NOT_RUN" if verdict.status == "PASSED" else verdict.status
                finding = finding._replace(
                    verdict=Verdict(status, "; ".join(filter(None, [verdict.message, remark])))
                )
        step = Step(text, finding, rounding.figures(in_steps) if all_ran else None)
        return step, in_steps if finding.found is None else finding.found

    def _run_edge_cases(self, steps: Sequence[Step], whole: Step) -> None:
        """Of equal steps only the first gets them. The whole model does too, if it is small."""
        classes, seed = (
            self._call.options(EdgeCaseOptions).classes,
            self._call.options(InputOptions).seed or 0,
        )
        computed = {link for step in steps for link in step.finding.piece.outputs}
        distinct = {step.text: step for step in reversed(steps) if step.finding.verdict.status == "PASSED"}
        chosen = list(reversed(distinct.values()))
        if len(steps) > 1 and whole.finding.verdict.status == "PASSED" and is_small(whole.finding.piece):
            chosen.append(whole)
        for step in self._call.progress(chosen, len(chosen), "step") if classes else ():
            step.edge_runs, step.edge_failures = run_edge_cases(
                self.checker, step.finding.piece, classes, computed, seed
            )

    def _review_ruin(self, whole: Step, rounding: Rounding) -> None:
        piece, verdict, found, _ = whole.finding
        self.report.is_ruined = verdict.status == "SKIPPED" and found is not None and rounding.noise_dominates
        if self.report.is_ruined and can_run_whole(piece):
            oracle, arrays = self.checker.oracle_for(piece)[0], self.checker.inputs_of(piece)
            whole.excuse(review := review_ruin(self._sources, oracle, arrays, rounding))
            self.report.is_ruined, self.report.is_disputed = not review.is_dispute, review.is_dispute

    def _check_expected(self, expected: Arrays, rounding: Rounding, found: Arrays, whole: Piece) -> None:
        if self.checker.devices:
            rounding = Rounding([own[0] for own in rounding.truth], [own[0] for own in rounding.noisy])
            found = [own[0] for own in found]
        names = self.checker.names_of(self.checker.graph.body.returned)
        criteria, values = (
            Criteria(rounding.values, None, rounding, takes_ulps=False, names=names),
            in_types_of(rounding.values, expected),
        )
        verdict = judge(values, criteria, self._call.options(ToleranceOptions)).verdict
        if verdict.failed:
            problem = f"the expected results are not what this program computes: {verdict.message}"
            verdict = Verdict("MISMATCH", f"{problem}. So {who_is_at_fault(expected, found)}")
            review = self.checker.review(
                Finding(whole, verdict, None if self.checker.devices else values), self._sources
            )
            verdict = review.applied_to(verdict)
            self.report.is_disputed |= review.is_dispute
        fill_step(self.report.expected, "--expected", verdict, rounding.figures(expected), None)
        error = worst_deviation(list(map(deviation, found, expected)))
        self.report.backend_against_expected.CopyFrom(report_pb2.Error(**error._asdict()))
