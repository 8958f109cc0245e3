"""Runs a program on arrays, and compares arrays."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.diagnostics import UsageError
from ..core.registry import Registry
from ..core.shared_options import ToleranceOptions
from .arguments import BackendLike, Tensors, as_files, by_name, named_backend
from .translations import Loadable, attempt

if TYPE_CHECKING:
    from numpy.typing import NDArray


def run_program(
    program: Loadable,
    /,
    inputs: "Tensors | None" = None,
    *,
    backend: BackendLike = "auto",
    weights: "Tensors | None" = None,
    isolated: bool = False,
    registry: Registry | None = None,
    **options: object,
) -> list["NDArray[Any]"]:
    """Run a program, and return its results as numpy arrays, with tuples taken apart.

    `inputs` and `weights` are arrays in order, a mapping of names to arrays, or files. The default backend
    is the reference interpreter where that is quick, and else our evaluator. Other keywords are flags of
    `--interpret`.
    """
    name, registry = named_backend(backend, registry)
    with tempfile.TemporaryDirectory() as folder:
        given = as_files(Path(folder), inputs=inputs, weights=weights)
        attempted = attempt(
            program,
            ["interpret"],
            {"engine": name, **options, **given},
            isolated=isolated,
            registry=registry,
            wants_arrays=True,
        )
    if attempted.error:
        raise attempted.error
    if len(attempted.arrays) != 1:
        raise UsageError(f"run_program takes one program, found {len(attempted.arrays)}")
    # The engines give views that cannot be written to.
    return [array.copy() for array in attempted.arrays[0]]


@dataclass(frozen=True)
class Agreement:
    """The result of `compare_arrays`. It is true if the arrays agree, so it can be asserted."""

    problem: str
    """What is wrong, and in which array; empty if they agree."""
    max_abs_error: float | None = None
    """The largest difference. This and the next two are None if no finite numbers could be compared."""
    max_rel_error: float | None = None
    """The largest difference relative to the expected value."""
    pcc: float | None = None
    """The lowest correlation of an array with the expected one."""

    @property
    def passed(self) -> bool:
        """Whether the arrays agree."""
        return not self.problem

    def __bool__(self) -> bool:
        return self.passed


def compare_arrays(
    found: Tensors,
    expected: Tensors,
    /,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    pcc: float | None = None,
    ulps: float | None = None,
) -> Agreement:
    """Compare two sets of arrays as `--expected` does, pairing them by name if both have names.

    Integers must be equal, and each NaN or infinity must meet its like. By default, floats get a tolerance
    that suits the found type and the size of the values. Expected floats may be of another width.
    """
    from ..checking.expected import compare_with_expected

    ours, theirs = _arrays(found), _arrays(expected)
    if not ours and not theirs:
        raise UsageError("there are no arrays to compare")
    if _has_names(ours) and _has_names(theirs):
        if odd := sorted(ours.keys() ^ theirs.keys()):
            return Agreement(f"only one side has {', '.join(map(repr, odd))}")
        theirs = {name: theirs[name] for name in ours}
    compared = compare_with_expected(
        list(ours.values()), list(theirs.values()), ToleranceOptions(atol, rtol, pcc, ulps)
    )
    problem = compared.problem
    if _has_names(ours) and compared.worst:
        problem += f", which is '{list(ours)[compared.result]}'"
    return Agreement(problem, compared.max_abs_error, compared.max_rel_error, compared.pcc)


def _arrays(tensors: Tensors) -> dict[str, "NDArray[Any]"]:
    if not isinstance(tensors, str | os.PathLike):
        return by_name(tensors, "result")
    from ..tensors.files.storage import in_key_order, open_tensors

    return {tensor.name: tensor.read() for tensor in in_key_order(open_tensors(Path(tensors)))}


def _has_names(arrays: dict[str, "NDArray[Any]"]) -> bool:
    from ..tensors.names import key_number

    return any(name and key_number(name) is None for name in arrays)
