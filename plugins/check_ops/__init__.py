"""`--check-ops`: find out which ops a backend gets wrong."""

from stablehlo_translate import (
    CHECK_OPTIONS,
    FRONT_END_DIALECTS,
    PREPARE_OPTIONS,
    SELECTING_OPTIONS,
    BundleOptions,
    EntryOptions,
    IdOptions,
    LayerOptions,
    ToFolder,
    hookimpl,
)
from stablehlo_translate.core.report_options import CheckOptions
from stablehlo_translate.schemas.bundle_set import is_bundle_set
from stablehlo_translate.schemas.report import report_files


@hookimpl
def register_translations() -> list[ToFolder]:
    return [
        ToFolder(
            "check-ops",
            "Run each distinct op on a backend, compare its results, and write a report",
            "stablehlo_translate.checking.ops.check:check_inputs",
            FRONT_END_DIALECTS,
            (
                *CHECK_OPTIONS,
                EntryOptions,
                *PREPARE_OPTIONS,
                IdOptions,
                *SELECTING_OPTIONS,
                LayerOptions,
                BundleOptions,
            ),
            own_files=report_files,
            updates_folder=lambda options: options(CheckOptions).resume,
            reads_folder=is_bundle_set,
            lazy_weights=True,
            job="Run and check",
        )
    ]
