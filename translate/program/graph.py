"""The one graph of a program: each op as it is reached through calls, branches and iterations."""

import math
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count, groupby, takewhile
from operator import attrgetter
from typing import Self, TypeVar

from jaxlib.mlir import ir

from ..ir import (
    CONSTANTS,
    Cutter,
    Value,
    argument_names,
    body_of,
    callee_name,
    element_count,
    entry_function,
    error_at,
    expanded_size,
    functions_of,
    ops_in,
    string_attribute,
    trip_count,
    walk,
)
from ..lowering import inline_calls
from ..lowering.inliner import drop_unused, inline_call
from ..tensors import name_parts
from .dataflow import (
    Block,
    CallPlace,
    Dataflow,
    DataflowReader,
    Frame,
    Link,
    Node,
    Scope,
    free_links,
    join_region,
    links_to,
    nodes_within,
    with_regions,
)
from .scopes.groups import assign_scopes
from .scopes.layers import paths_of
from .scopes.names import whole_name
from .unrolling import iteration_name

MOST_OCCURRENCES = 5_000_000
MOST_ITERATIONS = 256
"""The longest loop that is unrolled."""

_CALLING = ("func.call", "stablehlo.composite")
ON_SCALARS = {
    *("all_reduce", "collective_reduce", "map", "reduce", "reduce_scatter", "reduce_window"),
    *("scatter", "select_and_scatter", "sort"),
}
"""The ops whose regions only say how elements combine. What is in there counts as part of the op."""

T = TypeVar("T")
Address = tuple[int, Node | None]
"""What an occurrence has in common with its copies in other iterations, and with no other node."""
_Step = Generator["_Step", list[Link], list[Link]]


def address_of(node: Node) -> Address:
    return node.frame.path, node.site


def call_places(calls: Iterable[tuple[T, str | None]]) -> dict[T, CallPlace]:
    """The place of each call. They are those of one function, in order, each with its callee."""
    numbers: dict[str, Iterator[int]] = defaultdict(count)
    return {call: CallPlace(callee, next(numbers[callee])) for call, callee in calls if callee}


class _Functions:
    """A module's functions as they are written. Each is read once, whichever graph unfolds it."""

    def __init__(self, module: ir.Module, follows_calls: bool) -> None:
        self._reader, self._blocks = DataflowReader(), dict[str, list[Block]]()
        self.by_name = functions_of(module) if follows_calls else {}
        self.callees = {
            name for name, function in self.by_name.items() if len(function.regions[0].blocks) == 1
        }
        self.paths: dict[tuple[int, Node | None], int] = {}
        self.call_places: dict[Node, CallPlace] = {}
        self._captures: dict[Node, list[Link]] = {}

    def blocks_of(self, name: str) -> list[Block]:
        if name not in self._blocks:
            flow = self._reader.read(self.by_name[name])
            self._blocks[name] = [block for block in flow.blocks if block.owner is None]
            calls = (node for node in flow.nodes if node.label in _CALLING)
            self.call_places |= call_places((node, callee_name(node.operation)) for node in calls)
        return self._blocks[name]

    def taken_by(self, site: Node) -> list[Link]:
        """The operands of an op, and then the values that its regions capture."""
        if not site.regions:
            return site.inputs
        # Innermost first, so that each level of a deep nest is looked at once.
        for holder in () if site in self._captures else reversed([site, *nodes_within(site)]):
            if holder.regions and holder not in self._captures:
                inner = dict.fromkeys(node for block in holder.regions for node in block.nodes)
                taken = (link for node in inner if node.role != "argument" for link in self.taken_by(node))
                captured = [link for link in dict.fromkeys(taken) if link.source not in inner]
                self._captures[holder] = [link for link in holder.inputs if not link.tag] + captured
        return self._captures[site]


class ProgramGraph:
    """Every occurrence of an op that some entry functions reach. The module is never changed.

    A call is no node: its callee's ops stand in its place. Only a call that recurses or has no body
    stays, and all do without `follows_calls`. Use the graph within `working_on(module)`.
    """

    def __init__(
        self,
        module: ir.Module,
        entries: Sequence[ir.Operation],
        *,
        follows_calls: bool = True,
        unrolling: tuple["ProgramGraph", Mapping[Address, int]] | None = None,
    ) -> None:
        self.module, self.follows_calls = module, follows_calls
        self.rolled: ProgramGraph = unrolling[0] if unrolling else self
        """The same program with each loop as one op."""
        self.nodes: list[Node] = []
        self.ops: list[Node] = []
        """The nodes that compute, at any depth: no constants, and nothing of a reducer's body."""
        self.frames: list[Frame] = []
        self.entries: dict[str, Block] = {}
        self.functions: _Functions = self.rolled.functions if unrolling else _Functions(module, follows_calls)
        self._trips = unrolling[1] if unrolling else {}
        for entry in entries:
            name = string_attribute(entry, "sym_name")
            self.functions.by_name[name] = entry
            self.entries[name], self._active = Block(None, ()), {name}
            # Counting what the calls reach is slow, so it waits until the graph is large.
            self._unchecked: float = len(self.nodes) + 50_000
            frame = Frame(name, path=-len(self.entries))
            _complete(self._region(self.functions.blocks_of(name), self.entries[name], frame, {}, True))

    @classmethod
    def of(cls, module: ir.Module, entry: str | None = None, *, follows_calls: bool = True) -> Self:
        """The graph of a module's entry function, or of the function that `entry` names."""
        return cls(module, [entry_function(module, entry)], follows_calls=follows_calls)

    @property
    def body(self) -> Block:
        """The own block of the one entry function."""
        (body,) = self.entries.values()
        return body

    @property
    def main(self) -> ir.Operation:
        (name,) = self.entries
        return self.functions.by_name[name]

    @cached_property
    def cutter(self) -> Cutter:
        return Cutter(self.module)

    @cached_property
    def users(self) -> Mapping[Link, list[Node]]:
        users: dict[Link, list[Node]] = defaultdict(list)
        for node in self.nodes:
            for link in node.inputs if node.role != "argument" else ():
                users[link].append(node)
        return users

    @cached_property
    def unrolled(self) -> "ProgramGraph":
        """The same program with the iterations in the place of each outermost, counted loop on floats."""
        loops = (node for node in self.rolled.ops if node.label == "stablehlo.while" and not node.block.owner)
        counts = {address_of(loop): self.rolled.trip_count(loop) or 0 for loop in filter(_uses_floats, loops)}
        trips = {address: own for address, own in counts.items() if 1 < own <= MOST_ITERATIONS}
        if self.rolled is not self or not trips:
            return self
        entries = [self.functions.by_name[name] for name in self.entries]
        return ProgramGraph(self.module, entries, unrolling=(self, trips))

    def trip_count(self, loop: Node) -> int | None:
        """How many times a `while` runs its body, if that is known. Its bounds may come through calls."""
        if (trips := trip_count(loop.operation)) is not None or not self.frames:
            return trips
        taken = [
            link for link in loop.takes if link.source.role != "constant" or element_count(link.type) != 1
        ]
        module = self.module_of([loop], list(dict.fromkeys(taken)), [])
        return trip_count(ops_in(body_of(entry_function(module)))[-2])

    @cached_property
    def paths(self) -> dict[Node, Scope]:
        """The groups around each op of the entries' own blocks. It gives each node its whole name first."""
        known: dict[ir.Attribute, str] = {}
        # Outermost first, so that no name has to recurse through a long chain of calls.
        for frame in self.frames:
            if frame.caller is not None:
                known[frame.caller.attr] = whole_name(frame.caller, known)
        for node in self.nodes:
            if node.role == "op" and isinstance(
                location := node.located(node.operation.location), ir.CallSiteLoc
            ):
                node.place = node.place._replace(name=whole_name(location, known))
        own = [node for node in self.nodes if not node.frame.is_decomposition]
        assign_scopes(Dataflow(own, list(self.entries.values())))
        paths: dict[Node, Scope] = {}
        for name, body in self.entries.items():
            names = map(name_parts, argument_names(self.functions.by_name[name]))
            paths |= paths_of(Dataflow([], [body]), dict(zip(body.nodes, names, strict=False)))
        return paths

    def paths_in(self, block: Block) -> dict[Node, Scope]:
        """As `paths`, for the ops of any one block, and without the groups around the block itself."""
        paths = self.paths
        if block.owner is None:
            return paths
        assign_scopes(Dataflow(with_regions(block.nodes), [block]))
        outer = len(block.owner.scope) + len(block.name)
        return {node: node.scope[outer:] for node in block.ops}

    def copy(self, node: Node, made: Mapping[Link, Value], body: ir.Block) -> ir.Operation:
        """Copy a node's op to the end of `body`. `made` has the values there that stand for its inputs."""
        assert node.site is not None
        pairs = zip(self.functions.taken_by(node.site), node.takes, strict=True)
        values = {own.source.values[own.output]: made[link] for own, link in pairs if link in made}
        return self.cutter.clone(node.operation, values, body)

    def module_of(
        self, nodes: Sequence[Node], inputs: Sequence[Link], outputs: Sequence[Link], *, lazily: bool = False
    ) -> ir.Module:
        """A standalone module whose `@main` runs some nodes. All else that they take must be constants."""
        module, body = self.cutter.start([link.type for link in inputs])
        made: dict[Link, Value] = dict(zip(inputs, body.arguments, strict=True))
        constants = [link.source for link in free_links(with_regions(nodes)) if link not in made]
        has_calls = False
        for node in (*constants, *nodes):
            copy = self.copy(node, made, body)
            made.update(zip(node.results, copy.results, strict=True))
            for op in walk(copy) if node.regions else [copy]:
                op.location = node.located(op.location)
                has_calls |= bool(node.regions) and op.name == "func.call"
        self.cutter.finish(module, [made[link] for link in outputs], lazily=lazily)
        if has_calls and self.follows_calls:
            inline_calls(module, composites=False, entry=entry_function(module))
        return module

    def inline(self) -> dict[Node, ir.Operation]:
        """Inline the calls in the module itself, which uses the graph up. Returns each node's op there."""
        copies: dict[tuple[Frame | None, Node | None], ir.Operation] = {}
        frames = [frame for frame in self.frames if not frame.is_decomposition]
        for frame in frames:
            assert frame.site is not None
            call = copies.get((frame.outer, frame.site), frame.site.operation)
            sites = with_regions(self.functions.blocks_of(frame.function)[0].nodes[:-1])
            keys = ((frame, site) for site in sites if site.op is not None)
            copies.update(zip(keys, inline_call(call, self.functions.by_name[frame.function]), strict=True))
        drop_unused(self.module, {frame.function for frame in frames})
        ops = (node for node in self.ops if not node.frame.is_decomposition)
        return {node: copies.get((node.frame, node.site), node.operation) for node in ops}

    def _region(
        self,
        sites: Iterable[Block],
        block: Block,
        frame: Frame,
        results: dict[Node, Sequence[Link]],
        is_listed: bool,
    ) -> _Step:
        """Fill `block` with occurrences of all that is written in `sites`, its arguments and its end too."""
        nodes = [node for site in sites for node in site.nodes]
        for site in takewhile(lambda site: site.role == "argument", nodes):
            results[site] = self._add(site, [], block, frame).results
        returned = yield self._follow(nodes, block, frame, results, is_listed)
        if nodes and nodes[-1].role == "terminator":
            self._add(nodes[-1], returned, block, frame)
        return []

    def _follow(
        self,
        sites: list[Node],
        block: Block,
        frame: Frame,
        results: dict[Node, Sequence[Link]],
        is_listed: bool,
    ) -> _Step:
        """Add occurrences of the ops among `sites` to `block`, and return what those end by returning."""
        returned, callees, places = [], self.functions.callees, self.functions.call_places
        for site in sites:
            if site.role == "argument":
                continue
            # Only unstructured control flow uses a value that has no occurrence yet.
            taken = self.functions.taken_by(site) if site.regions else site.inputs
            takes = [(results.get(source) or source.results)[output] for source, output, _ in taken]
            callee = places[site].callee if site in places else None
            if callee and (callee not in callees or callee in self._active):
                callee = None
            if site.role == "terminator":
                returned = takes
            elif callee and site.label == "func.call":
                results[site] = yield self._call(site, callee, takes, block, frame, is_listed)
            elif self._trips and (frame.path, site) in self._trips:
                results[site] = yield self._unroll(site, takes, block, frame, results)
            else:
                node = self._add(site, takes, block, frame)
                results[site] = node.results
                if is_listed and node.role == "op":
                    node.index = len(self.ops)
                    self.ops.append(node)
                if callee or site.regions:
                    yield self._descend(node, site, callee, results, is_listed)
        return returned

    def _descend(
        self, node: Node, site: Node, callee: str | None, results: dict[Node, Sequence[Link]], is_listed: bool
    ) -> _Step:
        node.inputs = list(node.takes[: len(node.operation.operands)])
        if callee:
            node.regions = [inner := Block(node, ())]
            returned = yield self._call(site, callee, list(node.takes), inner, node.frame, is_listed)
            end = self.functions.blocks_of(callee)[0].nodes[-1]
            self._add(end, returned, inner, Frame(callee, is_decomposition=True))
        for region, group in groupby(site.regions, attrgetter("region")):
            blocks = list(group)
            node.regions = [*node.regions, inner := Block(node, blocks[0].name, [], region)]
            is_code = site.label.partition(".")[2] not in ON_SCALARS
            yield self._region(blocks, inner, node.frame, results, is_listed and is_code)
            join_region(inner)
        return []

    def _call(
        self, site: Node, callee: str, operands: list[Link], block: Block, outer: Frame, is_listed: bool
    ) -> _Step:
        location, paths = site.operation.location, self.functions.paths
        frame = Frame(
            callee,
            site,
            outer,
            (*outer.calls, site.place.text),
            location if outer.caller is None else ir.Location.callsite(location, [outer.caller]),
            outer.iteration,
            paths.setdefault((outer.path, site), len(paths)),
            outer.entry_id or site.op_id,
            outer.is_decomposition or site.label != "func.call",
            (*outer.call_path, self.functions.call_places[site]),
        )
        self.frames.append(frame)
        if len(self.nodes) + len(self.frames) > self._unchecked:
            self._check_size()
        sites = self.functions.blocks_of(callee)[0].nodes
        self._active.add(callee)
        given: dict[Node, Sequence[Link]] = {
            argument: [link] for argument, link in zip(sites, operands, strict=False)
        }
        returned = yield self._follow(sites, block, frame, given, is_listed)
        self._active.remove(callee)
        return returned

    def _check_size(self) -> None:
        self._unchecked = math.inf
        for entry in map(self.functions.by_name.__getitem__, self.entries):
            if expanded_size(self.module, entry) > MOST_OCCURRENCES:
                raise error_at(entry, f"its calls reach over {MOST_OCCURRENCES:,} ops, which is the limit")

    def _unroll(
        self, loop: Node, takes: list[Link], block: Block, outer: Frame, results: dict[Node, Sequence[Link]]
    ) -> _Step:
        location, sites, carried = loop.operation.location, loop.regions[1].nodes, takes[: len(loop.outputs)]
        if outer.caller is not None:
            location = ir.Location.callsite(location, [outer.caller])
        for number in range(self._trips[outer.path, loop]):
            frame = replace(outer, site=loop, outer=outer, iteration=iteration_name(location, number))
            results.update((argument, [link]) for argument, link in zip(sites, carried, strict=False))
            carried = yield self._follow(sites, block, frame, results, True)
        return carried

    def _add(self, site: Node, takes: list[Link], block: Block, frame: Frame) -> Node:
        # Another dialect's constant has no data that we can read, so it must be run like any op.
        role = "op" if site.role == "constant" and site.label not in CONSTANTS else site.role
        node = Node(site.op, site.label, role, site.op_id, site.outputs, site.place, block, takes)
        node.values, node.takes, node.site, node.frame = site.values, takes, site, frame
        node.results = links_to(node)
        block.nodes.append(node)
        self.nodes.append(node)
        return node


def _uses_floats(loop: Node) -> bool:
    types = (value.type for node in nodes_within(loop) if node.op is not None for value in node.values)
    return any(isinstance(getattr(type_, "element_type", None), ir.FloatType) for type_ in types)


def _complete(first: _Step) -> None:
    """Run nested steps on a stack of our own, since calls can nest deeper than Python does."""
    stack, result = [first], None
    while stack:
        try:
            stack.append(stack[-1].send(result))  # type: ignore[arg-type]
            result = None
        except StopIteration as finished:
            stack.pop()
            result = finished.value
