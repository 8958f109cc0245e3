"""Writes the bundles of one program after another into a folder, and their manifest."""

import json
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from stablehlo_translate import Program, ProgramsCall, TranslateError
from stablehlo_translate.ir import copy_module

from ..interpret import EntryOptions
from ..legalize import ShapeOptions, ShardingOptions, WeightOptions
from ..legalize.api import apply_shapes, drop_shardings, require_weights
from . import BundleOptions, OpFilters, SplitOptions
from .bundles import Bundle, Splitter
from .tracing import Occurrence

FORMAT_VERSION = 1


class BundleSet:
    """Pass `add` to `call.each`, then call `finish`."""

    def __init__(self, call: ProgramsCall, folder: Path, options: SplitOptions) -> None:
        self.bundles: dict[str, dict[str, Any]] = {}
        """The manifest's entries, by id."""
        self.models: list[dict[str, Any]] = []
        self._call = call
        self._folder = folder
        self._options = options
        self._copies: Counter[str] = Counter()

    def add(self, program: Program) -> None:
        """A program that fails adds nothing."""
        call, entry = self._call, self._call.options(EntryOptions).entry
        apply_shapes(program.module, call.options(ShapeOptions).shapes, entry)
        if call.options(ShardingOptions).drop_shardings:
            drop_shardings(program.module)
        if self._options.with_data or call.options(WeightOptions).missing_weights == "arguments":
            require_weights(call, program, entry)
        if self._options.with_data:
            from ..interpret.api import inputs_for

            inputs = inputs_for(call, program.module, entry, default_seed=0)
        splitter = Splitter(program.module, call.options(BundleOptions), entry)
        chosen = {each: splitter.bundle_of(each) for each in splitter.selected(call.options(OpFilters))}
        copies = self._copies.copy()
        ids = {each: self._id_of(bundle, copies) for each, bundle in chosen.items()}
        new = {id_: chosen[each] for each, id_ in reversed(ids.items()) if id_ not in self.bundles}
        try:
            modules = self._write_modules(program, new)
            data = {}
            if self._options.with_data:
                from .data import record_data

                wanted = {
                    each: self._folder / id_
                    for each, id_ in ids.items()
                    if self.bundles.get(id_, {}).get("data") != "FROM_MODEL"
                }
                data = record_data(call, splitter, inputs, wanted)
        except TranslateError:
            for id_ in new:
                shutil.rmtree(self._folder / id_, ignore_errors=True)
            raise
        self._copies = copies
        for occurrence, id_ in ids.items():
            if id_ not in self.bundles:
                named = {"id": id_, "op_name": occurrence.site.name, "module_file": modules}
                self.bundles[id_] = {**named, **new[id_].facts, "occurrences": []}
            self.bundles[id_]["occurrences"].append(_described(occurrence, program.label))
        for id_, facts in data.items():
            self.bundles[id_].update(facts)
        for name, run in splitter.trace.entries.items():
            self.models.append(
                {"name": program.label, "entry": name, "results": [e.source for e in run.returned]}
            )

    def finish(self) -> None:
        # By hand, since protobuf's JSON printer would take longer than the whole split.
        # One occurrence to a line keeps a big manifest searchable.
        encode = json.JSONEncoder(check_circular=False).encode
        failures = [{"model": name, "error": error} for name, error in self._call.failures]
        with (self._folder / "manifest.json").open("w") as manifest:
            manifest.write(f'{{"format_version": {FORMAT_VERSION},\n"bundles": [')
            for position, bundle in enumerate(self.bundles.values()):
                fields = encode({key: value for key, value in bundle.items() if key != "occurrences"})
                manifest.write(f'{"," * bool(position)}\n  {fields[:-1]}, "occurrences": [\n    ')
                # Quotes within strings are escaped, so this can only match between occurrences.
                lines = encode(bundle["occurrences"]).replace('}, {"model": ', '},\n    {"model": ')
                manifest.write(lines[1:] + "}")
            manifest.write(f'\n],\n"models": {encode(self.models)},\n"failures": {encode(failures)}}}\n')

    def _id_of(self, bundle: Bundle, copies: Counter[str]) -> str:
        if not self._options.keep_duplicates:
            return bundle.id
        copies[bundle.id] += 1
        return bundle.id if copies[bundle.id] == 1 else f"{bundle.id}-{copies[bundle.id]}"

    def _write_modules(self, program: Program, bundles: dict[str, Bundle]) -> str:
        """Returns the name that the files have."""
        is_artifact = self._options.bundle_format == "artifact"
        name = "module.mlirbc" if is_artifact else "module.mlir"
        contents: dict[str, bytes] = {}
        for id_, bundle in bundles.items():
            if bundle.id not in contents and is_artifact:
                from ..portable.api import serialize

                contents[bundle.id] = serialize(
                    self._call, replace(program, module=copy_module(bundle.module))
                )
            elif bundle.id not in contents:
                contents[bundle.id] = str(bundle.module).encode()
            (self._folder / id_).mkdir()
            (self._folder / id_ / name).write_bytes(contents[bundle.id])
        return name


def _described(occurrence: Occurrence, model: str) -> dict[str, Any]:
    site = occurrence.site
    described = {
        "model": model,
        "function": site.function,
        "op_id": site.op_id,
        "location": site.location,
        "index": occurrence.index,
        "arguments": [edge.source for edge in occurrence.arguments],
        "results": occurrence.returned,
    }
    if occurrence.parent is not None:
        described["parent"] = occurrence.parent
    if occurrence.calls:
        described["calls"] = occurrence.calls
    return described
