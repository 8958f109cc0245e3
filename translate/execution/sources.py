"""Other sources of true values than the reference. They may abort, so they run in a worker."""

import io
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from ..core.call import Call
from ..core.contributions import FRONT_END_DIALECTS
from ..core.diagnostics import TranslateError
from ..core.driver_options import Workers
from ..core.events import Emit
from ..core.registry import Registry
from ..core.shared_options import BackendOptions, BackendSettings
from ..ir import entry_function
from ..ir.context import new_context
from ..tensors.dtypes import Arrays
from ..workers import open_workers
from ..workers.outcome import RunTasks
from .backends import SPEC, find_backend
from .devices import run_on_devices
from .interpreter_steps import interpreter_steps
from .spec import UNOPTIMIZED

_QUICK_STEPS, _MOST_STEPS = 300_000, 20_000_000
"""The interpreter is asked first up to the one, and up to the other if XLA does not settle the matter."""
_TIMEOUT = 300.0


class OtherSource(NamedTuple):
    title: str
    backend: str
    settings: BackendSettings = BackendSettings()
    is_a_compiler: bool = False
    """Whether it may share a fault with the backend under test, so that its word is not the last."""


_EVALUATOR = OtherSource("the evaluator", SPEC)
_INTERPRETER = OtherSource("StableHLO's interpreter", "reference")
_XLA = OtherSource("unoptimized XLA", "xla", UNOPTIMIZED, is_a_compiler=True)
_Task = tuple[OtherSource, bytes, Arrays, int]


class OtherSources(ExitStack):
    """Use it in a `with` block. The worker starts only when a source is first run."""

    def __init__(self, call: Call) -> None:
        super().__init__()
        self._call = call

    def for_module(self, module: ir.Module, *, only_quick: bool = False) -> Iterator[OtherSource]:
        """The sources to ask about a module, in order. Neither party to the question is among them."""
        options, steps = self._call.options(BackendOptions), interpreter_steps(module, entry_function(module))
        parties = {name.partition(":")[0] for name in (options.chosen, options.reference or SPEC)}
        in_order = [_EVALUATOR, _INTERPRETER if steps <= _QUICK_STEPS else None]
        in_order += (
            [] if only_quick else [_XLA, _INTERPRETER if _QUICK_STEPS < steps <= _MOST_STEPS else None]
        )
        for source in filter(None, in_order):
            if source.backend in self._call.registry.backends and (
                source is _XLA or source.backend not in parties
            ):
                yield source

    def results(
        self, source: OtherSource, module: ir.Module, arrays: Arrays, devices: int = 0
    ) -> list[NDArray[Any]] | None:
        """What a source gives; None if it cannot run the module."""
        module.operation.write_bytecode(stream := io.BytesIO())
        (outcome,) = self._run([(source, stream.getvalue(), arrays, devices)], lambda _: None)
        return outcome.value

    @cached_property
    def _run(self) -> RunTasks[_Task, list[NDArray[Any]] | None]:
        workers = Workers(timeout=_TIMEOUT, memory_limit=self._call.options(Workers).memory_limit)
        return self.enter_context(open_workers(partial(_results, self._call.registry), workers))


def _results(registry: Registry, task: _Task, _: Emit) -> list[NDArray[Any]] | None:
    source, bytecode, arrays, devices = task
    context = new_context([registry.dialects[name] for name in FRONT_END_DIALECTS], allow_unregistered=True)
    try:
        backend = find_backend(registry, source.backend, source.settings)
        executable = backend.compile(ir.Module.parse(bytecode, context))
        return list(map(np.array, run_on_devices(executable, arrays, devices)))
    except (TranslateError, ir.MLIRError):
        return None
