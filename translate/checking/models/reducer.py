"""Shrinks a program that a backend gets wrong, for as long as it fails in the same way."""

import time
from collections.abc import Callable, Iterator, Sequence

from jaxlib.mlir import ir

from ...core.call import ProgramsCall
from ...core.op_classes import CONTROL_FLOW
from ...execution.sources import OtherSources
from ...ir import body_of, entry_function, ops_in
from ...program.graph import MOST_ITERATIONS, ProgramGraph
from ...program.pieces import Piece, divide
from ...program.unrolling import inline_branch, unroll
from ...reports import as_text
from ...tensors import LazyTensor
from ..backend import BackendUnderTest
from .locating import fewer_ops
from .pieces import Finding, PieceChecker

_SECONDS_BETWEEN_NOTES = 10
_DEEP = 4
_ITERATIONS_TRIED = (1, 2, 4, 8)
"""The numbers of iterations to try when unrolling a loop whose count is not known."""


class Reducer:
    """Reduces programs on one backend. `keep` is given each smaller failure at once."""

    def __init__(
        self,
        call: ProgramsCall,
        backend: BackendUnderTest,
        sources: OtherSources,
        keep: Callable[[PieceChecker, Finding], None],
    ) -> None:
        self._call, self._backend, self._sources, self._keep = call, backend, sources, keep
        self.confirmed_by = ""
        self._tried, self._size, self._last_note = 0, 0, time.monotonic()

    def reduce(
        self, graph: ProgramGraph, inputs: Sequence[LazyTensor] | None
    ) -> tuple[PieceChecker, Finding]:
        """The fewest ops that fail; or else a finding that blames no one."""
        # A failure to compile needs no numbers, and so no run of the model.
        checker, finding = self._whole(graph, None)
        if (
            finding.verdict.status == "PASSED"
            and inputs is not None
            and self._backend.last_phase != "compile"
        ):
            checker, finding = self._whole(graph, inputs)
        if finding.verdict.failed:
            finding = self._begin(
                checker, finding, f"{len(graph.body.ops)} ops give {finding.verdict.status}; shrinking"
            )
        # A layer may be wrong though the whole model passes, as --check-model says too.
        layers = divide(graph, "layer")
        for name, nodes in layers if len(layers) > 1 else ():
            self._on_trial()
            verdict = (of_layer := checker.check(nodes)).verdict
            if verdict.status == finding.verdict.status if finding.verdict.failed else verdict.failed:
                finding = self._begin(checker, of_layer, f"starting from '{name}', which fails alone")
                break
        if not finding.verdict.failed:
            return checker, finding
        checker, finding = self._shrink(checker, finding)
        review = checker.review(finding, self._sources)
        self.confirmed_by, finding = (
            review.confirmed_by,
            finding._replace(verdict=review.applied_to(finding.verdict)),
        )
        if review.objection:
            self._keep(checker, finding)
        return checker, finding

    def _begin(self, checker: PieceChecker, finding: Finding, note: str) -> Finding:
        """Keep a failure, unless it is in dispute. A large one is reviewed only once it has become small."""
        if (review := checker.review(finding, self._sources, only_quick=True)).is_dispute:
            return finding._replace(verdict=review.applied_to(finding.verdict))
        self._call.report(as_text(note))
        self._improved(checker, finding)
        return finding

    def _whole(
        self, graph: ProgramGraph, inputs: Sequence[LazyTensor] | None
    ) -> tuple[PieceChecker, Finding]:
        checker = PieceChecker(self._call, graph, self._backend, inputs)
        if inputs is not None:
            checker.record(graph.body.ops)
        return checker, checker.check(graph.body.ops, only_final=True)

    def _shrink(self, checker: PieceChecker, finding: Finding) -> tuple[PieceChecker, Finding]:
        for finding in fewer_ops(checker, finding, self._on_trial):  # noqa: B020
            self._improved(checker, finding)
            self._call.report(f"down to {self._size} op(s)")
        inputs = list(map(LazyTensor.of, checker.inputs_of(finding.piece))) if checker.has_data else None
        for module in _opened(checker.graph, finding.piece):
            self._on_trial()
            if (graph := ProgramGraph.of(module)).ops:
                inner, opened = self._whole(graph, inputs)
                if opened.verdict.status == finding.verdict.status:
                    self._improved(inner, opened)
                    return self._shrink(inner, opened)
        return checker, finding

    def _improved(self, checker: PieceChecker, finding: Finding) -> None:
        self._keep(checker, finding)
        self._size = len(finding.piece.nodes)

    def _on_trial(self) -> None:
        self._tried += 1
        if time.monotonic() - self._last_note > _SECONDS_BETWEEN_NOTES:
            self._call.report(f"tried {self._tried} smaller programs; the best has {self._size} op(s)")
            self._last_note = time.monotonic()


def _opened(graph: ProgramGraph, piece: Piece) -> Iterator[ir.Module]:
    """Yield a piece's module with one loop or branch written out, in each way that there is."""
    for index, node in enumerate(node for node in piece.nodes if node.label in CONTROL_FLOW):
        is_loop = node.label == "stablehlo.while"
        count = graph.trip_count(node) if is_loop else None
        counts = _ITERATIONS_TRIED if count is None or count > MOST_ITERATIONS else dict.fromkeys([1, count])
        for number in counts if is_loop else range(len(node.regions)):
            # A deep nest is halved, since one level at a time would take a trial for each.
            depth = len(_nest(node.operation, number))
            for first, stop in [(depth // 2, depth), (0, 1)] if depth > _DEEP else [(0, 1)]:
                module = piece.module()
                op = [op for op in ops_in(body_of(entry_function(module))) if op.name in CONTROL_FLOW][index]
                for inner in reversed(_nest(op, number)[first:stop]):
                    (unroll if is_loop else inline_branch)(inner, number)
                yield module


def _nest(op: ir.Operation, branch: int) -> list[ir.Operation]:
    """An op, the first one like it within this branch of it, the first within that, and so on."""
    nest = [op]
    for outer in nest if op.name != "stablehlo.while" else ():
        inside = ops_in(body_of(outer, branch))
        nest += [inner for inner in inside if inner.name == op.name and len(inner.regions) > branch][:1]
    return nest
