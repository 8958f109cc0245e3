"""Makes a graph of each function of a module, in whatever dialect."""

import io
import re
from collections.abc import Callable, Mapping
from functools import cache

from jaxlib.mlir import ir

from stablehlo_translate import Options, Program, ScopeOptions, TranslateError
from stablehlo_translate.ir import ops_in, walk, without_vhlo
from stablehlo_translate.matching.attribute_text import attribute_text, simplify, unquote
from stablehlo_translate.matching.outline import Outline
from stablehlo_translate.program.dataflow import DataflowReader
from stablehlo_translate.program.graph import ProgramGraph
from stablehlo_translate.program.scopes.groups import assign_scopes
from stablehlo_translate.program.selection import select

from .model import Arrow, Box, Drawing, Graph
from .texts import entries_in, items_in, symbols_in

_CALLEE_KEYS = frozenset({"callee", "decomposition", "called_computations"})
_SIGNATURE_KEYS = ("sym_name", "function_type", "arg_attrs", "res_attrs")


def step_of(program: Program, scope: str | None = None, *, is_compared: bool) -> Drawing:
    outline = Outline(program.module) if is_compared else None
    graphs = _graphs_of(program.module, _Describer(outline, _selected(program.module, scope)))
    if outline:
        outline.forget_ops()
    return Drawing(program.name, program.label, graphs, outline, bool(program.part))


def _selected(module: ir.Module, scope: str | None) -> set[ir.Operation | None]:
    """The ops that a scope means in every other command, and the calls that lead to them."""
    if scope is None:
        return set()
    try:
        nodes = select(ProgramGraph.of(module), Options({"scope": scope}, [ScopeOptions])).ops
    except TranslateError:
        # A program in another dialect, or a group that only the drawing has.
        return set()
    ops = {node.op for node in nodes}
    for frame in {node.frame for node in nodes}:
        while frame.site and frame.outer:
            ops.add(frame.site.op)
            frame = frame.outer
    return ops


def _graphs_of(module: ir.Module, describer: "_Describer") -> list[Graph]:
    """A graph for each function of a module, with the entry function first."""
    graphs: list[Graph] = []
    taken: set[str] = set()
    # Vendors wrap their functions in further modules, which may repeat a name.
    containers = [module.operation]
    for container in containers:
        functions: dict[str, ir.Operation] = {}
        shared = describer.attributes(container)
        loose: list[ir.Operation] = []
        for op in (op for region in container.regions for block in region.blocks for op in ops_in(block)):
            is_bare = not (len(op.operands) or len(op.results))
            if _is_function(op):
                if len(op.regions[0].blocks):
                    functions[unquote(_written(op)["sym_name"])] = op
            elif is_bare and (op.name == "builtin.module" or any(map(_is_function, walk(op)))):
                containers.append(op)
            elif is_bare and not len(op.regions) and "sym_name" in op.attributes:
                details = describer.attributes(op)
                shared[f"{op.name} @{details.pop('sym_name')}"] = next(iter(details.values()), "")
            else:
                loose.append(op)
        names = {name: _unused(name, taken) for name in functions}
        if "sym_name" in shared:
            shared["module"] = shared.pop("sym_name")
        for name, function in functions.items():
            graphs.append(describer.function(function, names[name], names, shared))
        if loose:
            graphs.append(Graph(_unused("module", taken), describer.boxes(container, loose, names), shared))
    return sorted(graphs, key=_entry_rank) or [Graph("module", [], {})]


class _Describer:
    """Puts the attributes of ops on their boxes. The engine interns them, so each is spelled out once."""

    def __init__(self, outline: Outline | None, selected: set[ir.Operation | None]) -> None:
        self._outline, self._selected = outline, selected
        self._reader = DataflowReader()
        self._texts: dict[ir.Attribute, str] = {}
        self._registered: dict[str, bool] = {}

    def attributes(self, op: ir.Operation) -> dict[str, str]:
        found = {}
        for key, attribute in op.attributes.items():
            text = self._texts.get(attribute)
            if text is None:
                text = self._texts[attribute] = attribute_text(attribute)
            found[key] = text
        return found

    def function(
        self, function: ir.Operation, name: str, names: Mapping[str, str], shared: Mapping[str, str]
    ) -> Graph:
        boxes, written = self.boxes(function, None, names), _written(function)
        entry = [box for box in boxes if box.node.block is boxes[0].node.block]
        for box, entries in zip(entry, items_in(written.get("arg_attrs", "")), strict=False):
            box.attributes.update((key, simplify(text)) for key, text in entries_in(entries).items())
        for index, entries in enumerate(items_in(written.get("res_attrs", ""))):
            found = entries_in(entries).items()
            entry[-1].attributes.update((f"result {index} {key}", simplify(text)) for key, text in found)
        own = {key: simplify(text) for key, text in written.items() if key not in _SIGNATURE_KEYS}
        return Graph(name, boxes, {**shared, **own})

    def boxes(
        self, root: ir.Operation, ops: list[ir.Operation] | None, names: Mapping[str, str]
    ) -> list[Box]:
        """Make a box for each node. `names` has the name under which each function is drawn."""
        flow = self._reader.read(root, ops)
        assign_scopes(flow)
        state = cache(lambda: ir.AsmState(root, use_local_scope=True))
        twins = self._outline.twins(root, ops) if self._outline else flow.nodes
        boxes = {
            node: Box(node, node.label, node.role, node.op_id, node.outputs, node.scope, twin)
            for node, twin in zip(flow.nodes, twins, strict=True)
        }
        for node, box in boxes.items():
            box.inputs = [Arrow(boxes[source], output, tag) for source, output, tag in node.inputs]
            if node.op is not None:
                self._describe(box, node.op, state, names)
                box.is_selected = bool(self._selected) and node.op in self._selected
            node.forget_ir()
        return list(boxes.values())

    def _describe(
        self, box: Box, op: ir.Operation, state: Callable[[], ir.AsmState], names: Mapping[str, str]
    ) -> None:
        box.attributes, properties = self.attributes(op), {}
        if box.label not in self._registered:
            self._registered[box.label] = op.context.is_registered_operation(box.label)
        if not self._registered[box.label]:
            properties = _properties(op, state())
            box.attributes.update((key, simplify(text)) for key, text in properties.items())
        if not _CALLEE_KEYS.isdisjoint(box.attributes):
            keys = sorted(_CALLEE_KEYS.intersection(box.attributes))
            references = (properties.get(key) or str(op.attributes[key]) for key in keys)
            symbols = dict.fromkeys(symbol for text in references for symbol in symbols_in(text))
            box.callees = tuple(names[symbol] for symbol in symbols if symbol in names)


def _is_function(op: ir.Operation) -> bool:
    if len(op.regions) != 1 or op.name == "builtin.module" or len(op.results):
        return False
    is_plain = op.context.is_registered_operation(op.name)
    keys = op.attributes.keys() if is_plain else _written(op)
    return "sym_name" in keys and "function_type" in keys


def _written(op: ir.Operation) -> dict[str, str]:
    """A function's attributes as text, which is all that the bindings give of VHLO's."""
    found = {key: without_vhlo(str(attribute)) for key, attribute in op.attributes.items()}
    if not op.context.is_registered_operation(op.name):
        found.update(_properties(op, ir.AsmState(op, use_local_scope=True)))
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
