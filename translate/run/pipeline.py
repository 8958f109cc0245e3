"""Passes one input through a chain of stages."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.call import Call, ProgramCall
from ..core.diagnostics import Diagnostic, TranslateError, UsageError
from ..core.events import Event, SideFile
from ..core.limits import deep_recursion
from ..core.source import Program, Source
from ..core.translation import Translation, resolve
from .context_cache import ContextCache
from .plan import Plan, Stage
from .readers import ParsingCall, Readers
from .reporter import Reporter
from .side_files import settle, telling_of_side_files
from .source_lines import with_excerpt


class Pipeline:
    def __init__(self, readers: Readers) -> None:
        self.readers, self.reporter = readers, readers.reporter

    def chain(
        self, value: Program | Source, stages: Sequence[Stage], destination: Path | None = None
    ) -> Program | Source:
        """Pass a value through the stages. If the last gives blocks, they go straight to `destination`."""
        for number, (translation, argument) in enumerate(stages, 1):
            call: Call
            as_stored, lazy = translation.as_stored, translation.lazy_weights
            if translation.takes == "source":
                source = value if isinstance(value, Source) else _program_as_source(value)
                call = ParsingCall(self.readers, source, (), argument, as_stored=as_stored, lazy=lazy)
            else:
                value = self.as_program(value, as_stored=as_stored, lazy=lazy)
                call = ProgramCall(self.reporter, argument, value)
            with self.running(translation, value):
                result = resolve(translation.function)(call)
                value = _result(translation, result, value, destination if number == len(stages) else None)
        return value

    def as_program(self, value: Program | Source, *, as_stored: bool, lazy: bool = False) -> Program:
        """A value as a program, read first if it is a source. Unless `lazy`, its weights are loaded."""
        if isinstance(value, Source):
            return self.readers.read_one(value, as_stored=as_stored, lazy=lazy)
        if not lazy:
            from ..ir import load_weights

            load_weights(value.module)
        return value

    @contextmanager
    def running(
        self, translation: Translation[Any, Any], subject: Program | Source | None = None
    ) -> Iterator[None]:
        """Run a translation's code, within its program's context."""
        self.reporter.announce(f"running --{translation.name}", subject.name if subject else None)
        with self.reporter.blaming(translation), ExitStack() as stack:
            if isinstance(subject, Program) and translation.takes != "source":
                from ..ir import working_on

                stack.enter_context(working_on(subject.module))
            yield


def _result(
    translation: Translation[Any, Any], result: object, given: Program | Source, destination: Path | None
) -> Program | Source:
    if translation.gives == "data":
        return data_as_source(result, given.name, destination)
    program = given if result is None else result
    if not isinstance(program, Program):
        raise TypeError(f"expected it to return a Program, found {type(result).__name__}")
    if translation.takes == "program":
        from ..ir import verify

        verify(program.module, f"--{translation.name} made an invalid program")
    return replace(program, name=program.name or given.name, part=program.part or given.part)


def data_as_source(data: object, name: str, destination: Path | None = None) -> Source:
    if isinstance(data, Iterator):
        if destination is None:
            return Source(name, content=b"".join(data))
        with destination.open("wb") as stream:
            stream.writelines(data)
        return Source(name, destination)
    if not isinstance(data, bytes | str):
        raise TypeError(f"expected it to return bytes or str, found {type(data).__name__}")
    return Source(name, content=data.encode() if isinstance(data, str) else data)


def _program_as_source(program: Program) -> Source:
    from ..ir import load_weights, to_bytecode

    load_weights(program.module)
    return Source(program.name, content=to_bytecode(program.module), part=program.part)


def load_program(plan: Plan, start: Source, contexts: ContextCache | None = None) -> Program:
    """Read a source in this process, and run a chain that gives a program."""
    events: list[Event] = []
    reporter = Reporter(plan, events.append)
    pipeline = Pipeline(Readers(plan, reporter, contexts))
    has_failed = True
    try:
        with reporter.blaming(None), telling_of_side_files(events.append), deep_recursion():
            program = pipeline.as_program(pipeline.chain(start, plan.stages), as_stored=False)
        has_failed = any(isinstance(event, Diagnostic) and event.severity == "error" for event in events)
    except UsageError:
        raise
    except TranslateError as error:
        for diagnostic in error.diagnostics:
            reporter.report(diagnostic)
        raise _failure(events, start) from error.__cause__
    finally:
        side_files = [event for event in events if isinstance(event, SideFile)]
        settle(side_files, has_output=not has_failed, has_errors=has_failed)
    if has_failed:
        raise _failure(events, start)
    return program


def _failure(events: Sequence[Event], source: Source) -> TranslateError:
    return TranslateError(*(with_excerpt(event, source) for event in events if isinstance(event, Diagnostic)))
