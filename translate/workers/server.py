"""The worker's own side: what it does first, and the loop in which it takes tasks."""

import os
import pickle
import resource
import signal
import sys
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

from ..core.diagnostics import UsageError
from ..core.driver_options import Workers
from ..core.limits import deep_recursion
from .outcome import TaskFunction

_UNPICKLABLE = (pickle.PicklingError, AttributeError, TypeError)
_is_importing_script = False


class Terminated(BaseException):
    """The supervisor asked this worker to stop."""


def greeting_for(function: TaskFunction[Any, Any], limits: Workers, *, with_script: bool) -> object:
    """What `serve_spawned` needs. `with_script` lets the function be one of the caller's own script."""
    if _is_importing_script:
        sys.exit("a script that runs several jobs needs an `if __name__ == '__main__':` guard")
    main = sys.modules["__main__"]
    script: dict[str, object] = {"sys_argv": sys.argv}
    if with_script and getattr(main, "__spec__", None):
        script["init_main_from_name"] = main.__spec__.name  # type: ignore[union-attr]
    elif with_script and os.path.isfile(path := getattr(main, "__file__", None) or ""):
        script["init_main_from_path"] = os.path.abspath(path)
    if len(script) > 1:
        # The worker imports the script, whose functions may then use what cannot be pickled.
        with suppress(*_UNPICKLABLE):
            return script, pickle.dumps((function, limits.memory_limit))
    from .pickling import pickle_with_code

    try:
        return script, pickle_with_code((function, limits.memory_limit))
    except _UNPICKLABLE as error:
        hint = (
            "open a device or a file inside the plugin's functions, or move the plugin to a module of its own"
        )
        message = f"a worker process needs plugins that it can import, or that can be pickled: {error}"
        raise UsageError(message, hint=hint) from None


def serve_spawned() -> None:
    from multiprocessing.spawn import prepare

    global _is_importing_script
    connection: Connection[Any, Any] = Connection(int(sys.argv[1]))
    os.set_inheritable(connection.fileno(), False)
    script, pickled = connection.recv()
    _is_importing_script = True
    prepare(script)
    _is_importing_script = False
    serve(connection, *pickle.loads(pickled))


def serve(
    connection: "Connection[Any, Any]", function: TaskFunction[Any, Any], memory_limit: float | None
) -> None:
    """Say "ready"; then send each task's events and its result. An empty tuple ends it."""
    _become_worker(memory_limit)
    with suppress(Terminated), deep_recursion():
        if hasattr(function, "warm_up"):
            function.warm_up()
        connection.send(("ready", None))
        while tasks := _next_message(connection):
            result = function(tasks[0], lambda event: connection.send(("event", event)))
            flush_streams()
            connection.send(("result", result))


def _next_message(connection: "Connection[Any, Any]") -> Any:
    with suppress(EOFError, ConnectionError):
        return connection.recv()


def _unwind(*_: object) -> None:
    raise Terminated


def _become_worker(memory_limit: float | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, _unwind)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if memory_limit:
        wanted, highest = int(memory_limit * 2**30), resource.getrlimit(resource.RLIMIT_DATA)[1]
        limit = wanted if highest == resource.RLIM_INFINITY else min(wanted, highest)
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))


def import_numpy_without_threads() -> None:
    """Import numpy before the engine does, so that its BLAS starts no idle, spinning thread on each core."""
    if "OPENBLAS_NUM_THREADS" not in os.environ:
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        import_module("numpy")
        del os.environ["OPENBLAS_NUM_THREADS"]


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()


def kill_group(pid: int, how: signal.Signals = signal.SIGKILL) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, how)
