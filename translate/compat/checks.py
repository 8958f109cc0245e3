"""The parts from which a check was put together, when `execution` also judged."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from jaxlib.mlir import ir

from ..checking.backend import judge_stored, with_criteria
from ..checking.expected import compare_with_expected
from ..checking.judge import Criteria, Rounding, why_beyond_noise
from ..checking.truth.oracle import Expectation
from ..core.call import ProgramsCall
from ..core.shared_options import BackendOptions, BackendSettings, ToleranceOptions
from ..core.source import Program, Source
from ..execution.runner import Store
from ..execution.supervisor import TrialRunner
from ..execution.timing import Timing
from ..execution.trials import TrialData, Verdict
from ..ir import defining_op
from ..tensors import Comparison, Deviation
from ..tensors.dtypes import Arrays


class Gauged(NamedTuple):
    """How far some results lie from the truth, beside how far rounding alone takes them."""

    problem: str
    error: Deviation
    noise: Deviation
    is_drowned: bool = False


def gauge(
    found: Arrays, truth: Arrays, noisy: Arrays, options: ToleranceOptions, noise_factor: float = 1
) -> Gauged:
    """Judge whether `found` lies further from `truth` than rounding explains, or than `options` allow."""
    rounding = Rounding(truth, noisy)
    if options != ToleranceOptions():
        return Gauged(by_tolerances(found, rounding.values, options), *rounding.figures(found))
    reasons = map(
        why_beyond_noise, rounding.errors(found), rounding.noises, noisy, [noise_factor] * len(noisy)
    )
    problem = next((f"{reason} (result {index})" for index, reason in enumerate(reasons) if reason), "")
    return Gauged(problem, *rounding.figures(found), rounding.noise_dominates)


def by_tolerances(found: Arrays, expected: Arrays, options: ToleranceOptions) -> str:
    """Compare results as `--expected` does, and say what is wrong; empty if nothing is."""
    return compare_with_expected(found, expected, options).problem


class ValueStore(Store):
    """A store that is keyed by values of the IR."""

    def _giver_of(self, slot: Any) -> ir.Operation | None:
        return defining_op(slot)


class ExpectingData(TrialData):
    def with_expectation(self, expectation: Expectation, folder: Path) -> TrialData:
        """Write the expected results and tolerances into `folder`, and return a copy that names them."""
        return with_criteria(self, Criteria(*expectation), folder)


class NineFieldVerdict(NamedTuple):
    """A verdict with just the released fields, for callers that unpack it."""

    status: str
    message: str = ""
    comparison: Comparison = Comparison()
    cause_in_stderr: bool = False
    phase: str = "start"
    stderr: str = ""
    seconds: float = 0.0
    found: bytes = b""
    timing: Timing | None = None

    @property
    def failed(self) -> bool:
        return Verdict(self.status).failed


class JudgingRunner(TrialRunner):
    def __init__(
        self,
        call: ProgramsCall,
        read: Callable[[Source], Program],
        *,
        is_serial: bool = False,
        backend: tuple[BackendOptions, BackendSettings] | None = None,
    ) -> None:
        judge = partial(judge_stored, call.options(ToleranceOptions))
        super().__init__(call, read, is_serial=is_serial, backend=backend, judge=judge)

    def verdicts(self, trials: Iterable[Any]) -> Iterator[list[Any]]:
        for verdicts in super().verdicts(trials):
            yield [NineFieldVerdict(*verdict[:9]) for verdict in verdicts]
