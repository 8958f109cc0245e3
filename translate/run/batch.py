"""Batches: many inputs, each with an output of its own in a mirrored tree."""

import hashlib
import json
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from stablehlo_translate.schemas.summaries import batch_summary

from ..core.diagnostics import Diagnostic, TranslateError, UsageError
from ..core.driver_options import Batching
from ..core.events import Progress
from ..core.source import Source
from ..core.versions import package_versions
from . import outputs
from .driver import Driver, Translated
from .inputs import STDIN, Input, file_behind
from .journal import Journal
from .plan import Plan
from .side_files import write_file


def run_batch(driver: Driver, inputs: Sequence[Input], scratch: Path, *, is_batch: bool) -> None:
    plan, output = driver.plan, driver.plan.output
    batching = plan.options(Batching)
    folder = output if output and (is_batch or plan.output_is_folder) else None
    if folder and outputs.is_stream(folder):
        folder = None
    if batching.summary:
        outputs.check_file(batching.summary)
    if batching.skip_up_to_date and folder is None:
        raise UsageError("--skip-up-to-date needs a batch and its folder: -o DIR")
    if is_batch and output is None and plan.suffix in (".mlirbc", ".pb"):
        raise UsageError("several inputs need a folder for their outputs: name it with -o DIR")
    destinations = _mirror(inputs, folder, plan) if folder else [output] * len(inputs)

    with Journal(folder, plan, keep=batching.skip_up_to_date) as journal:
        records = [_record(input_, where) for input_, where in zip(inputs, destinations, strict=True)]
        pending = []
        for input_, where, record in zip(inputs, destinations, records, strict=True):
            if where and batching.skip_up_to_date and _is_current(record, where, journal):
                record.update(status="skipped", output_sha256=_hash_file(where))
            else:
                pending.append((input_, where, record))
        driver.report(Progress(0, len(pending), "file"))
        results = driver.translate([change for change, _, _ in pending], scratch)
        for done, (translated, (_, where, record)) in enumerate(zip(results, pending, strict=True), 1):
            _deliver(driver, translated, where, record)
            if folder and where and not translated.errors:
                journal.add(where, record["input_sha256"], record["output_sha256"])
            driver.report(Progress(done, len(pending), "file"))

    statuses = [record["status"] for record in records]
    if is_batch and (folder or "failed" in statuses):
        counts = (f"{statuses.count(status)} {status}" for status in ("written", "skipped", "failed"))
        driver.report(Diagnostic(", ".join(counts), "note"))
    if batching.summary:
        summary = batch_summary(package_versions(), plan.names, plan.options.given, records)
        write_file(batching.summary, summary.encode())


def _mirror(inputs: Sequence[Input], folder: Path, plan: Plan) -> list[Path | None]:
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"several inputs need a folder for their outputs, but '{folder}' is a file")
    real_folder = cache(os.path.realpath)

    def real(path: Path) -> str:
        parent, name = os.path.split(path)
        return os.path.realpath(path) if path.is_symlink() else os.path.join(real_folder(parent), name)

    read = {real(value.source.path) for value in inputs if value.source.path}
    if any(value.source.name == STDIN.name for value in inputs):
        read.add(os.path.realpath(file_behind(STDIN) or ""))
    read.update(map(real, plan.options.files("read")))
    taken: dict[str, Input] = {}
    destinations: list[Path | None] = []
    for value in inputs:
        destination = folder / (os.path.splitext(value.relative)[0] + plan.suffix)
        resolved = real(destination)
        if resolved in taken:
            names = f"'{taken[resolved].source.name}' and '{value.source.name}'"
            raise UsageError(f"{names} would both be written to '{destination}'")
        if resolved in read:
            raise UsageError(f"the output '{destination}' would overwrite an input")
        taken[resolved] = value
        destinations.append(destination)
    return destinations


def _record(input_: Input, destination: Path | None) -> dict[str, Any]:
    return {
        "input": input_.source.name,
        "output": destination and str(destination),
        "status": "failed",
        "input_sha256": None if input_.problem else _hash_source(input_.source),
        "output_sha256": None,
        "seconds": 0.0,
        "error": None,
    }


def _is_current(record: dict[str, Any], destination: Path, journal: Journal) -> bool:
    return destination.is_file() and journal.has(destination, record["input_sha256"], _hash_file(destination))


def _deliver(
    driver: Driver, translated: Translated, destination: Path | None, record: dict[str, Any]
) -> None:
    try:
        if destination and not translated.errors:
            destination.parent.mkdir(parents=True, exist_ok=True)
        driver.deliver(translated, destination)
    except BrokenPipeError:
        raise
    except OSError as error:
        message = f"cannot write '{destination}': {error.strerror}"
        translated.errors.append(Diagnostic(message, file=translated.input.source.name))
        driver.report(translated.errors[-1])
    record["seconds"] = round(translated.seconds, 4)
    if translated.errors:
        record["error"] = str(TranslateError(*translated.errors))
    else:
        record["status"] = "written"
        if destination and destination.is_file():
            record["output_sha256"] = _hash_file(destination)


def _hash_file(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _hash_source(source: Source) -> str | None:
    if source.content is not None or source.path is None:
        return hashlib.sha256(source.read()).hexdigest()
    try:
        if not source.is_folder:
            return _hash_file(source.path)
        files = sorted(path for path in source.path.rglob("*") if path.is_file())
        listing = [(str(path.relative_to(source.path)), _hash_file(path)) for path in files]
    except OSError:
        # The worker fails on it too, and says why.
        return None
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()
