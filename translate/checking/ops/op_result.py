"""Makes one result of all the runs of an op."""

import re
from collections.abc import Iterable

from stablehlo_translate.schemas import bundle_pb2, report_pb2

from ...execution.trials import Verdict
from ...reports import add_occurrence, as_text, has_failed
from ...reports.results import failed_runs, telling_rank
from ...tensors import merge_comparisons
from ..bundles.stored import Stored
from ..mismatches import mismatch_of, run_of
from .cases import Case, Cases
from .runs import Runs

_CHANGING_THE_TYPE = (
    *("abs", "bitcast_convert", "complex", "convert", "convolution", "dot", "dot_general", "dynamic_conv"),
    *("fft", "imag", "real", "reduce", "reduce_window", "uniform_dequantize", "uniform_quantize"),
)


def _deciding_run(runs: Runs) -> int:
    """Which run decides an op's result: the most telling failure, or else the first dispute or pass."""
    ranks = [
        (0, *telling_rank(_run_of(case, own)))
        if own.failed
        else (1, not own.is_disputed, own.status != "PASSED")
        for case, own in runs
    ]
    return ranks.index(min(ranks))


def _run_of(case: Case | None, verdict: Verdict) -> report_pb2.Run:
    if case is None:
        return run_of(verdict)
    return run_of(verdict, occurrence=case.occurrence, edge_case=case.edge_case, iterations=case.iterations)


def conclude(made: Cases, runs: Runs) -> report_pb2.Result:
    (case, verdict), entry = runs[_deciding_run(runs)], made.stored.entry
    comparison = verdict.comparison
    if verdict.status == "PASSED":
        # The errors on huge values would drown those on the model's own.
        own = [
            other.comparison
            for ran, other in runs
            if ran
            and not ran.edge_case
            and (ran.occurrence is None) == (case is None or case.occurrence is None)
        ]
        comparison = merge_comparisons(own or [comparison])
    result = report_pb2.Result(
        id=entry.id,
        op_name=entry.op_name,
        status=verdict.status,
        message=as_text(verdict.message),
        cause_in_stderr=verdict.cause_in_stderr,
        phase=verdict.phase,
        compiler_memory={as_text(name): size for name, size in (verdict.memory or {}).items()},
        is_disputed=verdict.is_disputed,
        stderr=as_text(verdict.stderr),
        max_abs_error=comparison.max_abs_error,
        max_rel_error=comparison.max_rel_error,
        pcc=comparison.pcc,
        seconds=round(sum(other.seconds for _, other in runs), 4),
        generated_inputs=case is not None and case.occurrence is None,
        weakness=(comparison.excuse or made.weakness) if verdict.status == "PASSED" else "",
        tolerance=made.tolerance,
        mismatch=mismatch_of(comparison),
        max_ulps=max((other.ulps for _, other in runs if other.ulps is not None), default=None),
    )
    result.runs.extend(_run_of(ran, other) for ran, other in runs if ran)
    result.failed_edge_cases.extend(run.edge_case for run in failed_runs(result) if run.edge_case)
    if case and verdict.status == "MISMATCH" and case.edge_case:
        result.message += f"; on the edge case '{case.edge_case}'"
    elif case and verdict.status == "MISMATCH" and case.occurrence is not None and len(entry.occurrences) > 1:
        result.message += as_text(f"; at {entry.occurrences[case.occurrence].location}")
    if case and verdict.status == "MISMATCH" and case.iterations:
        result.message += f"; in {'/'.join(f'iteration {number}' for number in case.iterations)}"
    if case and verdict.status == "MISMATCH" and case.is_as_stored:
        result.message += (
            "; the expected results are the bundle's own, and the reference does not bear them out"
        )
    return result


def describe(result: report_pb2.Result, stored: Stored) -> None:
    """Add to a result what the models say of its op.

    They may have changed since a resumed result was found.
    """
    entry = stored.entry
    takes, gives = _element_types(entry)
    result.element_type = entry.element_type or takes
    if takes != gives and not entry.element_type:
        result.result_element_type = gives
    result.custom_call_targets[:] = entry.custom_call_targets
    has_run = result.phase in ("run", "compare")
    if has_run and not result.runs:
        result.runs.add(
            status=result.status, occurrence=stored.samples[0].occurrence if stored.samples else None
        )
    del result.occurrences[:]
    for place in entry.occurrences:
        add_occurrence(result, place).status = report_pb2.NOT_RUN if has_run else result.status
    result.ClearField("failed_occurrence")
    for run, sample in reversed(list(zip(result.runs, stored.samples, strict=False))):
        if sample.occurrence is not None and sample.occurrence < len(result.occurrences):
            run.occurrence, own = sample.occurrence, result.occurrences[sample.occurrence]
            # An occurrence in a loop has a run for each of several iterations.
            if has_failed(run) or own.status == report_pb2.NOT_RUN:
                own.status = run.status
            if has_failed(run):
                result.failed_occurrence = sample.occurrence


def _element_types(entry: bundle_pb2.Bundle) -> tuple[str, str]:
    """The element type that an op works on, and the one that it makes of that. A predicate is neither."""
    results, arguments = _names_in(entry.result_types[:1]), _names_in(entry.argument_types)
    if entry.op_name.partition(".")[2] in _CHANGING_THE_TYPE and results and arguments:
        return arguments[0], results[0]
    names = [*results, *arguments]
    name = next((name for name in names if name != "i1"), names[0] if names else "none")
    return name, name


def _names_in(types: Iterable[str]) -> list[str]:
    found = (re.search(r"tensor<(?:[\d?]+x)*(!quant|complex<\w+>|\w+)", type_) for type_ in types)
    return [match[1].lstrip("!") for match in found if match]
