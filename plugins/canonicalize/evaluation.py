"""Constant folding. The reference interpreter does the arithmetic, so the bits are its own."""

import re
from collections.abc import Sequence

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo

from stablehlo_translate.ir import (
    Value,
    attributes_of,
    body_of,
    constant_value,
    create,
    element_count,
    new_function,
    to_numpy,
    update_signature,
)

from .foldable import ELEMENTWISE, FOLDABLE
from .match import Match
from .values import element_of, integer_range, kind_of, resized_splat, static_shape

Dense = ir.DenseElementsAttr

# The interpreter aborts on a type that it does not know, and not every format has a NaN or a zero.
_EVALUATED = re.compile(r"i1|u?i(4|8|16|32|64)|b?f16|f32|f64|f8E4M3FN|f8E5M2|complex<f(32|64)>")


def moved_splat(match: Match) -> Dense | None:
    """Rearranging equal elements gives the same splat in another shape, whatever its size."""
    op = match.op
    data = match.operands if op.name in ("stablehlo.concatenate", "stablehlo.pad") else match.operands[:1]
    first = constant_value(data[0])
    if first is None or not first.is_splat or not _is_plain(op.result):
        return None
    scalar = first.get_splat_value()
    for other in map(constant_value, data[1:]):
        if other is None or not other.is_splat or other.get_splat_value() != scalar:
            return None
    return resized_splat(first, op.result.type)


def fold_constants(match: Match) -> Dense | None:
    op, constants = match.op, []
    for operand in match.operands:
        if (constant := constant_value(operand)) is None:
            return None
        constants.append(constant)
    values = [*match.operands, op.result]
    if not all(_is_plain(value) and _EVALUATED.fullmatch(str(element_of(value))) for value in values):
        return None
    if any(kind_of(operand.type) not in FOLDABLE[op.name] for operand in match.operands):
        return None
    if op.name == "stablehlo.bitcast_convert" and not _is_plain_bitcast(op):
        return None

    result_type = op.result.type
    if op.name in ELEMENTWISE and all(constant.is_splat for constant in constants):
        scalars = [resized_splat(constant, _scalar_type(constant.type)) for constant in constants]
        scalar = _evaluate(op, scalars, _scalar_type(result_type))
        return None if scalar is None else resized_splat(scalar, result_type)

    sizes = [element_count(value.type) or 0 for value in values]
    stored = sum(1 if constant.is_splat else len(constant) for constant in constants)
    # Storing more than the operands did would expand a splat, or undo a broadcast's saving.
    if max(sizes) > match.fold_limit or sizes[-1] > stored:
        return None
    return _evaluate(op, constants, result_type)


def _is_plain(value: Value) -> bool:
    shape = static_shape(value)
    return shape is not None and 0 not in shape and kind_of(value.type) not in ("quantized", None)


def _is_plain_bitcast(op: ir.Operation) -> bool:
    same_width = static_shape(op.operands[0]) == static_shape(op.result)
    return same_width and kind_of(op.result.type) in ("integer", "float")


def _scalar_type(type_: ir.Type) -> ir.Type:
    return ir.RankedTensorType.get([], ir.ShapedType(type_).element_type)


def _is_defined(op: ir.Operation, constants: Sequence[Dense]) -> bool:
    """Whether an op is safe to fold: not where backends may differ from the interpreter, or it may crash."""
    source, target = element_of(op.operands[0]), element_of(op.result)
    # The interpreter compares as the element type says, whatever the op asks for.
    if "TOTALORDER" in str(op.attributes.get("compare_type")):
        return False
    if op.name == "stablehlo.dynamic_slice":
        # Some engines read a large unsigned index as negative. `constant-start` makes this a slice.
        starts = (element_of(start) for start in list(op.operands)[1:])
        return not any(ir.IntegerType(start).is_unsigned for start in starts)
    if not isinstance(target, ir.IntegerType) or target.width == 1:
        return True
    lowest, highest = integer_range(target)
    if op.name in ("stablehlo.divide", "stablehlo.remainder"):
        left, right = (to_numpy(constant).astype(object) for constant in constants)
        return not np.any((right == 0) | ((left == lowest) & (right == -1)))
    if op.name == "stablehlo.power":
        return bool(np.all(to_numpy(constants[1]).astype(object) >= 0))
    if op.name == "stablehlo.convert" and not isinstance(source, ir.IntegerType):
        # The interpreter goes through a signed 64-bit integer.
        numbers = to_numpy(constants[0]).real.astype(np.float64).ravel().tolist()
        return all(lowest - 1 < number < min(highest + 1, 2**63) for number in numbers)
    return True


def _evaluate(op: ir.Operation, constants: Sequence[Dense], result_type: ir.Type) -> Dense | None:
    if not _is_defined(op, constants):
        return None
    module = ir.Module.create()
    main = new_function(module, "main", [constant.type for constant in constants])
    body = body_of(main)
    result = create(op.name, list(body.arguments), [result_type], attributes_of(op), at=body).result
    create("func.return", [result], at=body)
    update_signature(main)
    return Dense(_stablehlo.eval_module(module, list(constants))[0])
