"""`translate` and `load`, which do all that the command does."""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ..core.diagnostics import Diagnostic, TranslateError, UsageError
from ..core.events import Event, Printed, ResultArrays
from ..core.registry import Registry
from ..core.source import Program, Source
from ..run.driver import Driver
from ..run.inputs import source_at
from ..run.modes import run_plan
from ..run.pipeline import load_program
from ..run.plan import Plan

if TYPE_CHECKING:
    from jaxlib.mlir import ir
    from numpy.typing import NDArray

Loadable: TypeAlias = "str | os.PathLike[str] | bytes | Source | Program | ir.Module"
"""What is taken as a program: a path, text, a file's bytes, or a module, which is copied and never changed.

JAX's `Exported` and `Lowered` are taken too.
"""


@dataclass(frozen=True)
class Result:
    """What `translate` returns when the run succeeds."""

    data: bytes
    """The output; empty if it went to `output`."""
    diagnostics: tuple[Diagnostic, ...] = ()
    """Warnings and notes."""
    printed: str = ""
    """What the command prints besides its output, such as a summary."""
    differs: bool = False
    """Whether `diff` found a difference, for which the command exits with 1."""

    @property
    def text(self) -> str:
        """The output as text."""
        return self.data.decode()


def translate(
    programs: "Loadable | list[Loadable]",
    /,
    *translations: str,
    output: str | os.PathLike[str] | None = None,
    isolated: bool = False,
    registry: Registry | None = None,
    **options: object,
) -> Result:
    """Run a chain of translations, as the command does. Each flag is a keyword.

    A translation that takes an argument is named as `"name=argument"`. For one that needs no
    input, `programs` may be `[]`.

    With `isolated`, the engine runs in a worker process, so that an input which crashes it
    raises `TranslateError` like any other. `jobs`, `timeout` and `memory_limit` imply it.
    """
    attempted = attempt(programs, translations, options, output, isolated=isolated, registry=registry)
    if attempted.error:
        raise attempted.error
    return attempted.result


class Attempt(NamedTuple):
    """All that came of a run, whether or not it failed."""

    result: Result
    error: TranslateError | None
    arrays: list[Sequence["NDArray[Any]"]]
    """The results of each program that was run, if they were asked for."""


def attempt(
    programs: "Loadable | list[Loadable]",
    translations: Sequence[str],
    options: Mapping[str, object],
    output: str | os.PathLike[str] | None = None,
    *,
    isolated: bool = False,
    registry: Registry | None = None,
    wants_arrays: bool = False,
) -> Attempt:
    if not translations:
        raise UsageError("name at least one translation")
    sources = [
        as_source(program) for program in (programs if isinstance(programs, list | tuple) else [programs])
    ]
    plan = Plan(registry or Registry(), translations, options, output)
    if not sources and plan.needs_input:
        raise UsageError("name at least one input")
    plan.wants_arrays = wants_arrays
    events: list[Event] = list(plan.registry.warnings)
    data = io.BytesIO()
    driver = Driver(
        plan, "spawn" if isolated else "none", events.append, lambda part: data.write(part.read_bytes())
    )
    try:
        run_plan(driver, sources)
    except OSError as error:
        raise TranslateError(str(error)) from error
    diagnostics = tuple(event for event in events if isinstance(event, Diagnostic))
    printed = "".join(event.text for event in events if isinstance(event, Printed))
    return Attempt(
        Result(data.getvalue(), diagnostics, printed, driver.differs),
        (UsageError if driver.misused else TranslateError)(*diagnostics) if driver.failed else None,
        [event.arrays for event in events if isinstance(event, ResultArrays)],
    )


def load(
    source: Loadable, /, *translations: str, registry: Registry | None = None, **options: object
) -> Program:
    """Read a program in this process, and apply any translations that give a program."""
    start = as_source(source)
    plan = Plan(registry or Registry(), translations, options)
    if plan.merges:
        raise UsageError(f"--{translations[-1]} gives no program")
    return load_program(plan, start)


def as_source(given: Loadable) -> Source:
    if isinstance(given, Source):
        return given
    if isinstance(given, bytes | bytearray | memoryview):
        return Source("<bytes>", content=bytes(given))
    # Every program has a brace or a line break; hardly any path does.
    if isinstance(given, str) and (not given or "\n" in given or "{" in given) and not os.path.exists(given):
        return Source("<string>", content=given.encode())
    if isinstance(given, str | os.PathLike):
        return source_at(given)
    if hasattr(given, "mlir_module_serialized"):
        return Source("<jax.export>", content=bytes(given.serialize()))  # type: ignore[union-attr]
    if hasattr(given, "compiler_ir"):
        return Source("<jax>", content=given.as_text(debug_info=True).encode())  # type: ignore[union-attr]
    from ..ir import to_bytecode

    if isinstance(given, Program):
        return Source(given.name or "<module>", content=to_bytecode(given.module), part=given.part)
    if not hasattr(given, "operation"):
        raise TypeError(f"expected a path, text, bytes or a module, found {type(given).__name__}")
    return Source("<module>", content=to_bytecode(given))
