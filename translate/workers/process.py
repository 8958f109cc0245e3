"""The one kind of worker: a process that takes a task at a time, and streams its events as they happen."""

import math
import os
import select
import signal
import sys
import time
from collections import deque
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, Pipe
from typing import Any, Generic

from ..core.driver_options import Workers
from ..core.events import Event, Partial
from .log import Log
from .outcome import Outcome, ResultT, TaskFunction, TaskT, died, timed_out
from .server import flush_streams, greeting_for, import_numpy_without_threads, kill_group, serve
from .watchdog import Watchdog

_SECONDS_TO_START = 300.0
_SECONDS_TO_SHUT_DOWN = 10.0
_SECONDS_TO_UNWIND = 1.0
_TASKS_PER_POOL_WORKER = 1000
"""How many tasks a worker takes before it is replaced, which bounds what the engine's caches can hold."""
_LONGEST_WAIT = 3600.0

# Not multiprocessing's spawn, which would always run the caller's script again.
_BOOTSTRAP = f"import sys; sys.path[:] = sys.argv[2:]; from {serve.__module__} import serve_spawned as s; s()"


@dataclass
class Job(Generic[ResultT]):
    """What has been heard of one task."""

    events: deque[Event] = field(default_factory=deque)
    outcome: Outcome[ResultT] | None = None


class Worker(Generic[TaskT, ResultT]):
    """The supervisor's handle on one worker process. Call `attend` while it has a job.

    The process starts on the first task, and again after a task has killed it. It leads a process group, so
    whatever it starts stops with it, and Ctrl-C reaches only the supervisor.
    """

    def __init__(
        self,
        function: TaskFunction[TaskT, ResultT],
        limits: Workers,
        *,
        fork: bool,
        in_pool: bool = False,
        with_script: bool = False,
    ) -> None:
        self.job: Job[ResultT] | None = None
        self.deadline = math.inf
        self.pid = 0
        self._function, self._limits, self._fork, self._in_pool = function, limits, fork, in_pool
        self._with_script, self._tasks_begun = with_script, 0

    def begin(self, task: TaskT) -> Job[ResultT]:
        if self._in_pool and self._tasks_begun == _TASKS_PER_POOL_WORKER:
            close_all([self])
        self._task = task
        if self.pid:
            self._send_task()
        else:
            self._start()
        self._tasks_begun += 1
        self.job = Job()
        return self.job

    def receive(self) -> None:
        """Take one message, or the news of its death."""
        assert self.job is not None
        try:
            kind, payload = self.connection.recv()
        except (EOFError, ConnectionError):
            status = self.reap(time.monotonic() + _SECONDS_TO_UNWIND)
            self._end(died(status, self.log.take()))
            return
        if kind == "ready":
            self._send_task()
        elif kind == "result":
            self._end(Outcome(payload, stderr=self.log.take()))
        else:
            self.job.events.append(payload)
            if isinstance(payload, Partial):
                self._allow(self._seconds)

    def restart_clock_if_unheard(self) -> None:
        """For a worker that ran out of time while no one listened: it may only be waiting on a full pipe."""
        if self.job and self.deadline <= time.monotonic():
            self._allow(self._seconds)

    def expire(self) -> None:
        self.reap(0)
        self._end(timed_out(self._seconds, self.log.take()))

    def ask_to_stop(self) -> float:
        """Ask the process to stop, and return its deadline.

        An idle one exits by itself, to release its device.
        """
        if self.job:
            kill_group(self.pid, signal.SIGTERM)
        # Closing our end would not do, since workers that were forked later hold it too.
        self._send(())
        return time.monotonic() + (_SECONDS_TO_UNWIND if self.job else _SECONDS_TO_SHUT_DOWN)

    def reap(self, deadline: float) -> int:
        """Wait until it has exited or `deadline` has come, stop all that it started, and give its status."""
        pid, self.pid = self.pid, 0
        self.connection.close()
        ended, status = os.waitpid(pid, os.WNOHANG)
        try:
            while not ended and time.monotonic() < deadline:
                time.sleep(0.001)
                self.log.collect()
                ended, status = os.waitpid(pid, os.WNOHANG)
        finally:
            kill_group(pid)
            if not ended:
                os.kill(pid, signal.SIGKILL)
                status = os.waitpid(pid, 0)[1]
            self._watchdog.close()
            self.log.close()
        return os.waitstatus_to_exitcode(status)

    def _end(self, outcome: Outcome[ResultT]) -> None:
        assert self.job is not None
        self.job.outcome, self.job = outcome, None

    def _allow(self, seconds: float) -> None:
        self._seconds, self.deadline = seconds, time.monotonic() + seconds

    def _send_task(self) -> None:
        self._send((self._task,))
        self._allow(self._limits.timeout or math.inf)

    def _send(self, message: object) -> None:
        with suppress(ConnectionError):  # If it is dead, `receive` finds out.
            self.connection.send(message)

    def _start(self) -> None:
        greeting = (
            None if self._fork else greeting_for(self._function, self._limits, with_script=self._with_script)
        )
        self.connection, theirs = Pipe()
        log, their_log = os.pipe()
        self.log, self._tasks_begun = Log(log), 0
        flush_streams()
        with theirs, open(their_log, "wb"):
            self.pid = self._forked(theirs, their_log) if self._fork else self._spawned(theirs, their_log)
        self._watchdog = Watchdog(self.pid)
        if greeting:
            self._send(greeting)
        # The worker's start does not count against a task's time.
        self._allow(_SECONDS_TO_START)

    def _forked(self, theirs: "Connection[Any, Any]", log: int) -> int:
        if pid := os.fork():
            os.setpgid(pid, pid)
            return pid
        status = 1
        try:
            self.connection.close()
            os.dup2(log, 2)
            import_numpy_without_threads()
            serve(theirs, self._function, self._limits.memory_limit)
            status = 0
        except Exception:
            sys.excepthook(*sys.exc_info())
        finally:
            # Skips the engine's slow teardown, and the clean-ups that belong to the parent.
            flush_streams()
            os._exit(status)

    def _spawned(self, theirs: "Connection[Any, Any]", log: int) -> int:
        command = [sys.executable, "-c", _BOOTSTRAP, str(theirs.fileno()), *sys.path]
        os.set_inheritable(theirs.fileno(), True)
        actions = [(os.POSIX_SPAWN_DUP2, log, 2)]
        return os.posix_spawn(sys.executable, command, os.environ, file_actions=actions, setpgroup=0)


def attend(workers: Iterable[Worker[Any, Any]]) -> None:
    """Wait until one of the busy workers says something, dies or runs out of time, and record that."""
    busy = [worker for worker in workers if worker.job]
    watched = select.poll()
    for worker in busy:
        watched.register(worker.connection, select.POLLIN)
        if worker.log.is_open:
            watched.register(worker.log.pipe, select.POLLIN)
    seconds = min(worker.deadline for worker in busy) - time.monotonic()
    ready = dict(watched.poll(1000 * min(max(seconds, 0), _LONGEST_WAIT)))
    for worker in busy:
        if worker.log.pipe in ready:
            worker.log.collect()
        if worker.connection.fileno() in ready:
            worker.receive()
        elif worker.deadline <= time.monotonic():
            worker.expire()


def close_all(workers: Iterable[Worker[Any, Any]]) -> None:
    with ExitStack() as stack:
        for worker in workers:
            if worker.pid:
                stack.callback(worker.reap, worker.ask_to_stop())
