"""Makes a program compute in wider floats, so that its results are nearer to the truth."""

from jaxlib.mlir import ir

from ...ir import (
    CONSTANTS,
    CONTROL_FLOW,
    REARRANGING,
    Builder,
    Value,
    create,
    element_count,
    element_type_name,
    signature_of,
    walk,
    with_element_type,
)

_FORMATS = {"bf16": (8, 7), "f16": (5, 10), "f8E4M3FN": (5, 3), "f8E5M2": (5, 2)}
"""Each narrow float's bits of exponent and mantissa. f8E4M3FN reaches further than IEEE's 4 bits would."""
_F8_ROUNDS_TO_448 = 464
_NEED_THEIR_FORMAT = CONSTANTS | {
    *(
        f"stablehlo.{name}"
        for name in ("bitcast_convert", "custom_call", "reduce_precision", "rng", "rng_bit_generator")
    ),
    *(f"chlo.{name}" for name in ("constant", "constant_like", "next_after")),
}


def widen_floats(module: ir.Module, *, f32: bool = True, rounding: bool = False) -> None:
    """Turn narrow floats into f32, and with `f32` turn f32 into f64. The functions' signatures change too.

    An op whose meaning depends on the format, such as a bitcast, keeps its types, between conversions.
    With `rounding`, each result that was narrow is rounded as it would be in that type.
    """
    ops = walk(module.operation)[1:]
    kept = [op for op in ops if op.name in _NEED_THEIR_FORMAT]
    operand_types = [[operand.type for operand in op.operands] for op in kept]
    rounded = [
        (op, result, _FORMATS[element_type_name(result.type)])
        for op in (ops if rounding else ())
        if op.name not in _NEED_THEIR_FORMAT | REARRANGING and not _is_in_a_reducer(op)
        for result in op.results
        if element_type_name(result.type) in _FORMATS
    ]
    for op in ops:
        if op.name == "func.func":
            op.attributes["function_type"] = ir.TypeAttr.get(wider_type(signature_of(op), f32=f32))
        # A dot's algorithm names the precision in which to multiply.
        if "algorithm" in op.attributes and op.name == "stablehlo.dot_general":
            del op.attributes["algorithm"]
        blocks = (block for region in op.regions for block in region.blocks)
        values: list[Value] = [*op.results, *(argument for block in blocks for argument in block.arguments)]
        for value in () if op.name in _NEED_THEIR_FORMAT else values:
            value.set_type(wider_type(value.type, f32=f32))
    for op, types in zip(kept, operand_types, strict=True):
        for result in op.results:
            if (wide := wider_type(result.type, f32=f32)) != result.type:
                conversion = create("stablehlo.convert", [result], [wide], at=op)
                conversion.move_after(op)
                result.replace_all_uses_except(conversion.result, conversion)
        for index, type_ in enumerate(types):
            if op.operands[index].type != type_:
                op.operands[index] = create("stablehlo.convert", [op.operands[index]], [type_], at=op).result
    for op, result, bits in rounded:
        rounding_op = reduce_precision(result, *bits, at=op)
        rounding_op.move_after(op)
        result.replace_all_uses_except(rounding_op.result, rounding_op)
        if bits == _FORMATS["f8E4M3FN"] and element_count(result.type) is not None:
            _overflow_to_nan(rounding_op)


def _overflow_to_nan(rounding: ir.Operation) -> None:
    """Make a value that overflows f8E4M3FN a NaN: that type ends at 448, and has no infinity."""
    build, value = Builder(rounding), rounding.operands[0]
    is_beyond = build.compare(build.op("abs", value), "GT", build.full(_F8_ROUNDS_TO_448, value.type))
    rounding.operands[0] = build.op("select", is_beyond, build.full(float("nan"), value.type), value)


def reduce_precision(
    value: Value, exponent_bits: int, mantissa_bits: int, *, at: ir.Operation
) -> ir.Operation:
    """Make a `reduce_precision` op. Unlike a pair of conversions, no compiler may drop it."""
    i32 = ir.IntegerType.get_signless(32)
    bits = {
        "exponent_bits": ir.IntegerAttr.get(i32, exponent_bits),
        "mantissa_bits": ir.IntegerAttr.get(i32, mantissa_bits),
    }
    return create("stablehlo.reduce_precision", [value], [value.type], bits, at=at)


def _is_in_a_reducer(op: ir.Operation) -> bool:
    return op.parent is not None and op.parent.name not in (*CONTROL_FLOW, "func.func")


def wider_type(type_: ir.Type, *, f32: bool = True) -> ir.Type:
    if isinstance(type_, ir.FunctionType):
        sides = ([wider_type(part, f32=f32) for part in side] for side in (type_.inputs, type_.results))
        return ir.FunctionType.get(*sides)
    if isinstance(type_, ir.TupleType):
        return ir.TupleType.get_tuple(
            [wider_type(type_.get_type(index), f32=f32) for index in range(type_.num_types)]
        )
    if not isinstance(type_, ir.ShapedType):
        return type_
    element = type_.element_type
    if isinstance(element, ir.FloatType) and element.width < 32:
        return with_element_type(type_, ir.F32Type.get())
    wider = {"f32": "f64", "complex<f32>": "complex<f64>"}.get(element_type_name(type_))
    return with_element_type(type_, ir.Type.parse(wider)) if wider and f32 else type_
