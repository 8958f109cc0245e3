"""The option groups that the library reads. A translation lists those whose flags it takes."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .diagnostics import UsageError
from .options import option


@dataclass(frozen=True)
class EntryOptions:
    """The option that names the function at which a program starts."""

    entry: str | None = option(None, "the function to start at (default: @main)", metavar="NAME")

    def __post_init__(self) -> None:
        object.__setattr__(self, "entry", self.entry and self.entry.removeprefix("@"))


@dataclass(frozen=True)
class InputOptions:
    """The options that say where a program's arguments come from."""

    inputs: tuple[Path, ...] = option(
        (), "the arguments, by name or in order: .npz, .npy or .safetensors", metavar="FILE,...", file="read"
    )
    args: str | None = option(
        None, "the arguments as MLIR attributes", metavar="'[dense<1> : tensor<2xi32>]'"
    )
    seed: int | None = option(None, "generate the arguments that are not given, from this seed", metavar="N")

    def __post_init__(self) -> None:
        if self.inputs and self.args is not None:
            raise UsageError("give --inputs or --args, not both")
        if (self.seed or 0) < 0:
            raise UsageError(f"--seed cannot be negative, found {self.seed}")


@dataclass(frozen=True)
class ShapeOptions:
    """The option that gives static shapes to a polymorphic program."""

    shapes: tuple[str, ...] = option(
        (), "make it static: a shape for each argument, or for each dynamic one", metavar="3x7,..."
    )


@dataclass(frozen=True)
class ShardingOptions:
    """The option that removes a program's shardings."""

    drop_shardings: bool = option(False, "make it a program for one device, with the same results")


@dataclass(frozen=True)
class WeightOptions:
    """The options that say where weights come from, and what becomes of constants that lack their data."""

    missing_weights: Literal["error", "arguments"] = option(
        "error", "refuse constants that lack their data, or make them trailing arguments"
    )
    weights: tuple[Path, ...] = option(
        (),
        "a checkpoint, bound by name: .safetensors, an index or folder of them, or .npz",
        metavar="FILE,...",
        file="read",
    )
    weight_names: Path | None = option(
        None,
        "lines such as 'module.* -> *' that rename the checkpoint's tensors",
        metavar="FILE",
        file="read",
    )
    cast_inputs: bool = option(False, "round inputs and weights to the program's types if need be")
    keep_argument_names: bool = option(False, "store arguments' names as attributes, which outlive locations")

    def __post_init__(self) -> None:
        if self.weight_names and not self.weights:
            raise UsageError("--weight-names renames the tensors of --weights, which is not given")

    @property
    def conversion(self) -> Literal["exact", "rounding"]:
        """How a given tensor may be converted to the program's type: "rounding" with `--cast-inputs`."""
        return "rounding" if self.cast_inputs else "exact"


@dataclass(frozen=True)
class ForeignOptions:
    """The options that say what becomes of custom calls, and of other dialects' leftovers."""

    lower_custom_calls: bool = option(
        False, "replace the custom calls that have a known meaning with plain ops"
    )
    custom_call: tuple[str, ...] = option(
        (),
        "what a custom call gives: its operands, new arguments of the program, or a function's results",
        metavar="NAME=identity|argument|FILE",
    )
    drop_foreign: bool = option(
        False, "remove attributes that an artifact cannot hold, and other dialects' marker ops"
    )

    def __post_init__(self) -> None:
        if wrong := [text for text in self.custom_call if not re.fullmatch(r"[^=]+=.+", text, re.DOTALL)]:
            raise UsageError(
                f"--custom-call takes NAME=identity, NAME=argument or NAME=FILE, not '{wrong[0]}'"
            )

    @property
    def meanings(self) -> dict[str, str]:
        """The MEANING of each `--custom-call=TARGET=MEANING`, by target."""
        pairs = (text.partition("=") for text in self.custom_call)
        return {target.removeprefix("@"): meaning for target, _, meaning in pairs}


PREPARE_OPTIONS = (ShapeOptions, ShardingOptions, WeightOptions, ForeignOptions)
"""The option groups that `lowering.prepare` reads."""

_NAMED_TARGETS = ("current", "minimum", "4-weeks", "12-weeks", "oldest")


@dataclass(frozen=True)
class SerializeOptions:
    """The options that say how a portable artifact is written."""

    target: str = option(
        "current",
        "#.#.#, current, minimum, 4-weeks, 12-weeks, or the oldest that can express the program",
        metavar="VERSION",
    )
    expand_new_ops: bool = option(False, "rewrite ops that are newer than the target as older ones")
    strip_debuginfo: bool = option(False, "drop all locations")
    allow_other_dialects: bool = option(False, "keep other dialects as they are, which is not portable")

    def __post_init__(self) -> None:
        if self.target not in _NAMED_TARGETS and not re.fullmatch(
            r"([0-9]{1,9}\.){2}[0-9]{1,9}", self.target
        ):
            raise UsageError(
                f"Invalid target version argument '{self.target}'. "
                f"Target version must be of the form `#.#.#`, or one of {', '.join(_NAMED_TARGETS)}."
            )


@dataclass(frozen=True)
class BundleOptions:
    """The option that says which constants stay inside a bundle, and which become its arguments."""

    max_constant_elements: int = option(
        16, "constants with more elements, unless splats, become arguments", metavar="N"
    )


@dataclass(frozen=True)
class OpFilters:
    """The options that select ops by name and by location."""

    op: tuple[str, ...] = option((), "only ops of these names, such as add or chlo.*", metavar="NAME,...")
    location: str | None = option(None, "only ops whose location, or a caller's, matches", metavar="REGEX")

    def __post_init__(self) -> None:
        try:
            re.compile(self.location or "")
        except re.error as error:
            raise UsageError(f"--location takes a regular expression: {error}") from None


EDGE_CASES = (
    "nan",
    "inf",
    "zeros",
    "huge",
    "tiny",
    "halves",
    "ties",
    "negative",
    "extreme",
    "repeated",
    "out-of-range",
)
"""The names of the classes of input values on which kernels tend to break, such as "nan" and "ties"."""

DotPrecision = Literal["f32", "tf32", "bf16"]
"""The type to which an f32 dot of default precision may round its operands."""


@dataclass(frozen=True)
class BackendSettings:
    """The option that passes settings on to the backend itself."""

    backend_option: tuple[str, ...] = option(
        (), "pass this on to the backend, such as one of IREE's flags", metavar="KEY=VALUE"
    )
    backend_python: str | None = option(
        None, "run xla, iree or litert from the environment of this interpreter", metavar="PYTHON"
    )

    def __post_init__(self) -> None:
        if wrong := [text for text in self.backend_option if not re.fullmatch(r"[^=]+=.*", text, re.DOTALL)]:
            raise UsageError(f"--backend-option takes KEY=VALUE, not '{wrong[0]}'")

    @property
    def by_key(self) -> dict[str, str]:
        """The VALUE of each `--backend-option=KEY=VALUE`, by key."""
        return {key: value for key, _, value in (text.partition("=") for text in self.backend_option)}


@dataclass(frozen=True)
class BackendOptions:
    """The options that choose the backend under test, and say how it is judged."""

    backend: str | None = option(
        None, "xla[:PLATFORM] (the default), reference, iree, or any other in --list", metavar="NAME"
    )
    backend_command: str | None = option(
        None, "a program to run instead, with no shell", metavar="'CMD {module} {inputs} {outputs}'"
    )
    compile_only: bool = option(False, "only compile; run nothing and need no data")
    reference: str | None = option(
        None, "the backend that gives the true values (default: spec, our evaluator)", metavar="NAME"
    )
    dot_precision: DotPrecision | None = option(
        None, "let f32 dots round their operands to this (default: tf32 on GPUs, bf16 on TPUs)"
    )

    def __post_init__(self) -> None:
        if self.backend is not None and self.backend_command is not None:
            raise UsageError("give --backend or --backend-command, not both")

    @property
    def chosen(self) -> str:
        """The backend under test, as `NAME[:VARIANT]`."""
        return (self.backend or "xla") if self.backend_command is None else f"command:{self.backend_command}"


@dataclass(frozen=True)
class ToleranceOptions:
    """The options that say how far floats may be from the expected ones."""

    atol: float | None = option(
        None, "absolute tolerance for floats (default: by op, type and scale)", metavar="X"
    )
    rtol: float | None = option(None, "relative tolerance for floats (default: by op and type)", metavar="X")
    pcc: float | None = option(
        None, "the least correlation with the expected floats; alone, it replaces the tolerances", metavar="X"
    )

    ulps: float | None = option(
        None, "how many units in the last place an elementwise op's floats may be off", metavar="N"
    )

    def __post_init__(self) -> None:
        if not ((self.atol or 0) >= 0 and (self.rtol or 0) >= 0 and -1 <= (self.pcc or 0) <= 1):
            raise UsageError("--atol and --rtol cannot be negative, and --pcc lies between -1 and 1")
        if not 0 <= (self.ulps or 0) < 1e19:
            raise UsageError(f"--ulps takes a number from 0 up, not {self.ulps}")


@dataclass(frozen=True)
class ExpectedOptions:
    """The option that names a file of results to compare with."""

    expected: Path | None = option(
        None, "compare with these results, such as the framework's own", metavar="FILE", file="read"
    )


@dataclass(frozen=True)
class ScopeOptions:
    """The option that selects part of a program by the name of its scope."""

    scope: str | None = option(None, "only the ops within this scope, such as h/3/attn", metavar="PATH")

    def __post_init__(self) -> None:
        if self.scope is not None and not self.scope.strip("/"):
            raise UsageError("--scope needs a name")


@dataclass(frozen=True)
class RangeOptions:
    """The options that select part of a program by its first and last op."""

    from_: str | None = option(
        None, "only this op, given by its result or location, and what follows from it", metavar="OP"
    )
    to: str | None = option(None, "only this op, and what leads to it", metavar="OP")


@dataclass(frozen=True)
class LayerOptions:
    """The options that say into what pieces a program is cut."""

    by: Literal["op", "layer", "model"] | None = option(
        None, "the pieces (default: ops; for --check-model, layers)"
    )
    depth: int = option(0, "cut the layers this many levels finer", metavar="N")

    def __post_init__(self) -> None:
        if self.depth < 0 or (self.depth and self.by not in (None, "layer")):
            raise UsageError("--depth is 0 or more, and is for --by=layer")


SELECTING_OPTIONS = (OpFilters, ScopeOptions, RangeOptions)
"""The option groups that select ops."""
