"""Workers that take one task at a time between them, and prepare for later ones meanwhile."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Generic

from ..core.diagnostics import Diagnostic
from ..core.driver_options import Workers
from ..core.events import Emit
from .outcome import Outcome, ResultT, TaskFunction, TaskT
from .process import Job, Worker, attend, close_all


class Lanes(Generic[TaskT, ResultT]):
    """Tasks with the same key go to the same worker, which may have kept something. `close` ends all."""

    def __init__(
        self,
        function: TaskFunction[TaskT, ResultT],
        limits: Workers,
        count: int,
        key: Callable[[TaskT], Hashable],
    ) -> None:
        with_script = (limits.jobs or 1) > 1
        self._workers = [Worker(function, limits, fork=False, with_script=with_script) for _ in range(count)]
        self._key = key
        self._homes: dict[Hashable, Worker[TaskT, ResultT]] = {}
        self._prepared: dict[Hashable, Job[ResultT]] = {}

    def prepare(self, task: TaskT, *, may_start: bool, is_last: bool = False) -> None:
        """Begin a task on an idle worker, if there is one, and do not wait. Only its death counts.

        Without `may_start`, no new process is started. `is_last` spares the worker that serves by default.
        """
        for worker in self._workers:
            while worker.job and worker.connection.poll():
                worker.receive()
        idle = (own for own in self._workers[is_last:] if own.job is None and (own.pid or may_start))
        if (key := self._key(task)) not in self._homes and (chosen := next(idle, None)):
            self._homes[key], self._prepared[key] = chosen, chosen.begin(task)

    def run(self, tasks: Iterable[TaskT], emit: Emit) -> Iterator[Outcome[ResultT]]:
        for task in tasks:
            worker = self._homes.setdefault(key := self._key(task), self._workers[0])
            self._wait_for(worker)
            job = self._prepared.pop(key, None)
            if not (job and job.outcome and job.outcome.failure):
                for message in (
                    (event for event in job.events if isinstance(event, Diagnostic)) if job else ()
                ):
                    emit(message)
                job = worker.begin(task)
                self._wait_for(worker)
            for event in job.events:
                emit(event)
            assert job.outcome is not None
            yield job.outcome

    def close(self) -> None:
        close_all(self._workers)

    def _wait_for(self, wanted: Worker[TaskT, ResultT]) -> None:
        for worker in self._workers:
            worker.restart_clock_if_unheard()
        while wanted.job:
            attend(self._workers)
