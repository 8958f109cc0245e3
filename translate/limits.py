"""Limits on inputs, well above anything real, so that a wild one is refused at once."""

import os

from .diagnostics import TranslateError

MAX_NESTING = 1000
"""Open brackets at one point of a text. The engine's parser recurses, and overflows its stack."""


def memory_size() -> int:
    """This machine's physical memory in bytes."""
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def check_size(size: int, what: str = "the input") -> None:
    """Refuse `size` bytes that could never be held in memory."""
    if size > memory_size():
        raise TranslateError(
            f"{what} is {size / 2**30:,.1f} GiB, past the limit, which is this machine's "
            f"memory ({memory_size() / 2**30:.1f} GiB)"
        )
