"""Tries any few ops of a model on the backend, fed the values that they truly have there."""

import copy
import hashlib
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from ...core.call import ProgramsCall
from ...core.diagnostics import TranslateError, UsageError
from ...core.limits import fits_in_memory
from ...core.shared_options import ToleranceOptions
from ...execution.backends import AdapterError, UnusableBackendError
from ...execution.capabilities import acts_outside
from ...execution.runner import Leaves, Store, group_leaves
from ...execution.sources import OtherSources
from ...execution.spec import Reference
from ...execution.trials import Request, Trial, Verdict
from ...ir import byte_size, devices_needed, diagnostic_at, element_type_name, leaf_types, walk
from ...ir.arguments import result_names
from ...program.dataflow import Link, Node
from ...program.graph import ProgramGraph
from ...program.pieces import Piece, cut, piece_of
from ...reports import as_text
from ...tensors import Deviation, LazyTensor, without_subnormals
from ...tensors.dtypes import Arrays
from ..backend import BackendUnderTest
from ..free_choices import judge_with_choices
from ..judge import Criteria, criteria_for, criteria_on_edge_case, judge
from ..review import Review, review_mismatch, why_excused
from ..truth.accuracy import bounds_of
from ..truth.choices import calls_with_choice
from ..truth.liberties import UnfitInputsError
from ..truth.oracle import Oracle
from .functions import MetFunctions
from .placement import keep_shardings, run_on_each_device

_OPS_AT_A_TIME = 64
"""How many ops' values are in memory at once while the true values are recorded."""


class Finding(NamedTuple):
    """The outcome of trying a piece of a model on the backend."""

    piece: Piece
    verdict: Verdict
    found: Arrays | None = None
    figures: tuple[Deviation, Deviation] | None = None


class PieceChecker:
    """Tries pieces of one model on the backend, and has their results judged.

    Without `inputs`, they are only compiled. Unless `devices` is 0, all values have an axis of that many.
    """

    def __init__(
        self,
        call: ProgramsCall,
        graph: ProgramGraph,
        backend: BackendUnderTest,
        inputs: Sequence[LazyTensor] | None,
        devices: int = 0,
    ) -> None:
        self.graph, self.backend, self.has_data = graph, backend, inputs is not None
        self.devices, self._inputs = devices, inputs
        self.true_values = Store(Path(tempfile.mkdtemp(dir=call.scratch)))
        self.true_values.put_lazy(graph.body.arguments if inputs is not None else [], inputs or [])
        self._call, self._options = call, call.options(ToleranceOptions)
        self._known: set[Link] = set()
        self.edge_case = ""
        """The class of edge case that the true values follow from, if not from the model's inputs."""
        self.function_errors: list[tuple[str, str, float]] = []
        """The name, the element type and the error in ULPs of each elementwise function that was tried."""

    @cached_property
    def reference(self) -> Reference:
        return Reference.of(self._call)

    def on_edge_case(self, edge_case: str, links: Sequence[Link], arrays: Arrays) -> Self:
        """A checker whose true values follow from these."""
        other = self.with_values(links, map(LazyTensor.of, arrays))
        other.edge_case = edge_case
        return other

    def with_values(
        self, links: Sequence[Link], tensors: Iterable[LazyTensor], devices: int | None = None
    ) -> Self:
        """A checker that knows only these true values, as within one iteration of a loop."""
        other = copy.copy(self)
        other._known, other.devices = set(), self.devices if devices is None else devices
        other.true_values = Store(Path(tempfile.mkdtemp(dir=self._call.scratch)))
        other.true_values.put_lazy(links, tensors)
        return other

    def of_rolled_graph(self) -> Self:
        """A checker of the same model with each loop as one op. It knows only the model's inputs."""
        other = self.with_values(self.graph.rolled.body.arguments, self._inputs or [])
        other.graph = self.graph.rolled
        return other

    def module_of(self, piece: Piece) -> ir.Module:
        """A piece's module, on the same devices and with the same shardings as it has in the model."""
        module = piece.module()
        if self.devices:
            run_on_each_device(module, self.devices)
        elif self._is_sharded:
            keep_shardings(module, self.graph, piece.inputs)
        return module

    @cached_property
    def _is_sharded(self) -> bool:
        return devices_needed(self.graph.module) > 1

    def oracle_for(self, piece: Piece) -> tuple[Oracle, bytes]:
        """The oracle for a piece, and its module's text. Equal texts are compiled once, on both sides."""
        return self.oracle_of(self.module_of(piece), self.devices)

    def oracle_of(self, module: ir.Module, devices: int = 0) -> tuple[Oracle, bytes]:
        text, precision = str(module).encode(), self.backend.dot_precision
        key = hashlib.sha256(text).digest()
        return Oracle(module, self.reference, key, precision, self._options.ulps, devices), text

    def values_of(self, link: Link) -> Leaves:
        leaves = self.true_values[link]
        is_shared = self.devices and link.source.role == "constant"
        return (
            [np.broadcast_to(leaf, (self.devices, *leaf.shape)) for leaf in leaves] if is_shared else leaves
        )

    def inputs_of(self, piece: Piece) -> list[NDArray[Any]]:
        return [without_subnormals(leaf) for link in piece.inputs for leaf in self.values_of(link)]

    def names_of(self, links: Sequence[Link]) -> list[str]:
        """The framework's name for each tensor of these values that is a result of the model."""
        return [self._result_names.get(link, "") for link in links for _ in leaf_types(link.type)]

    @cached_property
    def _result_names(self) -> dict[Link, str]:
        return dict(zip(self.graph.body.returned, map(as_text, result_names(self.graph.main)), strict=False))

    def remember(self, links: Sequence[Link], arrays: Arrays) -> None:
        for link, leaves in zip(links, group_leaves(arrays, links), strict=True):
            if link not in self._known:
                self.true_values[link] = leaves
        self._known.update(links)

    def record(self, nodes: Sequence[Node]) -> None:
        """Find the true value of every result of these ops, whose own inputs must be known."""
        for start in range(0, len(nodes), _OPS_AT_A_TIME):
            part = nodes[start : start + _OPS_AT_A_TIME]
            outputs = [result for node in part for result in node.results]
            if not self._known.issuperset(outputs):
                piece = piece_of(self.graph, part, cut(self.graph, part).inputs, outputs)
                oracle, _ = self.oracle_for(piece)
                with on_the_reference(piece):
                    self.remember(outputs, oracle.results(self.inputs_of(piece)))
                oracle.forget()

    def check(self, nodes: Sequence[Node], *, only_final: bool = False) -> Finding:
        return self.check_piece(cut(self.graph, nodes, only_final=only_final))

    def check_piece(self, piece: Piece, options: Mapping[str, str] | None = None) -> Finding:
        """`options` are more of the backend's, for this trial alone."""
        if not self.has_data:
            text, more = str(self.module_of(piece)).encode(), tuple((options or {}).items())
            trial = Request(Trial(text, compile_only=True), self.devices, more)
            return Finding(piece, self.backend.verdict(trial))
        (oracle, text), arrays = self.oracle_for(piece), self.inputs_of(piece)
        with on_the_reference(piece):
            try:
                # Inputs of our own might make a backend hang, which the criteria find out.
                known = self._criteria(oracle, arrays) if self.edge_case else None
            except UnfitInputsError as error:
                return Finding(piece, Verdict("SKIPPED", error.diagnostics[0].message))
            ((verdict, found),) = self.backend.results_of(oracle, text, [arrays], options)
            finding = self.finding(
                piece, verdict, found, oracle, lambda: known or self._criteria(oracle, arrays)
            )
            if (
                oracle.subject is None
                and not options
                and (oracle.ulps is not None or any(map(bounds_of, oracle.ops)))
            ):
                oracle.noisy(arrays, met := MetFunctions())
                return self.with_functions(finding, oracle, met)
            return finding

    def with_functions(self, finding: Finding, oracle: Oracle, met: MetFunctions) -> Finding:
        """Measure the functions of a piece that passed. It fails if one is beyond a bound that was set."""
        for module, arrays in (
            met.alone(oracle.module) if finding.verdict.status == "PASSED" and not self.edge_case else ()
        ):
            alone, text = self.oracle_of(module)
            ((_, found),) = self.backend.results_of(alone, text, [arrays])
            if found is None or alone.subject is None:
                continue
            verdict = judge(found, criteria_for(alone, arrays), self._options).verdict
            self._note_error(alone, verdict)
            if (
                verdict.failed
                and (alone.ulps is not None or bounds_of(alone.subject.op))
                and not finding.verdict.failed
            ):
                message = f"'{alone.subject.op.name}' is less accurate than was asked: {verdict.message}"
                finding = finding._replace(
                    verdict=finding.verdict._replace(status="MISMATCH", message=message)
                )
        return finding

    def review(self, finding: Finding, sources: OtherSources, *, only_quick: bool = False) -> Review:
        """Have a second source say whether a mismatch is surely the backend's."""
        if finding.verdict.status != "MISMATCH" or not can_run_whole(finding.piece):
            return Review()
        (oracle, _), arrays = self.oracle_for(finding.piece), self.inputs_of(finding.piece)
        with on_the_reference(finding.piece):
            criteria = self._criteria(oracle, arrays)
            found = None if self._follows_choices(oracle) else finding.found
            return review_mismatch(sources, oracle, arrays, criteria, found, only_quick=only_quick)

    def _follows_choices(self, oracle: Oracle) -> bool:
        return not self.devices and oracle.subject is None and bool(calls_with_choice(oracle.ops))

    def _criteria(self, oracle: Oracle, arrays: Arrays) -> Criteria:
        return (
            criteria_on_edge_case(oracle, arrays, self.edge_case)
            if self.edge_case
            else criteria_for(oracle, arrays)
        )

    def _note_error(self, oracle: Oracle, verdict: Verdict) -> None:
        if oracle.subject and verdict.ulps is not None:
            op = oracle.subject.op
            self.function_errors.append((op.name, element_type_name(op.result.type), verdict.ulps))

    def finding(
        self,
        piece: Piece,
        verdict: Verdict,
        found: Arrays | None,
        oracle: Oracle,
        criteria: Callable[[], Criteria],
    ) -> Finding:
        """Have the results of a run judged, if it gave any. `verdict` says how the run itself went."""
        if found is None:
            return Finding(piece, verdict)
        judgement = judge(
            found, held := criteria()._replace(names=self.names_of(piece.outputs)), self._options
        )
        if judgement.verdict.failed and held.tolerances is None:
            factor = self.backend.noise_factor(oracle.module, self.reference)
            judgement = (
                judge(found, held._replace(noise_factor=factor), self._options) if factor > 1 else judgement
            )
            if judgement.verdict.failed and self._follows_choices(oracle) and can_run_whole(piece):
                given = oracle, self.inputs_of(piece), self.backend, self.reference
                judgement = judge_with_choices(judgement, found, held, self._options, *given)
            elif judgement.verdict.failed and can_run_whole(piece):
                reason = why_excused(oracle, self.inputs_of(piece), held, found)
                judgement = judgement._replace(verdict=Review(objection=reason).applied_to(judgement.verdict))
        self._note_error(oracle, judgement.verdict)
        status, message, comparison = judgement.verdict[:3]
        verdict = verdict._replace(status=status, message=message or comparison.excuse, comparison=comparison)
        return Finding(piece, verdict, found, judgement.figures)


def can_run_whole(piece: Piece) -> bool:
    return fits_in_memory(sum(byte_size(link.type) for link in piece.inputs))


class NoTrueValuesError(TranslateError):
    """The reference cannot run some ops."""


@contextmanager
def on_the_reference(piece: Piece) -> Iterator[None]:
    """Put an error at the op that causes it, as far as that is known."""
    try:
        yield
    except (UsageError, UnusableBackendError, AdapterError):
        raise
    except TranslateError as error:
        problem = error.diagnostics[0]
        if not problem.file:
            ops = (op for node in piece.nodes for op in walk(node.operation))
            effect = next(filter(acts_outside, ops), None)
            what = "this op" if effect else "the ops from here on"
            message = f"the reference cannot run {what}: {problem.message}"
            problem = diagnostic_at(effect or piece.nodes[0].operation, message, hint=problem.hint)
        raise NoTrueValuesError(problem, *error.diagnostics[1:]) from None
