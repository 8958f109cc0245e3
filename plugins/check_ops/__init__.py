"""`--check-ops` and `--reduce`: find out which ops, or which few together, a backend gets wrong."""

from dataclasses import dataclass
from pathlib import Path

from stablehlo_translate import ToFolder, UsageError, Workers, hookimpl, option

from ..dialects import FRONT_END_DIALECTS
from ..interpret import EntryOptions, InputOptions
from ..legalize import ShapeOptions, ShardingOptions, WeightOptions
from ..split import BundleOptions, OpFilters, is_bundle_set
from .folders import is_reduction, is_report

__all__: list[str] = []


@dataclass(frozen=True)
class BackendOptions:
    """The backend under test, and how it is judged."""

    backend: str | None = option(
        None, "xla[:PLATFORM] (the default), reference, iree, or any other in --list", metavar="NAME"
    )
    backend_command: str | None = option(
        None, "a program to run instead, with no shell", metavar="'CMD {module} {inputs} {outputs}'"
    )
    compile_only: bool = option(False, "only compile; run nothing and need no data")
    atol: float | None = option(
        None, "absolute tolerance for floats (default: by type and scale)", metavar="X"
    )
    rtol: float | None = option(None, "relative tolerance for floats (default: by type)", metavar="X")
    pcc: float | None = option(None, "also demand this correlation with the expected floats", metavar="X")

    def __post_init__(self) -> None:
        if self.backend is not None and self.backend_command is not None:
            raise UsageError("give --backend or --backend-command, not both")
        if not ((self.atol or 0) >= 0 and (self.rtol or 0) >= 0 and -1 <= (self.pcc or 0) <= 1):
            raise UsageError("--atol and --rtol cannot be negative, and --pcc lies between -1 and 1")


@dataclass(frozen=True)
class CheckOptions:
    """Which ops are checked, and which failures count."""

    id: tuple[str, ...] = option((), "only the bundles with these ids", metavar="ID,...")
    resume: bool = option(False, "keep the results that -o holds; with --id or --op, rerun just those")
    known_failures: Path | None = option(
        None, "ids or op names, one to a line, whose failures do not fail the run", metavar="FILE"
    )


_SHARED = (BackendOptions, InputOptions, EntryOptions, ShapeOptions, ShardingOptions, WeightOptions, Workers)


@hookimpl
def register_translations() -> list[ToFolder]:
    return [
        ToFolder(
            "check-ops",
            "Run each distinct op on a backend, compare its results, and write a report",
            f"{__name__}.checking:run",
            FRONT_END_DIALECTS,
            (*_SHARED, CheckOptions, OpFilters, BundleOptions),
            owns_folder=is_report,
            reads_folder=is_bundle_set,
        ),
        ToFolder(
            "reduce",
            "Shrink a program that a backend gets wrong to the few ops that it takes",
            f"{__name__}.reducing:run",
            FRONT_END_DIALECTS,
            _SHARED,
            owns_folder=is_reduction,
        ),
    ]
