"""Checks a model on a backend, whole and step by step, and fills in the report."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from stablehlo_translate.schemas import report_pb2

from ...core.call import ProgramsCall
from ...core.shared_options import EntryOptions, ExpectedOptions, LayerOptions, ToleranceOptions
from ...core.source import Program
from ...execution.boundary import drop_debug_callbacks
from ...execution.trials import Verdict
from ...ir import devices_needed, error_at, leaf_types
from ...lowering import prepare
from ...program.graph import ProgramGraph
from ...program.pieces import Piece, cut, divide, origin_of
from ...reports import as_text, has_failed
from ...tensors import Deviation, LazyTensor, deviation, read_all, worst_deviation
from ...tensors.dtypes import Arrays
from ..backend import BackendUnderTest
from ..expected import in_types_of, read_expected, top_choices, who_is_at_fault
from ..heading import new_check_report
from ..inputs.arguments import inputs_for
from ..judge import Criteria, Rounding, criteria_for, judge
from .locating import failing_span, locate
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
        for step in steps:
            _add_step(self.report, program.label, step)
        rounding = Rounding(sides.truth, sides.noisy)
        found = self._check_whole(inputs, rounding, sides.backend)
        if expected:
            self._check_expected(expected, rounding, found)
        self.culprit = self._locate(pieces, steps)
        for index, rows, agreeing in top_choices(found, sides.truth):
            self.report.top_choices.add(result=index, rows=rows, agreeing=agreeing)

    def _check_whole(self, inputs: Sequence[LazyTensor], rounding: Rounding, in_steps: Arrays) -> Arrays:
        """Check the whole model. Returns the backend's results: of one run, or else of the steps in a row."""
        checker, graph, report = self.checker, self.checker.graph, self.report
        whole = cut(graph, graph.body.ops)
        if can_run_whole(whole):
            # As it was written, with its calls, its loops and its constants.
            oracle, text = checker.oracle_for(
                replace(whole, module=partial(graph.cutter.function, graph.main))
            )
            ((verdict, found),) = checker.backend.results_of(
                oracle.module, text, [(tensor.read() for tensor in inputs)]
            )
            remark = ""
        else:
            oracle, verdict, found = checker.oracle_for(whole)[0], Verdict("PASSED"), list(in_steps)
            remark = "it does not fit in memory as a whole, so its steps were judged in a row"

        def criteria() -> Criteria:
            # Only the rules for a single op need its operands.
            given = [] if oracle.subject is None else checker.inputs_of(whole) if remark else read_all(inputs)
            return criteria_for(oracle, given, rounding)

        _, verdict, _, figures = checker.finding(whole, verdict, found, oracle, criteria)
        report.is_ruined = verdict.status == "SKIPPED" and found is not None and rounding.noise_dominates
        if remark and not report.is_ruined:
            status = "NOT_RUN" if verdict.status == "PASSED" else verdict.status
            verdict = Verdict(status, "; ".join(filter(None, [verdict.message, remark])))
        # A step that gave nothing handed on the true values, so then the figure is not the backend's.
        all_ran = all(step.HasField("accumulated") for step in report.steps)
        _fill(
            report.whole,
            "the whole model",
            verdict,
            None if remark else figures,
            rounding.figures(in_steps) if all_ran else None,
        )
        report.whole.op_count = len(whole.nodes)
        return in_steps if found is None else found

    def _check_expected(self, expected: Arrays, rounding: Rounding, found: Arrays) -> None:
        criteria = Criteria(rounding.values, None, rounding)
        verdict = judge(
            in_types_of(rounding.values, expected), criteria, self._call.options(ToleranceOptions)
        ).verdict
        if verdict.failed:
            problem = f"the expected results are not what this program computes: {verdict.message}"
            verdict = Verdict("MISMATCH", f"{problem}. So {who_is_at_fault(expected, found)}")
        _fill(self.report.expected, "--expected", verdict, rounding.figures(expected), None)
        error = worst_deviation(list(map(deviation, found, expected)))
        self.report.backend_against_expected.CopyFrom(report_pb2.Error(**error._asdict()))

    def _locate(self, pieces: Sequence[Piece], steps: Sequence[Step]) -> Finding | None:
        """Find where the model goes wrong, say so in the report, and return the fewest ops that fail."""
        call, report = self._call, self.report
        failing = next((step.finding for step in steps if step.finding.verdict.failed), None)
        span: tuple[Sequence[Piece], Finding] | None = failing and ([failing.piece], failing)
        if span is None and has_failed(report.whole) and report.whole.status != report_pb2.TIMEOUT:
            call.report("each step passes, but the whole does not; joining neighbours")
            span = failing_span(self.checker, pieces)
        if span is None:
            return None
        report.culprit_steps.extend(as_text(piece.name) for piece in span[0])
        report.culprit = report.culprit_steps[0]
        if len(span[1].piece.nodes) > 1:
            call.report(f"looking inside {' and '.join(report.culprit_steps[:2])}")
        parts, finding = locate(self.checker, *span)
        report.culprit_parts.extend(parts)
        report.culprit_ops.extend(_ops_of(finding.piece))
        return finding


def content_id(kind: str, text: bytes) -> str:
    return f"{kind}-{hashlib.sha256(text).hexdigest()[:10]}"


def _ops_of(piece: Piece) -> list[report_pb2.Op]:
    return [report_pb2.Op(**origin_of(node)._asdict()) for node in piece.nodes]


def _fill(
    step: report_pb2.Step, name: str, verdict: Verdict, *measured: tuple[Deviation, Deviation] | None
) -> None:
    """Fill in a step. `measured` has its error and noise on true values, and then in a row."""
    step.name, step.status = as_text(name), report_pb2.Status.Value(verdict.status)  # type: ignore[assignment]
    said = verdict.stderr.splitlines()[-1:] if verdict.cause_in_stderr else []
    step.message = as_text(": ".join([verdict.message, *said]))
    fields = ((step.isolated, step.noise), (step.accumulated, step.accumulated_noise))
    for pair, figures in zip(fields, measured, strict=True):
        for field, figure in zip(pair, figures or (), strict=False):
            field.CopyFrom(report_pb2.Error(**figure._asdict()))


def _add_step(report: report_pb2.Report, model: str, done: Step) -> None:
    """Add a step to the report, and to the result that it shares with equal steps."""
    piece, verdict, _, figures = done.finding
    step = report.steps.add(id=content_id("step", done.text), op_count=len(piece.nodes))
    _fill(step, piece.name, verdict, figures, done.accumulated)
    if done.is_not_finite[0] and not report.first_not_finite_on_backend:
        report.first_not_finite_on_backend = step.name
    if done.is_not_finite[1] and not report.first_not_finite_on_reference:
        report.first_not_finite_on_reference = step.name
    result = next((result for result in report.results if result.id == step.id), None)
    if result is None:
        op_name = piece.nodes[0].label if len(piece.nodes) == 1 else "layer"
        result = report.results.add(
            id=step.id, op_name=op_name, status=step.status, message=step.message, phase=verdict.phase
        )
    if has_failed(step) and not result.HasField("failed_occurrence"):
        result.status, result.message, result.phase = step.status, step.message, verdict.phase
        result.failed_occurrence, result.stderr = len(result.occurrences), as_text(verdict.stderr)
    if figures:
        result.max_abs_error = max(result.max_abs_error, step.isolated.max_abs_error)
    result.runs.add(status=step.status, occurrence=len(result.occurrences))
    result.occurrences.add(model=model, location=step.name, status=step.status, ops=_ops_of(piece))
