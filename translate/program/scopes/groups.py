"""Gives each node its scope: by the name stacks in its location, or else by the layers that we find."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from ...core.op_classes import RESHAPING
from ...ir import op_kind
from ..dataflow import Block, Dataflow, Node, Scope
from .names import common_prefix, name_stack
from .repeats import COMFORTABLE, Group, Unit, subdivide

_MOST_NAMED_CHILDREN = 150
"""How large a group that the author named may be before we subdivide it. Ours are cut sooner."""
_PREPARING = {*map(op_kind, RESHAPING), "convert", "iota"}


def assign_scopes(flow: Dataflow) -> None:
    """Work out the groups around each node of a dataflow, and store their names in `node.scope`."""
    users: dict[Node, list[Node]] = defaultdict(list)
    for node in flow.nodes:
        for link in node.inputs:
            users[link.source].append(node)
    owners = {block.owner for block in flow.blocks}
    for block in flow.blocks:
        _arrange(block, users)
        for node in block.nodes:
            if node in owners:
                node.scope += (f"{node.label} {node.op_id}",)


def _arrange(block: Block, users: dict[Node, list[Node]]) -> None:
    base = (*block.owner.scope, *block.name) if block.owner else block.name
    ops = [node for node in block.nodes if node.role == "op"]
    stacks = {node: stack for node in ops if (stack := name_stack(node.place.name))}
    shared = common_prefix(stacks.values())
    is_named = 2 * sum(len(stack) > len(shared) for stack in stacks.values()) > len(ops)
    # A region's ops repeat the name of their owner, and a function's that of the function.
    skipped = len(shared) if block.owner else sum(name.startswith("jit(") for name in shared[:1])
    if is_named:
        followers = {node for node in ops if node not in stacks and users[node]}
    else:
        followers = _preparations(ops, users) - {n for n, stack in stacks.items() if len(stack) > len(shared)}

    tree = _Tree()
    for node in ops:
        if node not in followers:
            tree.add(node, stacks.get(node, ())[skipped:])
    for group in tree.groups:
        if len(group.children) > (_MOST_NAMED_CHILDREN if is_named else COMFORTABLE):
            group.children = subdivide(group.children)

    for node in block.nodes:
        node.scope = base
    _flatten(tree.groups[0], base)
    for node in reversed(block.nodes):
        if node.is_leaf or node in followers:
            user = next(filter(None, (_within(block, user) for user in users[node])), None)
            node.scope = user.scope if user else base


def _preparations(ops: Sequence[Node], users: dict[Node, list[Node]]) -> set[Node]:
    """The ops that only reshape a weight or a constant. They hide the pattern of the others."""
    found: set[Node] = set()
    for node in ops:
        is_reshaping = op_kind(node.label) in _PREPARING and len(users[node]) == 1
        if is_reshaping and all(link.source.is_leaf or link.source in found for link in node.inputs):
            found.add(node)
    return found


class _Tree:
    """The groups that name stacks make. The first is the root."""

    def __init__(self) -> None:
        self.groups = [Group("")]
        self._latest: dict[tuple[Group, str], Group] = {}
        self._last: tuple[Scope, list[Group]] = ((), [])
        self._ancestry: dict[Node, list[Unit]] = {}
        self._feeds: dict[Unit, set[Unit]] = defaultdict(set)
        """The edges between the children of each group."""

    def add(self, node: Node, stack: Scope) -> None:
        sources = [self._ancestry[link.source] for link in node.inputs if link.source in self._ancestry]
        # Most ops carry on in the groups of the op before, and all that feeds them is there too.
        last_stack, ancestry = self._last
        depth = len(stack) - 1
        if stack != last_stack or any(
            ancestry_of_source[depth : depth + 1] != ancestry[-1:] for ancestry_of_source in sources
        ):
            ancestry, sources = self._enter(stack, sources)
            self._last = stack, ancestry
        for ancestry_of_source in sources:
            self._feeds[ancestry_of_source[len(stack)]].add(node)
        (ancestry or self.groups[:1])[-1].children.append(node)
        self._ancestry[node] = [*ancestry, node]

    def _enter(self, stack: Scope, sources: list[list[Unit]]) -> tuple[list[Group], list[list[Unit]]]:
        """The groups for a stack, and those sources that lie in the innermost.

        A scope that is entered again gets a new group if sharing the old one would draw a loop.
        """
        parent = self.groups[0]
        ancestry: list[Group] = []
        for depth, name in enumerate(stack):
            group = self._latest.get((parent, name))
            siblings = [
                ancestry_of_source[depth]
                for ancestry_of_source in sources
                if ancestry_of_source[depth] is not group
            ]
            if group is None or (siblings and self._leads_to(group, siblings)):
                group = self._latest[parent, name] = Group(name)
                parent.children.append(group)
                self.groups.append(group)
                siblings = [ancestry_of_source[depth] for ancestry_of_source in sources]
            if siblings:
                for sibling in siblings:
                    self._feeds[sibling].add(group)
                sources = [
                    ancestry_of_source for ancestry_of_source in sources if ancestry_of_source[depth] is group
                ]
            ancestry.append(group)
            parent = group
        return ancestry, sources

    def _leads_to(self, start: Unit, targets: Sequence[Unit]) -> bool:
        reached, front = {start}, {start}
        while front and front.isdisjoint(targets):
            front = {fed for unit in front for fed in self._feeds.get(unit, ())} - reached
            reached |= front
        return bool(front)


def _flatten(root: Group, base: Scope) -> None:
    pending = [(root, base)]
    while pending:
        group, scope = pending.pop()
        seen: Counter[str] = Counter()
        for child in group.children:
            if isinstance(child, Node):
                child.scope = scope
                continue
            seen[child.name] += 1
            name = f"{child.name} #{seen[child.name]}" if seen[child.name] > 1 else child.name
            pending.append((child, (*scope, name)))


def _within(block: Block, node: Node | None) -> Node | None:
    """The op of `block` that is, or holds, `node`."""
    while node and node.block and node.block is not block:
        node = node.block.owner
    return node
