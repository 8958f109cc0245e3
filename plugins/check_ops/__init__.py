"""`--check-ops`: find out which ops a backend gets wrong."""

from stablehlo_translate import (
    CHECK_OPTIONS,
    EDGE_CASES,
    FRONT_END_DIALECTS,
    PREPARE_OPTIONS,
    SELECTING_OPTIONS,
    BackendOptions,
    BackendSettings,
    BaselineOptions,
    BundleOptions,
    EntryOptions,
    ExpectedOptions,
    IdOptions,
    InputOptions,
    LayerOptions,
    Reader,
    Source,
    ToFolder,
    ToleranceOptions,
    UsageError,
    Workers,
    did_you_mean,
    hookimpl,
    option,
)
from stablehlo_translate.core.report_options import CheckOptions
from stablehlo_translate.schemas.bundle_set import INPUTS, MODULE_TEXT, OUTPUTS, is_bundle_set
from stablehlo_translate.schemas.report import report_files

__all__: list[str] = [
    "EDGE_CASES",
    "INPUTS",
    "MODULE_TEXT",
    "OUTPUTS",
    "BackendOptions",
    "BackendSettings",
    "BaselineOptions",
    "ExpectedOptions",
    "InputOptions",
    "Reader",
    "Source",
    "ToleranceOptions",
    "UsageError",
    "Workers",
    "did_you_mean",
    "option",
]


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
