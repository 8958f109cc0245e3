"""`--expected`: results that the user supplies, such as the framework's own."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from ..core.diagnostics import Diagnostic, TranslateError
from ..core.shared_options import ToleranceOptions
from ..execution.sources import OtherSources
from ..ir import dtype_of
from ..tensors import Comparison, open_tensors
from ..tensors.conversion import as_type, fits
from ..tensors.dtypes import Arrays, is_inexact, kind_of
from ..tensors.files.storage import in_key_order
from .judge import Criteria, Rounding, criteria_for, judge
from .review import Review, review_mismatch, review_ruin
from .truth.oracle import Oracle

_FEWEST_CLASSES = 10


def compare_with_expected(found: Arrays, expected: Arrays, options: ToleranceOptions) -> Comparison:
    """Judge results by expected ones alone, with no program."""
    return judge(found, Criteria(in_types_of(found, expected)), options).verdict.comparison


def in_types_of(found: Arrays, expected: Arrays) -> Arrays:
    """Expected numbers may be of another width: give them that of the results."""
    if len(found) != len(expected):
        return expected
    return [_like(array, own.dtype) for array, own in zip(expected, found, strict=True)]


def why_not_expected(
    found: Arrays,
    expected: Arrays,
    options: ToleranceOptions,
    oracle: Oracle | None,
    read: Callable[[], Arrays],
    sources: OtherSources,
) -> tuple[str, str]:
    """What is wrong with a program's results, if anything, and a hint at who is at fault.

    Unless they plainly agree, `oracle` runs on the arguments from `read`, to tell rounding from a fault.
    """
    hint, values = "--check-model looks for the cause", in_types_of(found, expected)
    problem = compare_with_expected(found, expected, options).problem
    if oracle is None or all(map(np.array_equal, found, values)):
        return problem, hint
    if oracle.subject is None:
        noiseless = Criteria(values, None, Rounding(values, values))
        if options != ToleranceOptions() or not judge(found, noiseless, options).verdict.failed:
            return problem, hint
    try:
        criteria = criteria_for(oracle, arrays := read())
    except TranslateError:
        return problem, hint
    if options != ToleranceOptions():
        return judge(found, criteria._replace(values=values), options).verdict.comparison.problem, hint
    ours, theirs = (judge(results, criteria, options).verdict for results in (found, values))
    if ours.status == "SKIPPED":
        is_ruined = problem and criteria.rounding and criteria.rounding.noise_dominates
        review = (
            review_ruin(sources, oracle, arrays, cast(Rounding, criteria.rounding)) if is_ruined else Review()
        )
        return problem, review.objection or f"{ours.message}; --check-model finds where"
    if theirs.failed and (problem or ours.failed):
        review = review_mismatch(sources, oracle, arrays, criteria, values)
        return (
            theirs.message,
            review.objection or f"nor does the reference give them: {who_is_at_fault(expected, found)}",
        )
    return ours.message, "the reference gives them, so the engine is at fault; --check-model finds where"


def _like(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """An array in `dtype`: floats are rounded to it, and integers take it only if none of them changes."""
    if kind_of(array.dtype) != kind_of(dtype):
        return array
    with np.errstate(over="ignore"):
        converted = array.astype(dtype, copy=False)
    return converted if is_inexact(dtype) or np.array_equal(converted, array) else array


def who_is_at_fault(expected: Arrays, found: Arrays) -> str:
    """A phrase that says what to suspect when the reference does not give the expected results either."""
    import ml_dtypes

    wide = [
        array for array, own in zip(expected, found, strict=True) if own.dtype in (np.float32, np.float64)
    ]
    for name, narrow in (("bf16", ml_dtypes.bfloat16), ("f16", np.float16)):
        with np.errstate(over="ignore"):
            fit = all(np.array_equal(array.astype(narrow).astype(array.dtype), array) for array in wide)
        if fit and any((array != np.rint(array)).any() for array in wide):
            return f"they seem to have been computed in {name}, which is coarser than this program"
    return "the export, the weights or the inputs are at fault"


def top_choices(found: Arrays, truth: Arrays) -> list[tuple[int, int, int]]:
    """Count how often the results and the truth pick the same top class.

    Each result that may be logits gives its index, its number of rows, and the number that agree.
    """
    counts = []
    for index, (own, wanted) in enumerate(zip(found, truth, strict=True)):
        if (
            kind_of(own.dtype) == "float"
            and 1 <= own.ndim <= 3
            and own.size
            and own.shape[-1] >= _FEWEST_CLASSES
        ):
            agreeing = own.argmax(-1) == wanted.argmax(-1)
            counts.append((index, agreeing.size, int(np.count_nonzero(agreeing))))
    return counts


def read_expected(path: Path, types: Sequence[ir.Type]) -> list[NDArray[Any]]:
    """Read the file of `--expected`, and check it against the program's result types.

    The arrays come in the order of their numbered keys, or else of the file. Floats may be of another width.
    """
    tensors = in_key_order(open_tensors(path))
    if len(tensors) != len(types):
        message = f"it has {len(tensors)} tensor(s), but the program gives {len(types)}"
        raise TranslateError(Diagnostic(message, file=str(path), hint="name them result0, result1, ..."))
    arrays = []
    for index, (tensor, type_) in enumerate(zip(tensors, types, strict=True)):
        is_usable = (
            fits(tensor.shape, type_)
            and is_inexact(tensor.dtype)
            and kind_of(tensor.dtype) == kind_of(dtype_of(type_))
        )
        arrays.append((tensor if is_usable else as_type(tensor, type_, f"result {index}", "exact")).read())
    return arrays
