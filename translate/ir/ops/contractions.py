"""Dots and convolutions, as sums of products."""

import math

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
