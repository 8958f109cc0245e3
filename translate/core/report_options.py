"""The option groups that the translations which write reports share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .diagnostics import UsageError, did_you_mean
from .driver_options import Workers
from .options import option
from .shared_options import EDGE_CASES, BackendOptions, BackendSettings, InputOptions, ToleranceOptions


@dataclass(frozen=True)
class IdOptions:
    """The option that chooses bundles to run by their ids."""

    id: tuple[str, ...] = option((), "only the bundles with these ids", metavar="ID,...")

    @property
    def ids(self) -> set[str]:
        """All the ids given, with lists split at their commas."""
        return {id_.strip() for listed in self.id for id_ in listed.split(",")}


@dataclass(frozen=True)
class BaselineOptions:
    """The option that names an earlier report to compare with."""

    baseline: Path | None = option(
        None, "say what changed since this report; only regressions fail", metavar="REPORT", file="read"
    )


@dataclass(frozen=True)
class MarginOptions:
    """The option that says how far a time must move to count as changed."""

    time_margin: float = option(
        25.0, "a time has moved if it is this far beyond its measured noise", metavar="PERCENT"
    )

    def __post_init__(self) -> None:
        if not self.time_margin >= 0:
            raise UsageError(f"--time-margin must be 0 or more, not {self.time_margin}")


@dataclass(frozen=True)
class ResumeOptions:
    """The option that goes on with a run that was stopped."""

    resume: bool = option(False, "keep the results that -o holds; with --id or --op, rerun just those")


@dataclass(frozen=True)
class CheckOptions(ResumeOptions):
    """The options that say on which inputs the ops are checked, and which failures count."""

    known_failures: Path | None = option(
        None,
        "ids or op names, one to a line, whose failures do not fail the run",
        metavar="FILE",
        file="read",
    )
    occurrences: Literal["extremes", "first", "all"] = option(
        "extremes", "on which of an op's uses it is run; extremes are the first, and the most extreme"
    )
    keep_optimized: bool = option(
        False, "with --compile-only, keep each program as the compiler has optimized it"
    )


@dataclass(frozen=True)
class EdgeCaseOptions:
    """The option that adds the inputs on which kernels tend to break."""

    edge_cases: str | None = option(
        None,
        f"also run each op or step on these, or all, of: {', '.join(EDGE_CASES)}",
        metavar="CLASS,...",
        bare="all",
    )

    def __post_init__(self) -> None:
        for name in self.classes:
            if name not in EDGE_CASES:
                near = did_you_mean(name, list(EDGE_CASES))
                raise UsageError(f"--edge-cases takes {', '.join(EDGE_CASES)}, not '{name}'{near}")

    @property
    def classes(self) -> list[str]:
        """The classes of edge case that are asked for."""
        named = (
            [] if self.edge_cases is None else [name.strip().lower() for name in self.edge_cases.split(",")]
        )
        return list(EDGE_CASES) if "all" in named else list(dict.fromkeys(named))


@dataclass(frozen=True)
class SuiteOptions:
    """The option that says how much of the conformance suite is run."""

    thorough: bool = option(False, "vary the attributes in more types and shapes, each with all edge cases")


@dataclass(frozen=True)
class BudgetOptions:
    """The option that says for how long the fuzzer runs."""

    budget: float = option(600.0, "stop after about this long", metavar="SECONDS")

    def __post_init__(self) -> None:
        if not self.budget > 0:
            raise UsageError(f"--budget must be above 0, not {self.budget:g}")


BACKEND_OPTIONS = (BackendOptions, ToleranceOptions, BackendSettings, InputOptions, Workers)
CHECK_OPTIONS = (*BACKEND_OPTIONS, CheckOptions, EdgeCaseOptions, BaselineOptions)
"""The option groups that `checking.check_programs` reads."""
