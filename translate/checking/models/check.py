"""Checks a model on a backend, whole and step by step, and fills in the report."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from stablehlo_translate.schemas import report_pb2

from ...core.call import ProgramsCall
from ...core.report_options import EdgeCaseOptions
from ...core.shared_options import EntryOptions, ExpectedOptions, InputOptions, LayerOptions, ToleranceOptions
from ...core.source import Program
from ...execution.boundary import drop_debug_callbacks
from ...execution.sources import OtherSources
from ...execution.trials import Verdict
from ...ir import devices_needed, error_at, leaf_types
from ...lowering import prepare
from ...program.graph import ProgramGraph
from ...program.pieces import Piece, cut, divide
from ...reports.functions import add_functions
from ...tensors import LazyTensor, deviation, worst_deviation
from ...tensors.dtypes import Arrays
from ..backend import BackendUnderTest
from ..expected import in_types_of, read_expected, top_choices, who_is_at_fault
from ..heading import new_check_report
from ..inputs.arguments import inputs_for
from ..judge import Criteria, Rounding, criteria_for, judge
from ..review import review_ruin
from .blame import Blame
from .edge_cases import is_small, run_edge_cases
from .filling import fill_report, fill_step, status_number
from .pieces import Finding, PieceChecker, can_run_whole
from .steps import Step, run_steps


class ModelCheck:
    """One check of one model. Making it carries it out."""

    def __init__(self, call: ProgramsCall, program: Program, backend: BackendUnderTest) -> None:
        entry, layering = call.options(EntryOptions).entry, call.options(LayerOptions)
        prepare(call, program, needs_weights=True, lazily=True)
        inputs = inputs_for(call, program, entry, default_seed=0)
        drop_debug_callbacks(call, program.module)
        graph, path = ProgramGraph.of(program.module, entry), call.options(ExpectedOptions).expected
        if devices_needed(program.module) > 1:
            hint = "--drop-shardings makes it one for a single device"
            raise error_at(graph.main, "the model is for several devices", hint=hint)
        types = [leaf for link in graph.body.returned for leaf in leaf_types(link.type)]
        expected = read_expected(path, types) if path else None
        graph = graph if layering.by == "model" else graph.unrolled
        if not graph.body.ops:
            raise error_at(graph.main, "the model has no ops to check")
        self._call, self.checker = call, PieceChecker(call, graph, backend, inputs)
        self.report = new_check_report(call, backend)

        pieces = [
            cut(graph, nodes, name) for name, nodes in divide(graph, layering.by or "layer", layering.depth)
        ]
        ticks = call.progress(pieces, len(pieces), "step")
        next(ticks)
        steps, sides = run_steps(self.checker, pieces, lambda: next(ticks, None))
        rounding = Rounding(sides.truth, sides.noisy)
        whole, found = self._check_whole(inputs, rounding, sides.backend, steps)
        self._run_edge_cases(steps, whole)
        with OtherSources(call) as self._sources:
            self._review_ruin(whole, rounding)
            blame = Blame(self.checker, self._sources, steps, whole, call.report)
            if expected:
                self._check_expected(expected, rounding, found, whole.finding.piece)
        self.culprit = blame.culprit
        fill_report(self.report, program.label, steps, whole, blame)
        self.report.reference_notes.extend(self.checker.reference.notes)
        add_functions(self.report, self.checker.function_errors)
        for index, rows, agreeing in top_choices(found, sides.truth):
            self.report.top_choices.add(result=index, rows=rows, agreeing=agreeing)

    def _check_whole(
        self, inputs: Sequence[LazyTensor], rounding: Rounding, in_steps: Arrays, steps: Sequence[Step]
    ) -> tuple[Step, Arrays]:
        """Also returns the backend's results: of one run, or else of the steps in a row."""
        checker, graph = self.checker, self.checker.graph
        whole = cut(graph, graph.body.ops, "the whole model")
        if fits := can_run_whole(whole):
            # As it was written, with its calls, its loops and its constants.
            as_written = partial(graph.cutter.function, graph.main)
            whole = replace(
                whole, inputs=graph.body.arguments, outputs=graph.body.returned, module=as_written
            )
        oracle, text = checker.oracle_for(whole)

        @cache
        def criteria() -> Criteria:
            # Only the rules for a single op need its operands.
            return criteria_for(oracle, [] if oracle.subject is None else checker.inputs_of(whole), rounding)

        # A step that gave nothing handed on the true values, so then the results are not the backend's.
        all_ran = all(step.accumulated for step in steps)
        if fits:
            ((verdict, found),) = checker.backend.results_of(
                oracle.module, text, [(tensor.read() for tensor in inputs)]
            )
            finding = checker.finding(whole, verdict, found, oracle, criteria)
        if not fits or (all_ran and any(step.finding.verdict.failed for step in steps)):
            in_a_row = checker.finding(whole, Verdict("PASSED"), in_steps, oracle, criteria)
            self.report.steps_in_a_row = status_number(in_a_row.verdict) if all_ran else report_pb2.UNKNOWN
        if not fits:
            finding, verdict = in_a_row._replace(figures=None), in_a_row.verdict
            if not (verdict.status == "SKIPPED" and rounding.noise_dominates):
                remark = "it does not fit in memory as a whole, so its steps were judged in a row"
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
        criteria, values = (
            Criteria(rounding.values, None, rounding, takes_ulps=False),
            in_types_of(rounding.values, expected),
        )
        verdict = judge(values, criteria, self._call.options(ToleranceOptions)).verdict
        if verdict.failed:
            problem = f"the expected results are not what this program computes: {verdict.message}"
            verdict = Verdict("MISMATCH", f"{problem}. So {who_is_at_fault(expected, found)}")
            review = self.checker.review(Finding(whole, verdict, values), self._sources)
            verdict = review.applied_to(verdict)
            self.report.is_disputed |= review.is_dispute
        fill_step(self.report.expected, "--expected", verdict, rounding.figures(expected), None)
        error = worst_deviation(list(map(deviation, found, expected)))
        self.report.backend_against_expected.CopyFrom(report_pb2.Error(**error._asdict()))
