"""Keeps each step of a check in the output folder as it ends, so that `--resume` need not do it again."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablehlo_translate.schemas import report_pb2
from stablehlo_translate.schemas.report import add_progress, read_finished_steps, start_progress, values_file

from ...core.diagnostics import TranslateError
from ...execution.trials import Verdict
from ...program.dataflow import Link
from ...program.pieces import Piece
from ...reports import as_text, status_of
from ...reports.functions import add_functions
from ...tensors import Deviation, open_tensors, save_tensors
from ...tensors.dtypes import Arrays
from .filling import fill_from
from .pieces import Finding, PieceChecker
from .step import Step

_MOST_BYTES = 1 << 28
"""A step that gives more is only logged, and is done again."""


class StepJournal:
    """A step's key stands for all that decides it: flags, versions, its ops and its inputs' values."""

    def __init__(self, folder: Path, heading: report_pb2.Report, *, resume: bool) -> None:
        self._folder, self._flags = (
            folder,
            [flag for flag in heading.flags if not flag.startswith("--timeout=")],
        )
        self._run = repr((self._flags, sorted(heading.versions.items()))).encode()
        self._earlier = {own.steps[0].id: own for own in read_finished_steps(folder)} if resume else {}
        self._is_logging = bool(self._earlier)
        self._origins: dict[Link, bytes] = {}
        self.resumed = 0

    @property
    def may_have_more(self) -> bool:
        return self.resumed < len(self._earlier)

    def key(self, text: bytes, inputs: Iterable[tuple[Link, Arrays]]) -> str:
        digest = hashlib.sha256(self._run + text)
        for link, leaves in inputs:
            for part in [self._origins[link]] if link in self._origins else map(_bytes_of, leaves):
                digest.update(part)
        return digest.hexdigest()[:32]

    def load(self, key: str, piece: Piece, text: bytes, checker: PieceChecker) -> tuple[Step, Arrays] | None:
        """A step as an earlier run left it, with the arrays that were stored for it."""
        if (logged := self._earlier.get(key)) is None:
            return None
        try:
            pairs = zip(
                open_tensors(values_file(self._folder, key)), logged.steps[0].stored_dtypes, strict=True
            )
            arrays = [tensor.read().view(dtype) for tensor, dtype in pairs]
        except (TranslateError, TypeError, ValueError):
            return None
        (own,), (result,) = logged.steps, logged.results
        verdict = Verdict(status_of(own), own.message, phase=result.phase, stderr=result.stderr)
        not_finite = (bool(logged.first_not_finite_on_backend), bool(logged.first_not_finite_on_reference))
        finding = Finding(piece, verdict, None, _figures(own, "isolated", "noise"))
        step = Step(text, finding, _figures(own, "accumulated", "accumulated_noise"), not_finite)
        checker.function_errors += [(one.op_name, one.element_type, one.max_ulps) for one in logged.functions]
        self.resumed += 1
        self._note_origins(key, step)
        return step, arrays

    def add(self, key: str, step: Step, arrays: Arrays, functions: Sequence[tuple[str, str, float]]) -> None:
        if not self._is_logging:
            start_progress(self._folder, self._flags)
            self._is_logging = True
        verdict, name = step.finding.verdict, step.finding.piece.name
        # More time is a common reason to resume.
        if verdict.status != "TIMEOUT" and sum(array.nbytes for array in arrays) <= _MOST_BYTES:
            save_tensors(values_file(self._folder, key), "result", arrays)
        logged = report_pb2.Report()
        fill_from(logged.steps.add(id=key, stored_dtypes=[array.dtype.name for array in arrays]), step)
        logged.results.add(phase=verdict.phase, stderr=as_text(verdict.stderr))
        logged.first_not_finite_on_backend, logged.first_not_finite_on_reference = (
            as_text(name) if is_so else "" for is_so in step.is_not_finite
        )
        add_functions(logged, functions)
        add_progress(self._folder, logged)
        self._note_origins(key, step)

    def _note_origins(self, key: str, step: Step) -> None:
        for index, link in enumerate(step.finding.piece.outputs):
            self._origins[link] = f"{key} {index} {step.finding.verdict.status}".encode()


def _bytes_of(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def _figures(step: report_pb2.Step, *names: Any) -> tuple[Deviation, Deviation] | None:
    if not step.HasField(names[0]):
        return None
    error, noise = (
        Deviation(*(getattr(getattr(step, name), own) for own in Deviation._fields)) for name in names
    )
    return error, noise
