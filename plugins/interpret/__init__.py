"""`--interpret`: runs a program on StableHLO's reference interpreter, on XLA, or on any backend."""

from dataclasses import dataclass
from pathlib import Path

from stablehlo_translate import FromProgram, UsageError, hookimpl, option

from ..dialects import FRONT_END_DIALECTS, TEST_DIALECTS
from ..legalize import ShapeOptions, WeightOptions

__all__ = ["EntryOptions", "InputOptions"]


@dataclass(frozen=True)
class EntryOptions:
    """Where a program starts."""

    entry: str | None = option(None, "the function to start at (default: @main)", metavar="NAME")

    def __post_init__(self) -> None:
        object.__setattr__(self, "entry", self.entry and self.entry.removeprefix("@"))


@dataclass(frozen=True)
class InputOptions:
    """Where a program's arguments come from."""

    inputs: tuple[Path, ...] = option(
        (), "an .npz of the arguments, or .npy files in order", metavar="FILE,..."
    )
    args: str | None = option(
        None, "the arguments as MLIR attributes", metavar="'[dense<1> : tensor<2xi32>]'"
    )
    seed: int | None = option(None, "generate the arguments from this seed", metavar="N")

    def __post_init__(self) -> None:
        if bool(self.inputs) + (self.args is not None) + (self.seed is not None) > 1:
            raise UsageError("--inputs, --args and --seed each give all the arguments: use one")
        if (self.seed or 0) < 0:
            raise UsageError(f"--seed cannot be negative, found {self.seed}")


@dataclass(frozen=True)
class InterpretOptions:
    """Which engine runs a program, and where its results go."""

    engine: str = option("auto", "auto, reference, xla[:PLATFORM], or any backend in --list", metavar="NAME")
    outputs: Path | None = option(
        None, "write the results to an .npz instead of printing them", metavar="FILE"
    )
    interpreter_print_dense: bool = option(False, "print the results as dense attributes")
    probe_output_dir: Path | None = option(None, "where interpreter.probe stores its values", metavar="DIR")


@hookimpl
def register_translations() -> list[FromProgram]:
    return [
        FromProgram(
            "interpret",
            "Run a program and print its results",
            f"{__name__}.command:run",
            (*FRONT_END_DIALECTS, *TEST_DIALECTS),
            [InterpretOptions, InputOptions, EntryOptions, ShapeOptions, WeightOptions],
            suffix=".txt",
            is_final=True,
        )
    ]
