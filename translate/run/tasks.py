"""A task is what one worker is given: a file, a chunk, or all the inputs of a merged run."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..core.collector import note_last_task
from ..core.diagnostics import Diagnostic, TranslateError, UsageError
from ..core.driver_options import Printing
from ..core.events import Emit
from ..core.limits import deep_recursion
from ..core.source import Program, Source
from .context_cache import ContextCache
from .merged_call import MergingCall
from .pipeline import Pipeline
from .plan import Plan
from .readers import Readers
from .reporter import Reporter
from .side_files import telling_of_side_files


class Task(NamedTuple):
    sources: Sequence[Source]
    destination: Path | None
    """Where the result is written. Without one it is sent back."""
    scratch: Path | None = None
    """A folder for temporary files. Only a merged run has one."""
    crashed: Mapping[int, Diagnostic] = {}
    """The inputs of a merged run that killed an earlier worker."""


class Finished(NamedTuple):
    produced: bool
    misused: bool = False
    data: bytes = b""
    seconds: float = 0.0


def run_task(
    plan: Plan, contexts: ContextCache | None, task: Task, emit: Emit, *, supervised: bool
) -> Finished:
    """Run the chain. Whatever goes wrong is emitted as a diagnostic."""
    started, known_warnings = time.perf_counter(), len(plan.registry.warnings)
    reporter = Reporter(plan, emit)
    pipeline = Pipeline(Readers(plan, reporter, contexts, supervised=supervised))
    try:
        # On a cluster, the supervisor cannot reach the worker's files.
        with (
            reporter.blaming(None),
            telling_of_side_files(None if plan.workers.scheduler else emit),
            deep_recursion(),
        ):
            if task.scratch is None:
                result: Program | Source | None = pipeline.chain(
                    task.sources[0], plan.stages, task.destination
                )
            else:
                if supervised:
                    note_last_task()
                result = MergingCall(plan, pipeline, task.sources, task.scratch, task.crashed).run()
            data = _write(reporter, result, task.destination)
    except TranslateError as error:
        for diagnostic in error.diagnostics:
            reporter.report(diagnostic)
        return Finished(False, isinstance(error, UsageError), seconds=time.perf_counter() - started)
    finally:
        # Hooks that are called late, in the worker, can add warnings.
        for warning in plan.registry.warnings[known_warnings:]:
            emit(warning)
    return Finished(True, data=data, seconds=time.perf_counter() - started)


def _write(reporter: Reporter, result: Program | Source | None, destination: Path | None) -> bytes:
    reporter.announce("writing the result")
    if isinstance(result, Program):
        from ..ir.formats.printer import print_module

        return print_module(result.module, reporter.options(Printing), destination)
    if result and destination and result.path == destination:
        return b""
    data = result.read() if result and result.content is None else result and result.content
    if destination is None:
        return data or b""
    destination.write_bytes(data or b"")
    return b""
