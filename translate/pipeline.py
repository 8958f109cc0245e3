"""Runs a chain of translations on one task. This is the part that lives in a worker."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from .call import FolderCall, ProgramCall, ProgramsCall, SourceCall
from .context_cache import ContextCache
from .contributions import Dialect, Reader
from .diagnostics import Diagnostic, TranslateError, UsageError, did_you_mean
from .driver_options import Parsing, Printing
from .events import Activity, Emit
from .options import flags_of
from .plan import Plan
from .source import Program, Source
from .translation import Translation, resolve

Stage = Translation[Any, Any]


class Task(NamedTuple):
    sources: Sequence[Source]
    destination: Path | None
    """Where the result is written. Without one it is sent back."""
    scratch: Path | None = None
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
    started = time.perf_counter()
    pipeline = Pipeline(plan, emit, task.crashed, contexts)
    pipeline.supervised = supervised
    try:
        with pipeline.blaming(None):
            data = pipeline.write(pipeline.run(task), task.destination)
    except TranslateError as error:
        for diagnostic in error.diagnostics:
            pipeline.report(diagnostic)
        return Finished(False, isinstance(error, UsageError), seconds=time.perf_counter() - started)
    finally:
        pipeline.report_plugin_warnings()
    return Finished(True, data=data, seconds=time.perf_counter() - started)


class Pipeline:
    def __init__(
        self,
        plan: Plan,
        emit: Emit,
        crashed: Mapping[int, Diagnostic] | None = None,
        contexts: ContextCache | None = None,
    ) -> None:
        self.plan = plan
        self.emit = emit
        self.contexts = contexts
        self.supervised = False
        """Whether this process is a worker, which may be killed for its input's sake."""
        self._crashed = crashed or {}
        self._activity = Activity("starting", "")
        self._known_warnings = len(plan.registry.warnings)
        self._groups_used = {group for stage in plan.stages for group in stage.options}
        self._reading = False

    def run(self, task: Task) -> Program | Source | None:
        if not self.plan.merges:
            return self.chain(task.sources[0], self.plan.stages)
        stage = self.plan.stages[-1]
        assert task.scratch is not None
        kind = FolderCall if stage.gives == "folder" else ProgramsCall
        with self.running(stage):
            result = resolve(stage.function)(kind(self, task.sources, task.scratch))
            return None if stage.gives == "folder" else _as_source(result, stage.name)

    def chain(self, value: Program | Source, stages: Sequence[Stage]) -> Program | Source:
        for stage in stages:
            if stage.takes == "source":
                source = value if isinstance(value, Source) else _program_as_source(value)
                self._activity = self._activity._replace(file=source.name)
                call = SourceCall(self, source, (), as_stored=stage.as_stored, takes_many=False)
                with self.running(stage):
                    value = _result(stage, resolve(stage.function)(call), value)
                continue
            if isinstance(value, Source):
                value = self.read_one(value, as_stored=stage.as_stored)
            with self.running(stage, value):
                value = _result(stage, resolve(stage.function)(ProgramCall(self, value)), value)
        return value

    def programs(self, source: Source, index: int) -> Iterator[Program]:
        """The programs of one input of a merged run, after the translations before the last."""
        if index in self._crashed:
            raise TranslateError(self._crashed[index])
        self._activity = Activity("reading", source.name, index)
        *before, last = self.plan.stages
        first = self.plan.stages[0]
        starts = [source] if first.takes == "source" else self.read(source, first.as_stored, True)
        for start in starts:
            value = self.chain(start, before)
            yield value if isinstance(value, Program) else self.read_one(value, as_stored=last.as_stored)

    def read_one(self, source: Source, *, as_stored: bool) -> Program:
        programs = self.read(source, as_stored, False)
        if len(programs) != 1:
            message = f"expected one program, found {len(programs)}"
            raise TranslateError(Diagnostic(message, file=source.name))
        return programs[0]

    def read(self, source: Source, as_stored: bool, takes_many: bool) -> list[Program]:
        nested, self._reading = self._reading, True
        self.announce(self._activity._replace(doing="reading", file=source.name))
        try:
            reader = self._reader_for(source)
            self._groups_used.update(reader.options)
            call = SourceCall(self, source, reader.dialects, as_stored=as_stored, takes_many=takes_many)
            with self.blaming(reader):
                programs = [
                    replace(
                        each,
                        name=each.name or source.name,
                        part=each.part or source.part,
                        form=each.form or reader.name,
                    )
                    for each in resolve(reader.read)(call)
                ]
        finally:
            self._reading = nested
        if not nested:
            for note in dict.fromkeys(note for program in programs for note in program.notes):
                self.report(Diagnostic(note, "note", source.name))
            self._report_idle_reader_flags(reader)
        return programs

    def dialects(self, of_reader: Sequence[str]) -> list[Dialect]:
        known = self.plan.registry.dialects
        names = [*of_reader, *(name for stage in self.plan.stages for name in stage.dialects)]
        if "*" in names:
            names = [*(name for name in names if name != "*"), *known]
        if not self.plan.stages or self.plan.options(Parsing).allow_unregistered_dialect:
            names += [name for name, dialect in known.items() if dialect.load]
        for name in names:
            if name not in known:
                near = did_you_mean(name, list(known))
                raise TranslateError(f"no plugin registers the declared dialect '{name}'{near}")
        return [known[name] for name in dict.fromkeys(names)]

    def write(self, result: Program | Source | None, destination: Path | None) -> bytes:
        self.announce(self._activity._replace(doing="writing the result", source=None))
        if isinstance(result, Program):
            from .ir.printing import print_module

            return print_module(result.module, self.plan.options(Printing), destination)
        data = result.read() if result and result.content is None else result and result.content
        if destination is None:
            return data or b""
        destination.write_bytes(data or b"")
        return b""

    def announce(self, activity: Activity) -> None:
        self._activity = activity
        self.emit(activity)

    def suspect(self, place: Diagnostic) -> None:
        self.emit(self._activity._replace(suspect=place))

    def report(self, diagnostic: Diagnostic) -> None:
        self.emit(replace(diagnostic, file=diagnostic.file or self._activity.file))

    def report_plugin_warnings(self) -> None:
        """Hooks that are called late, in the worker, can add warnings."""
        for warning in self.plan.registry.warnings[self._known_warnings :]:
            self.emit(warning)

    @contextmanager
    def running(self, stage: Stage, program: Program | None = None) -> Iterator[None]:
        """Run a translation's code, within its program's context."""
        file = program.name if program else self._activity.file
        self.announce(self._activity._replace(doing=f"running --{stage.name}", file=file))
        with self.blaming(stage), ExitStack() as stack:
            if program:
                from .ir.context import working_on

                stack.enter_context(working_on(program.module))
            yield

    @contextmanager
    def blaming(self, culprit: Stage | Reader | None) -> Iterator[None]:
        """Turn any exception into a message that says whose code raised it."""
        try:
            yield
        except TranslateError:
            raise
        except OSError as error:
            name = f" '{error.filename}'" if error.filename else ""
            raise TranslateError(f"{error.strerror or error}{name} while {self._activity.doing}") from error
        except MemoryError as error:
            raise TranslateError(f"ran out of memory while {self._activity.doing}") from error
        except (Exception, SystemExit) as error:
            if hasattr(error, "error_diagnostics"):
                from .ir.errors import engine_error

                raise engine_error(error) from error
            raise self._unexpected(error, culprit) from error

    def _unexpected(self, error: BaseException, culprit: Stage | Reader | None) -> TranslateError:
        import traceback

        who = self._activity.doing
        if culprit is not None:
            name = f"the reader '{culprit.name}'" if isinstance(culprit, Reader) else f"--{culprit.name}"
            who = f"{name} (from {self.plan.registry.owner(culprit)})"
        hint = "--traceback shows where"
        if self.plan.options(Parsing).traceback:
            hint = "".join(traceback.format_exception(error))
        return TranslateError(f"{who} failed: {type(error).__name__}: {error}", hint=hint)

    def _reader_for(self, source: Source) -> Reader:
        for reader in self.plan.registry.readers:
            with self.blaming(reader):
                if resolve(reader.claims)(source):
                    return reader
        raise TranslateError(Diagnostic("no reader recognises this input", file=source.name))

    def _report_idle_reader_flags(self, used: Reader) -> None:
        groups = {group for reader in self.plan.registry.readers for group in reader.options}
        for group in groups - self._groups_used:
            for flag in flags_of(group):
                if flag.keyword in self.plan.options.given:
                    message = f"--{flag.name} has no effect on this input ({used.name})"
                    self.report(Diagnostic(message, "warning"))


def _result(stage: Stage, result: object, given: Program | Source) -> Program | Source:
    if stage.gives == "data":
        return _as_source(result, given.name)
    program = given if result is None else result
    if not isinstance(program, Program):
        raise TypeError(f"expected it to return a Program, found {type(result).__name__}")
    if stage.takes == "program":
        from .ir.errors import verify

        verify(program.module, f"--{stage.name} made an invalid program")
    return replace(program, name=program.name or given.name, part=program.part or given.part)


def _as_source(data: object, name: str) -> Source:
    if not isinstance(data, bytes | str):
        raise TypeError(f"expected it to return bytes or str, found {type(data).__name__}")
    return Source(name, content=data.encode() if isinstance(data, str) else data)


def _program_as_source(program: Program) -> Source:
    from .ir.printing import to_bytecode

    return Source(program.name, content=to_bytecode(program.module), part=program.part)
