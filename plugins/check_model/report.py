"""The report of `--check-model`: its folder, and its summary for the terminal."""

from pathlib import Path

from stablehlo_translate import FolderCall
from stablehlo_translate.checking.models.check import ModelCheck, content_id
from stablehlo_translate.checking.models.reproducers import write_reproducer
from stablehlo_translate.reports import has_failed, render, status_of
from stablehlo_translate.reports.heading import is_own_reference, rerun_command
from stablehlo_translate.reports.junit import junit_xml
from stablehlo_translate.reports.results import all_steps
from stablehlo_translate.schemas import bundle_pb2, report_pb2
from stablehlo_translate.schemas.bundle_set import INPUTS, MODULE_TEXT
from stablehlo_translate.schemas.report import FOUND, JUNIT, PAGE, write_report
from stablehlo_translate.tensors import save_tensors

from .chart import chart_of

_MOST_STEPS_SHOWN = 40
_MOST_NAMED = 5
_LONGEST_MODULE_SHOWN = 20_000


def has_passed(report: report_pb2.Report) -> bool:
    return not any(map(has_failed, all_steps(report)))


def figure(error: report_pb2.Error) -> str:
    """A relative error as text, or "NaN/inf", which a figure over the finite elements alone would hide."""
    return "NaN/inf" if error.not_finite else f"{error.relative_error:.1e}"


def write_folder(call: FolderCall, check: ModelCheck, model: str) -> None:
    report, culprit, entries, text, command = check.report, check.culprit, [], "", ""
    with call.new_folder() as folder:
        if culprit:
            text = str(culprit.piece.module())
            report.culprit_bundle = id_ = content_id("culprit", text.encode())
            (folder / id_).mkdir()
            write_reproducer(check.checker, culprit, folder / id_)
            if culprit.found is not None:
                save_tensors(folder / id_ / FOUND, "result", culprit.found)
            entry = bundle_pb2.Bundle(
                id=id_, op_name="layer", module_file=MODULE_TEXT, data=bundle_pb2.Bundle.FROM_MODEL
            )
            entry.occurrences.add(model=model, location=report.culprit)
            entries.append(entry)
            command = rerun_command(
                report, "--check-model", f"{id_}/{MODULE_TEXT}", f"--inputs={id_}/{INPUTS}", "--by=model"
            )
        write_report(folder, report, entries)
        page = render(
            str(__package__),
            "model.html",
            is_own_reference=is_own_reference(report),
            report=report,
            model=model,
            has_passed=has_passed(report),
            findings=_findings(report),
            chart=chart_of(report),
            culprit_message=culprit.verdict.message if culprit else "",
            module=text[:_LONGEST_MODULE_SHOWN],
            command=command,
            has_failed=has_failed,
            figure=figure,
            skipped=report_pb2.SKIPPED,
        )
        (folder / PAGE).write_text(page, encoding="utf-8")
        (folder / JUNIT).write_bytes(junit_xml(report))


def summary(report: report_pb2.Report, folder: Path) -> str:
    shown = list(report.steps)
    if len(shown) > _MOST_STEPS_SHOWN:
        shown = sorted(shown, key=lambda step: (not has_failed(step), -step.isolated.relative_error))[
            : _MOST_STEPS_SHOWN // 4
        ]
    rows = [("step", "status", "isolated", "accumulated", "noise")]
    for step in (*(step for step in report.steps if step in shown), report.whole):
        figures = (
            figure(getattr(step, name)) if step.HasField(name) else "-"
            for name in ("isolated", "accumulated", "noise")
        )
        rows.append((step.name, status_of(step), *figures))  # type: ignore[arg-type]
    width = max(len(row[0]) for row in rows)
    lines = [f"{row[0]:<{width}}  {row[1]:<13}{row[2]:>9}{row[3]:>13}{row[4]:>9}" for row in rows]
    if len(shown) < len(report.steps):
        lines.append(f"(the worst {len(shown)} of {len(report.steps):,} steps)")
    return "\n".join([*lines, *_findings(report), f"report: {folder / PAGE}"])


def _findings(report: report_pb2.Report) -> list[str]:
    """The report in a few sentences."""
    lines = []
    if report.culprit:
        message = next(step.message for step in report.steps if step.name == report.culprit).partition("\n")[
            0
        ][:200]
        together = f"{report.culprit_steps[0]} to {report.culprit_steps[-1]}, which fail only together"
        lines.append(
            f"culprit: {together if len(report.culprit_steps) > 1 else f'{report.culprit}: {message}'}"
        )
        lines += (f"  within it: {name}" for name in report.culprit_parts[-1:])
        how = (
            "this op fails alone"
            if len(report.culprit_ops) == 1
            else f"these {len(report.culprit_ops)} ops fail together"
        )
        lines.append(f"  {how}:")
        lines += (
            f"    {op.op_name}, {op.op_id} in @{op.function}, at {op.location}"
            for op in report.culprit_ops[:8]
        )
        if others := [step.name for step in report.steps if has_failed(step) and step.name != report.culprit]:
            lines.append(
                f"{len(others)} later step(s) fail on true inputs too: {', '.join(others[:_MOST_NAMED])}"
            )
        if report.whole.status == report_pb2.PASSED:
            lines.append("the whole model passes, since the fault hardly reaches its results on these inputs")
    elif has_failed(report.whole):
        lines.append("no step, and no run of neighbours, fails on true inputs")
    if report.whole.message and report.whole.status != report_pb2.PASSED:
        lines.append(f"the whole model: {report.whole.message.partition(chr(10))[0][:200]}")
    if report.is_ruined:
        lines.append("  --by=op names the first op that overflows")
    if excused := [step for step in report.steps if step.status == report_pb2.PASSED and step.message]:
        lines.append(
            f"{len(excused)} step(s) are less accurate than we ask, and pass since {excused[0].message}"
        )
    if skipped := [step for step in report.steps if step.status == report_pb2.SKIPPED]:
        lines.append(
            f"{len(skipped)} step(s) were not judged; the first is {skipped[0].name}: {skipped[0].message}"
        )
    for side, name in (
        ("backend", report.first_not_finite_on_backend),
        ("reference", report.first_not_finite_on_reference),
    ):
        if name:
            lines.append(f"the first NaN or overflow on the {side} is in {name}")
    for choices in report.top_choices[:3]:
        lines.append(
            f"if result {choices.result} is logits, the top choice agrees in "
            f"{choices.agreeing:,} of {choices.rows:,} row(s)"
        )
    if report.HasField("expected"):
        errors = figure(report.expected.isolated), figure(report.backend_against_expected)
        lines.append(
            f"--expected differs by {errors[0]} from the reference, and by {errors[1]} from the backend"
        )
        if has_failed(report.expected):
            lines.append(f"  {report.expected.message}")
    return lines
