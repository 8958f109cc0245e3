"""Turns what the user named into sources: files, streams, the files of folders, and chunks."""

import os
import stat
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ..core.diagnostics import Diagnostic, TranslateError, printable
from ..core.driver_options import Parsing
from ..core.events import Emit
from ..core.limits import check_size, memory_size
from ..core.source import Source
from ..core.translation import resolve
from .plan import Plan

STDIN = Source("<stdin>")

_LAST_RESORT = -50


class Input(NamedTuple):
    source: Source
    relative: Path
    """Where it lies in the tree that a batch mirrors."""
    problem: Diagnostic | None = None
    """Why it cannot be read."""


def source_at(path: str | os.PathLike[str]) -> Source:
    return Source(printable(os.fspath(path)), Path(path))


def file_behind(source: Source) -> Path | None:
    """The path that a source is read from. The shell may have opened a file as standard input."""
    return Path("/dev/stdin") if source is STDIN else source.path


def is_batch_folder(source: Source, plan: Plan) -> bool:
    if not source.is_folder:
        return False
    assert source.path is not None
    taken_whole = plan.translations[0].reads_folder if plan.stages else None
    return not (taken_whole and taken_whole(source.path)) and not _is_claimed(source, plan)


def gather(sources: Sequence[Source], plan: Plan, scratch: Path, emit: Emit) -> list[Input]:
    """The inputs of a run. Streams are copied to `scratch`, so that they can be read again."""
    named = [source for source in sources if source.path and not is_batch_folder(source, plan)]
    parents = [os.path.dirname(os.path.abspath(source.path or "")) for source in named]
    root = os.path.commonpath(parents) if parents else ""
    inputs: list[Input] = []
    for index, source in enumerate(sources):
        if is_batch_folder(source, plan):
            inputs += _files_of(source, plan, emit, several=len(sources) > 1)
        else:
            relative = os.path.relpath(source.path, root) if source.path else source.name.strip("<>")
            inputs.append(_opened(source, Path(relative), scratch / f"input-{index}", plan))
    return inputs


def chunks_of(source: Source, marker: str | None) -> list[Source]:
    """The pieces between markers, each padded so that its line numbers are the file's."""
    if marker is None or source.is_folder or source.is_binary:
        return [source]
    chunks = []
    lines_before = 0
    for piece in source.text().split(marker):
        content = ("\n" * lines_before + piece).encode()
        chunks.append(replace(source, content=content, part=f"from line {lines_before + 1}"))
        lines_before += piece.count("\n") + marker.count("\n")
    return chunks


def _opened(source: Source, relative: Path, spool: Path | None, plan: Plan) -> Input:
    try:
        if source is STDIN:
            source = _spooled(source, sys.stdin.buffer, spool)
        elif source.content is None and source.path is not None:
            status = source.path.stat()
            if stat.S_ISREG(status.st_mode):
                if status.st_size > memory_size() and not _keeps_its_weights(source, plan):
                    check_size(status.st_size)
            elif not stat.S_ISDIR(status.st_mode):
                with source.path.open("rb") as stream:
                    source = _spooled(source, stream, spool)
    except OSError as error:
        message = f"cannot open input file '{source.name}': {error.strerror}"
        return Input(source, relative, Diagnostic(message))
    except TranslateError as error:
        return Input(source, relative, replace(error.diagnostics[0], file=source.name))
    return Input(source, relative)


def _keeps_its_weights(source: Source, plan: Plan) -> bool:
    """Whether its weights may stay in the file. The worker then checks the size of what it does load."""
    if source.is_binary and not source.artifact_version:
        return False
    if (
        not plan.translations[0].lazy_weights
        or plan.options(Parsing).split_input_file
        or plan.workers.scheduler
    ):
        return False
    readers = (reader for reader in plan.registry.readers if reader.priority >= _LAST_RESORT)
    return any(reader.lazy_weights and resolve(reader.claims)(source) for reader in readers)


def _spooled(source: Source, stream: BinaryIO, spool: Path | None) -> Source:
    if spool is None:
        raise TranslateError("expected a regular file")
    with spool.open("wb") as copy:
        while block := stream.read(1 << 20):
            check_size(copy.tell() + len(block))
            copy.write(block)
    return Source(source.name, spool)


def _files_of(folder: Source, plan: Plan, emit: Emit, *, several: bool) -> list[Input]:
    assert folder.path is not None
    suffixes = tuple(suffix for reader in plan.registry.readers for suffix in reader.suffixes)
    prefix = Path(folder.path.resolve().name if several else "")
    inputs, passed_over = [], []
    for path in _walk(folder.path, plan):
        source = source_at(path)
        if path.name.endswith(suffixes) or _is_claimed(source, plan):
            inputs.append(_opened(source, prefix / path.relative_to(folder.path), None, plan))
        else:
            passed_over.append(path.name)
    if not inputs:
        return [Input(folder, prefix, Diagnostic("the folder holds no programs", file=folder.name))]
    if passed_over:
        names = ", ".join(passed_over[:3]) + (", ..." if len(passed_over) > 3 else "")
        message = f"passed over {len(passed_over)} file(s) that are not programs: {names}"
        emit(Diagnostic(message, "note", folder.name))
    return inputs


def _walk(folder: Path, plan: Plan) -> Iterator[Path]:
    output = plan.output.resolve() if plan.output else None
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if not is_batch_folder(source_at(path), plan):
            yield path
        elif not path.is_symlink() and path.resolve() != output:
            yield from _walk(path, plan)


def _is_claimed(source: Source, plan: Plan) -> bool:
    if not (source.is_folder or (source.path and source.path.is_file())):
        return False
    try:
        readers = (reader for reader in plan.registry.readers if reader.priority >= _LAST_RESORT)
        return any(resolve(reader.claims)(source) for reader in readers)
    except Exception:
        # The worker meets the same error, and reports it against this input.
        return True
