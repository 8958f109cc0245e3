"""Dots and convolutions, as sums of products."""

import math
import re
from typing import NamedTuple

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo

from ..types import shape_of


def terms_summed(op: ir.Operation) -> int:
    """How many products a dot or a convolution sums to make one element of its result."""
    sizes = [size or 1 for size in shape_of(op.operands[1].type)]
    if op.name == "stablehlo.dot_general":
        axes = _stablehlo.DotDimensionNumbers(op.attributes["dot_dimension_numbers"])
        return math.prod(sizes[axis] for axis in axes.rhs_contracting_dimensions)
    if op.name == "stablehlo.dot":
        return math.prod(sizes[:1])
    layout = _stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    return math.prod(sizes) // sizes[layout.kernel_output_feature_dimension]


class DotAlgorithm(NamedTuple):
    """How many bits of mantissa a dot's `algorithm` keeps."""

    operand_bits: tuple[int, int]
    sum_bits: int


def algorithm_of(op: ir.Operation) -> DotAlgorithm | None:
    if "algorithm" not in op.attributes:
        return None
    algorithm = _stablehlo.DotAlgorithm(op.attributes["algorithm"])
    # Three products, or six or nine, stand for operands in two parts, or in three.
    parts = 1 if (products := algorithm.num_primitive_operations) < 3 else 2 if products < 6 else 3
    lhs, rhs = (
        _mantissa_bits(type_) * max(parts, count if products > 1 else 1)
        for type_, count in (
            (algorithm.lhs_precision_type, algorithm.lhs_component_count),
            (algorithm.rhs_precision_type, algorithm.rhs_component_count),
        )
    )
    sum_bits = _mantissa_bits(algorithm.accumulation_type)
    # For "some steps" in a lower precision, which on today's hardware is that of f16 or better.
    return DotAlgorithm((lhs, rhs), min(sum_bits, 10) if algorithm.allow_imprecise_accumulation else sum_bits)


def _mantissa_bits(type_: ir.Type) -> int:
    known = {"f64": 52, "f32": 23, "tf32": 10, "f16": 10, "bf16": 7}
    return known.get(str(type_)) or int(re.findall(r"M(\d+)|$", str(type_))[0] or 23)
