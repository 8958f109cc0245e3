"""The `--extract` and `--list-layers` translations."""

from dataclasses import replace

from jaxlib.mlir import ir

from stablehlo_translate import (
    EntryOptions,
    LayerOptions,
    Program,
    ProgramCall,
    ScopeOptions,
    TranslateError,
    UsageError,
)
from stablehlo_translate.ir import (
    argument_names,
    body_of,
    byte_size,
    entry_function,
    shorten,
    store_argument_names,
)
from stablehlo_translate.ir.arguments import argument_numbers, store_argument_numbers
from stablehlo_translate.lowering import prepare
from stablehlo_translate.program.graph import ProgramGraph
from stablehlo_translate.program.pieces import cut, divide
from stablehlo_translate.program.selection import is_selecting, select


def extract(call: ProgramCall) -> Program:
    if not is_selecting(call.options):
        raise UsageError("--extract needs --scope, --from, --to, --op or --location")
    graph, nodes = selection = select(_graph_of(call), call.options)
    if not nodes:
        raise TranslateError("no op matches the filters")
    # A scope within a counted loop is there once for each iteration.
    if call.options(ScopeOptions).scope and all(node.block.owner for node in nodes):
        unrolled = selection.among(graph.unrolled)
        graph, nodes = (graph.unrolled, unrolled) if unrolled else selection
    piece = cut(graph, nodes, with_weights=True)
    # First what other ops computed, and then the model's own arguments, in their order.
    order = {argument: index for index, argument in enumerate(graph.body.arguments)}
    inputs = sorted(piece.inputs, key=lambda link: order.get(link, -1))
    module, names = (
        graph.module_of(piece.nodes, inputs, piece.outputs, lazily=True),
        argument_names(graph.main),
    )
    main = entry_function(module)
    for argument, link in zip(body_of(main).arguments, inputs, strict=True):
        argument.set_location(link.source.values[0].location if link in order else ir.Location.unknown())
    own = {index: names[order[link]] for index, link in enumerate(inputs) if link in order}
    store_argument_names(main, {index: name for index, name in own.items() if name})
    numbers = argument_numbers(graph.main)
    store_argument_numbers(main, [numbers[order[link]] if link in order else None for link in inputs])
    return replace(call.program, module=module)


def list_layers(call: ProgramCall) -> str:
    graph, options = _graph_of(call).unrolled, call.options(LayerOptions)
    selected, rows = select(graph, call.options).outermost(graph), [("layer", "ops", "weights", "results")]
    for name, members in divide(graph, options.by or "layer", options.depth):
        if nodes := [node for node in members if node in selected]:
            piece = cut(graph, nodes)
            size = sum(byte_size(link.type) for link in piece.inputs if link.source.is_leaf) / 2**20
            results = shorten(", ".join(str(link.type) for link in piece.outputs), 60)
            printable = "".join(letter if letter.isprintable() else "?" for letter in name)
            rows.append((printable, f"{len(nodes):,}", f"{size:,.1f} MiB", results))
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    return "".join(
        f"{name:<{widths[0]}}  {ops:>{widths[1]}}  {size:>{widths[2]}}  {results}\n"
        for name, ops, size, results in rows
    )


def _graph_of(call: ProgramCall) -> ProgramGraph:
    prepare(call, call.program, lazily=True)
    return ProgramGraph.of(call.program.module, call.options(EntryOptions).entry)
