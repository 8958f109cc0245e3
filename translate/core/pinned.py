"""Files that are read bit by bit over a whole run, and so must stay the same files."""

import io
import os
from dataclasses import dataclass
from typing import Any, BinaryIO

from .source import Source


class FileChangedError(OSError):
    """No `TranslateError`, since code that does without an op's data on such an error must not go on."""


@dataclass(frozen=True)
class _PinnedSource(Source):
    version: tuple[int, ...] = ()

    def open(self) -> BinaryIO:
        if self.content is not None:
            return super().open()
        try:
            return io.BufferedReader(_CheckedFile(self))
        except FileNotFoundError:
            raise FileChangedError(f"'{self.name}' was removed") from None


class _CheckedFile(io.FileIO):
    def __init__(self, source: _PinnedSource) -> None:
        super().__init__(source.path or "")
        self._source = source

    def readinto(self, buffer: Any, /) -> int | None:
        count = super().readinto(buffer)
        self._check()
        return count

    def readall(self) -> bytes:
        content = super().readall()
        self._check()
        return content

    def _check(self) -> None:
        if _version_of(os.fstat(self.fileno())) != self._source.version:
            raise FileChangedError(f"'{self._source.name}' was changed or replaced")


def pinned(source: Source) -> Source:
    """A source whose every read raises `FileChangedError` once its file is no longer what it is now."""
    if (
        isinstance(source, _PinnedSource)
        or source.content is not None
        or not (source.path and source.path.is_file())
    ):
        return source
    return _PinnedSource(
        source.name, source.path, None, source.part, source.is_dump, _version_of(source.path.stat())
    )


def _version_of(status: os.stat_result) -> tuple[int, ...]:
    # A tool that copies a file can keep its size and its time of modification, but never its ctime.
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
