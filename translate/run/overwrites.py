"""Refuses a run that would destroy a file of the user's: one that it reads, or one in its output folder."""

import os
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any

from ..core.diagnostics import UsageError
from ..core.options import files_behind
from ..core.source import Source
from ..core.translation import Translation
from .inputs import file_behind
from .outputs import STAGING_PREFIX, is_stream
from .plan import Plan


def protect_inputs(plan: Plan, sources: Sequence[Source]) -> None:
    """Refuse to write over a file that the run reads. Only a program may replace its own source."""
    last, output = plan.last, plan.output and plan.output.resolve()
    programs = [path for path in map(file_behind, sources) if path]
    side_inputs = [file for path in plan.options.files("read") for file in files_behind(path)]
    written = plan.options.files("written")
    written += (Path(argument) for translation, argument in plan.stages if translation.writes_argument)
    for path in written:
        _refuse_overwriting(path, [*programs, *side_inputs])
    if plan.output is None or (plan.output_is_folder and last.gives != "folder"):
        return
    if any(path.resolve() == output and not is_stream(path) for path in written):
        raise UsageError(f"two outputs would be written to '{plan.output}'")
    if last.updates_folder and last.updates_folder(plan.options):
        programs = [path for path in programs if path.resolve() != output]
    elif not (plan.merges or last.is_final):
        programs = []
    _refuse_overwriting(plan.output, [*programs, *side_inputs])


def _refuse_overwriting(output: Path, inputs: Sequence[Path]) -> None:
    if not (output.is_file() or output.is_dir()) or is_stream(output):
        return
    for path in inputs:
        # Outside Linux, the name of standard input does not resolve to its file.
        if path.exists() and (
            path.resolve().is_relative_to(output.resolve()) or (is_stream(path) and path.samefile(output))
        ):
            message = f"writing '{output}' would destroy the input '{path}'"
            raise UsageError(message, hint="name another output, or copy the input elsewhere first")


def why_not_replaceable(folder: Path, translation: Translation[Any, Any]) -> str:
    """Why a folder must stay; empty if it is absent, empty, or holds only what the translation wrote."""
    if not folder.is_dir():
        return f"cannot write the folder '{folder}': a file has that name" if folder.exists() else ""
    if translation.owns_folder and any(folder.iterdir()) and translation.owns_folder(folder):
        return ""
    files = set(translation.own_files(folder) if translation.own_files else ())
    foreign = _first_foreign(folder, "", files, {str(up) for file in files for up in PurePath(file).parents})
    if not foreign:
        return ""
    return (
        f"'{folder}' holds files that --{translation.name} did not write, such as '{foreign}', "
        "so it is not replaced"
    )


def _first_foreign(root: Path, prefix: str, files: set[str], folders: set[str]) -> str:
    for entry in sorted(os.scandir(root / prefix), key=lambda entry: entry.name):
        name = prefix + entry.name
        if entry.name == ".DS_Store" or name.startswith(STAGING_PREFIX):
            continue
        if name in folders and entry.is_dir(follow_symlinks=False):
            if found := _first_foreign(root, f"{name}/", files, folders):
                return found
        elif not (name in files and entry.is_file(follow_symlinks=False)):
            return name
    return ""
