"""Microscaling: each block of a tensor's narrow elements shares one scale."""

from jaxlib.mlir import ir

from stablehlo_translate.ir import Builder, Value, result_tensors
from stablehlo_translate.ir.ops.calls import call_settings

from . import gpu


def dot(call: ir.Operation) -> list[Value] | None:
    """Lower a dot of two operands, which their scales follow. The second may have none.

    Unless the settings name other axes, the last ones are summed, and the first of three is a batch.
    """
    if len(call.operands) not in (3, 4):
        return None
    build, operands, type_ = Builder(call), list(call.operands), gpu.working_type(result_tensors(call)[0])
    left, right = (_dequantized(build, operands[side], operands[2 + side :], type_) for side in (0, 1))
    if left is None or right is None:
        return None
    ranks = {"lhs": ir.ShapedType(left.type).rank, "rhs": ir.ShapedType(right.type).rank}
    usual = {f"{side}contractingdimensions": [rank - 1] for side, rank in ranks.items()}
    usual |= {f"{side}batchdimensions": list(range(rank - 2)) for side, rank in ranks.items()}
    axes = gpu.dot_axes(call_settings(call).get("dotdimensionnumbers", usual))
    return gpu.with_workspace(
        call, [build.op("dot_general", left, right, type_=type_, dot_dimension_numbers=axes)]
    )


def dequantize(call: ir.Operation) -> list[Value] | None:
    if len(call.operands) != 2:
        return None
    value, *scales = call.operands
    scaled = _dequantized(Builder(call), value, scales, gpu.working_type(result_tensors(call)[0]))
    return None if scaled is None else gpu.with_workspace(call, [scaled])


def _dequantized(build: Builder, value: Value, scales: list[Value], like: ir.ShapedType) -> Value | None:
    """A value times the first of `scales`, if there is one. None if the blocks do not divide its shape."""
    wide, shape = build.convert(value, like.element_type), ir.ShapedType(value.type).shape
    if not scales:
        return wide
    blocks = ir.ShapedType(scales[0].type).shape or [1] * len(shape)
    if len(blocks) != len(shape) or any(
        count < 1 or size % count for size, count in zip(shape, blocks, strict=True)
    ):
        return None
    divided = [own for size, count in zip(shape, blocks, strict=True) for own in (count, size // count)]
    scale = build.reshape(build.convert(scales[0], like.element_type), blocks)
    return build.op(
        "multiply", wide, build.reshape(build.broadcast(scale, divided, range(0, len(divided), 2)), shape)
    )
