"""`--reduce`: shrink a program that a backend gets wrong. It also reads the folders that it writes."""

from stablehlo_translate import (
    FRONT_END_DIALECTS,
    PREPARE_OPTIONS,
    EntryOptions,
    Reader,
    Source,
    ToFolder,
    hookimpl,
)
from stablehlo_translate.core.report_options import BACKEND_OPTIONS
from stablehlo_translate.schemas.bundle_set import is_bundle_set
from stablehlo_translate.schemas.reduction import reduction_files


def _is_reduction(source: Source) -> bool:
    return source.is_folder and source.path is not None and bool(reduction_files(source.path))


@hookimpl
def register_readers() -> list[Reader]:
    return [Reader("reduced program", _is_reduction, f"{__name__}.reader:read")]


@hookimpl
def register_translations() -> list[ToFolder]:
    return [
        ToFolder(
            "reduce",
            "Shrink a program that a backend gets wrong to the few ops that it takes",
            f"{__name__}.command:run",
            FRONT_END_DIALECTS,
            (*BACKEND_OPTIONS, EntryOptions, *PREPARE_OPTIONS),
            own_files=reduction_files,
            reads_folder=is_bundle_set,
            job="Run and check",
        )
    ]
