"""Tries any few ops of a model on the backend, fed the values that they truly have there."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ...core.call import ProgramsCall
from ...core.diagnostics import TranslateError
from ...core.limits import fits_in_memory
from ...core.shared_options import ToleranceOptions
from ...execution.backends import reference_backend
from ...execution.runner import Runner, Store, group_leaves
from ...execution.trials import Trial, Verdict
from ...ir import byte_size, error_at
from ...program.dataflow import Link, Node
from ...program.graph import ProgramGraph
from ...program.pieces import Piece, cut, piece_of
from ...tensors import Deviation, LazyTensor, without_subnormals
from ...tensors.dtypes import Arrays
from ..backend import BackendUnderTest
from ..judge import Criteria, criteria_for, judge
from ..truth.oracle import Oracle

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

    Without `inputs`, they are only compiled.
    """

    def __init__(
        self,
        call: ProgramsCall,
        graph: ProgramGraph,
        backend: BackendUnderTest,
        inputs: Sequence[LazyTensor] | None,
    ) -> None:
        self.graph, self.backend, self.has_data = graph, backend, inputs is not None
        self.true_values = Store(Path(tempfile.mkdtemp(dir=call.scratch)))
        self.true_values.put_lazy(graph.body.arguments if inputs is not None else [], inputs or [])
        self._call, self._options = call, call.options(ToleranceOptions)
        self._known: set[Link] = set()

    @cached_property
    def reference(self) -> Runner:
        return Runner(reference_backend(self._call))

    def oracle_for(self, piece: Piece) -> tuple[Oracle, bytes]:
        """The oracle for a piece, and its module's text. Equal texts are compiled once, on both sides."""
        module = piece.module()
        text = str(module).encode()
        return Oracle(module, self.reference, hashlib.sha256(text).digest(), self.backend.dot_precision), text

    def inputs_of(self, piece: Piece) -> list[NDArray[Any]]:
        return [without_subnormals(leaf) for link in piece.inputs for leaf in self.true_values[link]]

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
        piece = cut(self.graph, nodes, only_final=only_final)
        if not self.has_data:
            return Finding(
                piece, self.backend.verdict(Trial(str(piece.module()).encode(), compile_only=True))
            )
        (oracle, text), arrays = self.oracle_for(piece), self.inputs_of(piece)
        ((verdict, found),) = self.backend.results_of(oracle.module, text, [arrays])
        with on_the_reference(piece):
            return self.finding(piece, verdict, found, oracle, lambda: criteria_for(oracle, arrays))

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
        judgement = judge(found, held := criteria(), self._options)
        if judgement.verdict.failed and held.tolerances is None:
            factor = self.backend.noise_factor(oracle.module, self.reference)
            judgement = (
                judge(found, held._replace(noise_factor=factor), self._options) if factor > 1 else judgement
            )
        status, message, comparison = judgement.verdict[:3]
        verdict = verdict._replace(status=status, message=message or comparison.excuse, comparison=comparison)
        return Finding(piece, verdict, found, judgement.figures)


def can_run_whole(piece: Piece) -> bool:
    return fits_in_memory(sum(byte_size(link.type) for link in piece.inputs))


@contextmanager
def on_the_reference(piece: Piece) -> Iterator[None]:
    try:
        yield
    except TranslateError as error:
        if error.diagnostics[0].file:
            raise
        message = f"the reference cannot run the ops from here on: {error.diagnostics[0].message}"
        raise error_at(piece.nodes[0].operation, message) from None
