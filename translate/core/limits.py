"""Limits on inputs, well above anything real, so that a wild one is refused at once."""

import os
import resource
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .diagnostics import TranslateError

MAX_NESTING = 1000
"""The most brackets open at one point of a text. The engine's parser recurses, and overflows its stack."""

_FRAMES_PER_LEVEL = 20
_DEEP_STACK = 120 << 20
"""Linux leaves 128 MiB free below the stack."""

SMALLEST_LAZY_SOURCE = 1 << 20
SMALLEST_LAZY_WEIGHT = 1 << 15
"""The fewest bytes of a lazy weight. Keeping a smaller one from the engine costs more than it saves."""

_SECONDS_FOR_ANY_BYTECODE = 5
_SLOWEST_BYTES_PER_SECOND = 200_000


def memory_size() -> int:
    """This machine's physical memory in bytes."""
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def usable_memory() -> int:
    """The bytes that this process may use: the machine's memory, or less under `--memory-limit`."""
    limit = resource.getrlimit(resource.RLIMIT_DATA)[0]
    return memory_size() if limit == resource.RLIM_INFINITY else min(limit, memory_size())


def check_size(size: int, what: str = "the input") -> None:
    """Raise `TranslateError` if `size` bytes exceed this machine's memory. The message calls them `what`."""
    if size > memory_size():
        raise TranslateError(
            f"{what} is {size / 2**30:,.1f} GiB, past the limit, which is this machine's "
            f"memory ({memory_size() / 2**30:.1f} GiB)"
        )


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Let code recurse through `MAX_NESTING` levels. Never recurse on calls, which have no such limit."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, _FRAMES_PER_LEVEL * MAX_NESTING))
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


@contextmanager
def deep_stack() -> Iterator[None]:
    """Let this thread's stack grow, for native code that recurses on calls and regions."""
    before, highest = resource.getrlimit(resource.RLIMIT_STACK)
    with suppress(ValueError, OSError):  # Only Linux lets a running process ask for more.
        if 0 <= before < _DEEP_STACK:
            resource.setrlimit(resource.RLIMIT_STACK, (_DEEP_STACK, highest))
    try:
        yield
    finally:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_STACK, (before, highest))


@contextmanager
def bytecode_deadline(size: int) -> Iterator[None]:
    """Kill this worker if it spins, as the engine does on some damaged bytecode.

    Python cannot interrupt native code, so this leaves it to the default action of SIGPROF.
    """
    signal.setitimer(signal.ITIMER_PROF, _SECONDS_FOR_ANY_BYTECODE + size / _SLOWEST_BYTES_PER_SECOND)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


COPIES_OF_AN_INPUT = 4
"""How often an input is in memory during a run: ours, the worker's, the device's, and room to work in."""


def fits_in_memory(size: int) -> bool:
    """Whether a program whose data has this many bytes can be run whole."""
    return size * COPIES_OF_AN_INPUT <= usable_memory()
