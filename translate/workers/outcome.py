"""How a task ended."""

import signal
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, Literal, NamedTuple, TypeVar

from ..core.events import Emit

TaskT = TypeVar("TaskT")
ResultT = TypeVar("ResultT")

TaskFunction = Callable[[TaskT, Emit], ResultT]
Isolation = Literal["none", "fork", "spawn"]


class Outcome(NamedTuple, Generic[ResultT]):
    """What came of one task of `run_tasks`: the function's result, or why there is none."""

    value: ResultT | None
    failure: str = ""
    """Why there is no result, in a phrase such as "crashed (SIGSEGV)"; empty if the function returned."""
    stderr: str = ""
    """What the worker wrote to standard error."""
    timed_out: bool = False


RunTasks = Callable[[Iterable[TaskT], Emit], Iterator[Outcome[ResultT]]]


def died(exit_code: int, stderr: str) -> Outcome[ResultT]:
    if exit_code >= 0:
        return Outcome(None, f"exited with status {exit_code}", stderr)
    if "bad_alloc" in stderr or "out of memory" in stderr.lower():
        return Outcome(None, "ran out of memory", stderr)
    if -exit_code == signal.SIGPROF:
        return Outcome(None, "got stuck in damaged bytecode", stderr)
    if -exit_code == signal.SIGKILL:
        return Outcome(None, "was killed (SIGKILL, perhaps for lack of memory)", stderr)
    names = {known.value: known.name for known in signal.Signals}
    return Outcome(None, f"crashed ({names.get(-exit_code, f'signal {-exit_code}')})", stderr)


def timed_out(seconds: float | None, stderr: str) -> Outcome[ResultT]:
    return Outcome(None, f"timed out after {seconds:g} s", stderr, timed_out=True)
