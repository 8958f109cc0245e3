"""Turns whatever a damaged file of tensors makes a library raise into a message."""

from collections.abc import Iterator
from contextlib import contextmanager

from ...core.diagnostics import Diagnostic, TranslateError
from ...core.pinned import FileChangedError


@contextmanager
def reading_tensors(file: str) -> Iterator[None]:
    try:
        yield
    except (TranslateError, MemoryError, FileChangedError):
        raise
    except Exception as error:  # zipfile, zlib and numpy raise a dozen unrelated kinds.
        problem = getattr(error, "strerror", None) or str(error) or "the file is cut short"
        raise TranslateError(Diagnostic(f"cannot read these tensors: {problem}", file=file)) from None
