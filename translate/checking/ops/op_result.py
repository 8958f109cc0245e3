"""Makes one result of all the runs of an op."""

import re

from stablehlo_translate.schemas import bundle_pb2, report_pb2

from ...reports import add_occurrence, as_text, has_failed
from ...tensors import merge_comparisons
from ..bundles.stored import Stored
from ..mismatches import mismatch_of
from .cases import Cases
from .runs import Runs


def deciding_run(runs: Runs) -> int:
    """Which run decides an op's result: the first failure, dispute or pass, or else the first run."""
    ranks = [(not own.failed, not own.is_disputed, own.status != "PASSED") for _, own in runs]
    return ranks.index(min(ranks))


def conclude(made: Cases, runs: Runs) -> report_pb2.Result:
    (case, verdict), entry = runs[deciding_run(runs)], made.stored.entry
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
        failed_edge_cases=dict.fromkeys(
            ran.edge_case for ran, other in runs if ran and ran.edge_case and other.failed
        ),
        weakness=(comparison.excuse or made.weakness) if verdict.status == "PASSED" else "",
        tolerance=made.tolerance,
        mismatch=mismatch_of(comparison),
        max_ulps=max((other.ulps for _, other in runs if other.ulps is not None), default=None),
    )
    for ran, other in runs:
        if ran:
            result.runs.add(
                status=other.status,
                occurrence=ran.occurrence,
                edge_case=ran.edge_case,
                iterations=ran.iterations,
            )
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
    result.element_type = entry.element_type or _element_type(entry)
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


def _element_type(entry: bundle_pb2.Bundle) -> str:
    """The element type of a bundle's first result; for a comparison, that of what it compares."""
    types = (*entry.result_types[:1], *entry.argument_types)
    found = (re.search(r"tensor<(?:[\d?]+x)*(!quant|complex<\w+>|\w+)", type_) for type_ in types)
    names = [match[1].lstrip("!") for match in found if match]
    return next((name for name in names if name != "i1"), names[0] if names else "none")
