"""Makes what is to be timed: the distinct ops or layers, and each whole model, with inputs and costs."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jaxlib.mlir import ir

from stablehlo_translate import (
    EntryOptions,
    FolderCall,
    IdOptions,
    InputOptions,
    LayerOptions,
    Program,
    TranslateError,
    WeightOptions,
)
from stablehlo_translate.checking.bundles.stored import Stored, gather_bundles, open_bundle
from stablehlo_translate.checking.inputs.arguments import inputs_for
from stablehlo_translate.checking.inputs.model_inputs import lazy_inputs
from stablehlo_translate.core.limits import COPIES_OF_AN_INPUT, fits_in_memory
from stablehlo_translate.core.units import size_in_words
from stablehlo_translate.execution.boundary import argument_types, drop_debug_callbacks, result_types
from stablehlo_translate.execution.capabilities import why_not_alone
from stablehlo_translate.ir import (
    CONTRACTIONS,
    Cutter,
    body_of,
    byte_size,
    element_type_name,
    entry_function,
    ops_in,
    shorten,
    walk,
    working_on,
)
from stablehlo_translate.lowering import is_static, prepare
from stablehlo_translate.program.cost.counter import CostCounter
from stablehlo_translate.program.pieces import Placement, place_occurrences
from stablehlo_translate.program.selection import is_selecting
from stablehlo_translate.reports import add_occurrence
from stablehlo_translate.schemas import report_pb2
from stablehlo_translate.tensors import LazyTensor, save_tensors

_LONGEST_SIGNATURE = 200


@dataclass(eq=False)
class Workload:
    result: report_pb2.Result
    """All that is known of the piece without a run.

    The status is SKIPPED or a failure if it cannot be run.
    """
    module: Path
    inputs: Path | None = None
    stored: Stored | None = None
    contracted_type: str = ""
    """The element type of its first dot or convolution."""


@dataclass
class Workloads:
    by: str
    pieces: list[Workload] = field(default_factory=list)
    models: list[Workload] = field(default_factory=list)
    layers: list[tuple[str, str]] = field(default_factory=list)
    """The model and the name of each layer, in the order in which the layers run."""

    @property
    def main_type(self) -> str:
        """The element type in which most flops are done."""
        flops: Counter[str] = Counter()
        for piece in (piece for piece in self.pieces or self.models if piece.contracted_type):
            flops[piece.contracted_type] += int(piece.result.flops * piece.result.count)
        return max(flops, key=flops.__getitem__, default="f32")


def gather_pieces(call: FolderCall) -> Workloads:
    layering, entry, inputs = (
        call.options(LayerOptions),
        call.options(EntryOptions).entry,
        call.options(InputOptions),
    )
    work = Workloads(layering.by or ("layer" if layering.depth else "op"))
    is_whole = not (call.options(IdOptions).id or is_selecting(call.options))
    placements: dict[str, list[Placement]] = {}

    def look_at(program: Program) -> None:
        prepare(call, program, needs_weights=True, lazily=True)
        tensors = inputs_for(call, program, entry, default_seed=0)
        if work.by == "op":
            placements[program.label] = place_occurrences(program.module, entry)
        if is_whole:
            work.models.append(_whole(call, program, tensors))

    if work.by == "model" and is_whole:
        call.each(look_at)
        return work
    has_data = bool(inputs.inputs or inputs.args or call.options(WeightOptions).weights)
    bundles, _ = gather_bundles(call, "first", with_data=has_data, on_program=look_at)
    work.pieces = [_piece(call, stored) for stored in call.progress(bundles, len(bundles), "piece")]
    # A model may fail while it is cut, after it was looked at.
    cut = {place.model for stored in bundles for place in stored.entry.occurrences}
    work.models = [model for model in work.models if model.result.occurrences[0].model in cut]
    work.layers = _count_occurrences(work.pieces, placements)
    if work.by == "op" and not placements and len(kinds := {stored.entry.op_name for stored in bundles}) == 1:
        # A bundle folder may have been cut into layers.
        work.by = next(iter(kinds & {"layer", "model"}), "op")
    return work


def _whole(call: FolderCall, program: Program, tensors: Sequence[LazyTensor]) -> Workload:
    module = Cutter(program.module).function(entry_function(program.module, call.options(EntryOptions).entry))
    drop_debug_callbacks(call, module)
    text = str(module).encode()
    result = report_pb2.Result(id=f"model-{hashlib.sha256(text).hexdigest()[:10]}", op_name="model", count=1)
    result.occurrences.add(model=program.label, location="model", count=1)
    piece = Workload(result, call.scratch / f"{result.id}.mlir")
    piece.module.write_bytes(text)
    _complete(call, piece, module, tensors)
    return piece


def _piece(call: FolderCall, stored: Stored) -> Workload:
    entry = stored.entry
    result = report_pb2.Result(
        id=entry.id, op_name=entry.op_name, custom_call_targets=entry.custom_call_targets
    )
    for place in entry.occurrences:
        add_occurrence(result, place)
    piece = Workload(result, stored.module, stored.samples[0].path if stored.samples else None, stored)
    result.generated_inputs = not stored.samples or stored.samples[0].occurrence is None
    try:
        module = open_bundle(call, stored.module)
        with working_on(module):
            _complete(call, piece, module, None)
    except TranslateError as error:
        result.status, result.message = report_pb2.RUN_ERROR, f"the bundle cannot be read: {error}"
    return piece


def _complete(
    call: FolderCall, piece: Workload, module: ir.Module, tensors: Sequence[LazyTensor] | None
) -> None:
    """Fill in a piece's signature and cost, and write its inputs if it has none."""
    main, result = entry_function(module), piece.result
    result.signature = " -> ".join(map(_types_in_short, (argument_types(module), result_types(module))))
    counter = CostCounter(module)
    cost = counter.of_function(main)
    if not cost.gaps:
        # Within a piece a compiler may fuse anything, but what goes in and comes out must move.
        boundary = counter.resident_bytes(main) + counter.bytes_of(ops_in(body_of(main))[-1].operands)
        result.flops, result.bytes = cost.total.flops, min(cost.total.bytes, boundary)
    if contraction := next((op for op in walk(module.operation) if op.name in CONTRACTIONS), None):
        piece.contracted_type = element_type_name(contraction.operands[1].type)

    size = sum(map(byte_size, (*argument_types(module), *result_types(module))))
    reason = why_not_alone(module)
    if not is_static(main) and piece.inputs is None:
        reason = "its shapes are dynamic"
    elif not fits_in_memory(size):
        reason = f"its {size_in_words(size)} of data do not fit in memory {COPIES_OF_AN_INPUT} times over"
    if reason:
        result.status, result.message = report_pb2.SKIPPED, reason
    elif piece.inputs is None:
        if tensors is None:
            tensors = lazy_inputs(module, main, call.options(InputOptions).seed or 0)
        piece.inputs = call.scratch / f"{result.id}.npz"
        save_tensors(piece.inputs, "arg", [tensor.read() for tensor in tensors])


def _types_in_short(types: Sequence[ir.Type]) -> str:
    names = [re.sub(r"^tensor<(.*)>$", r"\1", str(type_)) for type_ in types]
    listed = ", ".join(names) if len(names) <= 4 else f"{names[0]}, and {len(names) - 1} more"
    return shorten(listed, _LONGEST_SIGNATURE) or "()"


def _count_occurrences(
    pieces: Sequence[Workload], placements: dict[str, list[Placement]]
) -> list[tuple[str, str]]:
    """Record how often each occurrence runs, and return the layers.

    So that no time counts twice, a loop counts either whole or by its ops.
    """
    pairs = [
        pair
        for piece in pieces
        if piece.stored
        for pair in zip(piece.stored.entry.occurrences, piece.result.occurrences, strict=True)
    ]
    opened = {(place.model, place.parent) for place, _ in pairs if place.HasField("parent")}
    for place, own in pairs:
        if place.model in placements and place.index < len(placements[place.model]):
            own.layer, runs, is_counted_loop = placements[place.model][place.index]
            own.count = 0 if is_counted_loop and (place.model, place.index) in opened else runs
        else:
            own.count = 0 if place.HasField("parent") else 1
            if place.ops:
                own.layer = place.location
    for piece in pieces:
        piece.result.count = sum(own.count for own in piece.result.occurrences)
    models = dict.fromkeys((*placements, *(place.model for place, _ in pairs)))
    ranks = {model: rank for rank, model in enumerate(models)}
    pairs.sort(key=lambda pair: (ranks[pair[0].model], pair[0].index))
    return list(dict.fromkeys((own.model, own.layer) for _, own in pairs if own.layer))
