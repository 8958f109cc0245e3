"""Runs a chain whose last translation takes all the inputs at once."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from ..core.call import FolderCall
from ..core.diagnostics import Diagnostic, TranslateError, UsageError
from ..core.events import Activity
from ..core.source import Program, Source
from ..core.translation import resolve
from .context_cache import ContextCache
from .outputs import replacing_folder
from .overwrites import why_not_replaceable
from .pipeline import Pipeline, data_as_source, load_program
from .plan import Plan

T = TypeVar("T")


class MergingCall(FolderCall):
    """The call of a run that merges all inputs.

    `crashed` has those, by index, that killed an earlier worker.
    """

    def __init__(
        self,
        plan: Plan,
        pipeline: Pipeline,
        sources: Sequence[Source],
        staging: Path,
        crashed: Mapping[int, Diagnostic],
    ) -> None:
        super().__init__(pipeline.reporter, plan.stages[-1].argument)
        self.sources, self.failures = sources, []
        self.scratch = Path(tempfile.mkdtemp(dir=staging))
        reading = Plan(plan.registry, (), {"allow_unregistered_dialect": True})
        self._read_bundle = partial(load_program, reading, contexts=ContextCache())
        self._plan, self._pipeline, self._staging, self._crashed = plan, pipeline, staging, crashed

    def run(self) -> Source | None:
        last = self._plan.last
        with self._pipeline.running(last):
            result = resolve(last.function)(self)
            return None if last.gives == "folder" else data_as_source(result, last.name)

    def each(
        self,
        function: Callable[[Program], T],
        sources: Sequence[Source] | None = None,
        *,
        takes_many: bool = True,
    ) -> list[T]:
        results: list[T] = []
        failed, reporter = len(self.failures), self._pipeline.reporter
        for index, source in enumerate(self.sources):
            if sources is not None and source not in sources:
                continue
            reporter.activity = Activity("reading", source.name, index)
            try:
                for program in self._programs(source, index, takes_many):
                    with self._pipeline.running(self._plan.last, program):
                        results.append(function(program))
            except UsageError:
                raise
            except TranslateError as error:
                located = [replace(found, file=found.file or source.name) for found in error.diagnostics]
                self.failures.append((source.name, str(TranslateError(*located))))
                for diagnostic in located:
                    self.report(diagnostic)
        reporter.activity = Activity("", "")
        reporter.announce(f"running --{self._plan.last.name}")
        if len(self.failures) > failed and not results and len(sources or self.sources) == len(self.sources):
            raise TranslateError
        return results

    def new_folder(self) -> AbstractContextManager[Path]:
        return replacing_folder(
            self.output, self._staging, partial(why_not_replaceable, self.output, self._plan.last)
        )

    def _programs(self, source: Source, index: int, takes_many: bool) -> Iterator[Program]:
        """The programs of one input, after the stages before the last."""
        if index in self._crashed:
            raise TranslateError(self._crashed[index])
        first, last, pipeline = self._plan.translations[0], self._plan.last, self._pipeline
        starts = (
            [source]
            if first.takes == "source"
            else pipeline.readers.read(
                source, as_stored=first.as_stored, lazy=first.lazy_weights, takes_many=takes_many
            )
        )
        for start in starts:
            value = pipeline.chain(start, self._plan.stages[:-1])
            yield pipeline.as_program(value, as_stored=last.as_stored, lazy=last.lazy_weights)
