"""One supervised worker process. It starts faster than a pool, and its events arrive as they happen."""

import os
import pickle
import signal
import sys
import tempfile
import time
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, Generic, Self

from ..diagnostics import UsageError
from ..driver_options import Workers
from ..events import Emit
from .outcome import Outcome, ResultT, TaskFunction, TaskT, died, timed_out
from .setup import (
    Terminated,
    become_worker,
    drain,
    flush_streams,
    import_numpy_without_threads,
    kill_group,
    unwind_on_sigterm,
    warm_up,
)

_SECONDS_TO_START = 300.0
_SECONDS_TO_SHUT_DOWN = 10.0
_SECONDS_TO_UNWIND = 1.0

# Not multiprocessing's spawn, which would run the caller's script again.
_BOOTSTRAP = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve_spawned as s; s()"


class Worker(Generic[TaskT, ResultT]):
    """Starts on the first task, and again after a task has killed it."""

    def __init__(self, function: TaskFunction[TaskT, ResultT], limits: Workers, *, fork: bool) -> None:
        self._function = function
        self._limits = limits
        self._fork = fork
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._pid = 0
        self._busy = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(self, task: TaskT, emit: Emit) -> Outcome[ResultT]:
        timeout = self._limits.timeout
        self._busy = True
        try:
            if not self._pid and not self._start():
                self._reap(0)
                return timed_out(_SECONDS_TO_START, drain(self._log))
            self._connection.send(task)
            deadline = None if timeout is None else time.monotonic() + timeout
            while self._connection.poll(None if deadline is None else deadline - time.monotonic()):
                is_result, payload = self._connection.recv()
                if is_result:
                    self._busy = False
                    return Outcome(payload, stderr=drain(self._log))
                try:
                    emit(payload)
                except ConnectionError as error:
                    raise _ListenerGone from error
        except _ListenerGone as gone:
            raise gone.__cause__ from None  # type: ignore[misc]
        except (EOFError, ConnectionError):
            return died(self._reap(_SECONDS_TO_UNWIND), drain(self._log))
        self._reap(0)
        return timed_out(timeout, drain(self._log))

    def close(self) -> None:
        """Let an idle worker exit by itself, so that it releases its device; stop a busy one."""
        if self._pid:
            if self._busy:
                kill_group(self._pid, signal.SIGTERM)
            self._reap(_SECONDS_TO_UNWIND if self._busy else _SECONDS_TO_SHUT_DOWN)
        self._log.close()

    def _start(self) -> bool:
        greeting = b"" if self._fork else self._pickled()
        self._connection, theirs = Pipe()
        flush_streams()
        with theirs:
            self._pid = self._forked(theirs) if self._fork else self._spawned(theirs)
        if greeting:
            self._connection.send_bytes(greeting)
        # The worker's start does not count against a task's time.
        is_ready = self._connection.poll(_SECONDS_TO_START)
        return is_ready and self._connection.recv() == "ready"

    def _pickled(self) -> bytes:
        try:
            return pickle.dumps((self._function, self._limits.memory_limit))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise UsageError(f"a worker process needs plugins that it can import: {error}") from None

    def _forked(self, theirs: "Connection[Any, Any]") -> int:
        if pid := os.fork():
            return pid
        status = 1
        try:
            self._connection.close()
            os.dup2(self._log.fileno(), 2)
            import_numpy_without_threads()
            _serve(theirs, self._function, self._limits.memory_limit)
            status = 0
        except Exception:
            sys.excepthook(*sys.exc_info())
        finally:
            # Skips the engine's slow teardown, and the clean-ups that belong to the parent.
            flush_streams()
            os._exit(status)

    def _spawned(self, theirs: "Connection[Any, Any]") -> int:
        os.set_inheritable(theirs.fileno(), True)
        command = [sys.executable, "-c", _BOOTSTRAP, str(theirs.fileno()), *sys.path]
        actions = [(os.POSIX_SPAWN_DUP2, self._log.fileno(), 2)]
        return os.posix_spawn(sys.executable, command, os.environ, file_actions=actions)

    def _reap(self, patience: float) -> int:
        pid, self._pid = self._pid, 0
        self._connection.close()
        deadline = time.monotonic() + patience
        ended, status = os.waitpid(pid, os.WNOHANG)
        try:
            while not ended and time.monotonic() < deadline:
                time.sleep(0.001)
                ended, status = os.waitpid(pid, os.WNOHANG)
        finally:
            kill_group(pid)
            if not ended:
                os.kill(pid, signal.SIGKILL)
                status = os.waitpid(pid, 0)[1]
        return os.waitstatus_to_exitcode(status)


class _ListenerGone(Exception):
    """Keeps our own closed standard output from being taken for the worker's death."""


def serve_spawned() -> None:
    connection: Connection[Any, Any] = Connection(int(sys.argv[1]))
    os.set_inheritable(connection.fileno(), False)
    _serve(connection, *pickle.loads(connection.recv_bytes()))


def _serve(
    connection: "Connection[Any, Any]", function: TaskFunction[Any, Any], memory_limit: float | None
) -> None:
    become_worker(memory_limit)
    unwind_on_sigterm()
    with suppress(Terminated):
        warm_up(function)
        connection.send("ready")
        while True:
            try:
                task = connection.recv()
            except (EOFError, ConnectionError):
                return
            result = function(task, lambda event: connection.send((False, event)))
            flush_streams()
            connection.send((True, result))
