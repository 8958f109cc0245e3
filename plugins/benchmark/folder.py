"""Writes the report's folder."""

import shutil
from pathlib import PurePath

from stablehlo_translate import FolderCall
from stablehlo_translate.reports import has_failed, render
from stablehlo_translate.schemas import bundle_pb2, report_pb2
from stablehlo_translate.schemas.bundle_set import MODULE_TEXT
from stablehlo_translate.schemas.report import PAGE, SPREADSHEET, write_report

from . import wording
from .names import Names
from .pieces import Workloads
from .roofline import roofline_of
from .spreadsheet import results_csv
from .summary import MOST_SHOWN

_LONGEST_MODULE_SHOWN = 4000


def write_folder(call: FolderCall, report: report_pb2.Report, work: Workloads) -> None:
    """Write the report. The top pieces and those that failed go in as a bundle set, without their data."""
    bundles = {piece.result.id: piece.stored for piece in work.pieces if piece.stored}
    wanted = dict.fromkeys(
        result.id for result in (*report.results[:MOST_SHOWN], *filter(has_failed, report.results))
    )
    entries, modules = [], {}
    with call.new_folder() as folder:
        for stored in (bundles[id_] for id_ in wanted if id_ in bundles):
            entry = bundle_pb2.Bundle.FromString(stored.entry.SerializeToString())
            for name in ("data", "data_occurrence"):
                entry.ClearField(name)
            entries.append(entry)
            (folder / entry.id).mkdir()
            shutil.copyfile(stored.module, folder / entry.id / entry.module_file)
            if entry.module_file == MODULE_TEXT and stored.module.stat().st_size <= _LONGEST_MODULE_SHOWN:
                modules[entry.id] = stored.module.read_text("utf-8", "replace").strip()
        write_report(folder, report, entries)
        (folder / SPREADSHEET).write_bytes(results_csv(report))
        (folder / PAGE).write_text(_page(report, modules), encoding="utf-8")


def _page(report: report_pb2.Report, modules: dict[str, str]) -> str:
    layers = report.benchmark.layers
    models = {own.model: None for result in report.results for own in result.occurrences}
    return render(
        str(__package__),
        "benchmark.html",
        report=report,
        benchmark=report.benchmark,
        names=wording.backend_names(report),
        models=[PurePath(model).name for model in models],
        timed=[result for result in report.results if result.HasField("run_seconds")],
        most_shown=MOST_SHOWN,
        modules=modules,
        titles=Names(report),
        longest_layer=max((max(layer.seconds, layer.against_seconds) for layer in layers), default=0),
        roofline=roofline_of(report),
        wording=wording,
    )
