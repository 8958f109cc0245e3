"""Collects the bundles to check, from models and from bundle folders."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

from google.protobuf import json_format

from stablehlo_translate import Diagnostic, FolderCall, TranslateError, load
from stablehlo_translate.ir import entry_function, working_on
from stablehlo_translate.schemas import bundle_pb2, read_manifest

from ..backends.api import find_backend
from ..interpret import InputOptions
from ..interpret.api import generate_inputs, save_tensors
from ..legalize.api import is_static
from ..split import OpFilters, SplitOptions, is_bundle_set
from ..split.api import BUNDLE_ID, BundleSet, selects, why_not_alone
from . import CheckOptions
from .judging import Trial

_MODULE_FILES = ("module.mlir", "module.mlirbc")


class Stored(NamedTuple):
    """A bundle, and the folder that holds its files."""

    entry: bundle_pb2.Bundle
    folder: Path

    def trial(self) -> Trial:
        inputs, outputs = (self.folder / name for name in ("inputs.npz", "outputs.npz"))
        module = (self.folder / self.entry.module_file).read_bytes()
        return Trial(
            module,
            inputs if inputs.exists() else None,
            outputs if outputs.exists() else None,
            self.entry.data_note,
        )


def gather_bundles(call: FolderCall, *, with_data: bool) -> list[Stored]:
    folders = [
        each.path for each in call.sources if each.path and each.is_folder and is_bundle_set(each.path)
    ]
    found: dict[str, Stored] = {}
    for stored in (each for folder in folders for each in read_bundles(folder)):
        _merge(found, stored)
    if models := [each for each in call.sources if each.path not in folders]:
        folder = call.scratch / "bundles"
        folder.mkdir()
        bundles = BundleSet(call, folder, SplitOptions(with_data=with_data))
        call.each(bundles.add, models)
        for id_, entry in bundles.bundles.items():
            _merge(found, Stored(json_format.ParseDict(entry, bundle_pb2.Bundle()), folder / id_))
    elif call.options(InputOptions).inputs or call.options(InputOptions).args:
        raise TranslateError("--inputs and --args are for a model; a bundle folder has its own data")
    chosen = _selected(call, list(found.values()))
    if not with_data:
        return chosen
    return [_with_data(call, each) for each in call.progress(chosen, len(chosen), "op")]


def read_bundles(folder: Path) -> list[Stored]:
    bundles = [Stored(entry, folder / entry.id) for entry in read_manifest(folder).bundles]
    for entry, place in bundles:
        # An id becomes a path, so it must be one of ours.
        if not re.fullmatch(BUNDLE_ID, entry.id) or entry.module_file not in _MODULE_FILES:
            raise TranslateError(
                Diagnostic(f"'{entry.id}' is not a bundle", file=str(folder / "manifest.json"))
            )
        if not (place / entry.module_file).is_file():
            raise TranslateError(
                Diagnostic("the manifest lists it, but it is missing", file=str(place / entry.module_file))
            )
    return bundles


def _merge(found: dict[str, Stored], stored: Stored) -> None:
    if stored.entry.id in found:
        found[stored.entry.id].entry.occurrences.extend(stored.entry.occurrences)
    else:
        found[stored.entry.id] = stored


def _selected(call: FolderCall, bundles: list[Stored]) -> list[Stored]:
    ids = {id_.strip() for each in call.options(CheckOptions).id for id_ in each.split(",")}
    if unknown := ids - {each.entry.id for each in bundles}:
        raise TranslateError(f"no bundle has the id {', '.join(sorted(unknown))}")
    chosen = [
        each
        for each in bundles
        if (not ids or each.entry.id in ids)
        and selects(
            call.options(OpFilters),
            each.entry.op_name,
            (
                place
                for occurrence in each.entry.occurrences
                for place in (occurrence.location, *occurrence.calls)
            ),
        )
    ]
    if not chosen:
        raise TranslateError(
            "there is no op to check"
            + ": none matches the filters" * bool(bundles or call.options(OpFilters) != OpFilters())
        )
    return chosen


def _with_data(call: FolderCall, stored: Stored) -> Stored:
    """A bundle that was split without data gets generated inputs, and XLA's results for them."""
    entry = stored.entry
    if entry.data != bundle_pb2.Bundle.NONE or entry.data_note or (stored.folder / "inputs.npz").exists():
        return stored
    folder = Path(shutil.copytree(stored.folder, call.scratch / "generated" / entry.id))
    try:
        module = load(
            folder / entry.module_file, registry=call.registry, allow_unregistered_dialect=True
        ).module
        with working_on(module):
            if not is_static(entry_function(module)):
                raise TranslateError("its shapes are dynamic; split the model with --shapes")
            inputs = generate_inputs(module, entry_function(module), call.options(InputOptions).seed or 0)
            save_tensors(folder / "inputs.npz", "arg", inputs)
            entry.data = bundle_pb2.Bundle.GENERATED
            if reason := why_not_alone(module):
                raise TranslateError(reason)
        save_tensors(
            folder / "outputs.npz", "result", find_backend(call.registry, "xla").compile(module)(inputs)
        )
    except TranslateError as error:
        entry.data_note = error.diagnostics[0].message
    return Stored(entry, folder)
