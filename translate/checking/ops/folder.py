"""Writes the folder of a report on many ops."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from stablehlo_translate.schemas import report_pb2
from stablehlo_translate.schemas.report import FAILURES, JUNIT, PAGE, optimized_file, write_report

from ...core.call import FolderCall
from ...core.diagnostics import TranslateError
from ...reports import has_failed, status_of
from ...reports.heading import rerun_command
from ...reports.junit import junit_xml
from ...reports.ops.known_failures import entries_for
from ...reports.ops.page import Presentation
from ..bundles.stored import Stored, open_bundle

_LONGEST_MODULE_SHOWN = 20_000


def write_folder(
    call: FolderCall, report: report_pb2.Report, bundles: Mapping[str, Stored], shown: Presentation
) -> None:
    failed = [result for result in report.results if has_failed(result)]

    def reproduce(id_: str) -> str:
        return rerun_command(report, ".", f"--id={id_}", check="check-ops")

    with call.new_folder() as folder:
        for result in failed:
            bundles[result.id].copy_to(folder / result.id)
        for result in (result for result in report.results if result.optimized_file):
            # That of a resumed result is in the old report, unless that run was interrupted.
            places = (root / optimized_file(result.id) for root in (call.scratch, call.output))
            result.optimized_file = ""
            if source := next(filter(Path.exists, places), None):
                result.optimized_file = optimized_file(result.id)
                (folder / result.optimized_file).parent.mkdir(exist_ok=True)
                shutil.copyfile(source, folder / result.optimized_file)
        modules = {result.id: _module_text(call, bundles[result.id]) for result in failed}
        write_report(folder, report, (bundles[result.id].entry for result in failed))
        (folder / PAGE).write_text(shown.page(report, modules, reproduce), encoding="utf-8")
        (folder / JUNIT).write_bytes(junit_xml(report))
        (folder / FAILURES).write_text(
            "".join(f"{entry}  # {status_of(result)}\n" for result in failed for entry in entries_for(result))
        )


def _module_text(call: FolderCall, stored: Stored) -> str:
    try:
        text = str(open_bundle(call, stored.module))
    except TranslateError as error:
        return str(error)
    cut = f"\n... (the rest is in {stored.entry.id}/{stored.entry.module_file})"
    return text[:_LONGEST_MODULE_SHOWN].rstrip() + (cut if len(text) > _LONGEST_MODULE_SHOWN else "")
