"""The one object that a plugin's function receives. The framework makes it; it may gain fields."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from .diagnostics import Diagnostic, Severity, TranslateError, UsageError
from .driver_options import Parsing
from .events import Activity, Printed, Progress
from .limits import bytecode_deadline
from .options import Options
from .outputs import replacing_folder
from .registry import Registry
from .source import Program, Source
from .translation import resolve

if TYPE_CHECKING:
    from jaxlib.mlir import ir

    from .pipeline import Pipeline

T = TypeVar("T")


class Call:
    """What every translation and reader can use."""

    def __init__(self, pipeline: "Pipeline") -> None:
        self._pipeline = pipeline
        self.options: Options = pipeline.plan.options
        """`call.options(Group)` gives the values of an option group."""
        self.registry: Registry = pipeline.plan.registry
        self.output: Path | None = pipeline.plan.output
        """What `-o` names. Do not write to it: return the result."""
        self.one_of_several: bool = pipeline.plan.has_several_inputs
        """Whether the same options also serve other inputs, which must then not share a side file."""

    def report(self, diagnostic: Diagnostic | str, severity: Severity = "note") -> None:
        """Tell the user something and go on. An error makes the run fail when it ends."""
        if isinstance(diagnostic, str):
            diagnostic = Diagnostic(diagnostic, severity)
        self._pipeline.report(diagnostic)

    def suspect(self, place: Diagnostic) -> None:
        """Say where to point if the engine crashes or times out from here on. The message is the hint."""
        self._pipeline.suspect(place)

    def print(self, text: str) -> None:
        """Write a line to standard output, even when the result goes to a file."""
        self._pipeline.emit(Printed(text + "\n"))

    def progress(self, items: Iterable[T], total: int, unit: str) -> Iterator[T]:
        """Yield `items`, with a progress bar if the user is at a terminal."""
        self._pipeline.emit(Progress(0, total, unit))
        for done, item in enumerate(items, 1):
            yield item
            self._pipeline.emit(Progress(done, total, unit))


class ProgramCall(Call):
    """For `FromProgram` and `Transform`. The program is yours to change."""

    def __init__(self, pipeline: "Pipeline", program: Program) -> None:
        super().__init__(pipeline)
        self.program = program


class SourceCall(Call):
    """For readers, `ToProgram` and `FromSource`."""

    def __init__(
        self,
        pipeline: "Pipeline",
        source: Source,
        dialects: Sequence[str],
        *,
        as_stored: bool,
        takes_many: bool,
    ) -> None:
        super().__init__(pipeline)
        self.source = source
        self.as_stored = as_stored
        """Whether the program is wanted as it was stored, rather than as StableHLO."""
        self.takes_many = takes_many
        """Whether several programs are welcome."""
        self.op_names: set[str] = set()
        """The kinds of op in the module that `parse` gave last."""
        self._dialects = pipeline.dialects(dialects)

    @cached_property
    def context(self) -> "ir.Context":
        """A context with the dialects that the reader and the translations declare."""
        from .ir.context import new_context

        return new_context(self._dialects, self.options(Parsing).allow_unregistered_dialect)

    def parse(self, source: Source | None = None) -> "ir.Module":
        """Parse MLIR text or bytecode (by default `self.source`) in `self.context`, and verify it."""
        from .ir.parsing import parse_module, refuse_other_dialects
        from .ir.walking import walk

        source = source or self.source
        parsing, cache = self.options(Parsing), self._pipeline.contexts
        if cache and "context" not in vars(self) and not parsing.allow_unregistered_dialect:
            names = tuple(dialect.name for dialect in self._dialects)
            self.context = cache.context_for(source, names, lambda: self.context)
        context = self.context
        generic = [each for each in self._dialects if each.load is None and _mentions(source, each.name)]
        for dialect in generic:
            if dialect.to_generic and not source.is_binary:
                source = replace(source, content=resolve(dialect.to_generic)(source.text()).encode())
        # The engine cannot admit one unregistered dialect without all, so it admits none unless needed.
        admitted = context.allow_unregistered_dialects
        context.allow_unregistered_dialects = parsing.allow_unregistered_dialect or bool(generic)
        is_guarded = source.is_binary and self._pipeline.supervised
        try:
            with bytecode_deadline(source.size) if is_guarded else nullcontext():
                module = parse_module(source, context, explicit=parsing.no_implicit_module)
        finally:
            context.allow_unregistered_dialects = admitted
        self.op_names = {op.name for op in walk(module.operation)}
        if not parsing.allow_unregistered_dialect:
            refuse_other_dialects(module, self.op_names, {dialect.name for dialect in self._dialects})
        return module

    def read(self, source: Source | None = None) -> Program:
        """Open a source (by default `self.source`) with whichever reader claims it."""
        return self._pipeline.read_one(source or self.source, as_stored=self.as_stored)


class ProgramsCall(Call):
    """For `FromPrograms`."""

    def __init__(self, pipeline: "Pipeline", sources: Sequence[Source], scratch: Path) -> None:
        super().__init__(pipeline)
        self.sources = sources
        self._staging = scratch
        self.scratch = Path(tempfile.mkdtemp(dir=scratch))
        """An empty folder for temporary files, removed however the run ends."""
        self.failures: list[tuple[str, str]] = []
        """The name and the error of each input that `each` had to pass over."""

    def each(self, function: Callable[[Program], T], sources: Sequence[Source] | None = None) -> list[T]:
        """Apply `function` to each program of `sources` (by default all), reading one at a time.

        An input that fails is reported and passed over. If all of them fail, so does the run.
        """
        results: list[T] = []
        failed = len(self.failures)
        for index, source in enumerate(self.sources):
            if sources is not None and source not in sources:
                continue
            try:
                for program in self._pipeline.programs(source, index):
                    with self._pipeline.running(self._pipeline.plan.stages[-1], program):
                        results.append(function(program))
            except UsageError:
                raise
            except TranslateError as error:
                located = [replace(each, file=each.file or source.name) for each in error.diagnostics]
                self.failures.append((source.name, str(TranslateError(*located))))
                for diagnostic in located:
                    self._pipeline.report(diagnostic)
        self._pipeline.announce(Activity(f"running --{self._pipeline.plan.stages[-1].name}", ""))
        if len(self.failures) > failed and not results and len(sources or self.sources) == len(self.sources):
            raise TranslateError
        return results


class FolderCall(ProgramsCall):
    """For `ToFolder`."""

    output: Path

    @contextmanager
    def new_folder(self) -> Iterator[Path]:
        """An empty folder that takes the place of `-o`, whole, if the block ends without an error."""
        with replacing_folder(self.output, self._staging) as folder:
            yield folder


def _mentions(source: Source, dialect: str) -> bool:
    return source.contains(dialect.encode() + (b"\0" if source.is_binary else b"."))
