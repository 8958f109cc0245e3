"""Counts the arithmetic of one op from its types and attributes, by the conventions of XLA."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo

from ...core.op_classes import ELEMENTWISE, INDEXING, REARRANGING
from ...ir import Value, element_count, shape_of, terms_summed, to_numpy

_OTHERS_THAT_MOVE = """
    all_gather all_to_all bitcast_convert collective_broadcast collective_permute dynamic_gather dynamic_iota
    dynamic_pad dynamic_update_slice get_dimension_size infeed iota outfeed partition_id real_dynamic_slice
    recv replica_id send set_dimension_size torch_index_select
"""
_CHLO_FUNCTIONS = """
    acos acosh asin asinh atan atanh bessel_i1e conj cosh digamma erf erf_inv erfc is_inf is_neg_inf
    is_pos_inf lgamma next_after polygamma sinh square tan zeta
"""
_ONLY_MOVING = {
    *REARRANGING,
    *INDEXING,
    *(f"stablehlo.{name}" for name in _OTHERS_THAT_MOVE.split()),
    *("chlo.constant_like", "mhlo.copy", "mhlo.bitcast"),
}
_ONE_FOR_EACH_RESULT = {
    *ELEMENTWISE,
    *(f"chlo.{name}" for name in _CHLO_FUNCTIONS.split()),
    *("stablehlo.uniform_quantize", "stablehlo.uniform_dequantize", "mhlo.erf"),
}


def flops_of(op: ir.Operation, per_call: Sequence[int]) -> int | None:
    """The flops of an op whose shapes are static; None if we do not know what it computes.

    `per_call` has the flops of one call of each of its regions, such as the body of a reduce.
    """
    name = op.name
    if name in _ONLY_MOVING:
        return 0
    if name in _ONE_FOR_EACH_RESULT or name.startswith("chlo.broadcast_"):
        return _elements(op.results[0])
    if name in _CALLS_OF_REGIONS:
        return sum(calls * flops for calls, flops in zip(_CALLS_OF_REGIONS[name](op), per_call, strict=True))
    return _FORMULAS[name](op) if name in _FORMULAS else None


def _elements(value: Value) -> int:
    return element_count(value.type) or 0


def _sizes(value: Value) -> list[int]:
    return [size or 0 for size in shape_of(value.type)]


def _integers(op: ir.Operation, name: str, default: Sequence[int] = ()) -> list[int]:
    attribute = op.attributes.get(name)
    return list(default if attribute is None else ir.DenseI64ArrayAttr(attribute))


def _dot(op: ir.Operation) -> int:
    return 2 * _elements(op.results[0]) * terms_summed(op) if _elements(op.operands[1]) else 0


def _convolution(op: ir.Operation) -> int:
    """A convolution's flops, without the products with padding or with the holes of a dilated input."""
    layout = _stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    image, kernel, result = _sizes(op.operands[0]), _sizes(op.operands[1]), _sizes(op.results[0])
    ones = [1] * len(layout.input_spatial_dimensions)
    strides, holes, gaps = (
        _integers(op, name, ones) for name in ("window_strides", "lhs_dilation", "rhs_dilation")
    )
    padding = op.attributes.get("padding")
    starts = [0] * len(ones) if padding is None or not ones else to_numpy(padding)[:, 0].tolist()
    products = (
        result[layout.output_batch_dimension]
        * result[layout.output_feature_dimension]
        * kernel[layout.kernel_input_feature_dimension]
    )
    for axis in range(len(ones)):
        products *= _pairs_within(
            image[layout.input_spatial_dimensions[axis]],
            kernel[layout.kernel_spatial_dimensions[axis]],
            result[layout.output_spatial_dimensions[axis]],
            strides[axis],
            holes[axis],
            gaps[axis],
            starts[axis],
        )
    return 2 * int(products)


def _pairs_within(
    size: int, taps: int, outputs: int, stride: int, holes: int, gaps: int, padding: int
) -> int:
    """Along one axis, how many pairs of an output and a tap of the kernel meet an element of the input."""
    offsets = np.arange(taps) * gaps - padding
    # A tap meets output n at `n * stride + offset`, which must be a multiple of `holes` within the input.
    firsts = np.maximum(0, -(offsets // stride))
    lasts = np.minimum(outputs - 1, ((size - 1) * holes - offsets) // stride)
    pairs = 0
    for phase in range(min(holes, outputs)):
        counts = (lasts - phase) // holes - (firsts - 1 - phase) // holes
        pairs += int(counts[(counts > 0) & ((phase * stride + offsets) % holes == 0)].sum())
    return pairs


def _fft(op: ir.Operation) -> int:
    return (
        8
        * _elements(op.operands[0])
        * math.prod(max(n, 1).bit_length() - 1 for n in _integers(op, "fft_length"))
    )


def _triangular_solve(op: ir.Operation) -> int:
    return 2 * _elements(op.operands[1]) * _sizes(op.operands[0])[-1]


def _comparisons(count: int, length: int) -> int:
    """How many comparisons it takes to sort `count` elements in rows of `length`."""
    return count * max(length - 1, 0).bit_length()


def _window_steps(op: ir.Operation) -> int:
    return math.prod(_integers(op, "window_dimensions")) - 1


_FORMULAS: dict[str, Callable[[ir.Operation], int]] = {
    "stablehlo.dot": _dot,
    "stablehlo.dot_general": _dot,
    "stablehlo.convolution": _convolution,
    "stablehlo.fft": _fft,
    "stablehlo.triangular_solve": _triangular_solve,
    # Whatever its axis and its comparator.
    "stablehlo.sort": lambda op: _comparisons(_elements(op.operands[0]), _elements(op.operands[0])),
    "stablehlo.cholesky": lambda op: _elements(op.operands[0]) * _sizes(op.operands[0])[-1] // 3,
    # Subtract, multiply and add, once the scales are worked out.
    "stablehlo.batch_norm_inference": lambda op: 3 * _elements(op.results[0]),
    "stablehlo.rng": lambda op: _elements(op.results[0]),
    "stablehlo.rng_bit_generator": lambda op: _elements(op.results[1]),
    "chlo.top_k": lambda op: _comparisons(_elements(op.operands[0]), _sizes(op.results[0])[-1] + 1),
}
_CALLS_OF_REGIONS: dict[str, Callable[[ir.Operation], list[int]]] = {
    "stablehlo.reduce": lambda op: [max(0, _elements(op.operands[0]) - _elements(op.results[0]))],
    "stablehlo.reduce_window": lambda op: [_elements(op.results[0]) * _window_steps(op)],
    "stablehlo.select_and_scatter": lambda op: [
        _elements(op.operands[1]) * _window_steps(op),
        _elements(op.operands[1]),
    ],
    "stablehlo.scatter": lambda op: [_elements(op.operands[len(op.operands) - 1])],
    "stablehlo.map": lambda op: [_elements(op.results[0])],
    "stablehlo.all_reduce": lambda op: [sum(map(_elements, op.operands))],
    "stablehlo.reduce_scatter": lambda op: [_elements(op.operands[0])],
}
