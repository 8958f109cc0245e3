"""What a worker tells its supervisor while it runs."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .diagnostics import Diagnostic


class Printed(NamedTuple):
    """Text for standard output, even when the result goes to a file."""

    text: str


class Progress(NamedTuple):
    done: int
    total: int
    unit: str


class Activity(NamedTuple):
    """What the worker is about to do, so that a crash can be blamed on it."""

    doing: str
    file: str
    source: int | None = None
    """The input's index in a merged run."""
    suspect: Diagnostic | None = None
    """The place to point at, and what to suggest, if the worker dies."""


class Partial(NamedTuple):
    """A part of a task's result, which outlives a crash later in the task. The timeout starts again."""

    value: object


class Differs(NamedTuple):
    """A comparison found a difference. The run succeeds, but the command exits with 1."""


class ResultArrays(NamedTuple):
    """A program's results, for a Python caller that wants them as arrays and not as text."""

    arrays: Sequence[Any]


class SideFile(NamedTuple):
    """A file besides the output is being written. It must stand or fall with that output."""

    path: Path
    scratch: Path
    """Holds the file that it replaced; or the new one, if that must wait for the run to succeed."""


Event = Diagnostic | Printed | Progress | Activity | Partial | Differs | ResultArrays | SideFile
Emit = Callable[[Event], None]
