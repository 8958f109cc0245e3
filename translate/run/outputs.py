"""Outputs appear by rename, so a run that fails or is killed leaves what was there."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from ..core.diagnostics import TranslateError

STAGING_PREFIX = ".translate-"
_STAGED, _REPLACED = "staged", "replaced"


def is_stream(path: Path) -> bool:
    """Whether `path` is a device or a pipe, which must be written rather than replaced."""
    # /dev/stdout may lead to a regular file that the shell holds open.
    if str(path).startswith(("/dev/std", "/dev/fd/")):
        return True
    return path.exists() and not (path.is_file() or path.is_dir())


def check_file(path: Path) -> None:
    if path.is_dir():
        raise TranslateError(f"cannot open output file '{path}': Is a directory")
    if not path.resolve().parent.is_dir():
        raise TranslateError(f"cannot open output file '{path}': No such file or directory")


def new_scratch(output: Path | None) -> Path:
    """Make a temporary folder from which files can be renamed to `output`."""
    beside = None
    if output is not None and not is_stream(output):
        beside = next(parent for parent in output.resolve().parents if parent.exists())
        if output.is_dir() and (os.path.ismount(output) or not os.access(beside, os.W_OK)):
            beside = output
    try:
        return Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=beside))
    except OSError as error:
        raise TranslateError(f"cannot write '{output or error.filename}': {error.strerror}") from None


@contextmanager
def scratch_for(output: Path | None) -> Iterator[Path]:
    scratch = new_scratch(output)
    try:
        yield scratch
    finally:
        if output is not None:
            _undo_half_a_replacement(scratch, output.resolve())
        shutil.rmtree(scratch, ignore_errors=True)


def _undo_half_a_replacement(scratch: Path, output: Path) -> None:
    """Move the old files back from `scratch` if a worker died between the renames of `replacing_folder`."""
    if (scratch / _REPLACED).exists() and (scratch / _STAGED).exists():
        output.mkdir(exist_ok=True)
        for old in (scratch / _REPLACED).iterdir():
            shutil.rmtree(output / old.name, ignore_errors=True)
            old.replace(output / old.name)


def publish_file(staged: Path, destination: Path) -> None:
    if destination.is_symlink():
        destination = destination.resolve()
    with suppress(FileNotFoundError):
        shutil.copymode(destination, staged)
    staged.replace(destination)


@contextmanager
def replacing_folder(destination: Path, scratch: Path, objection: Callable[[], str]) -> Iterator[Path]:
    """Give a `with` block an empty folder, which then replaces `destination`.

    `objection` says, at the last moment, why the old folder must stay. The new one then goes beside it.
    """
    staged, replaced = scratch / _STAGED, scratch / _REPLACED
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir()
    yield staged
    destination = destination.resolve()
    if reason := objection():
        names = (f"{destination.name}.new{f'-{number}' if number > 1 else ''}" for number in count(1))
        kept = next(scratch.parent / name for name in names if not os.path.lexists(scratch.parent / name))
        staged.rename(kept)
        raise TranslateError(f"{reason}; the new result is in '{kept}'")
    destination.parent.mkdir(parents=True, exist_ok=True)
    if destination in (scratch.resolve().parent, Path.cwd()):
        # A mount point cannot be renamed, and a shell must not lose its working directory.
        replaced.mkdir()
        for old in destination.iterdir():
            if old.name != scratch.name:
                old.rename(replaced / old.name)
        for new in staged.iterdir():
            new.rename(destination / new.name)
        staged.rmdir()
    else:
        if destination.exists():
            destination.rename(replaced)
        staged.rename(destination)
    shutil.rmtree(replaced, ignore_errors=True)
