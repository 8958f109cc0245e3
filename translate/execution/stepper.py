"""The one driver of control flow. It takes the host through a graph's loops, branches and composites."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice, repeat
from typing import Any, TypeAlias

from jaxlib.mlir import ir
from numpy.typing import NDArray

from ..core.op_classes import CONTROL_FLOW
from ..program.dataflow import Block, Node
from ..program.pieces import Piece
from .runner import Leaves, Runner, Store

Values: TypeAlias = Sequence[Leaves | None]
"""Some values of a run; None for one that is not known."""


class Stepper:
    """Runs blocks piece by piece. `perform` runs one piece, and may ask for its op's regions to be run."""

    def __init__(
        self,
        runner: Runner,
        pieces_in: Callable[[Block], Sequence[Piece]],
        perform: Callable[[Piece, Store], Values],
    ) -> None:
        self._runner, self._pieces_in, self._perform = runner, cache(pieces_in), perform

    def run_block(self, block: Block, arguments: Values, store: Store) -> Values:
        store.put(own := block.arguments, arguments)
        return self._runner.run(
            self._pieces_in(block), store, own, block.returned, lambda piece: self._perform(piece, store)
        )

    def run_regions(
        self, node: Node, operands: Values, store: Store, most_iterations: int | None = None
    ) -> Values:
        """Run a loop, a branch or a composite on these operands, region by region, and return its results."""
        if node.label == "stablehlo.while":
            for _ in islice(repeat(None), most_iterations):
                (goes_on,) = self.run_block(node.regions[0], operands, store)
                if not (goes_on and goes_on[0]):
                    break
                operands = self.run_block(node.regions[1], operands, store)
            return operands
        if node.label == "stablehlo.composite":
            return self.run_block(node.regions[0], [], store)
        if node.label in CONTROL_FLOW and operands[0]:
            return self.run_block(node.regions[branch_taken(node.operation, operands[0][0])], [], store)
        return []


def branch_taken(op: ir.Operation, selector: NDArray[Any]) -> int:
    """The index of the region that an `if` or a `case` runs for this selector."""
    if op.name == "stablehlo.if":
        return 0 if selector else 1
    return int(selector) if 0 <= selector < len(op.regions) else len(op.regions) - 1
