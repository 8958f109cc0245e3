"""`--with-data`: runs the model op by op on XLA, and stores what each bundle took and gave.

A value is dropped after its last use, so memory follows what is live and not what has been computed.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stablehlo_translate import Call, Executable, TranslateError
from stablehlo_translate.ir import copy_module, element_count, entry_function, to_numpy

from ..backends.api import find_backend, leaf_types
from ..interpret import InputOptions
from ..interpret.api import branch_taken, generate_inputs, save_tensors
from .bundles import Bundle, Splitter, why_not_alone
from .tracing import Edge, Occurrence, Run


class _Known(NamedTuple):
    """A value's tensors, and whether they come from the model's own run."""

    leaves: list[NDArray[Any]]
    is_real: bool = True


def record_data(
    call: Call, splitter: Splitter, inputs: Sequence[NDArray[Any]], wanted: Mapping[Occurrence, Path]
) -> dict[str, dict[str, str]]:
    """Write the data of `wanted` into their folders. Returns the manifest's fields, by folder name."""
    recorder = _Recorder(call, splitter, wanted)
    (run,) = splitter.trace.entries.values()
    recorder.follow(run, _grouped(iter(inputs), run.arguments, is_real=True))
    recorder.generate_the_rest()
    return recorder.facts


class _Recorder:
    def __init__(self, call: Call, splitter: Splitter, wanted: Mapping[Occurrence, Path]) -> None:
        self.facts: dict[str, dict[str, str]] = {}
        self._splitter = splitter
        self._wanted = wanted
        self._seed = call.options(InputOptions).seed or 0
        self._xla = find_backend(call.registry, "xla")
        self._executables: dict[str, Executable | str] = {}
        self._values: dict[Edge, _Known] = {}
        total = len(splitter.trace.occurrences)
        self._progress = call.progress(range(total), total, "op")

    def follow(self, run: Run, arguments: Sequence[_Known | None]) -> list[_Known | None]:
        values = self._values
        values.update((edge, known) for edge, known in zip(run.arguments, arguments, strict=False) if known)
        last_use: dict[Edge, Occurrence | None] = dict.fromkeys(run.arguments)
        for occurrence in run.occurrences:
            last_use.update(dict.fromkeys(occurrence.outputs, occurrence))
            needed = occurrence.inputs if occurrence.runs else occurrence.arguments
            last_use.update((edge, occurrence) for edge in needed if edge in last_use)
        last_use.update(dict.fromkeys(run.returned))
        for occurrence in run.occurrences:
            self._execute(occurrence)
            self._look_inside(occurrence)
            for edge in (*occurrence.inputs, *occurrence.outputs):
                if last_use.get(edge) is occurrence:
                    values.pop(edge, None)
        returned = list(map(self._known, run.returned))
        for edge in (*run.arguments, *(edge for each in run.occurrences for edge in each.outputs)):
            values.pop(edge, None)
        return returned

    def generate_the_rest(self) -> None:
        for occurrence, folder in self._wanted.items():
            if folder.name not in self.facts:
                self._values.clear()
                self._execute(occurrence)
        for _ in self._progress:
            pass

    def _known(self, edge: Edge) -> _Known | None:
        if edge.site is not None and edge.site.is_constant:
            return _Known([to_numpy(edge.site.op.attributes["value"])])
        return self._values.get(edge) if leaf_types(edge.type) else _Known([])

    def _execute(self, occurrence: Occurrence) -> None:
        next(self._progress, None)
        bundle, folder = self._splitter.bundle_of(occurrence), self._wanted.get(occurrence)
        arguments = self._arguments(occurrence, bundle)
        if arguments is None:
            if folder:
                self.facts.setdefault(folder.name, {"data_note": "its shapes are dynamic"})
            return
        is_real = all(each.is_real for each in arguments)
        inputs = [leaf for each in arguments for leaf in each.leaves]
        outputs = self._run(bundle, inputs)
        if not isinstance(outputs, str):
            edges = [occurrence.outputs[position] for position in occurrence.returned]
            self._values.update(zip(edges, _grouped(iter(outputs), edges, is_real=is_real), strict=True))
        stored = self.facts.get(folder.name, {}).get("data") if folder else None
        if folder and (stored is None or (is_real and stored == "GENERATED")):
            save_tensors(folder / "inputs.npz", "arg", inputs)
            self.facts[folder.name] = {"data": "FROM_MODEL" if is_real else "GENERATED", "data_note": ""}
            if isinstance(outputs, str):
                self.facts[folder.name]["data_note"] = outputs
            else:
                save_tensors(folder / "outputs.npz", "result", outputs)

    def _arguments(self, occurrence: Occurrence, bundle: Bundle) -> list[_Known] | None:
        edges = occurrence.arguments
        known = list(map(self._known, edges))
        if all(known):
            return [each for each in known if each]
        if any(element_count(leaf) is None for edge in edges for leaf in leaf_types(edge.type)):
            return None
        arrays = generate_inputs(bundle.module, entry_function(bundle.module), self._seed)
        generated = _grouped(iter(arrays), edges, is_real=False)
        return [each or stand_in for each, stand_in in zip(known, generated, strict=True)]

    def _run(self, bundle: Bundle, inputs: list[NDArray[Any]]) -> Sequence[NDArray[Any]] | str:
        """The results, or why there are none."""
        if bundle.id not in self._executables:
            self._executables[bundle.id] = self._compile(bundle)
        executable = self._executables[bundle.id]
        try:
            return executable if isinstance(executable, str) else executable(inputs)
        except TranslateError as error:
            return error.diagnostics[0].message

    def _compile(self, bundle: Bundle) -> Executable | str:
        if reason := why_not_alone(bundle.module):
            return reason
        try:
            return self._xla.compile(copy_module(bundle.module))
        except TranslateError as error:
            return error.diagnostics[0].message

    def _look_inside(self, occurrence: Occurrence) -> None:
        """Follow the regions that the op ran: of a loop, the first iteration."""
        runs, name = occurrence.runs, occurrence.site.name
        if not runs:
            return
        inputs = list(map(self._known, occurrence.inputs))
        if name == "stablehlo.composite":
            self.follow(runs[0], [])
        elif name == "stablehlo.while":
            (goes_on,) = self.follow(runs[0], inputs)
            if goes_on and goes_on.leaves[0]:
                self.follow(runs[1], inputs)
        elif name in ("stablehlo.case", "stablehlo.if") and inputs[0]:
            self.follow(runs[branch_taken(occurrence.site.op, inputs[0].leaves[0])], [])


def _grouped(arrays: Iterator[NDArray[Any]], edges: Sequence[Edge], *, is_real: bool) -> list[_Known]:
    return [_Known([np.asarray(next(arrays)) for _ in leaf_types(edge.type)], is_real) for edge in edges]
