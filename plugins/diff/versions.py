"""One of the two programs, and where in it each op lies."""

from collections import defaultdict
from functools import cached_property

from stablehlo_translate import Program
from stablehlo_translate.ir import argument_names
from stablehlo_translate.matching.outline import Outline
from stablehlo_translate.program.dataflow import DataflowReader, Node
from stablehlo_translate.program.scopes.groups import assign_scopes
from stablehlo_translate.program.scopes.layers import layers_of, paths_of
from stablehlo_translate.tensors import name_parts


class Version:
    def __init__(self, program: Program, entry: str | None, unnamed_weights: bool) -> None:
        self.program = program
        self.outline = Outline(program.module, entry, unnamed_weights=unnamed_weights)

    @cached_property
    def arguments(self) -> dict[Node, str]:
        """The arguments of the entry function, in order, with their names."""
        entry = self.outline.entry
        if entry is None or entry.op is None:
            return {}
        return dict(zip(self.outline.arguments(entry), argument_names(entry.op), strict=True))

    @property
    def results(self) -> list[str]:
        return self.outline.results(self.outline.entry) if self.outline.entry else []

    @property
    def op_count(self) -> int:
        return sum(node.op is not None for node in self.outline.flow.nodes)

    def function(self, node: Node) -> str:
        """The name of the function that a node is, or lies in."""
        while not node.symbol and node.block.owner:
            node = node.block.owner
        return node.symbol

    def location(self, node: Node) -> str:
        """A node's location.

        A constant's says little, so it takes that of the first op that computes with it.
        """
        found = node
        while node.role == "constant" and len(found.inputs) < 2 and found.outputs and self._users[found]:
            found = self._users[found][0]
            if found in self.outline.blocks:
                break
        return (found if found.place.name and "/" not in node.place.name else node).place.text

    def layers(self, node: Node) -> list[str]:
        """The layers of the entry function that hold a node, call it, or use it as a constant."""
        return self._layers.get(self._holder(node), [])

    def _holder(self, node: Node) -> Node:
        """The function that holds a node; or within the entry, the op of its own body that does."""
        while node.block.owner and node.block.owner is not self.outline.entry:
            node = node.block.owner
        return node

    @cached_property
    def _layers(self) -> dict[Node, list[str]]:
        """For each holder, the layers that reach it."""
        needs: dict[Node, set[Node]] = defaultdict(set)
        for source, users in self._users.items():
            if (needed := self._holder(source)) not in self._own_layers and needed is not self.outline.entry:
                for user in users:
                    needs[self._holder(user)].add(needed)
        members: dict[str, list[Node]] = defaultdict(list)
        for node, name in self._own_layers.items():
            members[name].append(node)
        layers: dict[Node, list[str]] = defaultdict(list)
        for name, reached in members.items():
            seen = set(reached)
            for node in reached:
                layers[node] += [name] if name else []
                reached += needs[node] - seen
                seen |= needs[node]
        return layers

    @cached_property
    def _users(self) -> dict[Node, list[Node]]:
        """The ops that take each op's results, or that call each function."""
        users: dict[Node, list[Node]] = defaultdict(list)
        for node in self.outline.flow.nodes:
            for source in (*(link.source for link in node.inputs if not link.tag), *node.callees):
                users[source].append(node)
        return users

    @cached_property
    def _own_layers(self) -> dict[Node, str]:
        """The layer of each op in the entry function's own body, except constants."""
        entry = self.outline.entry
        if entry is None or entry.op is None:
            return {}
        flow = DataflowReader().read(entry.op)
        assign_scopes(flow)
        names = dict(zip(flow.nodes, map(name_parts, self.arguments.values()), strict=False))
        twins = dict(zip(flow.nodes, self.outline.twins(entry.op), strict=True))
        return {twins[node]: name for name, nodes in layers_of(paths_of(flow, names)) for node in nodes}
