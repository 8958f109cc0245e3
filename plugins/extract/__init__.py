"""`--extract` and `--list-layers`: the parts of a model."""

from stablehlo_translate import (
    FRONT_END_DIALECTS,
    PREPARE_OPTIONS,
    SELECTING_OPTIONS,
    EntryOptions,
    FromProgram,
    LayerOptions,
    Transform,
    hookimpl,
)

__all__: list[str] = []


@hookimpl
def register_translations() -> list[Transform | FromProgram]:
    shared = [*SELECTING_OPTIONS, EntryOptions, *PREPARE_OPTIONS]
    return [
        Transform(
            "extract",
            "Cut out a scope, or what lies between two ops, as a program of its own",
            f"{__name__}.command:extract",
            FRONT_END_DIALECTS,
            shared,
            lazy_weights=True,
            job="Rewrite",
        ),
        FromProgram(
            "list-layers",
            "List the layers of a model, with their names and sizes",
            f"{__name__}.command:list_layers",
            FRONT_END_DIALECTS,
            [LayerOptions, *shared],
            suffix=".txt",
            is_final=True,
            lazy_weights=True,
            job="Look inside",
        ),
    ]
