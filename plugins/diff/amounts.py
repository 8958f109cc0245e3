"""By how much the data of two constants differs."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from stablehlo_translate import TranslateError
from stablehlo_translate.ir import dtype_of, element_count, has_data, is_resource, shape_of
from stablehlo_translate.matching.spelling import data_blocks
from stablehlo_translate.tensors import widened

_BLOCK_ELEMENTS = 1 << 14
"""Elements compared at a time.

It divides each of `data_blocks`, so tensors of different types keep in step.
"""


class Amount(NamedTuple):
    elements: int
    differing_elements: int
    """How many elements differ in value. -0 differs from 0, and no NaN differs from another."""
    not_finite: int
    """How many of those are NaN or infinite on either side. The two figures below leave them out."""
    max_abs_difference: float
    relative_difference: float | None
    """The norm of the difference over the norm of the old data. None if that is 0."""


def amount_between(old: ir.Attribute, new: ir.Attribute) -> Amount | None:
    """Measure how two constants differ; None unless both have readable data of one shape.

    Little of the data is in memory at a time.
    """
    if not (is_readable(old) and is_readable(new)) or shape_of(old.type) != shape_of(new.type):
        return None
    count = element_count(old.type) or 0
    # Two splats are compared by their one element, however large they are.
    compared = min(count, 1) if is_splat(old) and is_splat(new) else count
    differing = not_finite = 0
    largest = error_norm = old_norm = 0.0
    with np.errstate(all="ignore"):
        for before, after in zip(_blocks(old, compared), _blocks(new, compared), strict=True):
            differs, finite = _differs(before, after), np.isfinite(before) & np.isfinite(after)
            differing += int(np.count_nonzero(differs))
            not_finite += int(np.count_nonzero(differs & ~finite))
            distance = _distance(before[finite], after[finite])
            largest = max(largest, float(distance.max(initial=0)))
            error_norm = math.hypot(error_norm, _norm(distance))
            old_norm = math.hypot(old_norm, _norm(np.abs(before[finite] * 1.0)))
    repeats, most = count // max(compared, 1), float(np.finfo(np.float64).max)
    relative = error_norm / old_norm if old_norm else math.inf
    return Amount(
        count,
        differing * repeats,
        not_finite * repeats,
        min(largest, most),
        relative if math.isfinite(relative) else None,
    )


def is_readable(attribute: ir.Attribute) -> bool:
    if not (isinstance(attribute, ir.DenseElementsAttr) or (is_resource(attribute) and has_data(attribute))):
        return False
    try:
        dtype_of(attribute.type)
    except TranslateError:
        return False
    return True


def is_splat(attribute: ir.Attribute) -> bool:
    return isinstance(attribute, ir.DenseElementsAttr) and attribute.is_splat


def _blocks(attribute: ir.Attribute, count: int) -> Iterator[NDArray[Any]]:
    """The first `count` elements, widened."""
    dtype = dtype_of(attribute.type)
    for data in data_blocks(attribute):
        array = np.frombuffer(data, dtype)
        array = np.broadcast_to(array, count) if is_splat(attribute) else array
        for start in range(0, array.size, _BLOCK_ELEMENTS):
            yield widened(array[start : start + _BLOCK_ELEMENTS])


def _differs(before: NDArray[Any], after: NDArray[Any]) -> NDArray[np.bool_]:
    if np.iscomplexobj(before) or np.iscomplexobj(after):
        return _differs(before.real, after.real) | _differs(before.imag, after.imag)
    differs: NDArray[np.bool_] = (before != after) | (np.signbit(before) != np.signbit(after))
    differs &= ~(np.isnan(before) & np.isnan(after))
    return differs


def _distance(before: NDArray[Any], after: NDArray[Any]) -> NDArray[Any]:
    if before.dtype == after.dtype and before.dtype.kind in "iu":
        # Exact, where floats would lose the last bits of a large integer.
        difference = (np.maximum(before, after) - np.minimum(before, after)).view(np.uint64) * 1.0
    else:
        difference = after * 1.0 - before * 1.0
    return np.asarray(np.abs(difference))


def _norm(magnitudes: NDArray[Any]) -> float:
    """The Euclidean norm, scaled on the way so that the squares neither overflow nor vanish."""
    unit = float(magnitudes.max(initial=0))
    return unit * math.sqrt(np.square(magnitudes / unit).sum()) if 0 < unit < math.inf else unit
