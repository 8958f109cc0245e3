"""Copies of a module that tell more about its results: wider ones, and ones that measure its op."""

import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np
from jaxlib.mlir import ir

from ...core.shared_options import DotPrecision
from ...execution.boundary import flatten_signature, wrap_main
from ...ir import (
    CONTRACTIONS,
    Value,
    attributes_of,
    body_of,
    constant,
    converted,
    copy_module,
    create,
    element_type_name,
    entry_function,
    is_used,
    ops_in,
    shape_of,
    signature_of,
    update_signature,
    walk,
    with_element_type,
)
from ...lowering import widen_floats
from ...lowering.types.wide_floats import reduce_precision
from .accuracy import operand_step


def widened_copy(
    module: ir.Module, *, f32: bool = True, wide_inputs: Collection[int] | None = None
) -> ir.Module:
    """A copy of a module that takes and gives the same types, computes in wider ones, and rounds once.

    With `wide_inputs`, it takes those arguments in the wider types, and gives its results unrounded.
    """
    copy = copy_module(module)
    flatten_signature(copy)
    signature = signature_of(entry_function(copy))
    widen_floats(copy, f32=f32)
    if wide_inputs is None:
        return _with_signature(copy, list(signature.inputs), list(signature.results))
    wide = signature_of(entry_function(copy))
    inputs = [
        (wide if index in wide_inputs else signature).inputs[index] for index in range(len(wide.inputs))
    ]
    return _with_signature(copy, inputs, list(wide.results))


def rounding_copy(module: ir.Module, precision: DotPrecision) -> ir.Module:
    """A copy that rounds after each op, which XLA would skip. Dots round operands as `precision` allows."""
    copy = copy_module(module)
    flatten_signature(copy)
    signature = signature_of(entry_function(copy))
    for op in walk(copy.operation):
        if op.name in CONTRACTIONS and (step := operand_step(op, precision)):
            for index in (0, 1):
                op.operands[index] = reduce_precision(
                    op.operands[index], 8, round(-math.log2(step)), at=op
                ).result
    widen_floats(copy, f32=False, rounding=True)
    return _with_signature(copy, list(signature.inputs), list(signature.results))


def _with_signature(module: ir.Module, inputs: list[ir.Type], results: list[ir.Type]) -> ir.Module:
    remaining = iter(results)
    wrap_main(module, inputs, _converted_argument, lambda value, body: [_as(next(remaining), value, body)])
    return module


def term_sizes(module: ir.Module, summed: list[int]) -> ir.Module:
    """A copy of a sum that adds its terms' magnitudes, as floats.

    `summed` are the operands with the terms.
    """
    copy, op = _with_subject(module)
    element = (
        ir.F64Type.get()
        if "64" in element_type_name(op.result.type) or _is_integer(op.result)
        else ir.F32Type.get()
    )
    for position, operand in enumerate(op.operands):
        if position in summed and "complex" in element_type_name(operand.type):
            op.operands[position] = converted(
                create("stablehlo.abs", [operand], None, at=op).result, element, at=op
            )
        elif position in summed:
            op.operands[position] = create(
                "stablehlo.abs", [converted(operand, element, at=op)], None, at=op
            ).result
        elif op.name == "stablehlo.select_and_scatter":
            op.operands[position] = converted(operand, element, at=op)
    if "algorithm" in op.attributes:
        del op.attributes["algorithm"]
    _retype(op, element)
    return _returning(copy, [op.result])


def collisions(module: ir.Module) -> ir.Module:
    """A copy of a scatter that counts the updates that reach each element."""
    copy, op = _with_subject(module)
    count, i32 = len(op.results), ir.IntegerType.get_signless(32)
    zeros, ones = (
        constant(np.array(value, np.int32), with_element_type(op.operands[position].type, i32), at=op)
        for value, position in ((0, 0), (1, count + 1))
    )
    attributes = attributes_of(op) | dict.fromkeys(
        ("unique_indices", "indices_are_sorted"), ir.BoolAttr.get(False)
    )
    counting = create(op.name, [zeros, op.operands[count], ones], [zeros.type], attributes, at=op, regions=1)
    body = counting.regions[0].blocks.append(*[ir.RankedTensorType.get([], i32)] * 2)
    create("stablehlo.return", [create("stablehlo.add", list(body.arguments), None, at=body).result], at=body)
    return _returning(copy, [counting.result])


def sorted_neighbours(module: ir.Module, axis: int) -> ir.Module:
    """A copy of a sort that gives what its comparator says of each element and the next, both ways round."""
    copy, op = _with_subject(module)
    shape = [size or 0 for size in shape_of(op.results[0].type)]
    end = ops_in(op.block)[-1]

    def part(value: Value, skipped: int) -> Value:
        starts = [skipped if index == axis else 0 for index in range(len(shape))]
        limits = [size - 1 + skipped if index == axis else size for index, size in enumerate(shape)]
        named = {"start_indices": starts, "limit_indices": limits, "strides": [1] * len(shape)}
        attributes = {name: ir.DenseI64ArrayAttr.get(numbers) for name, numbers in named.items()}
        return create("stablehlo.slice", [value], None, attributes, at=end).result

    answers = []
    for order in ((0, 1), (1, 0)):
        operands = [part(result, skipped) for result in op.results for skipped in order]
        type_ = with_element_type(operands[0].type, ir.IntegerType.get_signless(1))
        axes = {"dimensions": ir.DenseI64ArrayAttr.get(list(range(len(shape))))}
        mapping, donor = (
            create("stablehlo.map", operands, [type_], axes, at=end, regions=1),
            op.clone(ip=False),
        )
        donor.regions[0].blocks[0].append_to(mapping.regions[0])
        answers.append(mapping.result)
    return _returning(copy, answers)


def constant_operands(module: ir.Module, positions: list[int]) -> ir.Module:
    """A copy of a module that gives these operands of its op."""
    copy, op = _with_subject(module)
    return _returning(copy, [op.operands[position] for position in positions])


def _with_subject(module: ir.Module) -> tuple[ir.Module, ir.Operation]:
    copy = copy_module(module)
    return copy, ops_in(body_of(entry_function(copy)))[-2]


def _returning(module: ir.Module, values: Sequence[Value]) -> ir.Module:
    main = entry_function(module)
    *ops, terminator = ops_in(body_of(main))
    terminator.erase()
    create("func.return", values, at=body_of(main))
    for op in reversed(ops):
        if not any(map(is_used, op.results)):
            op.erase()
    if "res_attrs" in main.attributes:
        del main.attributes["res_attrs"]
    update_signature(main)
    return module


def _retype(op: ir.Operation, element: ir.Type) -> None:
    """Give the op's result, and the numbers in its regions, another element type."""
    values: list[Value] = [argument for region in op.regions for argument in region.blocks[0].arguments]
    values += (inner.result for inner in walk(op) if len(inner.results) and inner.name != "stablehlo.compare")
    for value in values:
        value.set_type(with_element_type(value.type, element))
    for inner in walk(op):
        if "compare_type" in inner.attributes:
            del inner.attributes["compare_type"]


def _is_integer(value: Value) -> bool:
    return isinstance(ir.ShapedType(value.type).element_type, ir.IntegerType)


def _converted_argument(type_: ir.Type, given: Iterator[Value], body: ir.Block) -> Value:
    return _as(type_, next(given), body)


def _as(type_: ir.Type, value: Value, body: ir.Block) -> Value:
    return converted(value, ir.ShapedType(type_).element_type, at=body)
