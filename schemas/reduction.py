"""A reduced program: a folder with a module that starts with our mark, and perhaps its inputs and results."""

from pathlib import Path

from stablehlo_translate.core.source import Source

from .bundle_set import INPUTS, MODULE_TEXT, OUTPUTS

REDUCTION_MARK = "// Reduced by translate --reduce."
BUG_REPORT, SCRIPT = "issue.md", "reproduce.py"


def reduction_files(folder: Path) -> list[str]:
    """The files of the reduced program in a folder; none if it holds no such."""
    module = folder / MODULE_TEXT
    is_ours = module.is_file() and Source("", module).head.startswith(REDUCTION_MARK.encode())
    return [MODULE_TEXT, INPUTS, OUTPUTS, BUG_REPORT, SCRIPT] if is_ours else []
