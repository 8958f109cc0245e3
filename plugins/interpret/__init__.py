"""`--interpret`: runs a program on StableHLO's reference interpreter, on XLA, or on any backend."""

from dataclasses import dataclass
from pathlib import Path

from stablehlo_translate import (
    FRONT_END_DIALECTS,
    PREPARE_OPTIONS,
    TEST_DIALECTS,
    BackendSettings,
    EntryOptions,
    ExpectedOptions,
    FromProgram,
    InputOptions,
    ToleranceOptions,
    hookimpl,
    option,
)

# A release exported these names from this module, so they stay.
__all__ = ["EntryOptions", "InputOptions"]


@dataclass(frozen=True)
class InterpretOptions:
    """Which engine runs a program, and where its results go."""

    engine: str = option(
        "auto", "auto, spec, reference, xla[:PLATFORM], or any backend in --list", metavar="NAME"
    )
    outputs: Path | None = option(
        None, "write the results to an .npz instead of printing them", metavar="FILE", file="written"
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
            [
                InterpretOptions,
                BackendSettings,
                ExpectedOptions,
                ToleranceOptions,
                InputOptions,
                EntryOptions,
                *PREPARE_OPTIONS,
            ],
            suffix=".txt",
            is_final=True,
            job="Run and check",
        )
    ]
