"""The report of `--check-model`: its folder, and its summary for the terminal."""

from pathlib import Path

from stablehlo_translate import FolderCall
from stablehlo_translate.checking.models.blame import Culprit
from stablehlo_translate.checking.models.filling import content_id
from stablehlo_translate.checking.models.reproducers import write_reproducer
from stablehlo_translate.reports import has_failed, render
from stablehlo_translate.reports.functions import functions_in_words
from stablehlo_translate.reports.heading import is_own_reference, rerun_command
from stablehlo_translate.reports.junit import junit_xml
from stablehlo_translate.reports.ops.summary import new_failures
from stablehlo_translate.reports.results import all_steps
from stablehlo_translate.schemas import bundle_pb2, report_pb2
from stablehlo_translate.schemas.bundle_set import INPUTS, MODULE_TEXT
from stablehlo_translate.schemas.report import FOUND, JUNIT, PAGE, write_report
from stablehlo_translate.tensors import save_tensors

from .chart import chart_of
from .wording import figure, findings, has_passed, headline

_LONGEST_MODULE_SHOWN = 20_000


def write_folder(call: FolderCall, report: report_pb2.Report, blamed: Culprit | None, model: str) -> None:
    entries, text, command = [], "", ""
    culprit = blamed.finding if blamed else None
    with call.new_folder() as folder:
        if culprit and blamed:
            text = str(blamed.checker.module_of(culprit.piece))
            report.culprit_bundle = id_ = content_id("culprit", text.encode())
            (folder / id_).mkdir()
            write_reproducer(blamed.checker, culprit, folder / id_)
            if culprit.found is not None:
                save_tensors(folder / id_ / FOUND, "result", culprit.found)
            entry = bundle_pb2.Bundle(
                id=id_, op_name="layer", module_file=MODULE_TEXT, data=bundle_pb2.Bundle.FROM_MODEL
            )
            entry.occurrences.add(model=model, location=report.culprit)
            entries.append(entry)
            command = rerun_command(report, f"{id_}/{MODULE_TEXT}", f"--inputs={id_}/{INPUTS}", "--by=model")
        write_report(folder, report, entries)
        page = render(
            str(__package__),
            "model.html",
            is_own_reference=is_own_reference(report) and not report.before,
            report=report,
            model=model,
            steps=all_steps(report),
            new=new_failures(report),
            has_passed=has_passed(report),
            findings=findings(report),
            verdict=headline(report),
            chart=chart_of(report),
            culprit_message=culprit.verdict.message if culprit else "",
            module=text[:_LONGEST_MODULE_SHOWN],
            command=command,
            has_failed=has_failed,
            figure=figure,
        )
        (folder / PAGE).write_text(page, encoding="utf-8")
        (folder / JUNIT).write_bytes(junit_xml(report))


def summary(report: report_pb2.Report, folder: Path) -> str:
    """What follows the table."""
    return "\n".join([*findings(report), *functions_in_words(report), f"report: {folder / PAGE}"])
