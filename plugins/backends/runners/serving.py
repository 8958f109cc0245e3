"""Serves one runner over two pipes. Run as a script by the other Python: serving.py RUNNER IN OUT."""

from __future__ import annotations

import importlib
import json
import sys
from collections.abc import Sequence
from importlib import metadata
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray


def send(stream: IO[bytes], message: dict[str, Any], arrays: Sequence[NDArray[Any]] = ()) -> None:
    """A line of JSON, and then the arrays' bytes. A pickle would tie the two sides' versions together."""
    described = [(array.dtype.name, array.shape, array.nbytes) for array in arrays]
    stream.write(json.dumps({**message, "arrays": described}).encode() + b"\n")
    for array in arrays:
        stream.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    stream.flush()


def receive(stream: Any) -> tuple[dict[str, Any], list[NDArray[Any]]]:
    """Raises `EOFError` if the other side is gone."""
    if not (line := stream.readline()).endswith(b"\n"):
        raise EOFError
    message = json.loads(line)
    # All is read first, so that an unknown type leaves nothing in the pipe.
    described = [(name, shape, np.empty(size, np.uint8)) for name, shape, size in message.pop("arrays")]
    if any(data.size and stream.readinto(data.data) < data.size for _, _, data in described):
        raise EOFError
    return message, [data.view(_dtype(name)).reshape(shape) for name, shape, data in described]


def _dtype(name: str) -> np.dtype[Any]:
    if name not in np.sctypeDict:
        importlib.import_module("ml_dtypes")  # It teaches numpy the narrow types.
    return np.dtype(name)


def facts_of(runner: Any, variant: str) -> dict[str, str]:
    installed = {
        str(own.metadata["Name"]).lower().replace("_", "-"): own.version for own in metadata.distributions()
    }
    return {
        **runner.start(variant),
        **{name: installed[name] for name in runner.PACKAGES if name in installed},
    }


class _Server:
    def __init__(self, runner: Any) -> None:
        self._runner = runner
        self._held: dict[int, Any] = {}

    def answer(
        self, message: dict[str, Any], arrays: list[NDArray[Any]]
    ) -> tuple[Any, Sequence[NDArray[Any]]]:
        for number in message["dropped"]:
            self._held.pop(number, None)
        verb, held = message["verb"], self._held.get(message.get("on", -1))
        if verb == "start":
            return {**facts_of(self._runner, message["variant"]), "Python": sys.version.split()[0]}, ()
        if verb == "compile":
            self._held[message["into"]] = self._runner.compiled(arrays[0].tobytes(), message["settings"])
        elif held is None:
            raise RuntimeError("it was lost when the process ended")
        elif verb == "execute":
            return None, held.fetch(held.load(arrays)(), list(map(_dtype, message["dtypes"])))
        elif verb == "load":
            self._held[message["into"]] = held.load(arrays)
        elif verb == "run":
            held()
        else:
            return getattr(held, verb)(), ()
        return None, ()


def main() -> None:
    server = _Server(importlib.import_module(sys.argv[1]))
    with open(int(sys.argv[2]), "rb") as requests, open(int(sys.argv[3]), "wb") as answers:
        while requests.peek(1):
            try:
                value, arrays = server.answer(*receive(requests))
                send(answers, {"value": value}, arrays)
            except Exception as error:
                is_unusable = isinstance(error, (ConnectionError, ImportError))
                send(answers, {"error": str(error) or type(error).__name__, "is_unusable": is_unusable})


if __name__ == "__main__":
    main()
