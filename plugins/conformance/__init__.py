"""`--conformance` and `--scoreboard`: test a backend with no model, and compare several."""

from typing import Any

from stablehlo_translate import (
    CHECK_OPTIONS,
    FromPrograms,
    IdOptions,
    OpFilters,
    ToFolder,
    Translation,
    hookimpl,
)
from stablehlo_translate.core.report_options import CheckOptions, SuiteOptions
from stablehlo_translate.schemas.report import is_report_folder, report_files

__all__: list[str] = []


@hookimpl
def register_translations() -> list[Translation[Any, Any]]:
    return [
        ToFolder(
            "conformance",
            "Run every op of the spec on a backend, in each type and form, and write a report",
            f"{__name__}.command:run",
            options=(*CHECK_OPTIONS, SuiteOptions, IdOptions, OpFilters),
            own_files=report_files,
            updates_folder=lambda options: options(CheckOptions).resume,
            needs_input=False,
            job="Run and check",
        ),
        FromPrograms(
            "scoreboard",
            "Put several reports of --conformance on one page",
            f"{__name__}.scoreboard:run",
            suffix=".html",
            is_final=True,
            reads_folder=is_report_folder,
            job="Run and check",
        ),
    ]
