"""Writes some ops that fail as a module with their locations, and with their data."""

from pathlib import Path

from stablehlo_translate.schemas.bundle_set import INPUTS, MODULE_TEXT, OUTPUTS
from stablehlo_translate.schemas.reduction import BUG_REPORT, REDUCTION_MARK, SCRIPT

from ...core.call import ProgramsCall
from ...reports import as_text
from ...reports.heading import rerun_command
from ...tensors import save_tensors
from ..backend import BackendUnderTest
from ..heading import new_check_report
from .bug_report import bug_report, own_way_to_reproduce
from .pieces import Finding, PieceChecker
from .reducer import Reducer


def write_reproducer(checker: PieceChecker, finding: Finding, folder: Path, header: str = "") -> None:
    module = checker.module_of(finding.piece)
    (folder / MODULE_TEXT).write_text(
        header + str(module.operation.get_asm(enable_debug_info=True)), encoding="utf-8"
    )
    if checker.has_data:
        arrays = checker.inputs_of(finding.piece)
        save_tensors(folder / INPUTS, "arg", arrays)
        save_tensors(folder / OUTPUTS, "result", checker.oracle_for(finding.piece)[0].results(arrays))


def write_reduction(
    call: ProgramsCall, checker: PieceChecker, finding: Finding, folder: Path, done: Reducer | None = None
) -> None:
    """Write the files of `--reduce`. Those for a bug report need the reducer that is `done` with them."""
    first_line = as_text(finding.verdict.message).partition("\n")[0][:300]
    command = command_to_fail(call, checker.backend, ".", "../report")
    header = f"{REDUCTION_MARK}\n// {finding.verdict.status}: {first_line}\n// Run here: {command}\n"
    write_reproducer(checker, finding, folder, header)
    if done:
        versions = dict(sorted(new_check_report(call, checker.backend).versions.items()))
        if script := own_way_to_reproduce(checker, finding):
            (folder / SCRIPT).write_text(script, encoding="utf-8")
        text = bug_report(checker, finding, versions, done.passes, done.confirmed_by, script)
        (folder / BUG_REPORT).write_text(text, encoding="utf-8")


def command_to_fail(call: ProgramsCall, backend: BackendUnderTest, folder: str, output: str) -> str:
    """The command that checks a reduced program again."""
    command = rerun_command(new_check_report(call, backend), folder, "--by=model", output=output)
    return as_text(command).replace("\n", "; ")
