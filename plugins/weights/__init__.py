"""`--extract-weights` and `--bind-weights`: move weights between a program and a checkpoint."""

from stablehlo_translate import (
    FRONT_END_DIALECTS,
    PREPARE_OPTIONS,
    BundleOptions,
    EntryOptions,
    Transform,
    hookimpl,
)

__all__: list[str] = []


@hookimpl
def register_translations() -> list[Transform]:
    return [
        Transform(
            "extract-weights",
            "Move large constants into a safetensors file, and make them named arguments",
            f"{__name__}.extract_weights:run",
            FRONT_END_DIALECTS,
            [BundleOptions, EntryOptions],
            argument="FILE",
            writes_argument=True,
            lazy_weights=True,
            job="Rewrite",
        ),
        Transform(
            "bind-weights",
            "Make the arguments that --weights names constants",
            f"{__name__}.bind_weights:run",
            FRONT_END_DIALECTS,
            [EntryOptions, *PREPARE_OPTIONS],
            job="Rewrite",
        ),
    ]
