"""`--benchmark`: find out where a backend spends its time."""

from dataclasses import dataclass

from stablehlo_translate import (
    FRONT_END_DIALECTS,
    PREPARE_OPTIONS,
    SELECTING_OPTIONS,
    BackendOptions,
    BackendSettings,
    BaselineOptions,
    BundleOptions,
    EntryOptions,
    IdOptions,
    InputOptions,
    LayerOptions,
    MarginOptions,
    ToFolder,
    UsageError,
    Workers,
    hookimpl,
    option,
)
from stablehlo_translate.schemas.bundle_set import is_bundle_set
from stablehlo_translate.schemas.report import report_files

__all__: list[str] = []

_MOST_ROUNDS = 1000


@dataclass(frozen=True)
class BenchmarkOptions:
    """What the backend is timed against, and for how long."""

    against: str | None = option(
        None, "time this backend too, and rank the ops by the time to be won", metavar="NAME"
    )
    against_option: tuple[str, ...] = option(
        (), "like --backend-option, for the backend of --against", metavar="KEY=VALUE"
    )
    rounds: int = option(5, "how many times to go through all the ops", metavar="N")
    round_time: float = option(0.02, "how long to repeat each op in each round", metavar="SECONDS")
    against_python: str | None = option(
        None, "like --backend-python, for the backend of --against", metavar="PYTHON"
    )

    def __post_init__(self) -> None:
        if not 1 <= self.rounds <= _MOST_ROUNDS:
            raise UsageError(f"--rounds lies between 1 and {_MOST_ROUNDS}, not {self.rounds}")
        if not 0 <= self.round_time <= 60:
            raise UsageError(f"--round-time lies between 0 and 60 seconds, not {self.round_time}")
        if (self.against_option or self.against_python) and self.against is None:
            raise UsageError(
                f"--against-{'option' if self.against_option else 'python'} needs --against=NAME"
            )
        if wrong := [text for text in self.against_option if text.find("=") < 1]:
            raise UsageError(f"--against-option takes KEY=VALUE, not '{wrong[0]}'")


@hookimpl
def register_translations() -> list[ToFolder]:
    return [
        ToFolder(
            "benchmark",
            "Time each distinct op or layer on a backend, and write a report",
            f"{__name__}.command:run",
            FRONT_END_DIALECTS,
            (
                *(BenchmarkOptions, BackendOptions, BackendSettings, InputOptions, EntryOptions),
                *(*PREPARE_OPTIONS, Workers, IdOptions, *SELECTING_OPTIONS, LayerOptions, BundleOptions),
                *(BaselineOptions, MarginOptions),
            ),
            own_files=report_files,
            reads_folder=is_bundle_set,
            lazy_weights=True,
            job="Run and check",
        )
    ]
