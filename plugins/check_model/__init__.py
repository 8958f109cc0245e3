"""`--check-model`: run a model on a backend, and name the layer where it goes wrong."""

from stablehlo_translate import (
    FRONT_END_DIALECTS,
    PREPARE_OPTIONS,
    BaselineOptions,
    EntryOptions,
    ExpectedOptions,
    LayerOptions,
    ToFolder,
    hookimpl,
)
from stablehlo_translate.core.report_options import BACKEND_OPTIONS, EdgeCaseOptions, ResumeOptions
from stablehlo_translate.schemas.report import report_files


@hookimpl
def register_translations() -> list[ToFolder]:
    return [
        ToFolder(
            "check-model",
            "Name the layer where a model goes wrong on a backend, or where a second program departs from it",
            f"{__name__}.command:run",
            FRONT_END_DIALECTS,
            (
                *BACKEND_OPTIONS,
                EntryOptions,
                *PREPARE_OPTIONS,
                LayerOptions,
                EdgeCaseOptions,
                ExpectedOptions,
                BaselineOptions,
                ResumeOptions,
            ),
            own_files=report_files,
            lazy_weights=True,
            job="Run and check",
        )
    ]
