"""Makes a graph of each function of a module, in whatever dialect."""

import io
import re
from collections.abc import Mapping, Sequence

from jaxlib.mlir import ir

from stablehlo_translate.ir import (
    Value,
    describe_location,
    file_position,
    location_name,
    ops_in,
    value_name,
    walk,
)

from .model import Block, Edge, Graph, Node, Place, Role
from .texts import (
    attribute_text,
    entries_in,
    items_in,
    op_kind,
    shorten,
    simplify,
    symbols_in,
    unquote,
    without_vhlo,
)

_CALLEE_KEYS = frozenset({"callee", "decomposition", "called_computations"})
_SIGNATURE_KEYS = ("sym_name", "function_type", "arg_attrs", "res_attrs")
_TERMINATORS = ("return", "yield", "condition")
_REGION_NAMES = {
    "while": ("cond", "body"),
    "if": ("then", "else"),
    "select_and_scatter": ("select", "scatter"),
}
_HAND_OPERANDS_TO_REGIONS = ("while", "manual_computation", "named_computation")


def graphs_of(module: ir.Module) -> list[Graph]:
    """The entry function comes first."""
    texts = _Texts()
    graphs: list[Graph] = []
    taken: set[str] = set()
    # Vendors wrap their functions in further modules, which may repeat a name.
    containers = [module.operation]
    for container in containers:
        functions: dict[str, ir.Operation] = {}
        shared = texts.attributes(container)
        loose: list[ir.Operation] = []
        for op in (op for region in container.regions for block in region.blocks for op in ops_in(block)):
            is_bare = not (len(op.operands) or len(op.results))
            if _is_function(op):
                if len(op.regions[0].blocks):
                    functions[unquote(_written(op)["sym_name"])] = op
            elif is_bare and (op.name == "builtin.module" or any(map(_is_function, walk(op)))):
                containers.append(op)
            elif is_bare and not len(op.regions) and "sym_name" in op.attributes:
                details = texts.attributes(op)
                shared[f"{op.name} @{details.pop('sym_name')}"] = next(iter(details.values()), "")
            else:
                loose.append(op)
        names = {name: _unused(name, taken) for name in functions}
        if "sym_name" in shared:
            shared["module"] = shared.pop("sym_name")
        for name, function in functions.items():
            graphs.append(_Builder(function, texts, names).function(names[name], shared))
        if loose:
            graphs.append(
                _Builder(container, texts, names).top_level(_unused("module", taken), loose, shared)
            )
    return sorted(graphs, key=_entry_rank) or [Graph("module", [], [], {})]


class _Texts:
    """The engine interns types, attributes and locations, so each is spelled out once."""

    def __init__(self) -> None:
        self._types: dict[ir.Type, str] = {}
        self._attributes: dict[ir.Attribute, str] = {}
        self._places: dict[ir.Attribute, Place] = {}

    def type(self, type_: ir.Type) -> str:
        text = self._types.get(type_)
        if text is None:
            text = self._types[type_] = shorten(without_vhlo(str(type_)))
        return text

    def attributes(self, op: ir.Operation) -> dict[str, str]:
        found = {}
        for key, attribute in op.attributes.items():
            text = self._attributes.get(attribute)
            if text is None:
                text = self._attributes[attribute] = attribute_text(attribute)
            found[key] = text
        return found

    def place(self, location: ir.Location) -> Place:
        key = location.attr
        place = self._places.get(key)
        if place is None:
            name = location_name(location)
            position = None if name else file_position(location)
            place = self._places[key] = Place(describe_location(location), name, position)
        return place


class _Builder:
    def __init__(self, root: ir.Operation, texts: _Texts, functions: Mapping[str, str]) -> None:
        self._root = root
        self._texts = texts
        self._functions = functions
        self._state = ir.AsmState(root, use_local_scope=True)
        self._nodes: list[Node] = []
        self._blocks: list[Block] = []
        self._block_of: dict[ir.Block, Block] = {}
        self._edges: dict[Value, Edge] = {}
        self._operands: list[tuple[Node, list[Value]]] = []
        self._registered: dict[str, bool] = {}

    def function(self, name: str, shared: Mapping[str, str]) -> Graph:
        self._add_regions(self._root, None)
        self._add_ops(walk(self._root)[1:])
        written = _written(self._root, self._state)
        entry = self._blocks[0].nodes
        for node, entries in zip(entry, items_in(written.get("arg_attrs", "")), strict=False):
            node.attributes.update((key, simplify(text)) for key, text in entries_in(entries).items())
        for index, entries in enumerate(items_in(written.get("res_attrs", ""))):
            found = entries_in(entries).items()
            entry[-1].attributes.update((f"result {index} {key}", simplify(text)) for key, text in found)
        own = {key: simplify(text) for key, text in written.items() if key not in _SIGNATURE_KEYS}
        return Graph(name, self._nodes, self._blocks, {**shared, **own})

    def top_level(self, name: str, ops: list[ir.Operation], shared: Mapping[str, str]) -> Graph:
        self._add_regions(self._root, None)
        self._add_ops([inner for op in ops for inner in walk(op)])
        return Graph(name, self._nodes, self._blocks, dict(shared))

    def _add_ops(self, ops: list[ir.Operation]) -> None:
        for index, op in enumerate(ops, 1):
            self._add_op(op, index)
        # Only now, since an op may come before the one whose result it uses.
        edges = self._edges
        for node, operands in self._operands:
            node.inputs = [edges[value] for value in operands if value in edges]
        for block in self._blocks:
            if block.owner and block.nodes:
                _join_region(block, block.owner)

    def _add_op(self, op: ir.Operation, index: int) -> None:
        name, texts = op.name, self._texts
        kind, results, operands = op_kind(name), list(op.results), list(op.operands)
        role: Role = "op"
        if kind == "constant" and not operands and not len(op.regions):
            role = "constant"
        elif kind in _TERMINATORS and not results:
            role = "terminator"
        node = self._add_node(name, role, results, op.location, self._block_of[op.block])
        node.op_id = node.op_id or f"#{index}"
        node.attributes = texts.attributes(op)
        self._operands.append((node, operands))
        if name not in self._registered:
            self._registered[name] = op.context.is_registered_operation(name)
        properties = {} if self._registered[name] else _properties(op, self._state)
        node.attributes.update((key, simplify(text)) for key, text in properties.items())
        if not _CALLEE_KEYS.isdisjoint(node.attributes):
            keys = sorted(_CALLEE_KEYS.intersection(node.attributes))
            references = (properties.get(key) or str(op.attributes[key]) for key in keys)
            symbols = dict.fromkeys(symbol for text in references for symbol in symbols_in(text))
            node.callees = tuple(self._functions[each] for each in symbols if each in self._functions)
        if len(op.regions):
            self._add_regions(op, node)

    def _add_regions(self, op: ir.Operation, owner: Node | None) -> None:
        for index, region in enumerate(op.regions):
            for number, engine_block in enumerate(region.blocks):
                name = (_region_name(op, index),) if owner else ()
                block = Block(owner, (*name, f"^bb{number}") if len(region.blocks) > 1 else name)
                self._blocks.append(block)
                self._block_of[engine_block] = block
                for argument in engine_block.arguments:
                    node = self._add_node("", "argument", [argument], argument.location, block)
                    node.label = node.op_id if owner else _argument_label(node)

    def _add_node(
        self, label: str, role: Role, results: Sequence[Value], location: ir.Location, block: Block
    ) -> Node:
        op_id = value_name(results[0], self._state) if results else ""
        types = [self._texts.type(result.type) for result in results]
        node = Node(label, role, op_id, types, {}, self._texts.place(location), block, location)
        for index, result in enumerate(results):
            self._edges[result] = Edge(node, index)
        block.nodes.append(node)
        self._nodes.append(node)
        return node


def _join_region(block: Block, owner: Node) -> None:
    """Draw what a region takes from its op's operands, and what it gives back."""
    arguments = [node for node in block.nodes if node.role == "argument"]
    operands = [edge for edge in owner.inputs if not edge.tag]
    if op_kind(owner.label) in _HAND_OPERANDS_TO_REGIONS and len(arguments) == len(operands):
        for argument, operand in zip(arguments, operands, strict=True):
            argument.inputs = [operand]
    if not block.nodes[-1].outputs:
        owner.inputs.append(Edge(block.nodes[-1], 0, block.name[0]))


def _region_name(op: ir.Operation, index: int) -> str:
    kind, count = op_kind(op.name), len(op.regions)
    names = _REGION_NAMES.get(kind, ("body",))
    if kind == "case":
        return f"branch {index}"
    return names[index] if len(names) == count else f"region {index}"


def _argument_label(node: Node) -> str:
    """Such as `%arg3 q_proj.kernel`, from `params['layers']['0']['q_proj']['kernel']`."""
    words = re.findall(r"\w+", node.place.name)
    return shorten(f"{node.op_id} {'.'.join(words[-2:])}".rstrip(), 60)


def _is_function(op: ir.Operation) -> bool:
    if len(op.regions) != 1 or op.name == "builtin.module" or len(op.results):
        return False
    is_plain = op.context.is_registered_operation(op.name)
    keys = op.attributes.keys() if is_plain else _written(op)
    return "sym_name" in keys and "function_type" in keys


def _written(op: ir.Operation, state: ir.AsmState | None = None) -> dict[str, str]:
    """A function's attributes as text, which is all that the bindings give of VHLO's."""
    found = {key: without_vhlo(str(attribute)) for key, attribute in op.attributes.items()}
    if not op.context.is_registered_operation(op.name):
        found.update(_properties(op, state or ir.AsmState(op, use_local_scope=True)))
    return found


def _properties(op: ir.Operation, state: ir.AsmState) -> dict[str, str]:
    """The `<{...}>` of an unregistered op, which the bindings show only by printing it."""
    printed = io.StringIO()
    op.print(state, file=printed)
    text = printed.getvalue()
    start = re.match(r'[^"]*"(?:[^"\\]|\\.)*"\([^)]*\)(?:\[[^\]]*\])? <(?=\{)', text)
    return entries_in(text[start.end() :]) if start else {}


def _unused(name: str, taken: set[str]) -> str:
    candidate, count = name, 1
    while candidate in taken:
        count += 1
        candidate = f"{name} #{count}"
    taken.add(candidate)
    return candidate


def _entry_rank(graph: Graph) -> tuple[bool, bool]:
    return graph.function != "main", graph.attributes.get("sym_visibility", "") not in ("", "public")
