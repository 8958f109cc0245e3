"""`--diff`: how two programs, or two reports, differ."""

from stablehlo_translate import (
    FRONT_END_DIALECTS,
    PREPARE_OPTIONS,
    TEST_DIALECTS,
    EntryOptions,
    FromPrograms,
    JsonOptions,
    MarginOptions,
    hookimpl,
)
from stablehlo_translate.schemas.report import is_report_folder

__all__: list[str] = []


@hookimpl
def register_translations() -> list[FromPrograms]:
    return [
        FromPrograms(
            "diff",
            "Compare two programs, or two reports; exit with 1 if they differ",
            f"{__name__}.command:run",
            (*FRONT_END_DIALECTS, *TEST_DIALECTS),
            [JsonOptions, EntryOptions, *PREPARE_OPTIONS, MarginOptions],
            is_final=True,
            reads_folder=is_report_folder,
            lazy_weights=True,
            job="Look inside",
        )
    ]
