"""The report of `--check-model` in a few sentences."""

from collections.abc import Iterator

from stablehlo_translate.checking.models.passes import Passes
from stablehlo_translate.reports import has_failed
from stablehlo_translate.reports.results import all_steps
from stablehlo_translate.schemas import report_pb2

_MOST_NAMED = 5
_MOST_OPS_NAMED = 8
_LONGEST_MESSAGE = 300


def has_passed(report: report_pb2.Report) -> bool:
    return not any(map(has_failed, all_steps(report)))


def figure(error: report_pb2.Error) -> str:
    """A relative error as text, or "NaN/inf", which a figure over the finite elements alone would hide."""
    return "NaN/inf" if error.not_finite else f"{error.relative_error:.1e}"


def headline(report: report_pb2.Report) -> str:
    if report.before:
        if report.culprit:
            return f"The numbers first change in {_span(report)}."
        return {
            report_pb2.PASSED: "The two programs give the same results.",
            report_pb2.SKIPPED: "The results could not be compared.",
        }.get(report.whole.status, "The two programs give other results.")
    if report.culprit:
        return f"It goes wrong in {' + '.join(report.culprit_steps)}."
    if has_failed(report.whole):
        return "The whole model is wrong, though no step is."
    if not has_passed(report):
        return "The backend agrees with the reference, but --expected does not."
    if report.is_disputed:
        return "The sources of true values disagree, so no one is blamed."
    if report.is_ruined:
        return "The model's own types ruin its results, on any backend."
    if report.whole.status != report_pb2.SKIPPED:
        return "The model is right on this backend."
    is_judged = any(step.status != report_pb2.SKIPPED for step in report.steps)
    return (
        "The steps that can be judged are right on this backend." if is_judged else "Nothing could be judged."
    )


def findings(report: report_pb2.Report) -> list[str]:
    return [
        *(_of_two_programs if report.before else _of_the_culprit)(report),
        *_of_the_steps(report),
        *_of_the_results(report),
    ]


def _first_line(step: report_pb2.Step) -> str:
    return step.message.partition("\n")[0][:_LONGEST_MESSAGE]


def _of_the_culprit(report: report_pb2.Report) -> Iterator[str]:
    confirmed = [f"  confirmed by {report.confirmed_by}"] if report.confirmed_by else []
    if not report.culprit:
        if has_failed(report.whole):
            yield from ["no step, and no run of neighbours, fails on true inputs", *confirmed]
        return
    step = next(
        (step for step in report.steps if step.name == report.culprit),
        report_pb2.Step(name=report.culprit, status=report_pb2.NOT_RUN),
    )
    on_edge_case = f", on the edge case '{report.culprit_edge_case}'" if report.culprit_edge_case else ""
    if len(report.culprit_steps) > 1:
        yield f"culprit: {_span(report)}, which fail only together{on_edge_case}"
    else:
        yield f"culprit: {step.name}" + (f": {_first_line(step)}" if has_failed(step) else on_edge_case)
    if report.culprit_is_loop_itself:
        yield "  its iterations pass, so the fault is in compiling or running it as a loop"
    yield from (f"  within it: {name}" for name in report.culprit_parts[-1:])
    count = len(report.culprit_ops)
    yield "  this op fails alone:" if count == 1 else f"  these {count} ops fail together:"
    yield from _ops(report)
    yield from confirmed
    if passes := str(Passes(report.culprit_passes, report.culprit_passes_only_together, report.passes_tried)):
        yield f"  {passes}"
    if others := [other.name for other in report.steps if has_failed(other) and other.name != step.name]:
        yield f"{len(others)} other step(s) fail too: {', '.join(others[:_MOST_NAMED])}"
    if report.whole.status == report_pb2.PASSED:
        yield f"the whole model passes{_why_the_whole_passes(report)}"


def _span(report: report_pb2.Report) -> str:
    return " to ".join(dict.fromkeys([report.culprit, report.culprit_steps[-1]]))


def _ops(report: report_pb2.Report) -> Iterator[str]:
    for op in report.culprit_ops[:_MOST_OPS_NAMED]:
        yield f"    {op.op_name}, {op.op_id} in @{op.function}, at {op.location}"


def _of_two_programs(report: report_pb2.Report) -> Iterator[str]:
    compared = [step for step in report.steps if step.HasField("isolated")]
    yield f"the true values are those of {report.before}"
    if len(compared) < 2:
        yield "no value within the two programs pairs, so only their results were compared"
    if report.culprit:
        step = next(step for step in report.steps if step.name == report.culprit_steps[-1])
        yield f"the numbers first change in {_span(report)}: {_first_line(step)}"
    if report.culprit_ops:
        yield from ["  the first op whose result differs from its counterpart's:", *_ops(report)]
    changed = sorted(
        filter(has_failed, compared),
        key=lambda step: (not step.isolated.not_finite, -step.isolated.relative_error),
    )
    if len(changed) > 1:
        worst = ", ".join(f"{step.name} ({figure(step.isolated)})" for step in changed[:_MOST_NAMED])
        yield f"{len(changed)} step(s) change the numbers by themselves; the most: {worst}"
    if report.whole.status == report_pb2.PASSED:
        yield "the results agree, as far as rounding lets them"


def _why_the_whole_passes(report: report_pb2.Report) -> str:
    if report.culprit_edge_case:
        return " on its own inputs, as each step does"
    if report.steps_in_a_row == report_pb2.PASSED:
        return ", and so do its steps in a row: the fault hardly reaches its results on these inputs"
    return ", so the backend does not make this fault when it compiles the model whole"


def _of_the_steps(report: report_pb2.Report) -> Iterator[str]:
    if report.whole.message and report.whole.status != report_pb2.PASSED:
        yield f"the whole model: {_first_line(report.whole)}"
    if report.devices:
        yield f"it ran on {report.devices} devices, and the results of each were judged"
    if report.is_ruined:
        yield "  --by=op names the first op that overflows"
    if excused := [step for step in report.steps if step.status == report_pb2.PASSED and step.message]:
        yield f"{len(excused)} step(s) are less accurate than we ask, and pass since {excused[0].message}"
    if skipped := [step for step in report.steps if step.status == report_pb2.SKIPPED]:
        yield f"{len(skipped)} step(s) were not judged; the first is {skipped[0].name}: {skipped[0].message}"
    if report.edge_cases:
        runs = [step.edge_runs for step in report.steps if step.edge_runs]
        whole = f", and the whole model on {report.whole.edge_runs}" if report.whole.edge_runs else ""
        yield f"edge cases: {len(runs)} distinct step(s) were judged on {sum(runs):,} in all{whole}"
    for side in ("backend", "reference"):
        if name := getattr(report, f"first_not_finite_on_{side}"):
            yield f"the first NaN or overflow on the {side} is in {name}"


def _of_the_results(report: report_pb2.Report) -> Iterator[str]:
    for choices in report.top_choices[:3]:
        yield (
            f"if {choices.name or f'result {choices.result}'} is logits, the top choice agrees in "
            f"{choices.agreeing:,} of {choices.rows:,} row(s)"
        )
    if report.HasField("expected"):
        errors = figure(report.expected.isolated), figure(report.backend_against_expected)
        yield f"--expected differs by {errors[0]} from the reference, and by {errors[1]} from the backend"
        if report.expected.status != report_pb2.PASSED:
            yield f"  {report.expected.message}"
