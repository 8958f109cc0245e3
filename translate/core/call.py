"""The one object that a plugin's function receives. The framework makes it; it may gain fields."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from .diagnostics import Diagnostic, Severity
from .events import Differs, Event, Printed, Progress, ResultArrays
from .options import Options
from .registry import Registry
from .source import Program, Source

if TYPE_CHECKING:
    from jaxlib.mlir import ir

T = TypeVar("T")


class Host(Protocol):
    """The side of the framework that a call talks to."""

    options: Options
    registry: Registry
    output: Path | None
    one_of_several: bool
    wants_arrays: bool
    last_translation: str

    def emit(self, event: Event) -> None: ...
    def report(self, diagnostic: Diagnostic) -> None: ...
    def suspect(self, place: Diagnostic) -> None: ...


class Call:
    """The one object that a translation's or a reader's function receives: options, and ways to report."""

    def __init__(self, host: Host, argument: str = "") -> None:
        self._host = host
        self.options: Options = host.options
        """`call.options(Group)` gives the values of an option group."""
        self.registry: Registry = host.registry
        """The plugins of this run, with their translations, readers and backends."""
        self.output: Path | None = host.output
        """The path that `-o` names, if any. Do not write to it: return the result."""
        self.one_of_several: bool = host.one_of_several
        """Whether the same options also serve other inputs, which must then not share a side file."""
        self.argument = argument
        """What follows the `=` in this stage's flag, if the translation takes an argument."""

    def report(self, diagnostic: Diagnostic | str, severity: Severity = "note") -> None:
        """Tell the user something and go on. An error makes the run fail when it ends."""
        if isinstance(diagnostic, str):
            diagnostic = Diagnostic(diagnostic, severity)
        self._host.report(diagnostic)

    def mark_different(self) -> None:
        """Make the command exit with 1, as `diff` does. It is no error: the output is still written."""
        self._host.emit(Differs())

    def offer_arrays(self, arrays: Sequence[object]) -> bool:
        """Hand a program's results to `run_program`.

        Returns True if that is the caller; then print nothing.
        """
        if self._host.wants_arrays:
            self._host.emit(ResultArrays(arrays))
        return self._host.wants_arrays

    def suspect(self, place: Diagnostic) -> None:
        """Say where to point if the engine crashes or times out from here on. The message is the hint."""
        self._host.suspect(place)

    def print(self, text: str) -> None:
        """Write a line to standard output, even when the result goes to a file."""
        self._host.emit(Printed(text + "\n"))

    def progress(self, items: Iterable[T], total: int, unit: str) -> Iterator[T]:
        """Yield `items`, with a progress bar if the user is at a terminal."""
        self._host.emit(Progress(0, total, unit))
        for done, item in enumerate(items, 1):
            yield item
            self._host.emit(Progress(done, total, unit))


class ProgramCall(Call):
    """What a `FromProgram` or a `Transform` receives: a `Call` with one program, which is yours to change."""

    def __init__(self, host: Host, argument: str, program: Program) -> None:
        super().__init__(host, argument)
        self.program = program


class SourceCall(Call, ABC):
    """What a reader, a `ToProgram` or a `FromSource` receives: a `Call` with a source to open."""

    source: Source
    as_stored: bool
    """Whether the program is wanted as it was stored, rather than as StableHLO."""
    takes_many: bool
    """Whether the reader may give several programs for this source."""
    op_names: set[str]
    """The kinds of op in the module that `parse` gave last."""
    context: "ir.Context"
    """An MLIR context with the dialects that the reader and the translations declare."""

    @abstractmethod
    def parse(self, source: Source | None = None) -> "ir.Module":
        """Parse MLIR text or bytecode (by default `self.source`) in `self.context`, and verify it."""

    @abstractmethod
    def read(self, source: Source | None = None) -> Program:
        """Open a source (by default `self.source`) with whichever reader claims it."""

    @abstractmethod
    def read_all(self, source: Source | None = None, reader: str | None = None) -> list[Program]:
        """As `read`, for a source that may hold several programs. `reader` names the one to use."""


class ProgramsCall(Call, ABC):
    """What a `FromPrograms` receives: a `Call` with all the run's inputs, which `each` opens in turn."""

    sources: Sequence[Source]
    scratch: Path
    """An empty folder for temporary files, removed however the run ends."""
    failures: list[tuple[str, str]]
    """The name and the error of each input that `each` had to pass over."""
    _read_bundle: Callable[[Source], Program]

    @abstractmethod
    def each(
        self,
        function: Callable[[Program], T],
        sources: Sequence[Source] | None = None,
        *,
        takes_many: bool = True,
    ) -> list[T]:
        """Apply `function` to each program of `sources` (by default all), reading one at a time.

        An input that fails is reported and passed over. If all of them fail, so does the run.
        Without `takes_many`, an input that holds several programs fails before any is used.
        """


class FolderCall(ProgramsCall):
    """What a `ToFolder` receives: a `ProgramsCall` that can also make the output folder."""

    output: Path
    """The folder that `-o` names."""

    @abstractmethod
    def new_folder(self) -> AbstractContextManager[Path]:
        """Give a `with` block an empty folder, which replaces `-o` whole unless the block raises."""


def translation_name(call: Call) -> str:
    """The name of the chain's last translation, which is the kind of any report that it writes."""
    return call._host.last_translation


def bundle_reader(call: ProgramsCall) -> Callable[[Source], Program]:
    """A function that opens a module of our own making, in whatever dialect. It can be sent to a worker."""
    return call._read_bundle
