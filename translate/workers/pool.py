"""Several local workers, through Pebble, whose pool survives a worker that dies or hangs."""

import multiprocessing
import os
import signal
import sys
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import pebble

from ..diagnostics import TranslateError
from ..driver_options import Workers
from ..events import Emit, Event
from .outcome import Outcome, ResultT, TaskFunction, TaskT, ahead, died, timed_out
from .setup import become_worker, drain, flush_streams, import_numpy_without_threads, kill_group, warm_up

_TASKS_PER_WORKER = 1000
"""Then it is replaced, which bounds what the engine's caches can hold."""
_PARCELS_PER_WORKER = 32
_LARGEST_PARCEL = 8

_Done = tuple[Outcome[Any], list[Event]]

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
    jobs, remaining = workers.jobs or 1, iter(tasks)
    first = (
        list(islice(remaining, jobs * _PARCELS_PER_WORKER * _LARGEST_PARCEL)) if not workers.timeout else []
    )
    # Sending a task costs as much as a small one does, so many go in parcels, unless each is timed.
    size = max(1, len(first) // (jobs * _PARCELS_PER_WORKER))
    remaining = chain(first, remaining)
    pebble.CONSTS.sleep_unit = 0.01
    flush_streams()
    with tempfile.TemporaryDirectory(prefix="translate-") as logs:
        pool = pebble.ProcessPool(
            max_workers=jobs,
            max_tasks=_TASKS_PER_WORKER // size,
            initializer=_initialize,
            initargs=(function, workers.memory_limit, fork),
            context=multiprocessing.get_context("fork" if fork else "spawn"),
        )
        numbers = count()

        def send(parcel: list[TaskT]) -> tuple[list[TaskT], int, Future[list[_Done]]]:
            number = next(numbers)
            return parcel, number, pool.schedule(_run, (parcel, f"{logs}/{number}"), timeout=workers.timeout)

        def receive(parcel: list[TaskT], number: int, future: Future[list[_Done]]) -> list[_Done]:
            try:
                return future.result()
            except TimeoutError:
                return [(timed_out(workers.timeout, _last_words(logs, number)), [])]
            except BrokenProcessPool as error:
                raise TranslateError(
                    f"the workers cannot start: {error}", hint="--jobs=1 shows why"
                ) from None
            except pebble.ProcessExpired as error:
                words = _last_words(logs, number)
                if len(parcel) == 1:
                    return [(died(error.exitcode, words), [])]
            # One of them killed the worker: find out which.
            return [done for sent in [send([task]) for task in parcel] for done in receive(*sent)]

        try:
            parcels = iter(lambda: list(islice(remaining, size)), [])
            for sent in ahead(map(send, parcels), 2 * jobs * _PARCELS_PER_WORKER):
                for outcome, events in receive(*sent):
                    for event in events:
                        emit(event)
                    yield outcome
        finally:
            pool.stop()  # type: ignore[no-untyped-call]
            pool.join()
            _last_words(logs, "*")


def _last_words(logs: str, number: int | str) -> str:
    """What a dead worker wrote to standard error. Whatever it started is stopped too."""
    words = ""
    for path in Path(logs).glob(f"{number}.*"):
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
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # Pebble would log a stop that arrives just now. Each task gets a log of its own.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    if forked:
        import_numpy_without_threads()
    warm_up(function)
    signal.signal(signal.SIGTERM, _exit_cleanly)


def _exit_cleanly(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit(0)


def _run(parcel: list[object], log_stem: str) -> list[_Done]:
    # Pebble stops workers with SIGTERM: a busy one must die at once, an idle one exit cleanly.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    done = []
    path = Path(f"{log_stem}.{os.getpid()}")
    with path.open("w+b", buffering=0) as log:
        os.dup2(log.fileno(), 2)
        for task in parcel:
            events: list[Event] = []
            value = _function(task, events.append)
            flush_streams()
            done.append((Outcome(value, stderr=drain(log)), events))
    path.unlink()
    signal.signal(signal.SIGTERM, _exit_cleanly)
    return done
