"""What the matching needs to know of one version of a program."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence

from ..core.op_classes import CONTROL_FLOW, RESHAPING
from ..ir import op_kind
from ..program.dataflow import Block, Link, Node

STEERING = {*map(op_kind, CONTROL_FLOW)}
"""The kinds of loop and branch."""

_MOVING = {*map(op_kind, RESHAPING), "convert"}


class Skeleton:
    """One version of a program, with each op linked to its sources past any reshapes and converts.

    Passes add, drop and merge those "moves", and constants, freely. `numbers` gives equal things equal
    numbers. Pass the same one for both versions.
    """

    def __init__(
        self,
        nodes: Sequence[Node],
        values: Mapping[Node, Hashable],
        files: Collection[str],
        numbers: dict[Hashable, int],
    ) -> None:
        self.nodes = nodes
        self.constants = [node for node in nodes if node.role == "constant"]
        self.position = {node: index for index, node in enumerate(nodes)}
        self.kind: dict[Node, str] = {}
        self.details: dict[Node, int] = {}
        """For each node, a number that stands for its kind and attributes."""
        self.looks: dict[Node, int] = {}
        """For each node, a number that stands for its kind, attributes and types."""
        self.contents: dict[Node, int] = defaultdict(int)
        """For each node, a number that stands for the looks of all that its regions hold, in any order."""
        self.blocks: dict[Node | None, list[Block]] = defaultdict(list)
        self.function: dict[Node, Node | None] = {}
        self.operands: dict[Node, list[Link]] = {}
        self.users: dict[Node, list[Node]] = defaultdict(list)
        self.moves: set[Node] = set()
        """The ops that only reshape or convert their operand."""
        self.roots: dict[Node, list[Link]] = {}
        """Each operand, followed back through the moves."""
        self.fixed: dict[Node, int] = {}
        """The constants, and the ops that depend on nothing else, with a number for how each is made."""
        self.value: dict[Node, int] = {}
        """A number that ops share if they compute the same from the same."""
        self.duplicates: dict[int, list[Node]] = defaultdict(list)
        self._files, self._numbers = files, numbers
        self._invariants: dict[Node | None, set[int]] = {}
        """For each loop, the numbers of the values that it never changes."""
        self.passed: dict[Node, Link] = {}
        """For each region's argument that holds such an unchanged value, the operand of the loop."""
        for node in nodes:
            self._add(node, values.get(node))
        for node in reversed(nodes):
            if owner := node.block.owner:
                self.contents[owner] += hash((self.looks[node], self.contents.get(node, 0)))

    def location(self, node: Node) -> str:
        """A node's location as text; empty if it has none, or only a position in the program's own file."""
        place = node.place
        is_known = place.name or (place.position and place.position.file not in self._files)
        return place.text if is_known else ""

    def root(self, link: Link) -> Link:
        link = self.passed.get(link.source, link)
        return self.roots[link.source][0] if link.source in self.moves else link

    def needed(self, arguments: Sequence[Node]) -> list[Node]:
        """The arguments that a pass cannot drop: they are used, and no loop merely hands them on."""
        return [node for node in arguments if node in self.users and node not in self.passed]

    def carried(self, node: Node) -> list[Link]:
        """A node's operands; of a loop or of the end of its body, only those that the loop changes."""
        loop = node.block.owner if node.role == "terminator" else node
        idle = self._invariants.get(loop, ()) if node is loop or node.block.name == ("body",) else ()
        return [link for index, link in enumerate(self.operands[node]) if index not in idle]

    def output_number(self, link: Link) -> int:
        """Which result a link takes. A loop's are counted as if its unchanged ones had been dropped."""
        idle = self._invariants.get(link.source)
        if not idle:
            return link.output
        return -1 - link.output if link.output in idle else link.output - sum(n < link.output for n in idle)

    def variable_roots(self, node: Node) -> list[Node]:
        return [root.source for root in self.roots[node] if root.source not in self.fixed]

    def is_idle(self, move: Node) -> bool:
        """Whether a move gives its operand unchanged."""
        source, output, _ = self.operands[move][0]
        return source.outputs[output] == move.outputs[0] and self.kind[move] != "transpose"

    def _add(self, node: Node, value: Hashable) -> None:
        numbers, block, owner = self._numbers, node.block, node.block.owner
        if node is block.nodes[0] or owner not in self.blocks:
            self.blocks[owner].append(block)
        self.function[node] = owner if owner is None or owner.symbol else self.function.get(owner)
        is_argument = node.role == "argument"
        kind = self.kind[node] = "argument" if is_argument else op_kind(node.label)
        details = self.details[node] = numbers.setdefault((kind, value), len(numbers))
        looks = self.looks[node] = numbers.setdefault((details, *node.outputs), len(numbers))
        operands = self.operands[node] = [] if is_argument else [link for link in node.inputs if not link.tag]
        roots = self.roots[node] = [self.root(link) for link in operands]
        for link in operands:
            self.users[link.source].append(node)
        if kind in _MOVING and len(operands) == 1 and len(node.outputs) == 1:
            self.moves.add(node)
        elif node.role == "constant":
            self.fixed[node] = details
        elif kind == "iota" or (
            roots and node.outputs and kind not in STEERING and not self.variable_roots(node)
        ):
            recipe = ("fixed", details, *(self.fixed.get(root.source) for root in roots))
            self.fixed[node] = numbers.setdefault(recipe, len(numbers))
        rank = self.position[node] - self.position.get(block.nodes[0], 0) if is_argument else None
        if kind == "while":
            self._invariants[node] = _invariants(node)
        elif is_argument and node.inputs and rank in self._invariants.get(owner, ()):
            self.passed[node] = self.passed.get(node.inputs[0].source, node.inputs[0])
        sources = ((self.value.get(link.source), link.output) for link in operands)
        # No two functions share a value, though their ops may read the same.
        function = self.function[node]
        key = (
            looks,
            rank,
            function and function.symbol,
            is_argument and self.value.get(owner or node),
            *sources,
        )
        self.value[node] = numbers.setdefault(key, len(numbers))
        self.duplicates[self.value[node]].append(node)


def _invariants(loop: Node) -> set[int]:
    ends = (link.source for link in loop.inputs if link.tag == "body")
    return {
        index
        for end in ends
        for index, (link, first) in enumerate(zip(end.inputs, end.block.nodes, strict=False))
        if link.source is first and first.role == "argument"
    }
