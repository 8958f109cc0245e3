"""What every worker process does first, and how its standard error is read."""

import ctypes
import os
import resource
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import IO

_PR_SET_PDEATHSIG = 1
_STDERR_LIMIT = 1 << 16


class Terminated(BaseException):
    """The supervisor asked this worker to stop."""


def become_worker(memory_limit: float | None, when_orphaned: signal.Signals = signal.SIGKILL) -> None:
    # In a group of its own, the worker and whatever it starts can be stopped together,
    # and Ctrl-C reaches only the supervisor.
    os.setpgid(0, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, when_orphaned)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if memory_limit:
        resource.setrlimit(resource.RLIMIT_DATA, (int(memory_limit * 2**30),) * 2)


def import_numpy_without_threads() -> None:
    """The engine imports numpy, whose BLAS would start a spinning thread on each core for nothing."""
    if "OPENBLAS_NUM_THREADS" not in os.environ:
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        import_module("numpy")
        del os.environ["OPENBLAS_NUM_THREADS"]


def warm_up(function: object) -> None:
    if hasattr(function, "warm_up"):
        function.warm_up()


def unwind_on_sigterm() -> None:
    def stop(*_: object) -> None:
        raise Terminated

    signal.signal(signal.SIGTERM, stop)


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()


def kill_group(pid: int, how: signal.Signals = signal.SIGKILL) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, how)


def drain(log: IO[bytes]) -> str:
    """Empty a worker's log, and return its text; of a long one, the start and the end."""
    size = os.fstat(log.fileno()).st_size
    if not size:
        return ""
    half = _STDERR_LIMIT // 2
    text = os.pread(log.fileno(), _STDERR_LIMIT, 0)
    if size > _STDERR_LIMIT:
        text = text[:half] + b"\n[...]\n" + os.pread(log.fileno(), half, size - half)
    log.truncate(0)
    log.seek(0)
    return text.decode(errors="replace")
