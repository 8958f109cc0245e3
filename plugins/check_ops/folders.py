"""The files in the folders that we write, by which we know those folders again."""

from pathlib import Path

from stablehlo_translate import Source

from ..split import holds_only_bundles

JOURNAL = "progress.jsonl"
REPORT_FILES = ("report.json", "report.html", "junit.xml", "manifest.json", "failures.txt", JOURNAL)
REDUCTION_FILES = ("module.mlir", "inputs.npz", "outputs.npz")
REDUCTION_MARK = "// Reduced by translate --reduce."


def is_report(folder: Path) -> bool:
    is_ours = (folder / JOURNAL).is_file() or b'"format_version"' in _start_of(folder / "report.json")
    return is_ours and holds_only_bundles(folder, REPORT_FILES)


def is_reduction(folder: Path) -> bool:
    is_ours = _start_of(folder / "module.mlir").startswith(REDUCTION_MARK.encode())
    return is_ours and holds_only_bundles(folder, REDUCTION_FILES)


def _start_of(path: Path) -> bytes:
    return Source(path.name, path).head if path.is_file() else b""
