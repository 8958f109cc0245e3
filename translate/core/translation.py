"""The kinds of translation. The framework reads, verifies and prints; a translation only converts."""

import pkgutil
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar, cast

from .options import Options

if TYPE_CHECKING:
    from .call import FolderCall, ProgramCall, ProgramsCall, SourceCall  # noqa: F401
    from .source import Program  # noqa: F401

CallT = TypeVar("CallT")
ResultT = TypeVar("ResultT")
FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


def resolve(function: FunctionT | str) -> FunctionT:
    """Import the function that a `"package.module:name"` string names. A function is returned as it is."""
    return cast("FunctionT", _imported(function)) if isinstance(function, str) else function


def is_reference(value: object) -> bool:
    """Whether a value names a function, as `resolve` takes it, and is not data or a program's text."""
    return isinstance(value, str) and re.fullmatch(r"\w+(?:[.:]\w+)+", value) is not None


@lru_cache(maxsize=256)
def _imported(reference: str) -> object:
    return pkgutil.resolve_name(reference)


@dataclass(frozen=True)
class Translation(Generic[CallT, ResultT]):
    """A named conversion, which becomes a flag. Make a subclass such as `FromProgram`, not this class."""

    name: str
    """The flag's name, without its dashes."""
    summary: str
    """A line that describes the translation in `--help`."""
    function: Callable[[CallT], ResultT] | str
    """The function, or `"package.module:name"`, which keeps heavy imports out of `--help`."""
    dialects: Sequence[str] = ()
    """The dialects that it needs. `"*"` is every one that a plugin registers."""
    options: Sequence[type] = ()
    """The option groups that it reads."""
    as_stored: bool = False
    """Take the program as it was stored (VHLO, MHLO) rather than as StableHLO."""
    suffix: str | Callable[[Options], str] = ".mlir"
    """The ending of its output files in a batch."""
    is_final: bool = False
    """Whether its output is no program, so that no translation can follow it."""
    owns_folder: Callable[[Path], bool] | None = None
    """For `ToFolder`: whether it wrote this folder, and so may replace it. `own_files` is safer."""
    reads_folder: Callable[[Path], bool] | None = None
    """Says whether an input folder is one source for this translation, rather than a batch of files."""
    argument: str = ""
    """What help calls its own argument, such as `FILE`, if it is written `--name=FILE`."""
    own_files: Callable[[Path], Iterable[str]] | None = None
    """For `ToFolder`: lists the relative paths that it wrote in a folder.

    One with other files is not replaced.
    """
    updates_folder: Callable[[Options], bool] | None = None
    """For `ToFolder`: whether, with these options, it keeps what `-o` holds, which may then be its input."""
    writes_argument: bool = False
    """Whether its argument names a file that it writes."""
    lazy_weights: bool = False
    """Whether it can work with stand-ins for large constants, whose data then stays in its file."""
    job: str = ""
    """The heading that `--help` lists it under, such as "Rewrite". By default, its package gets one."""
    is_alias: bool = False
    """Whether it is only an older name for another translation. `--help` folds such names into one line."""
    needs_input: bool = True
    """For `FromPrograms` and `ToFolder`: false if it can run with no input. `call.sources` is then empty."""

    takes: ClassVar[Literal["source", "program", "programs"]]
    """What the translation's function works on. Each subclass sets it."""
    gives: ClassVar[Literal["data", "program", "folder"]]
    """What the translation's function produces. Each subclass sets it."""

    @property
    def usage(self) -> str:
        """The flag as help shows it: `--name` or `--name=ARGUMENT`."""
        return f"--{self.name}={self.argument}" if self.argument else f"--{self.name}"


class FromProgram(Translation["ProgramCall", bytes | str | Iterator[bytes]]):
    """A translation from one program to bytes, text, or an iterator of blocks for a huge output."""

    takes = "program"
    gives = "data"


class Transform(Translation["ProgramCall", "Program | None"]):
    """A translation from one program to another.

    It changes `call.program.module`, or returns a new program.
    """

    takes = "program"
    gives = "program"


class ToProgram(Translation["SourceCall", "Program"]):
    """A translation from a source, which no reader has opened, to a program."""

    takes = "source"
    gives = "program"


class FromSource(Translation["SourceCall", bytes | str | Iterator[bytes]]):
    """A translation from a source, which no reader has opened, to bytes, text or an iterator of blocks."""

    takes = "source"
    gives = "data"


class FromPrograms(Translation["ProgramsCall", bytes | str]):
    """A translation from all the programs of all inputs to one file."""

    takes = "programs"
    gives = "data"


class ToFolder(Translation["FolderCall", None]):
    """A translation from all the programs of all inputs to a folder."""

    takes = "programs"
    gives = "folder"
