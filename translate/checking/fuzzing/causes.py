"""Reduces the programs that fail, and keeps one folder for each cause."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...core.call import ProgramsCall
from ...execution.sources import OtherSources
from ...execution.trials import Verdict
from ...generating.element_types import COMMON
from ...ir import element_type_name
from ...program.dataflow import Node
from ...program.graph import ProgramGraph
from ...tensors import LazyTensor
from ..backend import BackendUnderTest
from ..models.passes import Passes, is_cured
from ..models.pieces import Finding, PieceChecker
from ..models.reducer import Reducer, fails_alike
from ..models.reproducers import write_reduction
from .programs import RandomProgram
from .screening import CautiousChecker

REFUSALS = ("COMPILE_ERROR", "RUN_ERROR")
_SECONDS_TO_SIMPLIFY = 8


@dataclass
class Cause:
    """One fault, as far as can be told from outside the compiler."""

    id: str
    ops: Sequence[str]
    """The names of the fewest ops that fail, in their order."""
    last_op: str
    """With its dialect."""
    element_type: str
    verdict: Verdict
    passes: Passes
    confirmed_by: str
    module: str
    sightings: list[str] = field(default_factory=list)
    """For each program that it was found in, the ops and the type that failed."""


class Causes:
    """Each gets a subfolder of `folder`."""

    def __init__(
        self, call: ProgramsCall, backend: BackendUnderTest, sources: OtherSources, folder: Path
    ) -> None:
        self._call, self._backend, self._sources, self._folder = call, backend, sources, folder
        self.found: list[Cause] = []
        self.dismissed = 0
        """How many failures did not recur, or were not borne out by a second source."""

    def add(self, program: RandomProgram, deadline: float) -> Cause | None:
        """Reduce a program that fails. Returns its cause, if that is new."""
        module, arrays = program.written()
        if not (graph := ProgramGraph.of(module)).body.ops:
            # There is nothing to reduce.
            types = ", ".join(str(tensor.type) for tensor in program.returned)
            self._call.report(
                f"a constant of {types} fails by itself; --conformance --op=constant shows how", "warning"
            )
            return None
        reducer = Reducer(
            self._call,
            self._backend,
            self._sources,
            lambda *_: None,
            checker_type=CautiousChecker,
            is_quiet=True,
        )
        checker, finding = reducer.fewest_ops(graph, list(map(LazyTensor.of, arrays)))
        if not finding.verdict.failed or (finding.verdict.status == "MISMATCH" and not reducer.confirmed_by):
            self.dismissed += 1
            return None
        nodes = finding.piece.nodes
        ops, element_type = _names_of(nodes), _telling_type(nodes)
        sighting = f"{', '.join(ops)} on {element_type}"
        for cause in self.found:
            if _is_same(cause, checker, finding):
                cause.sightings.append(sighting)
                return None
        checker, finding = reducer.explained(
            checker, finding, min(deadline, time.monotonic() + _SECONDS_TO_SIMPLIFY)
        )
        for cause in self.found:
            # A pass that cured one program may not cure another of the same fault, while a second pass does.
            is_alike = cause.ops == ops and fails_alike(finding.verdict, cause.verdict)
            if is_alike and not set(cause.passes.names).isdisjoint(reducer.passes.names):
                cause.sightings.append(sighting)
                return None
        text = str(checker.module_of(finding.piece))
        id_ = f"{'-'.join(ops[-3:])}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"
        (self._folder / id_).mkdir(exist_ok=True)
        write_reduction(self._call, checker, finding, self._folder / id_, reducer)
        cause = Cause(
            id_,
            ops,
            nodes[-1].label,
            element_type,
            finding.verdict,
            reducer.passes,
            reducer.confirmed_by,
            text,
            [sighting],
        )
        self.found.append(cause)
        return cause


def _is_same(cause: Cause, checker: PieceChecker, finding: Finding) -> bool:
    if not fails_alike(finding.verdict, cause.verdict) or _has_wrong_type(finding.verdict) != _has_wrong_type(
        cause.verdict
    ):
        return False
    # An error is known by its words, and a result of the wrong type or shape by being one.
    if finding.verdict.status in REFUSALS or _has_wrong_type(finding.verdict):
        return True
    nodes = finding.piece.nodes
    ops, element_type = _names_of(nodes), _telling_type(nodes)
    is_same_rare_type = element_type == cause.element_type and element_type not in COMMON
    if set(ops) != set(cause.ops) and not is_same_rare_type:
        return False
    return not cause.passes.cure or is_cured(checker, finding, cause.passes.cure)


def _has_wrong_type(verdict: Verdict) -> bool:
    """Results that do not fit the signature never get as far as being compared."""
    return verdict.status == "MISMATCH" and not verdict.comparison.problem


def _names_of(nodes: Sequence[Node]) -> list[str]:
    return [node.label.partition(".")[2] for node in nodes]


def _telling_type(nodes: Sequence[Node]) -> str:
    """The first rare element type among some ops, or else the one that the last works on."""
    names = [
        element_type_name(link.type) for node in reversed(nodes) for link in (*node.takes, *node.results)
    ]
    return next(
        (name for name in names if name not in COMMON), next((name for name in names if name != "i1"), "i1")
    )
