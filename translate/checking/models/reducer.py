"""Shrinks a program that a backend gets wrong, for as long as it fails in the same way."""

import math
import time
from collections.abc import Callable, Iterator, Sequence

from jaxlib.mlir import ir

from ...core.call import ProgramsCall
from ...core.op_classes import CONTROL_FLOW
from ...execution.sources import OtherSources
from ...execution.trials import Verdict
from ...ir import body_of, entry_function, ops_in
from ...program.dataflow import Node, with_regions
from ...program.graph import MOST_ITERATIONS, ProgramGraph
from ...program.pieces import Piece, divide, piece_of
from ...program.unrolling import inline_branch, unroll
from ...reports import as_text
from ...reports.errors import words_of
from ...tensors import LazyTensor
from ...tensors.dtypes import Arrays
from ..backend import BackendUnderTest
from .locating import fewer_ops
from .passes import Passes, blame_passes
from .pieces import Finding, PieceChecker
from .simplifier import Simplifier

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
        devices: int = 0,
        *,
        checker_type: type[PieceChecker] = PieceChecker,
        is_quiet: bool = False,
    ) -> None:
        self._checker_type, self._say = checker_type, (lambda _: None) if is_quiet else call.report
        self._call, self._backend, self._sources, self._keep = call, backend, sources, keep
        self.confirmed_by, self.passes, self._devices = "", Passes(), devices
        self.remaining: Sequence[Node] = ()
        """The ops that are left, as they stand in the model; none if a loop or a branch was written out."""
        self._tried, self._size, self._last_note = 0, 0, time.monotonic()

    def reduce(
        self, graph: ProgramGraph, inputs: Sequence[LazyTensor] | None
    ) -> tuple[PieceChecker, Finding]:
        """The fewest ops that fail, made plain; or else a finding that blames no one."""
        checker, finding = self.fewest_ops(graph, inputs)
        return self.explained(checker, finding) if finding.verdict.failed else (checker, finding)

    def fewest_ops(
        self, graph: ProgramGraph, inputs: Sequence[LazyTensor] | None
    ) -> tuple[PieceChecker, Finding]:
        # A failure to compile needs no numbers, and so no run of the model.
        checker, finding = self._whole(graph, None)
        if (
            finding.verdict.status == "PASSED"
            and inputs is not None
            and self._backend.last_phase != "compile"
        ):
            checker, finding = self._whole(graph, inputs)
        if finding.verdict.failed:
            note = f"{op_count(graph.body.ops)} ops give {finding.verdict.status}; shrinking"
            finding = self._begin(checker, finding, note)
        # A layer may be wrong though the whole model passes, as --check-model says too.
        layers = divide(graph, "layer")
        for name, nodes in layers if len(layers) > 1 else ():
            self._on_trial()
            verdict = (of_layer := checker.check(nodes)).verdict
            if verdict.status == finding.verdict.status if finding.verdict.failed else verdict.failed:
                finding = self._begin(
                    checker,
                    of_layer,
                    f"starting from the {op_count(nodes)} op(s) of '{name}', which fail alone",
                )
                break
        if not finding.verdict.failed:
            return checker, finding
        checker, finding = self._shrink(checker, finding)
        self.remaining = finding.piece.nodes if checker.graph is graph else ()
        if (review := checker.review(finding, self._sources)).objection:
            self._keep(checker, finding := finding._replace(verdict=review.applied_to(finding.verdict)))
            return checker, finding
        self.confirmed_by = review.confirmed_by
        return checker, finding

    def explained(
        self, checker: PieceChecker, finding: Finding, deadline: float = math.inf
    ) -> tuple[PieceChecker, Finding]:
        """Simplify a failure until `deadline`, and find its passes."""
        checker, finding = self._simplified(checker, finding, deadline)
        self.passes = blame_passes(checker, finding)
        return checker, finding

    def _simplified(
        self, checker: PieceChecker, finding: Finding, deadline: float
    ) -> tuple[PieceChecker, Finding]:
        """The same ops on shorter axes and plainer values, if a second source bears that failure out too."""
        best = [(checker, finding)]

        def fails(module: ir.Module, arrays: Arrays | None) -> bool:
            if time.monotonic() > deadline:
                return False
            self._on_trial()
            inputs = None if arrays is None else list(map(LazyTensor.of, arrays))
            other = self._checker_type(
                self._call, ProgramGraph.of(module), self._backend, inputs, self._devices
            )
            other.reference = checker.reference
            body = other.graph.body
            found = other.check_piece(piece := piece_of(other.graph, body.ops, body.arguments, body.returned))
            # Twice, since a fault that leaves memory unwritten may show only by luck.
            is_alike = fails_alike(found.verdict, finding.verdict)
            if is_alike := is_alike and fails_alike(other.check_piece(piece).verdict, finding.verdict):
                best[0] = other, found
            return is_alike

        # Each trial of a program that hangs would take the whole timeout.
        if finding.verdict.status != "TIMEOUT":
            arrays = checker.inputs_of(finding.piece) if checker.has_data else None
            simplifier = Simplifier(checker.module_of(finding.piece), arrays, fails)
            if not self._devices and all(
                isinstance(link.type, ir.RankedTensorType) for link in finding.piece.inputs
            ):
                simplifier.shorten_axes()
            simplifier.simplify_values()
        if best[0][1] is finding or (review := best[0][0].review(best[0][1], self._sources)).objection:
            return checker, finding
        self.confirmed_by = review.confirmed_by
        self._keep(*best[0])
        return best[0]

    def _begin(self, checker: PieceChecker, finding: Finding, note: str) -> Finding:
        """Keep a failure, unless it is in dispute. A large one is reviewed only once it has become small."""
        if (review := checker.review(finding, self._sources, only_quick=True)).is_dispute:
            return finding._replace(verdict=review.applied_to(finding.verdict))
        self._say(as_text(note))
        self._improved(checker, finding)
        return finding

    def _whole(
        self, graph: ProgramGraph, inputs: Sequence[LazyTensor] | None
    ) -> tuple[PieceChecker, Finding]:
        checker = self._checker_type(self._call, graph, self._backend, inputs, self._devices)
        if inputs is not None:
            checker.record(graph.body.ops)
        return checker, checker.check(graph.body.ops, only_final=True)

    def _shrink(self, checker: PieceChecker, finding: Finding) -> tuple[PieceChecker, Finding]:
        for finding in fewer_ops(checker, finding, self._on_trial):  # noqa: B020
            self._improved(checker, finding)
            self._say(f"down to {self._size} op(s)")
        inputs = list(map(LazyTensor.of, checker.inputs_of(finding.piece))) if checker.has_data else None
        for module in _opened(checker, finding.piece):
            self._on_trial()
            if (graph := ProgramGraph.of(module)).ops:
                inner, opened = self._whole(graph, inputs)
                if opened.verdict.status == finding.verdict.status:
                    self._improved(inner, opened)
                    self._say(f"with a loop or a branch written out, there are {self._size} op(s)")
                    return self._shrink(inner, opened)
        return checker, finding

    def _improved(self, checker: PieceChecker, finding: Finding) -> None:
        self._keep(checker, finding)
        self._size = op_count(finding.piece.nodes)

    def _on_trial(self) -> None:
        self._tried += 1
        if time.monotonic() - self._last_note > _SECONDS_BETWEEN_NOTES:
            self._say(f"tried {self._tried} smaller programs; the one that fails has {self._size} op(s)")
            self._last_note = time.monotonic()


def op_count(nodes: Sequence[Node]) -> int:
    """How many ops there are, with those in their loops and branches."""
    return sum(node.index >= 0 for node in with_regions(nodes))


def fails_alike(verdict: Verdict, first: Verdict) -> bool:
    """Other sizes may meet another limit of the backend's, so an error must keep its words."""
    if verdict.status != first.status or verdict.status == "MISMATCH":
        return verdict.status == first.status
    return words_of(verdict.message.partition("\n")[0]) == words_of(first.message.partition("\n")[0])


def _opened(checker: PieceChecker, piece: Piece) -> Iterator[ir.Module]:
    """Yield a piece's module with one loop or branch written out, in each way that there is."""
    for index, node in enumerate(node for node in piece.nodes if node.label in CONTROL_FLOW):
        is_loop = node.label == "stablehlo.while"
        count = checker.graph.trip_count(node) if is_loop else None
        counts = _ITERATIONS_TRIED if count is None or count > MOST_ITERATIONS else dict.fromkeys([1, count])
        for number in counts if is_loop else range(len(node.regions)):
            # A deep nest is halved, since one level at a time would take a trial for each.
            depth = len(_nest(node.operation, number))
            for first, stop in [(depth // 2, depth), (0, 1)] if depth > _DEEP else [(0, 1)]:
                module = checker.module_of(piece)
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
