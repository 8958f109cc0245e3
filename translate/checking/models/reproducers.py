"""Writes some ops that fail as a module with their locations, and with their data."""

from pathlib import Path

from stablehlo_translate.schemas.bundle_set import INPUTS, MODULE_TEXT, OUTPUTS

from ...tensors import save_tensors
from .pieces import Finding, PieceChecker


def write_reproducer(checker: PieceChecker, finding: Finding, folder: Path, header: str = "") -> None:
    module = checker.module_of(finding.piece)
    (folder / MODULE_TEXT).write_text(
        header + str(module.operation.get_asm(enable_debug_info=True)), encoding="utf-8"
    )
    if checker.has_data:
        arrays = checker.inputs_of(finding.piece)
        save_tensors(folder / INPUTS, "arg", arrays)
        save_tensors(folder / OUTPUTS, "result", checker.oracle_for(finding.piece)[0].results(arrays))
