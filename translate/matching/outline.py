"""A whole module as one dataflow, with all that its meaning depends on, ready to be compared."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence

from jaxlib.mlir import ir

from ..core.diagnostics import TranslateError
from ..ir import (
    COLLECTIVES,
    attributes_of,
    entries_of,
    entry_function,
    has_side_effects,
    op_kind,
    string_attribute,
    uses_buffers,
    without_vhlo,
)
from ..program.dataflow import Block, Dataflow, DataflowReader, Node
from ..program.fingerprints import is_default
from .spelling import ELIDED, Speller, Spelling

_NAMES = frozenset({"jax.arg_info", "jax.result_info", "translate.name"})
_MODULE_DEFAULTS = {
    "jax.uses_shape_polymorphism": "false",
    "mhlo.cross_program_prefetches": "[]",
    "mhlo.input_output_alias": "[]",
    "mhlo.is_dynamic": "false",
    "mhlo.num_partitions": "1 : i32",
    "mhlo.num_replicas": "1 : i32",
    "mhlo.use_auto_spmd_partitioning": "false",
}
_KNOWN_DIALECTS = ("stablehlo.", "chlo.", "func.", "arith.", "tensor.", "shape.", "sdy.", "vhlo.")
_VHLO_REFERENCES = ("callee", "decomposition", "called_computations")
_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')


class Outline:
    """A whole module as one dataflow, ready for a `ProgramDiff`.

    Functions are nodes too, and hold their ops. All but `node.op` outlives the module.

    `entry` names the entry function, if that is not the usual one. A weight that has no data is known by
    its name, by which a checkpoint supplies it, unless `unnamed_weights`.
    """

    def __init__(self, module: ir.Module, entry: str | None = None, *, unnamed_weights: bool = False) -> None:
        self.flow = DataflowReader().read(module.operation)
        self.entry = _entry(module, entry, self.flow)
        """The node of the entry function; None if the module has none."""
        self.attributes: dict[Node, dict[str, str]] = {}
        """The attributes of each op and argument as text, leaving out mere names and default values."""
        self.missing: dict[Node, list[str]] = defaultdict(list)
        """For each node, the names of its weights that have no data."""
        self.ordered: set[Node] = set()
        """The ops with side effects, whose order among themselves counts."""
        self.names: dict[Node, str] = {}
        """The symbols that are known by name from outside, such as public functions that nothing calls."""
        self.blocks: dict[Node | None, list[Block]] = defaultdict(list)
        """The blocks in each node's regions. The module's own are under None."""
        self._positions: dict[ir.Operation, int] = {}
        self._speller, self._unnamed_weights = Speller(), unnamed_weights
        self._references: dict[Node, list[str]] = defaultdict(list)
        self._plain: dict[tuple[object, ...], dict[str, str]] = {}
        for block in self.flow.blocks:
            self.blocks[block.owner].append(block)
        spelled = {key: self._speller.spell(value) for key, value in attributes_of(module.operation).items()}
        self._speller.mentioned.update(name for spelling in spelled.values() for name in spelling.symbols)
        self.module_attributes = {
            key: " ".join([text, *symbols])
            for key, (text, symbols, _) in spelled.items()
            if key != "sym_name" and _MODULE_DEFAULTS.get(key) != text
        }
        """The module's own attributes as text, leaving out its name and default values."""
        for node in self.flow.nodes:
            if node.op is None:
                self.attributes.setdefault(node, {})
            else:
                self._read(node, node.op)
        self._link_symbols()
        self._name_symbols()
        self._spread_effects()
        del self._speller, self._plain

    def arguments(self, function: Node) -> list[Node]:
        """The nodes of a function's arguments."""
        return [
            node for block in self.blocks[function][:1] for node in block.nodes if node.role == "argument"
        ]

    def constant(self, node: Node) -> Hashable:
        """A key that is equal for constants of the same type and value.

        It is None for other ops, and for elided data, which may differ unseen.
        """
        if node.role != "constant" or "" in self.missing.get(node, ()):
            return None
        return tuple(node.outputs), frozenset(self.attributes[node].items())

    def twins(self, root: ir.Operation, ops: Sequence[ir.Operation] | None = None) -> list[Node]:
        """The outline's node for each that `DataflowReader.read(root, ops)` gives, in the same order."""
        if ops is None:
            return self._span(root)[1:]
        arguments = self.arguments(self._span(root)[0]) if root.parent else []
        return [*arguments, *(node for op in ops for node in self._span(op))]

    def _span(self, op: ir.Operation) -> list[Node]:
        """The op's node, and all that its regions hold."""
        nodes = self.flow.nodes
        if not self._positions:
            # Ops within functions are many, and are never asked for.
            for index, node in enumerate(nodes):
                owner = node.block.owner
                if node.op is not None and (owner is None or op_kind(owner.label) != "func"):
                    self._positions[node.op] = index
        start = self._positions[op]
        inside = {nodes[start]}
        while start + len(inside) < len(nodes) and nodes[start + len(inside)].block.owner in inside:
            inside.add(nodes[start + len(inside)])
        return nodes[start : start + len(inside)]

    def forget_ops(self) -> None:
        """Drop all references to ops, since even one op keeps its whole context in memory."""
        self._positions.clear()
        for node in self.flow.nodes:
            node.forget_ir()

    def results(self, function: Node) -> list[str]:
        """The types that a function returns."""
        ends = (block.nodes[-1] for block in self.blocks[function] if block.nodes)
        return next(([link.source.outputs[link.output] for link in end.inputs] for end in ends), [])

    def _read(self, node: Node, op: ir.Operation) -> None:
        label, found = node.label, attributes_of(op)
        is_special = node in self.blocks or "sym_name" in found or label == "stablehlo.compare"
        key = (label, *found.items())
        own = None if is_special else self._plain.get(key)
        if own is None:
            own = self._symbol(node, op, found) if "sym_name" in found else {}
            for name, attribute in found.items():
                spelling = self._spell(node, name, attribute)
                if not _is_implied(node, name, attribute, spelling.text):
                    own[name] = self._take(node, spelling)
            if node in self.blocks:
                own["blocks in each region"] = str([len(region.blocks) for region in op.regions])
            if not (is_special or node in self._references or node in self.missing):
                self._plain[key] = own
        if node is node.block.nodes[-1] and len(op.successors):
            blocks = list(op.block.region.blocks)
            own = {**own, "successors": str([blocks.index(block) for block in op.successors])}
        self.attributes[node] = own
        if not node.symbol and node.role == "op" and _is_ordered(node, op):
            self.ordered.add(node)

    def _spell(self, node: Node, name: str, attribute: ir.Attribute) -> Spelling:
        if node.role == "constant" and name == "value":
            spelling = self._speller.spell_value(attribute)
            return ELIDED if spelling.missing and self._unnamed_weights else spelling
        spelling = self._speller.spell(attribute)
        if name == "channel_handle" and node.label in COLLECTIVES:
            # Only a send or a receive has a type of channel. An artifact stores none for the others.
            return Spelling(re.sub(r", type = \d+>$", ">", spelling.text))
        if name in _VHLO_REFERENCES and node.label.startswith("vhlo."):
            return Spelling(_STRING.sub("@", spelling.text), tuple(_STRING.findall(spelling.text)))
        return spelling

    def _take(self, node: Node, spelling: Spelling) -> str:
        if spelling.symbols:
            self._references[node] += spelling.symbols
        if spelling.missing:
            self.missing[node] += spelling.missing
        return spelling.text

    def _symbol(self, node: Node, op: ir.Operation, found: dict[str, ir.Attribute]) -> dict[str, str]:
        """A symbol's own attributes.

        Removes from `found` its name, and what its arguments and results cover.
        """
        node.symbol = string_attribute(op, "sym_name") or without_vhlo(str(found["sym_name"])).strip('"')
        del found["sym_name"]
        visibility = without_vhlo(str(found.pop("sym_visibility", ""))).strip('"')
        own = {} if visibility in ("", "public") or node is self.entry else {"visibility": visibility}
        if node.label != "func.func" or node not in self.blocks:
            return own
        del found["function_type"]
        for argument, entries in zip(
            self.arguments(node), _items(found.pop("arg_attrs", None)), strict=False
        ):
            self.attributes[argument] = self._entries(argument, entries, "")
        for index, entries in enumerate(_items(found.pop("res_attrs", None))):
            own |= self._entries(node, entries, f"result {index} ")
        return own

    def _entries(self, node: Node, dictionary: ir.Attribute, prefix: str) -> dict[str, str]:
        return {
            prefix + name: self._take(node, self._speller.spell(attribute))
            for name, attribute in entries_of(dictionary).items()
            if name not in _NAMES
        }

    def _link_symbols(self) -> None:
        symbols = {(node.block, node.symbol): node for node in self.flow.nodes if node.symbol}
        for node, names in self._references.items():
            around = [node.block]
            while around[-1].owner:
                around.append(around[-1].owner.block)
            found = [
                next(filter(None, (symbols.get((block, name)) for block in around)), None) for name in names
            ]
            node.callees = tuple(filter(None, found))
            if None in found:
                self.attributes[node] = {**self.attributes[node], "symbols": str(names)}

    def _name_symbols(self) -> None:
        """Fill in `names`. A mesh, or a function that is only called, is known by its users instead."""
        called = {callee for node in self._references for callee in node.callees}
        mentioned = self._speller.mentioned
        # A name with escapes cannot be looked for in text, so any mention may be of it.
        has_escapes = any("\\" in name for name in mentioned)
        for node in self.flow.nodes:
            if not node.symbol:
                continue
            is_inner = "visibility" in self.attributes[node] or node in called
            is_anonymous = node.label == "sdy.mesh" or (is_inner and node in self.blocks)
            is_mentioned = has_escapes or node.symbol in mentioned
            if node is self.entry:
                self.names[node] = f"@{node.symbol}, the entry" if is_mentioned else "the entry"
            elif is_mentioned or not is_anonymous:
                self.names[node] = f"@{node.symbol}"
        for node, name in self.names.items():
            self.attributes[node]["name"] = name

    def _spread_effects(self) -> None:
        """Mark as `ordered` whatever holds or calls an op with side effects."""
        callers: dict[Node, list[Node]] = defaultdict(list)
        for node in self._references:
            for callee in node.callees:
                callers[callee].append(node)
        unknown = (symbol for symbol in callers if symbol.label == "func.func" and symbol not in self.blocks)
        pending = [*self.ordered, *unknown]
        reached = set(pending)
        for node in pending:
            for affected in callers[node] if node.symbol else filter(None, [node.block.owner]):
                if affected not in reached:
                    reached.add(affected)
                    pending.append(affected)
        self.ordered = {node for node in reached if not node.symbol}


def _entry(module: ir.Module, name: str | None, flow: Dataflow) -> Node | None:
    try:
        function = entry_function(module, name)
    except TranslateError:
        if name:
            raise
        return None
    return next(node for node in flow.blocks[0].nodes if node.op == function)


def _items(array: ir.Attribute | None) -> list[ir.Attribute]:
    return list(array) if isinstance(array, ir.ArrayAttr) else []


def _is_implied(node: Node, name: str, attribute: ir.Attribute, text: str) -> bool:
    if not node.label.startswith(("stablehlo.", "func.")):
        return False
    if name == "compare_type" and node.inputs:
        operand = node.inputs[0].source.outputs[node.inputs[0].output]
        if re.search(r"[<x](ui\d+|i1)[>,]", operand):
            usual = "UNSIGNED"
        else:
            usual = "SIGNED" if re.search(r"[<x]i\d+[>,]", operand) else "FLOAT"
        return text.endswith((" NOTYPE>", f" {usual}>"))
    return text == "#stablehlo.channel_handle<handle = 0>" or is_default(name, attribute, text)


def _is_ordered(node: Node, op: ir.Operation) -> bool:
    """Whether an op's order counts. That of collectives does: devices that disagree on it wait for ever."""
    label = node.label
    if label == "stablehlo.custom_call":
        is_check = string_attribute(op, "call_target_name").startswith("check.")
        return is_check or not node.outputs or has_side_effects(op) or uses_buffers(op)
    if label.startswith(_KNOWN_DIALECTS):
        return label in COLLECTIVES or has_side_effects(op)
    return label != "builtin.module"
