"""Elementwise functions, such as `exponential`. They are computed in wider floats, and rounded once."""

from functools import partial

import numpy as np

from ..definitions import elementwise
from ..evaluation import Op
from ..numbers import Array
from .arithmetic import as_in_numpy, complex_

as_in_numpy(
    {
        "cosine": np.cos,
        "exp2": np.exp2,
        "exponential": np.exp,
        "exponential_minus_one": np.expm1,
        "log": np.log,
        "log2": np.log2,
        "sine": np.sin,
        "tan chlo.tan": np.tan,
        "tanh": np.tanh,
        "chlo.acos": np.arccos,
        "chlo.acosh": np.arccosh,
        "chlo.asin": np.arcsin,
        "chlo.asinh": np.arcsinh,
        "chlo.atan": np.arctan,
        "chlo.atanh": np.arctanh,
        "chlo.cosh": np.cosh,
        "chlo.sinh": np.sinh,
    },
    "function",
)


def _special(name: str, *operands: Array) -> Array:
    """One of SciPy's special functions, which have no type wider than f64."""
    from scipy import special

    return np.asarray(getattr(special, name)(*(operand.astype(np.float64) for operand in operands)))


as_in_numpy(
    {
        f"chlo.{name}": partial(_special, own)
        for name, own in {
            "bessel_i1e": "i1e",
            "erf": "erf",
            "erfc": "erfc",
            "erf_inv": "erfinv",
            "zeta": "zeta",
        }.items()
    },
    "function",
)


@elementwise("chlo.lgamma", "function")
def lgamma(_: Op, operand: Array) -> Array:
    return np.where(np.isinf(operand), np.inf, _special("gammaln", operand))


@elementwise("chlo.digamma", "function")
def digamma(_: Op, operand: Array) -> Array:
    # At a pole, zero too, the two sides have opposite infinities.
    return np.where(operand == 0, np.nan, _special("digamma", operand))


@elementwise("chlo.polygamma", "function")
def polygamma(op: Op, n: Array, x: Array) -> Array:
    higher = (-1.0) ** (n + 1) * _special("gamma", n + 1) * _special("zeta", n + 1, x)
    return np.where((n < 0) | (n != np.floor(n)), np.nan, np.where(n == 0, digamma(op, x), higher))


@elementwise("atan2", "function")
def atan2(_: Op, lhs: Array, rhs: Array) -> Array:
    if lhs.dtype.kind == "c":
        return np.asarray(-1j * np.log((rhs + 1j * lhs) / np.sqrt(rhs * rhs + lhs * lhs)))
    return np.asarray(np.arctan2(lhs, rhs))


@elementwise("cbrt", "function")
def cbrt(_: Op, operand: Array) -> Array:
    return np.asarray(
        operand ** (1 / operand.real.dtype.type(3)) if operand.dtype.kind == "c" else np.cbrt(operand)
    )


@elementwise("log_plus_one", "function")
def log_plus_one(op: Op, operand: Array) -> Array:
    if operand.dtype.kind != "c":
        return np.asarray(np.log1p(operand))
    # For complex numbers numpy just adds one, which loses a small real part.
    x, y = operand.real, operand.imag
    size = np.where(np.abs(operand) < 0.5, np.log1p(x * (2 + x) + y * y) / 2, np.log(np.hypot(1 + x, y)))
    return complex_(op, size, np.arctan2(y, 1 + x))


@elementwise("logistic", "function")
def logistic(_: Op, operand: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-operand)))


@elementwise("rsqrt", "function")
def rsqrt(_: Op, operand: Array) -> Array:
    return np.asarray(1 / np.sqrt(operand))


@elementwise("power", "function")
def power(_: Op, lhs: Array, rhs: Array) -> Array:
    if lhs.dtype.kind in "fc":
        # For an exponent of 0.5 numpy may take the square root, which differs at -0 and at -inf.
        is_root = (rhs == 0.5) & (lhs.dtype.kind == "f")
        return np.power(
            np.where(is_root & ((lhs == 0) | np.isinf(lhs)), abs(lhs), lhs) if is_root.any() else lhs, rhs
        )
    # The whole part of 1 / lhs ** -rhs.
    reciprocal = np.where(np.abs(lhs) == 1, np.power(lhs, rhs & 1), 0)
    return np.where(rhs < 0, reciprocal, np.power(lhs, np.maximum(rhs, 0)))


@elementwise("chlo._asin_acos_kernel", "function")
def asin_acos_kernel(op: Op, operand: Array) -> Array:
    angle, radius = np.arcsin(operand), (np.abs(operand + 1) + np.abs(operand - 1)) / 2
    return complex_(op, radius * np.cos(angle.real), np.abs(angle.imag))
