"""Makes long sums and products of narrow floats accumulate in f32. In bf16, 4,096 ones add up to 256."""

import math

from jaxlib.mlir import ir

from ...ir import (
    CONTRACTIONS,
    Value,
    converted,
    defining_op,
    element_count,
    is_used,
    ops_in,
    retype,
    shape_of,
    terms_summed,
    walk,
)

_MOST_NARROW_TERMS = 8
_REDUCING = {f"stablehlo.{name}" for name in ("reduce", "reduce_window", "scatter", "select_and_scatter")}
_ACCUMULATING = {f"stablehlo.{name}" for name in ("add", "subtract", "multiply", "divide")}
_FOR_ANY_FLOAT = _ACCUMULATING | {
    f"stablehlo.{name}"
    for name in "abs compare exponential log log_plus_one maximum minimum negate return select sqrt".split()  # noqa: SIM905
}


def widen_accumulators(module: ir.Module, *, contractions: bool = True) -> None:
    """Make each op that combines over 8 floats narrower than f32 compute in f32, and round once.

    XLA already does that for `contractions`: dots, convolutions and triangular solves.
    """
    for op in walk(module.operation):
        if op.name in _REDUCING:
            inner = (inner for region in op.regions for inner in ops_in(region.blocks[0]))
            is_chosen = any(step.name in _ACCUMULATING and _is_narrow(step.result) for step in inner)
        else:
            is_contraction = op.name in CONTRACTIONS or op.name == "stablehlo.triangular_solve"
            is_chosen = contractions and is_contraction and _is_narrow(op.result)
        if is_chosen and _terms(op) > _MOST_NARROW_TERMS:
            _widen(op)
            for region in op.regions:
                _widen_body(region.blocks[0])


def _terms(op: ir.Operation) -> float:
    """At most how many elements go into one of the result."""
    if op.name in CONTRACTIONS:
        return terms_summed(op) if element_count(op.operands[1].type) is not None else math.inf
    if "window_dimensions" in op.attributes:
        return math.prod(ir.DenseI64ArrayAttr(op.attributes["window_dimensions"]))
    if op.name == "stablehlo.reduce":
        shape = shape_of(op.operands[0].type)
        sizes = [shape[axis] for axis in ir.DenseI64ArrayAttr(op.attributes["dimensions"])]
    elif op.name == "stablehlo.scatter":
        sizes = list(shape_of(op.operands[len(op.results)].type))
    else:
        sizes = list(shape_of(op.operands[0].type)[-1:])
    return math.prod(math.inf if size is None else size for size in sizes)


def _is_narrow(value: Value) -> bool:
    element = value.type.element_type if isinstance(value.type, ir.ShapedType) else None
    return isinstance(element, ir.FloatType) and element.width < 32


def _widen_body(block: ir.Block) -> None:
    """Make a reducer compute in f32.

    Ops that depend on the format, such as a bitcast, still get narrow values.
    """
    ops = ops_in(block)
    unrounded: dict[Value, Value] = {
        retype(argument, ir.F32Type.get(), at=ops[0]): argument
        for argument in filter(_is_narrow, block.arguments)
    }
    for op in ops:
        if op.name in _FOR_ANY_FLOAT:
            for index, operand in enumerate(op.operands):
                op.operands[index] = unrounded.get(operand, operand)
            unrounded |= _widen(op)
    for rounded in unrounded:
        if not is_used(rounded) and (rounding := defining_op(rounded)):
            rounding.erase()


def _widen(op: ir.Operation) -> dict[Value, Value]:
    """Make an op compute in f32. Returns each rounded value that its users now get, with the f32 result."""
    for index, operand in enumerate(op.operands):
        if _is_narrow(operand):
            op.operands[index] = converted(operand, ir.F32Type.get(), at=op)
    return {retype(result, ir.F32Type.get(), at=op): result for result in filter(_is_narrow, op.results)}
