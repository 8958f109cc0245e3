"""Lowers quantized ops as the spec defines them: dequantize, compute in floats, quantize once.

The engine's own pass wraps where it should saturate, rounds twice, loses the sign of unsigned storage,
and lacks many ops.
"""

from jaxlib.mlir import ir

from ...core.diagnostics import TranslateError
from ...core.op_classes import COLLECTIVES, CONTROL_FLOW, INDEXING, REARRANGING, RESHAPING
from ...ir import (
    CONSTANTS,
    Value,
    attributes_of,
    body_of,
    create,
    error_at,
    replace_op,
    signature_of,
    walk,
    with_element_type,
)
from .quantization import Quantization, quantization_of, storage_type


def _stablehlo_ops(names: str) -> frozenset[str]:
    return frozenset(f"stablehlo.{name}" for name in names.split())


_CARRYING = (
    CONTROL_FLOW
    | COLLECTIVES
    | _stablehlo_ops(
        "async_done async_start bitcast_convert composite custom_call get_dimension_size get_tuple_element"
        " infeed map optimization_barrier outfeed recv return send set_dimension_size sort tuple"
    )
)
"""The ops that hand the stored integers on as they are."""
_RESHAPING = RESHAPING | _stablehlo_ops("dynamic_broadcast_in_dim dynamic_reshape")
_MOVING = (
    REARRANGING
    | INDEXING
    | _stablehlo_ops(
        "dynamic_gather dynamic_pad dynamic_update_slice real_dynamic_slice select torch_index_select"
    )
)
_REDUCING = _stablehlo_ops("all_reduce reduce reduce_scatter reduce_window scatter select_and_scatter")
_CONVERTING = _stablehlo_ops("uniform_dequantize uniform_quantize")


def expand_quantized_ops(module: ir.Module) -> bool:
    """Rewrite quantized ops with integers, floats and CHLO's broadcasts. Returns whether there were any."""
    ops = walk(module.operation)
    types = {type_ for op in ops for type_ in op.results.types}
    types.update(signature_of(op) for op in ops if op.name == "func.func")
    if not any("!quant." in str(type_) for type_ in types):
        return False
    expander = _Expander()
    for op in ops:
        try:
            expander.store_as_integers(op)
        except TranslateError as error:
            raise error_at(op, error.diagnostics[0].message) from None
    for op in ops:
        expander.expand(op)
    return True


class _Expander:
    def __init__(self) -> None:
        self._quantizations: dict[Value, Quantization] = {}
        """What each value stands for, now that its type no longer says."""

    def store_as_integers(self, op: ir.Operation) -> None:
        if op.name == "func.func":
            op.attributes["function_type"] = ir.TypeAttr.get(storage_type(signature_of(op)))
        blocks = (block for region in op.regions for block in region.blocks)
        values: list[Value] = [*op.results, *(argument for block in blocks for argument in block.arguments)]
        for value in values:
            if quantization := quantization_of(value.type):
                self._quantizations[value] = quantization
            value.set_type(storage_type(value.type))

    def expand(self, op: ir.Operation) -> None:
        name = op.name
        values: list[Value] = [*op.operands, *op.results]
        found = {self._quantizations[value] for value in values if value in self._quantizations}
        if not found or not name.startswith(("stablehlo.", "chlo.")):
            return
        if name in CONSTANTS:
            self._constant(op)
        elif name in _REDUCING:
            self._reduction(op)
        elif name not in _CARRYING and not _only_moves(name, found):
            self._through_floats(op)

    def _constant(self, op: ir.Operation) -> None:
        """Expand a constant, whose integers may be written with another signedness than the storage's."""
        if (written := op.attributes["value"].type) != op.result.type:
            (bits,) = _copy(op, [written])
            self._replace(op, [create("stablehlo.bitcast_convert", [bits], [op.result.type], at=op).result])

    def _reduction(self, op: ir.Operation) -> None:
        """Convert a reduction's inputs to the type that its body works in. The body is expanded in turn."""
        body = body_of(op, len(op.regions) - 1)
        accumulators = [self._quantizations.get(argument) for argument in body.arguments]
        count = len(accumulators) // 2
        inputs = list(range(len(op.operands)))
        if op.name == "stablehlo.scatter":
            del inputs[count]
        if len(op.regions) > 1 and self._quantizations.get(op.operands[0]) != accumulators[0]:
            # The operand and the source of a select_and_scatter must keep one type.
            raise error_at(op, f"cannot lower '{op.name}', whose two regions are quantized differently")
        for position, index in enumerate(inputs):
            op.operands[index] = self._requantized(op.operands[index], accumulators[position % count], op)

    def _through_floats(self, op: ir.Operation) -> None:
        for index, operand in enumerate(op.operands):
            op.operands[index] = self._requantized(operand, None, op)
        if op.name == "stablehlo.compare" and "compare_type" in op.attributes:
            del op.attributes["compare_type"]
        wanted = [self._quantizations.get(result) for result in op.results]
        types = [
            with_element_type(type_, quantization.expressed) if quantization else type_
            for type_, quantization in zip(op.results.types, wanted, strict=True)
        ]
        reals = list(op.operands) if op.name in _CONVERTING else _copy(op, types)
        self._replace(op, [self._requantized(*pair, op) for pair in zip(reals, wanted, strict=True)])

    def _requantized(self, value: Value, wanted: Quantization | None, at: ir.Operation) -> Value:
        given = self._quantizations.get(value)
        if given == wanted:
            return value
        real = given.dequantize(value, at=at) if given else value
        return wanted.quantize(real, at=at) if wanted else real

    def _replace(self, op: ir.Operation, values: list[Value]) -> None:
        for result, value in zip(op.results, values, strict=True):
            if quantization := self._quantizations.pop(result, None):
                self._quantizations[value] = quantization
        replace_op(op, values)


def _copy(op: ir.Operation, types: list[ir.Type]) -> list[Value]:
    """The results of the same op with other types."""
    return list(create(op.name, list(op.operands), types, attributes_of(op), at=op).results)


def _only_moves(name: str, found: set[Quantization]) -> bool:
    """Whether the stored integers mean in the result what they did in the operands."""
    is_per_axis = any(quantization.axis is not None for quantization in found)
    # The verifier sees to it that the scales of a reshaped tensor follow their axis.
    return name in _RESHAPING if is_per_axis else name in _MOVING and len(found) == 1
