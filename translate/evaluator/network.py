"""The devices of a parallel run. Each is a thread, but only one runs at a time."""

import math
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from jaxlib.mlir import ir

from ..ir import DeviceGrid, error_at

T = TypeVar("T")


class _StoppedError(Exception):
    """Another device has failed."""


class Network:
    """Lets the devices of a grid wait for each other's values."""

    def __init__(self, grid: DeviceGrid, infeed: Sequence[Any] = ()) -> None:
        self.grid, self.infeed = grid, deque(infeed)
        self._turn = threading.Condition()
        self._mail: dict[Hashable, deque[Any]] = defaultdict(deque)
        self._waiting: dict[int, Hashable] = {}
        self._running = math.prod(grid)
        self._error: BaseException | None = None

    def run(self, program: Callable[[int], T]) -> list[T]:
        """Run `program(device)` for each device, and return their results."""
        results: dict[int, T] = {}

        def run(device: int) -> None:
            with self._turn:
                try:
                    results[device] = program(device)
                except BaseException as error:
                    self._error = self._error or error
                self._running -= 1
                self._turn.notify_all()

        threads = [
            threading.Thread(target=run, args=[device], daemon=True) for device in range(1, self._running)
        ]
        for thread in threads:
            thread.start()
        run(0)
        for thread in threads:
            thread.join()
        if self._error:
            raise self._error
        return [results[device] for device in sorted(results)]

    def send(self, channel: Hashable, value: Any) -> None:
        self._mail[channel].append(value)
        self._turn.notify_all()

    def receive(self, channel: Hashable, device: int, op: ir.Operation) -> Any:
        self._waiting[device] = channel
        while not self._mail[channel]:
            if self._error:
                raise _StoppedError
            if len(self._waiting) == self._running and not any(
                self._mail[other] for other in self._waiting.values()
            ):
                raise error_at(op, f"device {device} waits here for a value that no device sends")
            self._turn.wait()
        del self._waiting[device]
        return self._mail[channel].popleft()
