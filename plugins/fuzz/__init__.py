"""`--fuzz`: look for a backend's faults with random programs."""

from pathlib import Path

from stablehlo_translate import (
    FRONT_END_DIALECTS,
    PREPARE_OPTIONS,
    EntryOptions,
    OpFilters,
    ToFolder,
    hookimpl,
)
from stablehlo_translate.core.report_options import BACKEND_OPTIONS, BudgetOptions
from stablehlo_translate.schemas.reduction import reduction_files
from stablehlo_translate.schemas.report import is_report_folder, report_files

__all__: list[str] = []


def _own_files(folder: Path) -> list[str]:
    findings = [path for path in folder.iterdir() if path.is_dir()] if is_report_folder(folder) else []
    return [
        *report_files(folder),
        *(f"{own.name}/{name}" for own in findings for name in reduction_files(own)),
    ]


@hookimpl
def register_translations() -> list[ToFolder]:
    return [
        ToFolder(
            "fuzz",
            "Run random programs on a backend, and reduce each fault that they find",
            f"{__name__}.command:run",
            FRONT_END_DIALECTS,
            (*BACKEND_OPTIONS, BudgetOptions, OpFilters, EntryOptions, *PREPARE_OPTIONS),
            own_files=_own_files,
            needs_input=False,
            lazy_weights=True,
            job="Run and check",
        )
    ]
