"""Times the warm runs of a compiled program. This runs in a worker."""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ..core.collector import paused_collector
from ..core.contributions import DeviceExecutable, Executable
from ..tensors.dtypes import Arrays

_FEWEST_RUNS, _MOST_RUNS = 3, 2000
_LONG_RUN = 0.25
"""Seconds. In a run longer than this, cold caches do not show."""


class Timing(NamedTuple):
    """What one round of a timed trial measured."""

    run_seconds: list[float]
    """The time of each warm run."""
    has_transfers: bool
    """Whether each run took its arguments from the host, and gave its results back."""
    compile_seconds: float | None = None
    """The time that compiling took; None if the executable was kept from an earlier trial."""


def time_runs(executable: Executable, arrays: Arrays, seconds: float, *, has_run: bool) -> Timing:
    """Time an executable: one run to warm up, and then at least one more, until those take `seconds`."""
    load = executable.load if isinstance(executable, DeviceExecutable) else None
    run = load(arrays) if load else partial(executable, arrays)
    with paused_collector():
        first = _once(run)
        times = [first] if has_run and first > _LONG_RUN else [_once(run)]
        spent = times[0]
        # The median of three survives one stall.
        while len(times) < _MOST_RUNS and (
            spent < seconds or (len(times) < _FEWEST_RUNS and spent < _LONG_RUN)
        ):
            times.append(_once(run))
            spent += times[-1]
    return Timing(times, load is None)


def _once(run: Callable[[], object]) -> float:
    started = time.perf_counter()
    run()
    return time.perf_counter() - started
