"""Ops that work on each element by itself."""

from typing import Any

from jaxlib.mlir import ir

from ...evaluator.numbers import num_bits
from ...ir import Value, dtype_of, with_shape
from ..element_types import (
    ANY,
    BOOLEAN,
    COMPLEX,
    FLOAT,
    INEXACT,
    INTEGER,
    NUMBER,
    QUANTIZED,
    REAL,
    SIGNED,
    UNSIGNED,
)
from ..forms import Writer, element_of, enum, form, require, sizes_of, tensor

FUNCTIONS = """cbrt cosine exp2 exponential exponential_minus_one log log2 log_plus_one logistic rsqrt sine
    sqrt tan tanh"""


@form("abs sign", FLOAT + SIGNED + COMPLEX + QUANTIZED)
@form("negate", NUMBER + QUANTIZED)
@form("ceil floor round_nearest_afz round_nearest_even", FLOAT + QUANTIZED)
@form("is_finite", FLOAT)
@form("real imag", COMPLEX + FLOAT)
@form("not", INTEGER + BOOLEAN)
@form("count_leading_zeros popcnt", INTEGER)
def unary(writer: Writer, x: Value) -> Value:
    return writer.op(writer.name, x)


@form(FUNCTIONS, INEXACT + QUANTIZED, accuracy=("DEFAULT", "HIGHEST"))
def function(writer: Writer, x: Value, accuracy: str) -> Value:
    if accuracy == "DEFAULT":
        return writer.op(writer.name, x)
    mode = f"#stablehlo.result_accuracy<mode = #stablehlo.result_accuracy_mode<{accuracy}>>"
    return writer.op(writer.name, x, result_accuracy=ir.Attribute.parse(mode))


@form("add maximum minimum multiply", ANY + QUANTIZED)
@form("divide subtract", NUMBER + QUANTIZED)
@form("power", NUMBER)
@form("remainder", REAL)
@form("atan2", INEXACT)
@form("complex", ("f32", "f64"))
@form("and or xor", INTEGER + BOOLEAN)
@form("shift_left shift_right_arithmetic shift_right_logical", INTEGER)
def binary(writer: Writer, x: Value) -> Value:
    return writer.op(writer.name, x, writer.like(x))


@form("fma", FLOAT)
def fma(writer: Writer, x: Value) -> Value:
    return writer.op("fma", x, writer.like(x), writer.like(x))


@form("clamp", ANY, scalar_min=(False, True), scalar_max=(False, True))
def clamp(writer: Writer, x: Value, scalar_min: bool, scalar_max: bool) -> Value:
    low, high = (writer.like(x, [] if is_scalar else None) for is_scalar in (scalar_min, scalar_max))
    return writer.op("clamp", low, x, high)


@form("select", ANY + QUANTIZED, scalar_predicate=(False, True))
def select(writer: Writer, x: Value, scalar_predicate: bool) -> Value:
    predicate = writer.operand(tensor([] if scalar_predicate else sizes_of(x), "i1"))
    return writer.op("select", predicate, x, writer.like(x))


@form(
    "compare",
    ANY,
    direction=("EQ", "NE", "LT", "LE", "GT", "GE"),
    total_order=(False, True),
    in_each_type=["direction", "total_order"],
)
def compare(writer: Writer, x: Value, direction: str, total_order: bool) -> Value:
    element = element_of(x)
    require(element in FLOAT or not total_order)
    kind = "SIGNED" if element in SIGNED else "UNSIGNED" if element in UNSIGNED + BOOLEAN else "FLOAT"
    return writer.op(
        "compare",
        x,
        writer.like(x),
        comparison_direction=enum("comparison_direction", direction),
        compare_type=enum("comparison_type", "TOTALORDER" if total_order else kind),
    )


@form("convert", ANY, to=("f64", *(name for name in ANY if name != "f64")), in_each_type=["to"])
def convert(writer: Writer, x: Value, to: str) -> Value:
    return writer.op("convert", x, type_=tensor(sizes_of(x), to))


@form(
    "bitcast_convert",
    REAL,
    ((5, 4), (), (0, 4), (1, 1), (67, 2), (33, 130)),
    to=("integer", "float", "narrower", "wider"),
    in_each_type=["to"],
)
def bitcast_convert(writer: Writer, x: Value, to: str) -> Value:
    shape, bits = sizes_of(x), num_bits(dtype_of(x.type))
    if to == "wider":
        require(shape)
        bits *= shape.pop()
    elif to == "narrower":
        shape, bits = [*shape, 2], bits // 2
    floats = {4: "f4E2M1FN", 6: "f6E2M3FN", 8: "f8E4M3FN"}
    names = [f"ui{bits}", f"i{bits}", floats.get(bits, f"f{bits}"), f"f{bits}E3M2FN"]
    others = [name for name in names[2 * (to == "float") :] if name in REAL and name != element_of(x)]
    require(others)
    name = others[0]
    return writer.op("bitcast_convert", x, type_=tensor(shape, name))


@form("reduce_precision", FLOAT, exponent_bits=(5, 1, 2, 8, 11), mantissa_bits=(2, 0, 7, 10, 52))
def reduce_precision(writer: Writer, x: Value, exponent_bits: int, mantissa_bits: int) -> Value:
    exponent, mantissa = (ir.Attribute.parse(f"{bits} : i32") for bits in (exponent_bits, mantissa_bits))
    return writer.op("reduce_precision", x, exponent_bits=exponent, mantissa_bits=mantissa)


_QUANTIZATIONS: dict[str, Any] = {
    "storage": ("i8", "u8", "i4", "i16", "i32", "i8<-127:127>"),
    "zero_point": (0, 3),
    "per_axis": (False, True),
}


def _quantized_like(x: Value, storage: str, zero_point: int, per_axis: bool) -> ir.Type:
    shape, expressed = sizes_of(x), element_of(x)
    parameters = f"{expressed}, 0.03125:{zero_point}"
    if per_axis:
        require(shape and shape[0])
        scales = ", ".join(f"{2.0 ** -(3 + index % 3)}:{zero_point}" for index in range(shape[0]))
        parameters = f"{expressed}:0, {{{scales}}}"
    return with_shape(tensor([], f"!quant.uniform<{storage}:{parameters}>"), shape)


@form("uniform_quantize", ("f32", "bf16", "f16", "f64"), **_QUANTIZATIONS, requantizes=(False, True))
def uniform_quantize(
    writer: Writer, x: Value, storage: str, zero_point: int, per_axis: bool, requantizes: bool
) -> Value:
    given = writer.operand(tensor(sizes_of(x), "quant")) if requantizes else x
    require(not requantizes or element_of(x) == "f32")
    return writer.op("uniform_quantize", given, type_=_quantized_like(x, storage, zero_point, per_axis))


@form("uniform_dequantize", ("f32", "bf16", "f16", "f64"), **_QUANTIZATIONS)
def uniform_dequantize(writer: Writer, x: Value, storage: str, zero_point: int, per_axis: bool) -> Value:
    return writer.op("uniform_dequantize", writer.operand(_quantized_like(x, storage, zero_point, per_axis)))
