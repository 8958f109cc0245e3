"""Factorizations, solvers, Fourier transforms and batch normalization."""

from jaxlib.mlir import ir

from ...ir import Value, create
from ..element_types import COMPLEX, FLOAT
from ..forms import Writer, axis_of, enum, form, require, sizes_of

_SQUARES = ((5, 5), (1, 1), (0, 0), (2, 3, 4, 4), (0, 3, 3), (131, 131))
_SIGNALS = ((3, 4, 6), (1,), (7,), (0, 4), (2, 3, 5, 7), (3, 130), (256,))
_SOLVED = ("f32", "bf16", "f16", "f64", *COMPLEX)
"""In narrower floats no matrix is conditioned well enough for its results to tell anything."""


def _is_square(x: Value) -> bool:
    return len(sizes := sizes_of(x)) > 1 and sizes[-1] == sizes[-2]


@form("cholesky", _SOLVED, _SQUARES, lower=(True, False), in_each_type=["lower"])
def cholesky(writer: Writer, x: Value, lower: bool) -> Value:
    require(_is_square(x))
    return writer.op("cholesky", x, lower=lower)


@form(
    "triangular_solve",
    _SOLVED,
    _SQUARES,
    left_side=(True, False),
    lower=(True, False),
    unit_diagonal=(False, True),
    transpose_a=("NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"),
    in_each_type=["transpose_a"],
)
def triangular_solve(
    writer: Writer, x: Value, left_side: bool, lower: bool, unit_diagonal: bool, transpose_a: str
) -> Value:
    require(_is_square(x))
    *batch, size, _ = sizes_of(x)
    return writer.op(
        "triangular_solve",
        x,
        writer.like(x, [*batch, size, 3] if left_side else [*batch, 3, size]),
        left_side=left_side,
        lower=lower,
        unit_diagonal=unit_diagonal,
        transpose_a=enum("transpose", transpose_a),
    )


@form(
    "fft",
    COMPLEX,
    _SIGNALS,
    kind=("FFT", "IFFT", "IRFFT", "odd IRFFT"),
    axes=(1, 2, 3),
    in_each_type=["kind"],
)
@form("fft", ("f32", "f64"), _SIGNALS, kind=("RFFT",), axes=(1, 2, 3))
def fft(writer: Writer, x: Value, kind: str, axes: int) -> Value:
    lengths = sizes_of(x)[-axes:]
    require(lengths and all(lengths))
    if kind.endswith("IRFFT"):
        lengths[-1] = 2 * (lengths[-1] - 1) + kind.startswith("odd")
    require(len(lengths) == axes and all(lengths))
    return writer.op("fft", x, fft_type=enum("fft_type", kind.split()[-1]), fft_length=lengths)


@form(
    "batch_norm_grad batch_norm_inference batch_norm_training",
    [name for name in FLOAT if name in _SOLVED],
    ((3, 4, 5), (7, 1), (2, 3, 4, 5), (33, 130)),
    feature_axis=("last", "first", "middle"),
    epsilon=(0.001, 0.5),
)
def batch_norm(writer: Writer, x: Value, feature_axis: str, epsilon: float) -> list[Value]:
    axis = axis_of(x, feature_axis)
    count = {"batch_norm_training": 2, "batch_norm_grad": 3, "batch_norm_inference": 4}[writer.name]
    operands = [x, *(writer.like(x, [sizes_of(x)[axis]]) for _ in range(count))]
    operands += [writer.like(x)] if writer.name == "batch_norm_grad" else []
    attributes = {
        "epsilon": ir.FloatAttr.get_f32(epsilon),
        "feature_index": ir.Attribute.parse(f"{axis} : i64"),
    }
    return list(create(f"stablehlo.{writer.name}", operands, None, attributes, at=writer.at).results)
