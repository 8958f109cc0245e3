"""Writes the bundles of one program after another into a folder, and their manifest."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stablehlo_translate.schemas.bundle_set import (
    INPUTS,
    MODULE_ARTIFACT,
    MODULE_TEXT,
    OUTPUTS,
    write_manifest,
)

from ...core.call import ProgramsCall
from ...core.diagnostics import TranslateError
from ...core.shared_options import EntryOptions
from ...core.source import Program
from ...ir import copy_module
from ...lowering import prepare, serialize
from ...program.bundles import Bundle, Division
from ...program.pieces import Piece
from ...tensors import load_tensors, save_tensors
from .samples import Occurrences, Sample, keep_chosen

if TYPE_CHECKING:
    from ...execution.spec import Reference
    from ..truth.oracle import Oracle


class BundleSet:
    """Writes the bundles of programs into a folder. Pass `add` to `call.each`, then call `finish`."""

    def __init__(
        self,
        call: ProgramsCall,
        folder: Path,
        *,
        with_data: bool = False,
        keep_duplicates: bool = False,
        as_artifacts: bool = False,
        ids: Collection[str] = (),
        occurrences: Occurrences | None = None,
    ) -> None:
        """With `ids`, only those bundles get data. With `occurrences`, the data is only `samples`."""
        self.bundles: dict[str, dict[str, Any]] = {}
        """The manifest's entries, by id."""
        self.models: list[dict[str, Any]] = []
        """The manifest's entries for the programs that were added."""
        self.samples: dict[str, list[Sample]] = defaultdict(list)
        """The inputs that were kept for each bundle, by id."""
        self._call, self.folder = call, folder
        self._with_data, self._keep_duplicates, self._as_artifacts = with_data, keep_duplicates, as_artifacts
        self._ids, self._occurrences = ids, occurrences
        self._copies: Counter[str] = Counter()

    @cached_property
    def runner(self) -> "Reference":
        """A runner on the reference backend. It keeps what it has compiled under the bundles' ids."""
        from ...execution.spec import Reference

        return Reference.of(self._call)

    def add(self, program: Program, by: str = "") -> None:
        """Split a program, and write its new bundles. A program that fails adds nothing."""
        call, entry = self._call, self._call.options(EntryOptions).entry
        prepare(call, program, needs_weights=self._with_data, lazily=True)
        inputs = []
        if self._with_data:
            # These are slow to import, and a plain --split does without them.
            from ..inputs.arguments import inputs_for
            from .recorder import Recorder

            inputs = inputs_for(call, program, entry, default_seed=0)
        division, copies = Division(program.module, call.options, by), self._copies.copy()
        chosen = dict(division.selected_bundles(call.report))
        ids = {piece: self._id_of(bundle, copies) for piece, bundle in chosen.items()}
        by_id = {id_: chosen[piece] for piece, id_ in reversed(ids.items())}
        new = {id_: bundle for id_, bundle in by_id.items() if id_ not in self.bundles}
        wanted = self._wanted(ids) if self._with_data else {}
        try:
            modules = self._write_modules(program, new)
            if wanted:
                recorder = Recorder(call, division, self.runner, wanted, self._occurrences or "first")
                recorder.record(inputs)
        except TranslateError:
            for path, _ in wanted.values():
                path.unlink(missing_ok=True)
            for id_ in new:
                shutil.rmtree(self.folder / id_, ignore_errors=True)
            raise
        self._copies = copies
        for piece, id_ in ids.items():
            if id_ not in self.bundles:
                named = {"id": id_, "op_name": division.op_name(piece), "module_file": modules}
                self.bundles[id_] = {**named, **new[id_].facts, "occurrences": []}
            self.bundles[id_]["occurrences"].append({"model": program.label, **division.described(piece)})
        for folder, samples in recorder.samples.items() if wanted else ():
            self._keep(folder, by_id[folder.name], samples, recorder.oracle_of)
        for name, body in division.graph.entries.items():
            self.models.append(
                {
                    "name": program.label,
                    "entry": name,
                    "results": list(map(division.source_of, body.returned)),
                }
            )

    def finish(self) -> None:
        """Write the manifest."""
        write_manifest(self.folder, self.bundles.values(), self.models, self._call.failures)

    def _wanted(self, ids: dict[Piece, str]) -> dict[Piece, tuple[Path, int]]:
        """The occurrences whose inputs may be kept, each with a file and its place in its bundle's list."""
        wanted, counts = {}, Counter({id_: len(entry["occurrences"]) for id_, entry in self.bundles.items()})
        for piece, id_ in ids.items():
            has_first = self.bundles.get(id_, {}).get("data") == "FROM_MODEL"
            if (id_ in self._ids or not self._ids) and not (
                has_first and self._occurrences in (None, "first")
            ):
                wanted[piece] = (self.folder / id_ / f"occurrence-{counts[id_]}.npz", counts[id_])
            counts[id_] += 1
        return wanted

    def _keep(
        self, folder: Path, bundle: Bundle, samples: list[Sample], oracle_of: Callable[[Bundle], "Oracle"]
    ) -> None:
        entry = self.bundles[folder.name]
        kept = self.samples[folder.name] = keep_chosen(
            [*self.samples[folder.name], *samples], self._occurrences or "first"
        )
        if not kept:
            entry["data_note"] = "its shapes are dynamic"
            return
        first = kept[0]
        entry.update(data="GENERATED" if first.occurrence is None else "FROM_MODEL", data_note="")
        if self._occurrences or first not in samples:
            return
        if first.occurrence is not None:
            entry["data_occurrence"] = first.occurrence
        from ...execution.boundary import argument_types

        first.path.replace(folder / INPUTS)
        (folder / OUTPUTS).unlink(missing_ok=True)
        arrays = load_tensors(folder / INPUTS, argument_types(bundle.module), "argument")
        try:
            save_tensors(folder / OUTPUTS, "result", oracle_of(bundle).results(arrays))
        except TranslateError as error:
            entry["data_note"] = error.diagnostics[0].message

    def _id_of(self, bundle: Bundle, copies: Counter[str]) -> str:
        if not self._keep_duplicates:
            return bundle.id
        copies[bundle.id] += 1
        return bundle.id if copies[bundle.id] == 1 else f"{bundle.id}-{copies[bundle.id]}"

    def _write_modules(self, program: Program, bundles: dict[str, Bundle]) -> str:
        """Write each bundle's module into its folder. Returns the name that those files have."""
        name = MODULE_ARTIFACT if self._as_artifacts else MODULE_TEXT
        contents: dict[str, bytes] = {}
        for id_, bundle in bundles.items():
            if bundle.id not in contents and self._as_artifacts:
                contents[bundle.id] = serialize(
                    self._call, replace(program, module=copy_module(bundle.module))
                )
            elif bundle.id not in contents:
                contents[bundle.id] = str(bundle.module).encode()
            (self.folder / id_).mkdir()
            (self.folder / id_ / name).write_bytes(contents[bundle.id])
        return name
