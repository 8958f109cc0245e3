"""Divides a program into the pieces that the flags ask for, and makes the bundle of each."""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby, takewhile
from typing import Any, NamedTuple

from jaxlib.mlir import ir

from ..core.diagnostics import Diagnostic, TranslateError
from ..core.op_classes import COLLECTIVES, CONTROL_FLOW, REARRANGING
from ..core.options import Options
from ..core.shared_options import BundleOptions, EntryOptions, LayerOptions
from ..ir import (
    Cutter,
    Value,
    attributes_of,
    create,
    devices_needed,
    entry_function,
    error_at,
    functions_of,
    has_side_effects,
    is_public,
    replace_op,
    signature_of,
    string_attribute,
    verify,
    walk,
)
from ..ir.editing.building import set_aside
from .dataflow import Block, Link, Node, holders_of, nodes_within
from .fingerprints import bundle_id, structure_of
from .graph import ProgramGraph
from .pieces import Piece, call_path_field, cut, divide, is_small_constant, op_fields
from .scopes.layers import Layer
from .selection import select

_MOST_KEPT_OPS = 32
"""The most ops that may make a constant which stays in a bundle. This bounds the bundle's size."""


class Bundle(NamedTuple):
    id: str
    module: ir.Module
    facts: dict[str, Any]
    """Its fields in the manifest."""


class _Kept(NamedTuple):
    """A small constant, or one reshaped, which stays in the bundles of its users."""

    key: int
    """Equal for values that are made in the same way."""
    ops: int


class Division:
    """A program as pieces: each occurrence of an op, each layer, or the whole.

    Bundle ids depend on every choice that is made here. Use it within `working_on(module)`.
    """

    def __init__(
        self, module: ir.Module, options: Options, by: str = "", *, follows_calls: bool = True
    ) -> None:
        entry, layering = options(EntryOptions).entry, options(LayerOptions)
        self.by = by or layering.by or ("layer" if layering.depth else "op")
        entries = _entries(module, entry) if self.by == "op" else [entry_function(module, entry)]
        graph = ProgramGraph(module, entries, follows_calls=follows_calls)
        self.graph = graph.unrolled if self.by == "layer" else graph
        self._most_elements = options(BundleOptions).max_constant_elements
        self._keys: dict[Hashable, int] = {}
        self._site_keys: dict[Node | None, int] = {}
        self._kept: dict[Link, _Kept] = {}
        self._weights: dict[Node | None, Link] = {}
        self._inputs: dict[Piece, Sequence[Link]] = {}
        self._bundles: dict[Hashable, Bundle] = {}
        self.pieces: list[Piece] = []
        """All the pieces, in the order of their `index` in a manifest."""
        self.selected: list[Piece] = []
        selection = select(graph, options)
        if self.by == "op":
            self._add_ops()
            self.selected = [self.pieces[node.index] for node in selection.among(graph)]
        else:
            self._add_layers(divide(self.graph, self.by, layering.depth), selection.outermost(self.graph))

    def pieces_in(self, block: Block) -> list[Piece]:
        """The pieces that make up a block of the graph, in order."""
        return (
            [self.pieces[node.index] for node in block.ops if node.index >= 0]
            if self.by == "op"
            else self.pieces
        )

    def bundle_of(self, piece: Piece) -> Bundle:
        """A piece's bundle. It is built once, and shared by the occurrences that are alike."""
        key: Hashable = piece
        if self.by == "op":
            # Each input is either a kept value, or an argument of some type, perhaps a repeated one.
            first_use: dict[Link, int] = {}
            inputs, kept = self._inputs[piece], self._kept
            wiring = [
                kept[link].key
                if link in kept
                else (first_use.setdefault(link, len(first_use)), link.source.outputs[link.output])
                for link in inputs
            ]
            key = (self._key_of(piece.nodes[0]), *wiring, None, *[link.output for link in piece.outputs])
        if (bundle := self._bundles.get(key)) is None:
            module = self._op_module(piece) if self.by == "op" else self._layer_module(piece)
            verify(module, f"'{self.op_name(piece)}' cannot stand alone")
            bundle = self._bundles[key] = Bundle(
                bundle_id(self.op_name(piece), module), module, facts_of(module)
            )
        return bundle

    def selected_bundles(self, report: Callable[[Diagnostic], object]) -> Iterator[tuple[Piece, Bundle]]:
        """An op that is not valid by itself gets a warning, and no bundle."""
        for piece in self.selected:
            try:
                yield piece, self.bundle_of(piece)
            except TranslateError as error:
                if self.by != "op" or len(self.selected) == 1:
                    raise
                report(replace(error.diagnostics[0], severity="warning", hint="it gets no bundle"))

    def op_name(self, piece: Piece) -> str:
        return piece.nodes[0].label if self.by == "op" else self.by

    def described(self, piece: Piece) -> dict[str, Any]:
        """A piece as an `Occurrence` of the manifest, but for its model."""
        node, arguments = piece.nodes[0], list(map(self.source_of, piece.inputs))
        if self.by != "op":
            index, (entry,) = self._places[piece], self.graph.entries
            place = {"function": entry, "op_id": f"%{index}", "location": piece.name, "index": index}
            ops = list(map(op_fields, piece.nodes))
            return {**place, "arguments": arguments, "results": list(range(len(piece.outputs))), "ops": ops}
        described = {
            "function": node.frame.function,
            "op_id": node.op_id,
            "location": node.place.text,
            "index": node.index,
            "arguments": arguments,
            "results": [link.output for link in piece.outputs],
        }
        if node.block.owner:
            described["parent"] = node.block.owner.index
        if node.frame.calls:
            described |= {"calls": list(node.frame.calls), **call_path_field(node)}
        return described

    def source_of(self, link: Link) -> dict[str, Any]:
        """Where a value comes from, as a `Value` of the manifest."""
        node, output, _ = link
        if node.index >= 0:
            index, output = (node.index, output) if self.by == "op" else self._givers[link]
            return {"kind": "RESULT", "occurrence": index, "index": output}
        if node.site is None:
            return {"kind": "UNKNOWN"}
        if node.role == "constant":
            return {"kind": "CONSTANT", "function": node.frame.function, "op_id": node.op_id}
        number = ir.BlockArgument(node.values[0]).arg_number
        if (owner := node.block.owner) is None:
            return {"kind": "ARGUMENT", "function": node.frame.function, "index": number}
        return {
            "kind": "REGION_ARGUMENT",
            "occurrence": owner.index,
            "region": node.block.region,
            "index": number,
        }

    @cached_property
    def _places(self) -> dict[Piece, int]:
        return {piece: index for index, piece in enumerate(self.pieces)}

    @cached_property
    def _givers(self) -> dict[Link, tuple[int, int]]:
        places = self._places.items()
        return {link: (index, output) for piece, index in places for output, link in enumerate(piece.outputs)}

    def _add_ops(self) -> None:
        self._note_constants()
        kept, weights = self._kept, self._weights
        used = {link for node in self.graph.nodes for link in node.takes if len(link.source.outputs) > 1}
        for node in self.graph.ops:
            # A weight is one value, by whichever calls its function is reached.
            inputs = [weights.get(link.source.site, link) for link in node.takes] if weights else node.takes
            if node.label in CONTROL_FLOW:
                inputs = [*inputs, *(weights[inner.site] for inner in self._weights_within(node))]
            outputs = node.results
            if len(outputs) > 1:
                outputs = [link for link in outputs if link in used] or outputs
            elif _only_reshapes(node) and all(link in kept for link in inputs):
                ops = 1 + sum(kept[link].ops for link in inputs)
                if ops <= _MOST_KEPT_OPS:
                    key = self._intern((self._key_of(node), *(kept[link].key for link in inputs)))
                    kept[outputs[0]] = _Kept(key, ops)
            self._add([node], "", inputs, outputs)

    def _add_layers(self, layers: Sequence[Layer], selected: Collection[Node]) -> None:
        self._note_constants()
        for name, nodes in layers:
            # A layer that is selected in part is cut where the selection starts and ends.
            for is_selected, part in groupby(nodes, selected.__contains__):
                whole = cut(self.graph, list(part))
                self._add(whole.nodes, name, whole.inputs, whole.outputs)
                self.selected += self.pieces[-1:] if is_selected else []

    def _add(self, nodes: Sequence[Node], name: str, inputs: Sequence[Link], outputs: Sequence[Link]) -> None:
        arguments = [link for link in dict.fromkeys(inputs) if link not in self._kept]
        # The ops in its regions may be run too, and they need even the values that its bundle keeps.
        inside = nodes[0].takes if nodes[0].regions and self.by == "op" else ()
        piece: Piece = Piece(
            arguments, outputs, lambda: self.bundle_of(piece).module, None, inside, nodes, name
        )
        self._inputs[piece] = inputs
        self.pieces.append(piece)

    def _note_constants(self) -> None:
        for node in self.graph.nodes:
            if node.role == "constant" and is_small_constant(node, self._most_elements):
                self._kept[node.results[0]] = _Kept(self._key_of(node), 1)
            elif node.role == "constant":
                self._weights.setdefault(node.site, Link(node, 0))

    def _weights_within(self, node: Node) -> list[Node]:
        """The large constants that are written within a loop or a branch. Its bundle takes them instead."""
        return [
            inner
            for inner in nodes_within(node)
            if inner.site in self._weights
            and inner.frame is node.frame
            and all(
                holder.label in CONTROL_FLOW
                for holder in takewhile(lambda holder: holder is not node, holders_of(inner))
            )
        ]

    def _intern(self, key: Hashable) -> int:
        return self._keys.setdefault(key, len(self._keys))

    def _key_of(self, node: Node) -> int:
        """A number that is equal for ops that differ at most in where their inputs come from."""
        if (key := self._site_keys.get(node.site)) is None:
            op = node.operation
            if node.site and node.site.regions:
                weights = self._weights_within(node) if node.label in CONTROL_FLOW else []
                links = [
                    *self.graph.functions.taken_by(node.site),
                    *(weight.results[0] for weight in weights),
                ]
                given = [link.source.values[link.output] for link in links]
                structure: Hashable = structure_of(op, given)
            else:
                attributes = op.attributes if node.label.startswith("stablehlo.") else attributes_of(op)
                structure = (node.label, *attributes.items(), *node.outputs)
            key = self._site_keys[node.site] = self._intern(structure)
        return key

    def _start(self, piece: Piece) -> tuple[ir.Module, ir.Block, dict[Link, Value]]:
        """Begin a piece's bundle, with its arguments and the values that it keeps."""
        module, body = self.graph.cutter.start([link.type for link in piece.inputs])
        made: dict[Link, Value] = dict(zip(piece.inputs, body.arguments, strict=True))
        by_key: dict[int, Value] = {}

        def keep(link: Link) -> None:
            if (kept := self._kept.get(link)) is not None:
                if kept.key not in by_key:
                    for taken in link.source.takes:
                        keep(taken)
                    by_key[kept.key] = self.graph.copy(link.source, made, body).result
                made[link] = by_key[kept.key]

        for link in self._inputs[piece]:
            keep(link)
        return module, body, made

    def _op_module(self, piece: Piece) -> ir.Module:
        (node,), (module, body, made) = piece.nodes, self._start(piece)
        made.update(
            (link, made[input_]) for link, input_ in zip(node.takes, self._inputs[piece], strict=False)
        )
        copy = self.graph.copy(node, made, body)
        if node.label in CONTROL_FLOW:
            weights = {inner.op: made[self._weights[inner.site]] for inner in self._weights_within(node)}
            for original, copied in list(zip(walk(node.operation), walk(copy), strict=True)):
                if original in weights:
                    replace_op(copied, [weights[original]])
        self.graph.cutter.finish(module, [copy.results[link.output] for link in piece.outputs])
        return module

    def _layer_module(self, piece: Piece) -> ir.Module:
        """A module whose `@main` calls the layer."""
        layer = self.graph.module_of(piece.nodes, self._inputs[piece], piece.outputs)
        callee = {"callee": ir.FlatSymbolRefAttr.get(set_aside(layer, entry_function(layer)))}
        module, body, made = self._start(piece)
        operands = [made[link] for link in self._inputs[piece]]
        call = create("func.call", operands, [link.type for link in piece.outputs], callee, at=body)
        Cutter(layer).finish(module, list(call.results))
        return module


def _only_reshapes(node: Node) -> bool:
    if node.label == "stablehlo.convert":
        return node.outputs[0] == node.takes[0].source.outputs[node.takes[0].output]
    return node.label in REARRANGING or node.label == "stablehlo.iota"


def _entries(module: ir.Module, entry: str | None) -> list[ir.Operation]:
    functions = functions_of(module)
    if entry is not None or "main" in functions:
        return [entry_function(module, entry)]
    if not functions:
        raise error_at(module.operation, "there is no function to split")
    return [function for function in functions.values() if is_public(function)] or list(functions.values())


def facts_of(module: ir.Module) -> dict[str, Any]:
    ops = walk(module.operation)
    signature = signature_of(entry_function(module))
    targets = (string_attribute(op, "call_target_name") for op in ops if op.name.endswith(".custom_call"))
    return {
        "argument_types": list(map(str, signature.inputs)),
        "result_types": list(map(str, signature.results)),
        "has_side_effects": any(map(has_side_effects, ops)),
        "custom_call_targets": sorted(set(targets)),
        "has_collectives": any(op.name in COLLECTIVES for op in ops),
        "devices": devices_needed(module),
    }
