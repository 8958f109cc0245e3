"""Several local workers, through Pebble, whose pool survives a worker that dies or hangs."""

import multiprocessing
import os
import signal
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pebble

from ..driver_options import Workers
from ..events import Emit, Event
from .outcome import Outcome, ResultT, TaskFunction, TaskT, ahead, died, timed_out
from .setup import become_worker, drain, flush_streams, import_numpy_without_threads, kill_group, warm_up

_TASKS_PER_WORKER = 1000
"""Then it is replaced, which bounds what the engine's caches can hold."""
_TASKS_AHEAD_PER_WORKER = 64

# Pebble hands state to a worker only through its initializer.
_function: TaskFunction[Any, Any]


def run_in_pool(
    function: TaskFunction[TaskT, ResultT],
    tasks: Iterable[TaskT],
    workers: Workers,
    emit: Emit,
    *,
    fork: bool,
) -> Iterator[Outcome[ResultT]]:
    jobs = workers.jobs or 1
    pebble.CONSTS.sleep_unit = 0.01
    flush_streams()
    with tempfile.TemporaryDirectory(prefix="translate-") as logs:
        pool = pebble.ProcessPool(
            max_workers=jobs,
            max_tasks=_TASKS_PER_WORKER,
            initializer=_initialize,
            initargs=(function, workers.memory_limit, fork),
            context=multiprocessing.get_context("fork" if fork else "spawn"),
        )
        try:
            futures = (
                (index, pool.schedule(_run, (task, f"{logs}/{index}"), timeout=workers.timeout))
                for index, task in enumerate(tasks)
            )
            for index, future in ahead(futures, jobs * _TASKS_AHEAD_PER_WORKER):
                try:
                    outcome, events = future.result()
                except TimeoutError:
                    outcome, events = timed_out(workers.timeout, _last_words(logs, index)), []
                except pebble.ProcessExpired as error:
                    outcome, events = died(error.exitcode, _last_words(logs, index)), []
                for event in events:
                    emit(event)
                yield outcome
        finally:
            pool.stop()  # type: ignore[no-untyped-call]
            pool.join()
            _last_words(logs, "*")


def _last_words(logs: str, index: int | str) -> str:
    """What a dead worker wrote to standard error. Whatever it started is stopped too."""
    words = ""
    for path in Path(logs).glob(f"{index}.*"):
        kill_group(int(path.suffix[1:]))
        with path.open("r+b") as log:
            words = drain(log)
        path.unlink()
    return words


def _initialize(function: TaskFunction[Any, Any], memory_limit: float | None, forked: bool) -> None:
    global _function
    _function = function
    # The thread that started us ends with the pool, and to Linux we are orphans from then on.
    become_worker(memory_limit, signal.SIGTERM)
    signal.signal(signal.SIGTERM, _exit_cleanly)
    if forked:
        import_numpy_without_threads()
    warm_up(function)


def _exit_cleanly(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit(0)


def _run(task: object, log_stem: str) -> tuple[Outcome[Any], list[Event]]:
    # Pebble stops workers with SIGTERM: a busy one must die at once, an idle one exit cleanly.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    events: list[Event] = []
    path = Path(f"{log_stem}.{os.getpid()}")
    with path.open("w+b", buffering=0) as log:
        os.dup2(log.fileno(), 2)
        value = _function(task, events.append)
        flush_streams()
        outcome = Outcome(value, stderr=drain(log))
    path.unlink()
    signal.signal(signal.SIGTERM, _exit_cleanly)
    return outcome, events
