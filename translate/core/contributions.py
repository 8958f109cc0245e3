"""What plugins contribute besides translations: dialects, readers, backends and custom calls."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from .shared_options import DotPrecision
from .source import Program, Source

if TYPE_CHECKING:
    from jaxlib.mlir import ir
    from numpy.typing import NDArray

    from .call import SourceCall

Executable = Callable[[Sequence["NDArray[Any]"]], Sequence["NDArray[Any]"]]
"""A compiled `@main`: arrays in, arrays out, in signature order, with tuples flattened."""


@dataclass(frozen=True)
class DeviceExecutable:
    """An `Executable` that can do more: keep its data on the device, or give each device its own values."""

    execute: Executable
    """Runs the program from host arrays to host arrays, as any `Executable` does."""
    load: Callable[[Sequence["NDArray[Any]"]], Callable[[], object]] | None = None
    """Puts the arguments on the device, and returns a function that runs the program on them.

    `--benchmark` calls that function many times, and so times no transfers. It must wait until the results
    are ready, and leave them there.
    """
    on_each_device: (
        Callable[[Sequence[Sequence["NDArray[Any]"]]], Sequence[Sequence["NDArray[Any]"]]] | None
    ) = None
    """For a program on several devices: takes a list of arguments for each device, and gives a list of
    results for each. Devices are counted replica by replica. Of a sharded value, each holds the whole.
    """
    memory: Callable[[], Mapping[str, int]] | None = None
    """Gives the compiler's own figures of the memory that the program needs, in bytes, by name."""
    optimized: Callable[[], str] | None = None
    """Gives the program as the compiler has optimized it."""

    def __call__(self, arrays: Sequence["NDArray[Any]"]) -> Sequence["NDArray[Any]"]:
        return self.execute(arrays)


Phase = Literal["compile", "run", "compare"]
"""The steps of trying a program on a backend, in order."""

FRONT_END_DIALECTS = ("stablehlo", "func", "quant", "chlo", "mhlo", "sdy", "arith", "shape", "tensor")
"""The names of the dialects that front ends leave in the programs that they export."""
TEST_DIALECTS = ("check", "interpreter")
"""The names of the dialects that the interpreter tests of openxla/stablehlo add."""


@dataclass(frozen=True)
class Dialect:
    """A dialect that translations and readers can ask for by name."""

    name: str
    load: Callable[["ir.Context"], None] | str | None = None
    """Registers the dialect in a context. Without this, its ops are admitted in generic form."""
    to_generic: Callable[[str], str] | str | None = None
    """For a dialect without `load`: rewrites its custom syntax in a text, keeping line numbers."""


@dataclass(frozen=True)
class Reader:
    """Recognises one kind of source and makes programs of it, for every translation."""

    name: str
    claims: Callable[[Source], bool] | str
    """Says whether a source is of this kind, by content.

    It runs unsupervised, so must call no native code.
    """
    read: Callable[["SourceCall"], Iterable[Program]] | str
    """Makes the programs that `call.source` holds."""
    dialects: Sequence[str] = ()
    """The names of the dialects that the reader needs."""
    options: Sequence[type] = ()
    """The option groups that the reader reads."""
    suffixes: Sequence[str] = ()
    """Files with these endings belong to a folder's batch even when no reader claims them."""
    priority: int = 0
    """Readers of higher priority are asked first.

    One below -50 is a last resort: it adds no file to a batch.
    """
    lazy_weights: bool = False
    """Whether the modules that it gets from `call.parse` and `call.read` may have stand-ins for weights."""


@dataclass(frozen=True)
class CustomCall:
    """A definition, in plain StableHLO, of what the custom calls of one target compute."""

    name: str
    """The target, as in `stablehlo.custom_call @NAME`, or a pattern such as `acme.*`."""
    meaning: Callable[["ir.Operation"], "Sequence[ir.Value[Any]] | str | None"] | str
    """Takes one call, and gives the text of a function from its operands to its results.

    It may instead make ops before the call, and give a value for each tensor of the results.
    None leaves this call as it is. A text that suits every call may stand in the function's place.
    """
    takes_any_floats: bool = False
    """Whether the meaning holds for all finite floats. Then a check also tries zeros and other scales."""


@dataclass(frozen=True)
class Compilation:
    """What a backend is asked to compile."""

    module: "ir.Module"
    """A program with static shapes and a public `@main`. The backend may change it."""
    variant: str = ""
    """What follows the colon in `--backend=NAME:VARIANT`."""
    stored: bytes | None = None
    """The text or artifact that the module was read from, if it is a bundle's."""
    compile_only: bool = False
    """Whether compiling is all that the user asks for, so that it must not be put off until a run."""
    options: Mapping[str, str] = field(default_factory=dict)
    """The values that `--backend-option` gives, by key."""
    is_timed: bool = False
    """Whether the module is compiled for `--benchmark`, which runs nothing else at the same time."""
    report: Callable[[str], object] = field(default=lambda _: None, repr=False)
    """Tells the user that part of the program ran elsewhere, or not as asked. A pass is then weak."""


@dataclass(frozen=True)
class Backend:
    """Something that compiles and runs programs. One worker process keeps it from op to op.

    Cache a device in your module and release it with `atexit`. Raise any exception to fail. A field that
    takes a function of the variant (what follows the colon in `NAME:VARIANT`) also takes a plain value.
    """

    name: str
    summary: str
    """A line that describes the backend to users."""
    compile: Callable[[Compilation], Executable] | str
    """Compiles a module into a function from arrays to arrays."""
    devices: int | Callable[[str], int] | str | None = None
    """How many devices a variant has (one if absent). Raise `TranslateError` if it is unusable."""
    last_phase: Callable[[str], Phase] | str | None = None
    """How far a variant gets: "compile" if it cannot run, "run" if it gives no results, else "compare"."""
    is_shareable: bool | Callable[[str, Mapping[str, str]], bool] | str | None = None
    """Whether a variant, with these options, holds no exclusive device. Then a check uses all the cores."""
    dot_precision: Callable[[str], DotPrecision] | str | None = None
    """The type to which a variant rounds the operands of an f32 dot of default precision; "f32" if absent."""
    packages: Sequence[str] = ()
    """Installed packages, besides its plugin's, whose versions a report should give."""
    custom_calls: Sequence[str] | Callable[[str], Sequence[str]] = ()
    """The custom call targets that the backend runs itself, such as `acme.*`, or a function of the variant.

    Other calls whose meaning is known reach it as plain ops.
    """
    compiles_in_run: bool = False
    """Whether each run starts a process that compiles too, so that a benchmark cannot tell the two apart."""
    passes: Callable[[Compilation], Mapping[str, Mapping[str, str]]] | str | None = None
    """Gives the optimizations that may touch a module, each with the backend options that turn it off.

    A check tries a failure without each. To turn several off, values of the same option are joined by commas.
    """
    reproducer: Callable[[Compilation], str] | str | None = None
    """Gives a Python script that runs `module.mlir` on `inputs.npz` with the backend's own tools, for
    `--reduce` to put in its bug report. It must not open a device itself.
    """
    open: Callable[[str, Mapping[str, str]], Mapping[str, str]] | str | None = None
    """Takes the variant and the options before `devices` is asked, and gives facts for the report's versions.

    It may be called again, so cache what it opens.
    """
    in_python: Callable[["Backend", str], "Backend"] | str | None = None
    """Takes this backend and the interpreter of `--backend-python`, and gives one that runs there."""
