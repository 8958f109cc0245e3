"""One run of the fuzzer: rounds of programs, each followed by a look at those that failed."""

import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from random import Random

from jaxlib.mlir import ir

from ...core.call import ProgramsCall
from ...core.contributions import FRONT_END_DIALECTS
from ...core.diagnostics import TranslateError
from ...core.shared_options import OpFilters
from ...execution.trials import Verdict
from ...generating.forms import Form
from ...generating.random_cases import drawn_forms
from ...generating.suite import why_no_case
from ...ir.context import new_context
from ...program.selection import selects
from ..backend import BackendUnderTest
from .causes import REFUSALS, Cause, Causes
from .generator import Generator
from .mutation import mutated
from .programs import Features, RandomOp, RandomProgram
from .rules import RuleFinder
from .screening import Screen, Tried

_FIRST_ROUND, _LARGEST_ROUND, _LARGEST_BATCH = 16, 256, 16


class Campaign:
    """What is learned in one round counts only from the next, so that no timing changes a seed's programs."""

    def __init__(
        self, call: ProgramsCall, backend: BackendUnderTest, causes: Causes, seed: int, pieces: Sequence[str]
    ) -> None:
        self._call, self._backend, self._causes, self._seed, self._pieces = (
            call,
            backend,
            causes,
            seed,
            pieces,
        )
        self._numbers = itertools.count()
        self.tried, self.passed = 0, 0
        self.unsupported: dict[Features, Verdict] = {}
        self._faulty: set[Features] = set()

    def run(self, deadline: float) -> Iterator[Cause | None]:
        """Yield each new cause, and None after each round."""
        size, batch_size, self._deadline = _FIRST_ROUND, 4, deadline
        while time.monotonic() < deadline:
            # A context keeps each constant for ever.
            dialects = (self._call.registry.dialects[name] for name in FRONT_END_DIALECTS)
            with new_context(dialects), ir.Location.unknown():
                self._forms, self._screen = drawn_forms(), Screen(self._call, self._backend, deadline)
                tried = self._screen.verdicts(self._programs(size), batch_size)
                self.tried += len(tried)
                self.passed += sum(verdict.status == "PASSED" for _, verdict in tried)
                failed = [pair for pair in tried if pair[1].failed] + self._screen.only_together
                for failure in failed:
                    cause = None
                    with self._costing_one_program(f"reducing a {failure[1].status}"):
                        cause = self._looked_into(failure)
                    yield from filter(None, [cause])
            if not tried and size == _LARGEST_ROUND and time.monotonic() < deadline:
                return
            errors = sum(verdict.status != "MISMATCH" for _, verdict in failed)
            # One error makes each program of its batch be compiled again.
            batch_size = max(1, min(_LARGEST_BATCH, round((len(tried) / (errors + 0.5)) ** 0.5)))
            size = min(2 * size, _LARGEST_ROUND)
            yield None

    def _programs(self, count: int) -> Iterator[RandomProgram]:
        avoided, wanted = [*self.unsupported, *self._faulty], self._wanted()
        for number in itertools.islice(self._numbers, count):
            generator = Generator(random := Random(f"{self._seed} {number}"), self._forms, avoided)
            program = None
            with self._costing_one_program(f"making program {number}"):
                program = (
                    mutated(generator, random.choice(self._pieces))
                    if self._pieces
                    else generator.program(wanted)
                )
            if program:
                yield program

    @contextmanager
    def _costing_one_program(self, doing: str) -> Iterator[None]:
        """Random programs find our own faults too, and one of those must not end a run of hours."""
        try:
            yield
        except (ValueError, LookupError, ArithmeticError, ir.MLIRError) as error:
            message = f"{doing} failed in translate itself, so that program is left out: {error!r}"
            self._call.report(message, "warning")

    def _wanted(self) -> list[Form]:
        filters = OpFilters(op=self._call.options(OpFilters).op)
        if self._pieces or not filters.op:
            return []
        if wanted := [form for form in self._forms if selects(filters, f"stablehlo.{form.op}", ())]:
            return wanted
        raise TranslateError(f"the fuzzer makes no such op: {why_no_case(filters)}")

    def _looked_into(self, failure: Tried) -> Cause | None:
        """Learn from a step that fails alone. All else that fails is a finding, even an error."""
        program, steps = failure[0], failure[0].steps
        known = [*self.unsupported, *self._faulty]
        if time.monotonic() > self._deadline or any(step.matches(known) for step in steps):
            return None
        batch_size = len(steps) if failure[1].status == "MISMATCH" else 1
        for step, (_, verdict) in zip(
            steps, self._screen.verdicts(map(RandomOp.alone, steps), batch_size), strict=False
        ):
            if verdict.failed:
                rule, plainest = RuleFinder(self._forms, self._verdict_of).rule_for(step, verdict.status)
                if verdict.status in REFUSALS:
                    self.unsupported[rule] = verdict
                    return None
                self._faulty.add(rule)
                program = plainest.alone()
                break
        else:
            # A step that was not tried may be one that the backend lacks.
            if time.monotonic() > self._deadline:
                return None
        return self._causes.add(program, self._deadline)

    def _verdict_of(self, step: RandomOp) -> Verdict:
        return next((verdict for _, verdict in self._screen.verdicts([step.alone()], 1)), Verdict("NOT_RUN"))
