"""A quantized type's parameters, and the spec's `quantize` and `dequantize` as ops."""

import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxlib.mlir import ir

from ...core.diagnostics import TranslateError
from ...ir import (
    Builder,
    Value,
    constant,
    converted,
    create,
    dtype_of,
    element_count,
    element_type_name,
    with_element_type,
)

# jaxlib has no bindings for these types. The printer writes each scale so that it reads back exactly.
_UNIFORM = re.compile(
    r"!quant\.uniform<(?P<sign>[iu])(?P<width>\d+)(?:<(?P<least>-?\d+):(?P<most>-?\d+)>)?"
    r":(?P<expressed>\w+)(?::(?P<axis>\d+))?, \{?(?P<parameters>[^{}]+?)\}?>"
)


class Quantization(NamedTuple):
    storage: ir.IntegerType
    least: int
    most: int
    expressed: ir.Type
    axis: int | None
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]

    def dequantize(self, stored: Value, *, at: ir.Operation) -> Value:
        """(stored - zero point) * scale. The difference may not fit in the storage type."""
        wide = ir.IntegerType.get_signless(32 if self.storage.width < 32 else 64)
        centred = self._apply("subtract", converted(stored, wide, at=at), self.zero_points, at)
        return self._apply("multiply", converted(centred, self.expressed, at=at), self.scales, at)

    def quantize(self, value: Value, *, at: ir.Operation) -> Value:
        """value / scale + zero point, clamped to the storage's range and rounded to the nearest even."""
        scaled = self._apply("divide", converted(value, self.expressed, at=at), self.scales, at)
        shifted = self._apply("add", scaled, self.zero_points, at)
        least, most = (_numbers([bound], [], self.expressed, at) for bound in (self.least, self.most))
        clamped = create("stablehlo.clamp", [least, shifted, most], [shifted.type], at=at).result
        rounded = create("stablehlo.round_nearest_even", [clamped], [shifted.type], at=at).result
        return converted(rounded, self.storage, at=at)

    def _apply(self, name: str, value: Value, numbers: Sequence[float], at: ir.Operation) -> Value:
        """Apply a binary op with `numbers`: one for the whole tensor, or one per slice along the axis."""
        element = ir.ShapedType(value.type).element_type
        other = _numbers(numbers, [] if self.axis is None else [len(numbers)], element, at)
        if element_count(value.type) is not None:
            spread = Builder(at).broadcast(
                other, ir.ShapedType(value.type).shape, [] if self.axis is None else [self.axis]
            )
            return Builder(at).op(name, value, spread)
        along = {} if self.axis is None else {"broadcast_dimensions": ir.DenseI64ArrayAttr.get([self.axis])}
        return create(f"chlo.broadcast_{name}", [value, other], [value.type], along, at=at).result


def quantization_of(type_: ir.Type) -> Quantization | None:
    """The parameters of a quantized tensor type; None for any other type."""
    name = element_type_name(type_)
    if not name.startswith("!quant."):
        return None
    if (found := _UNIFORM.fullmatch(name)) is None:
        raise TranslateError(f"cannot lower {name}: StableHLO quantizes to integers, per tensor or per axis")
    width, is_signed = int(found["width"]), found["sign"] == "i"
    least, most = (-(2 ** (width - 1)), 2 ** (width - 1) - 1) if is_signed else (0, 2**width - 1)
    pairs = [pair.strip().partition(":") for pair in found["parameters"].split(",")]
    return Quantization(
        ir.IntegerType.get_signless(width) if is_signed else ir.IntegerType.get_unsigned(width),
        int(found["least"] or least),
        int(found["most"] or most),
        ir.Type.parse(found["expressed"]),
        int(found["axis"]) if found["axis"] else None,
        tuple(_scale(scale) for scale, _, _ in pairs),
        tuple(int(zero_point or 0) for _, _, zero_point in pairs),
    )


def storage_type(type_: ir.Type) -> ir.Type:
    """The same type, with integers for the quantized elements anywhere within it."""
    if isinstance(type_, ir.TupleType):
        parts = [storage_type(type_.get_type(index)) for index in range(type_.num_types)]
        return ir.TupleType.get_tuple(parts)
    if isinstance(type_, ir.FunctionType):
        return ir.FunctionType.get(*(list(map(storage_type, side)) for side in (type_.inputs, type_.results)))
    quantization = quantization_of(type_)
    return with_element_type(type_, quantization.storage) if quantization else type_


def _scale(text: str) -> float:
    """Parse a scale. The printer gives the bits of a number that would otherwise have no decimal point."""
    return float(struct.unpack(">d", bytes.fromhex(text[2:]))[0] if text.startswith("0x") else text)


def _numbers(numbers: Sequence[float], shape: list[int], element: ir.Type, at: ir.Operation) -> Value:
    type_ = ir.RankedTensorType.get(shape, element)
    with np.errstate(over="ignore"):
        return constant(np.array(numbers).astype(dtype_of(type_)), type_, at=at)
