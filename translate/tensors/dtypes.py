"""Facts about numpy's types and those of ml_dtypes alike."""

import warnings
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .lazy import blocks

# Any cast of a signalling NaN warns, and gives the quiet one that we want.
warnings.filterwarnings("ignore", "invalid value encountered in cast", RuntimeWarning, "stablehlo_translate")

Arrays: TypeAlias = Sequence[NDArray[Any]]


def kind_of(dtype: np.dtype[Any]) -> Literal["bool", "integer", "float", "complex"] | None:
    """The kind of number that a dtype holds, or None if it holds no numbers."""
    if dtype.kind in "bc":
        return "bool" if dtype.kind == "b" else "complex"
    return "integer" if "int" in dtype.name else "float" if "float" in dtype.name else None


def is_inexact(dtype: np.dtype[Any]) -> bool:
    """Whether a dtype holds floats or complex numbers."""
    return kind_of(dtype) in ("float", "complex")


def integer_range(dtype: np.dtype[Any]) -> tuple[int, int]:
    """The lowest and the highest value of an integer or boolean type."""
    if dtype.kind == "b":
        return 0, 1
    bits = int(dtype.name.lstrip("uint"))
    return (0, 2**bits - 1) if dtype.name.startswith("u") else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def float_limits(dtype: np.dtype[Any]) -> Any:
    """The `finfo` of a float type, or of the parts of a complex one."""
    if dtype.isbuiltin == 1:
        return np.finfo(dtype)
    import ml_dtypes

    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


def widened(array: NDArray[Any]) -> NDArray[Any]:
    """An array's values in the widest type of their kind: float64, complex128 or a 64-bit integer."""
    widest = {"float": np.float64, "complex": np.complex128}.get(kind_of(array.dtype) or "", np.int64)
    return array if array.dtype == np.uint64 else array.astype(widest, copy=False)


def magnitude_bits(array: NDArray[Any]) -> NDArray[Any]:
    """Unsigned integers in the order of the magnitudes of floats of 16 bits or more, with NaN above infinity.

    They are far quicker to work on than bf16 or f16 values.
    """
    bits = array.view(f"u{array.itemsize}")
    return bits & bits.dtype.type(2 ** (8 * array.itemsize - 1) - 1)  # type: ignore[no-any-return]


def without_subnormals(array: NDArray[Any]) -> NDArray[Any]:
    """A copy of an array with its subnormal floats made zero; the array itself if it has none."""
    if kind_of(array.dtype) != "float" or array.itemsize == 1:
        return array
    smallest, flat = (
        magnitude_bits(np.array([float_limits(array.dtype).smallest_normal], array.dtype))[0],
        array.reshape(-1),
    )
    flushed = None
    for block in blocks(flat.size):
        magnitudes = magnitude_bits(flat[block])
        if (is_subnormal := (magnitudes < smallest) & (magnitudes > 0)).any():
            flushed = flat.copy() if flushed is None else flushed
            flushed[block][is_subnormal] = 0
    return array if flushed is None else flushed.reshape(array.shape)


def ulp_at(sizes: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The unit in the last place that a float type has at each of some magnitudes."""
    limits = float_limits(dtype)
    exponents = np.frexp(np.maximum(sizes, float(limits.smallest_normal)))[1]
    return np.asarray(np.ldexp(float(limits.eps), exponents - 1))


def identity_of(combiner: str, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The scalar that an op such as "add" or "maximum" leaves any value unchanged with."""
    lowest: float
    highest: float
    if is_inexact(dtype):
        has_infinity = bool(np.isinf(np.array(np.inf).astype(dtype)))
        highest = np.inf if has_infinity else float(float_limits(dtype).max)
        lowest = -np.inf if has_infinity else float(float_limits(dtype).min)
    else:
        lowest, highest = integer_range(dtype)
    values = {"multiply": 1, "maximum": lowest, "minimum": highest, "and": -1 if lowest else highest}
    return np.array(values.get(combiner, 0)).astype(dtype)
