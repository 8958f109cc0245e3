"""Supervises a run: hands out tasks, and puts the results in place."""

import shutil
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

from ..core.diagnostics import Diagnostic, TranslateError
from ..core.driver_options import Parsing, Workers
from ..core.events import Differs, Emit, Event, SideFile
from ..core.source import Source
from ..workers import Isolation, Outcome, cores, run_tasks
from . import outputs
from .context_cache import ContextCache
from .inputs import Input, chunks_of
from .listener import Listener
from .plan import Plan
from .side_files import settle
from .tasks import Finished, Task, run_task


@dataclass
class Translated:
    """What became of one input."""

    input: Input
    chunks: list[Source] = field(default_factory=list)
    staged: Path | None = None
    errors: list[Diagnostic] = field(default_factory=list)
    seconds: float = 0.0
    is_produced: bool = True
    """Whether the chain ran to its end, even if it reported errors."""


class Driver:
    """One run. `emit` hears everything that the user should; `stream` takes results without `-o`."""

    def __init__(
        self, plan: Plan, isolation: Isolation, emit: Emit, stream: Callable[[Path], object]
    ) -> None:
        self.plan = plan
        self.emit = emit
        self.failed = False
        self.misused = False
        self.differs = False
        self._isolation = isolation
        self._stream = stream
        self._parsing = plan.options(Parsing)
        self._plugin_warnings: set[Diagnostic] = set()
        self._side_files: list[SideFile] = []
        """Of the input that is not delivered yet."""

    def report(self, event: Event) -> None:
        if isinstance(event, SideFile):
            self._side_files.append(event)
            return
        self.differs |= isinstance(event, Differs)
        if isinstance(event, Diagnostic):
            self.failed |= event.severity == "error"
            if self._parsing.error_diagnostics_only and event.severity != "error":
                return
            if not event.file and event.severity == "warning":
                if event in self._plugin_warnings:
                    return
                self._plugin_warnings.add(event)
        self.emit(event)

    def translate(self, inputs: Sequence[Input], scratch: Path) -> Iterator[Translated]:
        """Run the chain on each chunk of each input, and yield the inputs in order as they end."""
        results = [self._chunked(value) for value in inputs]
        pieces = [(result, chunk) for result in results for chunk in result.chunks]
        remote = self.plan.workers.scheduler is not None
        tasks = (
            Task([_packed(chunk)], None) if remote else Task([chunk], scratch / f"part-{index}")
            for index, (_, chunk) in enumerate(pieces)
        )
        listener = Listener(self.report, self._parsing, [chunk for _, chunk in pieces])
        # Chunks may share side files, so there are no more workers than inputs.
        with closing(self._run(tasks, listener.hear, len(inputs))) as outcomes:
            numbered = enumerate(outcomes)
            for result in results:
                for error in result.errors:
                    self.report(error)
                for chunk in result.chunks:
                    index, outcome = next(numbered)
                    result.errors += listener.finish(outcome, chunk)
                    self._add_part(result, _part(outcome.value, scratch / f"part-{index}"), chunk)
                    result.is_produced &= bool(outcome.value and outcome.value.produced)
                    result.seconds += outcome.value.seconds if outcome.value else 0.0
                self.misused |= listener.misused
                yield result

    def deliver(self, translated: Translated, destination: Path | None) -> None:
        """Put an input's output in place, with its side files."""
        has_output = False
        try:
            has_output = self._put(translated, destination) and translated.is_produced
        finally:
            settle(self._side_files, has_output=has_output, has_errors=bool(translated.errors))

    def undo_side_files(self) -> None:
        """For a run that was stopped before it could deliver."""
        settle(self._side_files, has_output=False, has_errors=True)

    def _put(self, translated: Translated, destination: Path | None) -> bool:
        """Returns whether the output has reached the user."""
        staged = translated.staged
        if staged is None:
            return destination is None
        if destination is None:
            self._stream(staged)
        elif outputs.is_stream(destination):
            with destination.open("ab") as stream:
                _copy(staged, stream)
        elif translated.errors:
            staged.unlink()
            return False
        else:
            outputs.publish_file(staged, destination)
        staged.unlink(missing_ok=True)
        return True

    def _add_part(self, result: Translated, part: Path, chunk: Source) -> None:
        if chunk is not result.chunks[-1]:
            with part.open("ab") as stream:
                stream.write(f"{self._parsing.output_split_marker}\n".encode())
        if self.plan.output is None:
            # At once, so that it keeps its place among what later chunks print.
            self._stream(part)
        elif result.staged is None:
            result.staged = part
            return
        else:
            with result.staged.open("ab") as stream:
                _copy(part, stream)
        part.unlink()

    def _chunked(self, input_: Input) -> Translated:
        if input_.problem:
            return Translated(input_, errors=[input_.problem])
        try:
            return Translated(input_, chunks_of(input_.source, self._parsing.split_input_file))
        except TranslateError as error:
            return Translated(input_, errors=list(error.diagnostics))

    def merge(self, inputs: Sequence[Input], scratch: Path) -> None:
        if self.plan.output and self.plan.last.gives == "data":
            outputs.check_file(self.plan.output)
        sources: list[Source] = []
        crashed: dict[int, Diagnostic] = {}
        for result in map(self._chunked, inputs):
            crashed.update(enumerate(result.errors[:1], len(sources)))
            sources += result.chunks or [result.input.source]
        blamed = sources or [Source("", content=b"")]
        listener = Listener(self.report, self._parsing, blamed, merged=True)
        part = scratch / "part"
        while True:
            (outcome,) = self._run([Task(sources, part, scratch, crashed)], listener.hear, 1)
            culprit = listener.activity.source
            if not outcome.failure or culprit is None or culprit in crashed:
                break
            # The other inputs still deserve their output: start again without this one.
            crashed[culprit] = listener.failure(outcome, sources[culprit])
        errors = listener.finish(outcome, blamed[0])
        self.misused = listener.misused
        has_output = bool(outcome.value and outcome.value.produced)
        if has_output and self.plan.last.gives == "data":
            self._put(Translated(Input(blamed[0], Path()), staged=part), self.plan.output)
        settle(self._side_files, has_output=has_output, has_errors=bool(errors))

    def _run(
        self, tasks: Iterable[Task], emit: Emit, most_jobs: int
    ) -> Generator[Outcome[Finished], None, None]:
        workers = self.plan.workers
        jobs = min(workers.jobs or cores(), most_jobs or 1)
        isolation = self._isolation
        if isolation == "none" and workers != Workers():
            isolation = "spawn"
        function = partial(
            run_task, self.plan, ContextCache() if most_jobs > 1 else None, supervised=isolation != "none"
        )
        return run_tasks(function, tasks, replace(workers, jobs=jobs), emit, isolation=isolation)


def _packed(source: Source) -> Source:
    """A source with its bytes in it, for a worker on another machine."""
    return source if source.is_folder else replace(source, content=source.read())


def _part(finished: Finished | None, path: Path) -> Path:
    if not (finished and finished.produced and path.exists()):
        path.write_bytes(finished.data if finished else b"")
    return path


def _copy(path: Path, stream: BinaryIO) -> None:
    with path.open("rb") as content:
        shutil.copyfileobj(content, stream)
