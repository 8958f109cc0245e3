"""`--pass-pipeline` and `--convert-types`: rewrite a program with MLIR's passes, or in other types."""

from dataclasses import dataclass

from stablehlo_translate import (
    FRONT_END_DIALECTS,
    PREPARE_OPTIONS,
    SELECTING_OPTIONS,
    Dialect,
    EntryOptions,
    Transform,
    hookimpl,
    option,
)

__all__: list[str] = []


@dataclass(frozen=True)
class PassOptions:
    """What is printed while passes run."""

    mlir_print_ir_after_all: bool = option(
        False, "print the program after each pass, as a log that we can read"
    )


@dataclass(frozen=True)
class ConversionOptions:
    """What `--convert-types` leaves alone."""

    keep_signature: bool = option(
        False, "keep the types of the arguments and results, and convert them inside"
    )


@hookimpl
def register_translations() -> list[Transform]:
    return [
        Transform(
            "pass-pipeline",
            "Run the engine's MLIR passes, such as 'inline,cse'; --list-passes names them",
            f"{__name__}.pipeline:run",
            ("*",),
            [PassOptions],
            argument="PASSES",
            job="Rewrite",
        ),
        Transform(
            "convert-types",
            "Rewrite a program and its weights in other types, such as f32:bf16,i64:i32",
            f"{__name__}.convert_types:run",
            FRONT_END_DIALECTS,
            [ConversionOptions, *SELECTING_OPTIONS, EntryOptions, *PREPARE_OPTIONS],
            argument="FROM:TO,...",
            lazy_weights=True,
            job="Rewrite",
        ),
    ]


@hookimpl
def register_dialects() -> list[Dialect]:
    return [Dialect(name, f"{__name__}.pipeline:load_linalg") for name in ("linalg", "complex")]
