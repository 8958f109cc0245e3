"""The spec's element types, by class. The first of a class is the most common."""

from jaxlib.mlir import ir

BOOLEAN = ("i1",)
SIGNED = ("i32", "i2", "i4", "i8", "i16", "i64")
UNSIGNED = ("ui32", "ui2", "ui4", "ui8", "ui16", "ui64")
FLOAT = (
    *("f32", "f4E2M1FN", "f6E2M3FN", "f6E3M2FN", "f8E3M4", "f8E4M3", "f8E4M3FN", "f8E4M3FNUZ"),
    *("f8E4M3B11FNUZ", "f8E5M2", "f8E5M2FNUZ", "f8E8M0FNU", "bf16", "f16", "f64"),
)
COMPLEX = ("complex<f32>", "complex<f64>")
QUANTIZED = ("quant",)

INTEGER = SIGNED + UNSIGNED
INEXACT = FLOAT + COMPLEX
REAL = FLOAT + INTEGER
NUMBER = REAL + COMPLEX
ORDERED = REAL + BOOLEAN
ANY = NUMBER + BOOLEAN
COMMON = ("f32", "bf16", "f16", "f64", "i1", "i8", "i32", "i64", "ui8", "ui32", "complex<f32>")
"""The types in which an op's attributes are varied."""

_WIDER = {
    **{"i8": "i32", "i16": "i32", "i32": "i64", "ui8": "ui32", "ui16": "ui32", "ui32": "ui64"},
    **{"bf16": "f32", "f16": "f32", "f32": "f64", "f8E4M3FN": "f32", "f8E5M2": "f32"},
    "complex<f32>": "complex<f64>",
}


def element_named(name: str) -> ir.Type:
    return ir.Type.parse("!quant.uniform<i8:f32, 0.125:-3>" if name in QUANTIZED else name)


def wider_than(name: str) -> str | None:
    """The type in which values of this one are commonly added up, if it is another."""
    return _WIDER.get(name)
