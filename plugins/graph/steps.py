"""Numbers the nodes so that an op has the same id in each step, which is what a split pane follows."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import count
from pathlib import PurePath

from .model import Graph, Node, Step
from .texts import op_kind

_WINDOW = 400
"""How many ops are aligned at a time: difflib's cost grows faster than its input."""


def link_steps(steps: Sequence[Step]) -> None:
    numbers = count()
    files = {step.file for step in steps}
    latest: dict[str | None, Graph] = {}
    for number, step in enumerate(steps, 1):
        if len(steps) > 1:
            part = step.label.removeprefix(step.file)
            step.title = f"{number:0{len(str(len(steps)))}}. {PurePath(step.file).name or step.file}{part}"
        # The entry function is the same one whatever it is called now.
        earlier = [latest.get(graph.function) for graph in step.graphs]
        earlier[0] = earlier[0] or latest.get(None)
        for graph, before in zip(step.graphs, earlier, strict=True):
            if before:
                _inherit_ids(before.nodes, graph.nodes, files)
            for node in graph.nodes:
                node.id = node.id or str(next(numbers))
            latest[graph.function] = graph
        latest[None] = step.graphs[0]


def _inherit_ids(old: list[Node], new: list[Node], files: set[str]) -> None:
    for key in (_same_argument, _same_op, _same_kind, _same_location, _same_name_stack):
        old = _match(old, new, key)
        new = [node for node in new if not node.id]

    def lacks_location(node: Node) -> bool:
        position = node.place.position
        return not node.place.name and (position is None or position.file in files)

    # A dump without locations has only the order of its ops to go by.
    if any(map(lacks_location, old + new)):
        for before, after in _aligned(old, new):
            if lacks_location(before) or lacks_location(after):
                after.id = before.id


def _match(old: list[Node], new: list[Node], key: Callable[[Node], Hashable]) -> list[Node]:
    """Returns the old nodes that are left. Of the ops that one became, the last gives its result."""
    waiting: dict[Hashable, list[Node]] = defaultdict(list)
    for node in old:
        waiting[key(node)].append(node)
    waiting.pop(None, None)
    for node in reversed(new):
        if candidates := waiting.get(key(node)):
            node.id = candidates.pop().id
    taken = {node.id for node in new}
    return [node for node in old if node.id not in taken]


def _same_argument(node: Node) -> Hashable:
    is_parameter = node.role == "argument" and node.block is not None and node.block.owner is None
    return (node.op_id, *node.outputs) if is_parameter else None


def _same_op(node: Node) -> Hashable:
    return None if node.place.text == "unknown" else (node.place.text, _looks(node))


def _same_kind(node: Node) -> Hashable:
    return (node.place.text, op_kind(node.label)) if _same_location(node) else None


def _same_location(node: Node) -> Hashable:
    return None if node.role != "op" or node.place.text == "unknown" else node.place.text


def _same_name_stack(node: Node) -> Hashable:
    """A trip through HLO may keep the name and lose the line."""
    return node.place.name if node.role == "op" and "/" in node.place.name else None


def _looks(node: Node) -> Hashable:
    kind = node.role if node.is_leaf else op_kind(node.label)
    return kind, node.attributes.get("value"), *node.outputs


def _aligned(old: list[Node], new: list[Node]) -> Iterator[tuple[Node, Node]]:
    left, right = list(map(_looks, old)), list(map(_looks, new))
    i = j = 0
    while i < len(left) and j < len(right):
        matcher = SequenceMatcher(None, left[i : i + _WINDOW], right[j : j + _WINDOW], autojunk=False)
        ends = (_WINDOW, _WINDOW)
        for a, b, size in matcher.get_matching_blocks()[:-1]:
            yield from zip(old[i + a : i + a + size], new[j + b : j + b + size], strict=True)
            ends = (a + size, b + size)
        i, j = i + ends[0], j + ends[1]
