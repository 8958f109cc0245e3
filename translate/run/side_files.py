"""Files that a translation writes besides its output. They stand or fall with that output."""

import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from ..core.events import Emit, SideFile
from .outputs import check_file, is_stream, new_scratch, publish_file

_UNFINISHED, _WAITING, _OLD, _WAS_ABSENT = "unfinished", "waiting", "old", "was-absent"

_supervisor: ContextVar[Emit | None] = ContextVar("supervisor", default=None)


def write_file(path: Path, data: bytes) -> None:
    """Write a side file, such as a summary, so that it appears whole or not at all.

    If the run then gives no output, the file that was there before comes back.
    """
    with writing_file(path) as stream:
        stream.write(data)


def writing_file(path: Path) -> AbstractContextManager[BinaryIO]:
    """Like `write_file`, for data that is too large to hold at once."""
    return writing_side_file(path, waits=False)


@contextmanager
def writing_side_file(path: Path, *, waits: bool) -> Iterator[BinaryIO]:
    """A file that `waits` appears only once the whole run has succeeded, so no stage can read it back."""
    if is_stream(path):
        with path.open("ab") as stream:
            yield stream
        return
    check_file(path)
    file, emit = SideFile(path.resolve(), new_scratch(path)), _supervisor.get()
    try:
        if emit:
            emit(file)
        with (file.scratch / _UNFINISHED).open("wb") as stream:
            yield stream
        if emit and waits:
            (file.scratch / _UNFINISHED).rename(file.scratch / _WAITING)
            return
        if emit:
            _keep_old(file)
        publish_file(file.scratch / _UNFINISHED, file.path)
    finally:
        if not emit:
            shutil.rmtree(file.scratch, ignore_errors=True)


def _keep_old(file: SideFile) -> None:
    if not file.path.exists():
        (file.scratch / _WAS_ABSENT).touch()
        return
    try:
        os.link(file.path, file.scratch / _OLD)
    except OSError:  # Some file systems have no links.
        file.path.rename(file.scratch / _OLD)


@contextmanager
def telling_of_side_files(emit: Emit | None) -> Iterator[None]:
    """Within this block, `emit` hears of each side file, and whoever listens must `settle` it."""
    token = _supervisor.set(emit)
    try:
        yield
    finally:
        _supervisor.reset(token)


def settle(files: list[SideFile], *, has_output: bool, has_errors: bool) -> None:
    """Keep a task's side files, or bring back what was there. The list is emptied."""
    try:
        for file in files if has_output and not has_errors else ():
            if (file.scratch / _WAITING).exists():
                publish_file(file.scratch / _WAITING, file.path)
        for file in () if has_output else reversed(files):
            if (file.scratch / _OLD).exists():
                (file.scratch / _OLD).replace(file.path)
            elif (file.scratch / _WAS_ABSENT).exists():
                file.path.unlink(missing_ok=True)
    finally:
        while files:
            shutil.rmtree(files.pop().scratch, ignore_errors=True)
