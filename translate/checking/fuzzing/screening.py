"""Runs random programs on the backend, many in one compile, and tells which of them fail."""

import shutil
import tempfile
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.call import ProgramsCall
from ...core.diagnostics import TranslateError
from ...core.shared_options import ToleranceOptions
from ...execution.spec import Reference
from ...execution.trials import Trial, TrialData, Verdict
from ...program.pieces import Piece
from ...tensors import Tolerance, is_inexact, load_tensors, save_tensors, widened
from ...tensors.dtypes import Arrays
from ..backend import BackendUnderTest
from ..judge import Criteria, criteria_on_edge_case, judge
from ..models.pieces import Finding, PieceChecker
from ..truth.accuracy import epsilon
from ..truth.oracle import Oracle
from .programs import RandomProgram, side_by_side

Tried = tuple[RandomProgram, Verdict]

_STEPS_LOST = 8


class Screen:
    """No compile starts after `deadline`."""

    def __init__(self, call: ProgramsCall, backend: BackendUnderTest, deadline: float) -> None:
        self._call, self._backend, self._deadline = call, backend, deadline
        self._options, self._reference = call.options(ToleranceOptions), Reference.of(call)
        self.only_together: list[Tried] = []
        """Batches that gave an error, though each of their programs alone did not."""

    def verdicts(self, programs: Iterable[RandomProgram], batch_size: int) -> list[Tried]:
        remaining = iter(programs)
        batches = iter(lambda: list(islice(remaining, batch_size)), [])
        tried: list[Tried] = []
        for batch, verdict, found in list(self._run(batches)):
            if found is not None:
                rest = iter(found)
                tried += ((own, self._judged(own, list(islice(rest, len(own.returned))))) for own in batch)
            elif len(batch) == 1 or verdict.status == "PASSED":
                tried += ((own, verdict) for own in batch)
            else:
                tried += (alone := self.verdicts(batch, 1))
                # Many programs may just take long to compile.
                is_error = verdict.failed and verdict.status != "TIMEOUT"
                if is_error and len(alone) == len(batch) and not any(own.failed for _, own in alone):
                    self.only_together.append((side_by_side(batch), verdict))
        return tried

    def _run(
        self, batches: Iterable[list[RandomProgram]]
    ) -> Iterator[tuple[list[RandomProgram], Verdict, Arrays | None]]:
        started = deque[tuple[list[RandomProgram], Path]]()
        gives_results = self._backend.last_phase == "compare"

        def trial(batch: list[RandomProgram]) -> Trial:
            module, arrays = side_by_side(batch).written()
            started.append((batch, folder := Path(tempfile.mkdtemp(dir=self._call.scratch))))
            save_tensors(folder / "in.npz", "arg", arrays)
            data = TrialData(folder / "in.npz", results=folder / "out.npz" if gives_results else None)
            return Trial(str(module).encode(), [data])

        in_time = takewhile(lambda _: time.monotonic() < self._deadline, batches)
        for verdict, *_ in self._backend.verdicts(map(trial, in_time)):
            batch, folder = started.popleft()
            types = [tensor.type for tensor in side_by_side(batch).returned]
            has_results = gives_results and verdict.status == "PASSED"
            yield batch, verdict, load_tensors(folder / "out.npz", types, "result") if has_results else None
            shutil.rmtree(folder)

    def _judged(self, program: RandomProgram, found: Arrays) -> Verdict:
        """Most results are plainly right. Only the others are worth more runs of the evaluator."""
        values = [tensor.array for tensor in program.returned]
        if not (verdict := judge(found, Criteria(values, takes_ulps=False), self._options).verdict).failed:
            return verdict
        module, arrays = program.written()
        oracle = Oracle(
            module, self._reference, key=program.returned[0], precision=self._backend.dot_precision
        )
        verdict = _with_all_leeway(oracle, arrays, found, self._options)
        oracle.forget()
        return verdict


def _with_all_leeway(oracle: Oracle, arrays: Arrays, found: Arrays, options: ToleranceOptions) -> Verdict:
    """Judge only the elements on which all right runs agree, whatever they round and leave open."""
    try:
        criteria = criteria_on_edge_case(oracle, arrays, "random")
        tolerances = list(map(_beyond_cancelling, criteria.elementwise, criteria.values))
        return judge(found, criteria._replace(tolerances=tolerances), options).verdict
    except TranslateError as error:
        return Verdict("SKIPPED", error.diagnostics[0].message)


def _beyond_cancelling(tolerance: Tolerance, value: NDArray[Any]) -> Tolerance:
    """Another formula for the same result may lose a few steps of its largest element in a small one."""
    if not is_inexact(value.dtype) or value.itemsize == 1:
        return tolerance
    sizes = np.abs(widened(value))
    largest = float(sizes.max(initial=0, where=np.isfinite(sizes)))
    return tolerance._replace(atol=max(tolerance.atol, _STEPS_LOST * epsilon(value.dtype) * largest))


class CautiousChecker(PieceChecker):
    """Blames a backend only where the rules for models and those for edge cases both do.

    Among thousands of random programs, some are bound to be too badly conditioned for the former alone.
    """

    def check_piece(self, piece: Piece, options: Mapping[str, str] | None = None) -> Finding:
        finding = super().check_piece(piece, options)
        if finding.verdict.status != "MISMATCH" or finding.found is None:
            return finding
        oracle, arrays = self.oracle_for(piece)[0], self.inputs_of(piece)
        verdict = _with_all_leeway(oracle, arrays, finding.found, self._options)
        return finding if verdict.failed else finding._replace(verdict=verdict)
