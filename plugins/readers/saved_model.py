"""Reads a TensorFlow SavedModel: the StableHLO behind one signature, with its variables as weights."""

import re
from collections.abc import Mapping
from dataclasses import replace

from stablehlo_translate import Program, Source, SourceCall, TranslateError

from . import SignatureOptions
from .formats import saved_model_file
from .tensorflow_files import Variables, parse_saved_model
from .tensorflow_graph import Message, TensorFlowGraph, checkpoint_keys, needed_steps
from .tensorflow_program import MODULE_OP, Assembler

_SERVING = "serving_default"
_EXPORT_AGAIN = (
    "export the model through jax2tf, Orbax, or Keras with its JAX backend, which store StableHLO; "
    "for a function of TensorFlow's own, experimental_get_compiler_ir(...)(stage='stablehlo') prints it"
)


def read(call: SourceCall) -> list[Program]:
    source, path = call.source, saved_model_file(call.source)
    if source.is_folder and path:
        source = Source(str(path), path)
    meta_graphs = parse_saved_model(source).meta_graphs
    if not meta_graphs:
        raise TranslateError("this SavedModel holds no graph")
    meta_graph = next(
        (meta_graph for meta_graph in meta_graphs if list(meta_graph.meta_info_def.tags) == ["serve"]),
        meta_graphs[0],
    )
    try:
        program = _read(call, meta_graph, Variables(path.parent if path else None))
    except (LookupError, ValueError, RecursionError) as error:
        message = f"cannot follow the graph of this SavedModel, which may be damaged: {error!r}"
        raise TranslateError(message) from None
    producer = f"TensorFlow {meta_graph.meta_info_def.tensorflow_version}".strip()
    hint = "they belong in variables/, beside saved_model.pb; name the folder that holds both"
    return [replace(program, name=call.source.name, form="SavedModel", producer=producer, weights_hint=hint)]


def _read(call: SourceCall, meta_graph: Message, variables: Variables) -> Program:
    graph_def = meta_graph.graph_def
    nodes = [
        *graph_def.node,
        *(node for function in graph_def.library.function for node in function.node_def),
    ]
    if not any(node.op == MODULE_OP for node in nodes):
        message = "this SavedModel holds no StableHLO, only TensorFlow's own ops"
        raise TranslateError(message, hint=_EXPORT_AGAIN)
    signatures = {
        name: signature
        for name, signature in sorted(meta_graph.signature_def.items())
        if not name.startswith("__")
    }
    name = _chosen(call, signatures)
    if not _has_stablehlo(meta_graph, signatures[name]):
        others = [other for other, signature in signatures.items() if _has_stablehlo(meta_graph, signature)]
        hint = "only TensorFlow's loops or branches call it, or nothing does; export that function alone"
        hint = f"these have some: --signature={', '.join(others)}" if others else hint
        raise TranslateError(f"the signature '{name}' leads to no StableHLO that can be taken out", hint=hint)
    inputs, outputs = (_in_order(side) for side in (signatures[name].inputs, signatures[name].outputs))
    program = Assembler(call, TensorFlowGraph(meta_graph), variables, checkpoint_keys(meta_graph)).assemble(
        inputs, outputs
    )
    if len(signatures) > 1 and call.options(SignatureOptions).signature is None:
        note = f"its signatures are {', '.join(signatures)}: taking {name} (--signature chooses)"
        program = replace(program, notes=(note, *program.notes))
    return program


def _chosen(call: SourceCall, signatures: Mapping[str, Message]) -> str:
    if not signatures:
        hint = "save it again with tf.saved_model.save(..., signatures=FUNCTION)"
        raise TranslateError("this SavedModel has no signature, so nothing says what to run", hint=hint)
    name = call.options(SignatureOptions).signature or (
        next(iter(signatures)) if len(signatures) == 1 else _SERVING
    )
    if name not in signatures:
        message = f"there is no signature '{name}'; found {', '.join(signatures)}"
        raise TranslateError(message, hint="--signature=NAME picks one")
    return name


def _has_stablehlo(meta_graph: Message, signature: Message) -> bool:
    graph = TensorFlowGraph(meta_graph)
    outputs = graph.follow([output.name for output in _in_order(signature.outputs).values()])
    return any(step.op == MODULE_OP for step in needed_steps(graph, outputs))


def _in_order(tensors: Mapping[str, Message]) -> dict[str, Message]:
    """Sort a signature's tensors, which have no order, by name, with `args_2` before `args_10`."""
    if composite := [name for name, tensor in tensors.items() if not tensor.name]:
        message = f"'{composite[0]}' is a sparse or ragged tensor, which StableHLO lacks"
        raise TranslateError(message, hint="export a signature of dense tensors")
    names = sorted(tensors, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name))
    return {name: tensors[name] for name in names}
