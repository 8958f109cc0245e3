"""Follows a failure into an op's regions: the iteration of a loop, a branch, or the devices' own code."""

from collections.abc import Iterator, Sequence

from ...core.diagnostics import TranslateError
from ...core.shared_options import ToleranceOptions
from ...execution.loops import limited_loop, loop_arguments
from ...execution.runner import Leaves, group_leaves
from ...execution.stepper import branch_taken
from ...lowering.shardings.manual import parts_on_devices
from ...program.dataflow import Block, Link, Node
from ...tensors import LazyTensor
from ..judge import criteria_for, judge
from .pieces import Finding, PieceChecker

_TRIED_IN_ORDER = 32
"""How many iterations are each tried. The rest of a loop is bisected."""
_MOST_ITERATIONS = 1 << 30

_Visit = tuple[str, Block, PieceChecker]
"""One run of a region: its name, its ops, and a checker that knows the values that it starts from."""


def failing_region(checker: PieceChecker, finding: Finding) -> tuple[str, PieceChecker, Finding] | None:
    """The first run of one of an op's regions that fails as the op does, fed the true values."""
    (node,) = finding.piece.nodes
    try:
        for name, block, inner in _visits(checker, node) if not checker.devices else ():
            if block.ops and (found := inner.check(block.ops)).verdict.status == finding.verdict.status:
                return name, inner, found
    except TranslateError:  # The reference cannot run it in parts, so the op itself stays the culprit.
        pass
    return None


def _visits(checker: PieceChecker, node: Node) -> Iterator[_Visit]:
    if node.label == "stablehlo.while":
        yield from _Loop(checker, node).visits()
    elif node.label in ("stablehlo.if", "stablehlo.case"):
        block = node.regions[branch_taken(node.operation, checker.values_of(node.takes[0])[0])]
        yield block.name[0], block, checker
    elif node.label == "stablehlo.composite" and node.regions:
        yield "decomposition", node.regions[0], checker
    elif node.label == "sdy.manual_computation":
        wholes = [leaf for link in node.takes for leaf in checker.values_of(link)]
        if parts := parts_on_devices(node.operation, checker.graph.module, wholes):
            inner = checker.with_values(node.regions[0].arguments, map(LazyTensor.of, parts), len(parts[0]))
            yield "on each device", node.regions[0], inner


class _Loop:
    def __init__(self, checker: PieceChecker, node: Node) -> None:
        self._checker, self._node = checker, node
        self._oracle, self._text = checker.oracle_of(limited_loop(checker.graph, node))
        self._taken = list(map(checker.values_of, node.takes))
        self._captured = self._taken[len(node.results) :]

    def visits(self) -> Iterator[_Visit]:
        state = self._taken[: len(self._node.results)]
        for number in range(_TRIED_IN_ORDER):
            after, ran = self._advance(state, 1)
            yield from self._of_iteration(number, state, regions=1 + ran)
            if not ran:
                return
            state = after
        if (skipped := self._last_right(state)) is not None:
            yield from self._of_iteration(
                _TRIED_IN_ORDER + skipped, self._advance(state, skipped)[0], regions=2
            )

    def _of_iteration(self, number: int, state: list[Leaves], regions: int) -> Iterator[_Visit]:
        for block in self._node.regions[:regions]:
            links: Sequence[Link] = [*self._node.takes, *block.arguments]
            tensors = (LazyTensor.of(leaf) for value in (*self._taken, *state) for leaf in value)
            name = f"iteration {number}" + ("" if block.region else "/condition")
            yield name, block, self._checker.with_values(links, tensors)

    def _advance(self, state: list[Leaves], most: int) -> tuple[list[Leaves], int]:
        """The true values after at most so many iterations, and how many ran."""
        *results, ran = self._oracle.results(loop_arguments([*state, *self._captured], most))
        return group_leaves(results, self._node.results), int(ran)

    def _last_right(self, state: list[Leaves]) -> int | None:
        """A number of iterations that the backend gets right, while with one more it does not."""
        right, wrong = 0, 1
        while not self._fails(state, wrong):
            if wrong >= _MOST_ITERATIONS or self._advance(state, wrong)[1] < wrong:
                return None
            right, wrong = wrong, 2 * wrong
        while wrong - right > 1:
            middle = (right + wrong) // 2
            right, wrong = (right, middle) if self._fails(state, middle) else (middle, wrong)
        return right

    def _fails(self, state: list[Leaves], most: int) -> bool:
        arrays = loop_arguments([*state, *self._captured], most)
        ((verdict, found),) = self._checker.backend.results_of(self._oracle, self._text, [arrays])
        if found is None:
            return verdict.failed
        return judge(found, criteria_for(self._oracle, arrays), ToleranceOptions()).verdict.failed
