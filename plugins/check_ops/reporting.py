"""Writes the report's folder, and the summary for the terminal."""

import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from google.protobuf import json_format
from google.protobuf.message import Message

from stablehlo_translate import FolderCall, TranslateError, load
from stablehlo_translate.schemas import bundle_pb2, report_pb2

from .gathering import Stored
from .junit import junit_xml
from .page import report_page
from .results import count_statuses, group_failures, has_failed, status_of

FORMAT_VERSION = 1
_LONGEST_MODULE_SHOWN = 20_000
_GROUPS_SHOWN = 5


def write_report(call: FolderCall, report: report_pb2.Report, bundles: Mapping[str, Stored]) -> None:
    """The folder is also a bundle set of the failures, so that they can be run again from it."""
    failed = [result for result in report.results if has_failed(result)]

    def reproduce(id_: str) -> str:
        return shlex.join(
            ["translate", "--check-ops", str(call.output), f"--id={id_}", *report.flags, "-o", "rerun"]
        )

    with call.new_folder() as folder:
        manifest = bundle_pb2.Manifest(format_version=FORMAT_VERSION)
        for result in failed:
            shutil.copytree(bundles[result.id].folder, folder / result.id)
            manifest.bundles.append(bundles[result.id].entry)
        modules = {result.id: _module_text(call, bundles[result.id]) for result in failed}
        _write_json(folder / "manifest.json", manifest)
        _write_json(folder / "report.json", report)
        (folder / "report.html").write_text(report_page(report, modules, reproduce), encoding="utf-8")
        (folder / "junit.xml").write_bytes(junit_xml(report))
        (folder / "failures.txt").write_text("".join(f"{each.id}  # {status_of(each)}\n" for each in failed))


def summary(report: report_pb2.Report, fixed: list[str], folder: Path) -> str:
    counts = (f"{count} {status}" for status, count in count_statuses(report.results).items())
    known = sum(result.known_failure for result in report.results)
    lines = [f"{len(report.results)} distinct op(s): {', '.join(counts)}" + f" ({known} known)" * bool(known)]
    groups = group_failures(result for result in report.results if not result.known_failure)
    for group in groups[:_GROUPS_SHOWN]:
        others = len(group.results) - 1
        lines.append(
            f"  {group.status} {group.results[0].id}{f' and {others} more' * bool(others)}: {group.headline}"
        )
    if len(groups) > _GROUPS_SHOWN:
        lines.append(f"  and {len(groups) - _GROUPS_SHOWN} more kinds of failure")
    skipped = [result for result in report.results if result.status == report_pb2.SKIPPED]
    if skipped:
        more = f" (and {len(skipped) - 1} more)" * (len(skipped) > 1)
        lines.append(f"  SKIPPED {skipped[0].id}: {skipped[0].message}{more}")
    if fixed:
        lines.append(f"now fixed, so no longer known failures: {', '.join(fixed)}")
    return "\n".join([*lines, f"report: {folder / 'report.html'}"])


def _write_json(path: Path, message: Message) -> None:
    text = json_format.MessageToJson(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )
    path.write_text(text + "\n", encoding="utf-8")


def _module_text(call: FolderCall, stored: Stored) -> str:
    try:
        path = stored.folder / stored.entry.module_file
        text = str(load(path, registry=call.registry, allow_unregistered_dialect=True))
    except TranslateError as error:
        return str(error)
    cut = f"\n... (the rest is in {stored.entry.id}/{stored.entry.module_file})"
    return text[:_LONGEST_MODULE_SHOWN].rstrip() + cut * (len(text) > _LONGEST_MODULE_SHOWN)
