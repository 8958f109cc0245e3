"""Collects the bundles to run, from models and from bundle folders."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from google.protobuf import json_format
from jaxlib.mlir import ir

from stablehlo_translate.schemas import bundle_pb2
from stablehlo_translate.schemas.bundle_set import INPUTS, is_bundle_set, read_bundles
from stablehlo_translate.schemas.report import data_files

from ...core.call import FolderCall, ProgramsCall, bundle_reader
from ...core.diagnostics import TranslateError
from ...core.report_options import IdOptions
from ...core.shared_options import InputOptions, LayerOptions, OpFilters, RangeOptions, WeightOptions
from ...core.source import Program, Source
from ...execution.runner import Runner
from ...ir import working_on
from ...program.selection import selects_stored
from ...reports import targets_of
from .bundle_set import BundleSet
from .samples import Occurrences, Sample


class Stored(NamedTuple):
    """A bundle, and the folder that holds its files."""

    entry: bundle_pb2.Bundle
    """The bundle's entry in its manifest."""
    folder: Path
    samples: Sequence[Sample] = ()
    is_fresh: bool = False
    """Whether this run made it from a model."""

    @property
    def module(self) -> Path:
        """The path of the bundle's module."""
        return self.folder / self.entry.module_file

    def copy_to(self, folder: Path) -> None:
        """Copy the bundle's files to a new folder, leaving out whatever else a user keeps beside them."""
        folder.mkdir(parents=True)
        for name in (self.entry.module_file, *data_files()):
            if (self.folder / name).exists():
                (folder / name).parent.mkdir(exist_ok=True)
                shutil.copyfile(self.folder / name, folder / name)


def gather_bundles(
    call: FolderCall,
    occurrences: Occurrences,
    *,
    with_data: bool,
    on_program: Callable[[Program], None] = lambda _: None,
) -> tuple[list[Stored], Runner | None]:
    """Collect the selected bundles from a run's inputs, which may be models or bundle sets.

    With `with_data` it also returns a runner on the reference backend. `on_program` sees each model before it
    is cut.
    """
    folders = [
        source.path
        for source in call.sources
        if source.path and source.is_folder and is_bundle_set(source.path)
    ]
    found: dict[str, Stored] = {}
    for stored in (stored for folder in folders for stored in stored_in(folder)):
        _merge(found, stored)
    bundles, options = _new_set(call, occurrences, with_data), call.options(InputOptions)
    runner = bundles.runner if with_data else None

    def add(program: Program) -> None:
        on_program(program)
        bundles.add(program)

    if models := [source for source in call.sources if source.path not in folders]:
        call.each(add, models)
        for stored in _fresh(bundles):
            _merge(found, stored)
    elif options.inputs or options.args or call.options(WeightOptions).weights:
        raise TranslateError(
            "--inputs, --args and --weights are for a model; a bundle folder has its own data"
        )
    elif call.options(LayerOptions) != LayerOptions() or call.options(RangeOptions) != RangeOptions():
        raise TranslateError("--by, --depth, --from and --to are for a model; a bundle folder is cut already")
    return _selected(call, list(found.values())), runner


def bundles_of_programs(
    call: FolderCall, programs: Iterable[Source], occurrences: Occurrences, *, with_data: bool
) -> tuple[list[Stored], Runner | None]:
    """As `gather_bundles`, for programs that a translation has made. Each is one bundle."""
    bundles = _new_set(call, occurrences, with_data)
    for program in map(bundle_reader(call), programs):
        with working_on(program.module):
            bundles.add(program, by="model")
    return _selected(call, _fresh(bundles)), bundles.runner if with_data else None


def stored_in(folder: Path) -> list[Stored]:
    """The bundles of a bundle set, each with its stored inputs."""
    return [
        Stored(entry, folder / entry.id, _stored_sample(entry, folder / entry.id / INPUTS))
        for entry in read_bundles(folder)
    ]


def _new_set(call: FolderCall, occurrences: Occurrences, with_data: bool) -> BundleSet:
    (folder := call.scratch / "bundles").mkdir(exist_ok=True)
    return BundleSet(
        call, folder, with_data=with_data, ids=call.options(IdOptions).ids, occurrences=occurrences
    )


def _fresh(bundles: BundleSet) -> list[Stored]:
    return [
        Stored(
            json_format.ParseDict(fields, bundle_pb2.Bundle()),
            bundles.folder / id_,
            bundles.samples[id_],
            True,
        )
        for id_, fields in bundles.bundles.items()
    ]


def _stored_sample(entry: bundle_pb2.Bundle, inputs: Path) -> list[Sample]:
    if not inputs.exists():
        return []
    return [Sample(inputs, entry.data_occurrence if entry.data == entry.FROM_MODEL else None)]


def _merge(found: dict[str, Stored], stored: Stored) -> None:
    if stored.entry.id in found:
        found[stored.entry.id].entry.occurrences.extend(stored.entry.occurrences)
    else:
        found[stored.entry.id] = stored


def _selected(call: FolderCall, bundles: list[Stored]) -> list[Stored]:
    ids = call.options(IdOptions).ids
    if unknown := ids - {stored.entry.id for stored in bundles}:
        raise TranslateError(f"no bundle has the id {', '.join(sorted(unknown))}")
    chosen = [
        stored for stored in bundles if (not ids or stored.entry.id in ids) and _is_selected(call, stored)
    ]
    if not chosen:
        is_filtered = bundles or call.options(OpFilters) != OpFilters()
        raise TranslateError(
            "there is no op to check" + (": none matches the filters" if is_filtered else "")
        )
    return chosen


def _is_selected(call: FolderCall, stored: Stored) -> bool:
    """Whether the selecting options keep a bundle. A fresh one was selected when it was made."""
    entry = stored.entry
    places = [[*occurrence.calls, occurrence.location] for occurrence in entry.occurrences] or [[""]]
    return stored.is_fresh or selects_stored(call.options, entry.op_name, targets_of(entry), places)


def open_bundle(call: ProgramsCall, module: Path) -> ir.Module:
    return bundle_reader(call)(Source(str(module), module)).module
