"""Pauses Python's cycle collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_is_last_task = False


def note_last_task() -> None:
    """Say that this process ends after its task, so that a paused collector need never catch up."""
    global _is_last_task
    _is_last_task = True


@contextmanager
def paused_collector() -> Iterator[None]:
    """Turn Python's garbage collector off within a `with` block.

    Reading a big module makes many objects and no garbage, and the collector would scan them over and over.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled and not _is_last_task:
            gc.enable()
