"""Judges a factorization by what defines it, since its signs, pivots and bases are free."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...ir.ops.factorizations import Factorization
from ...tensors import float_limits
from ...tensors.dtypes import Arrays

_ROUNDINGS = 32
"""How many roundings, times the root of its size, a matrix may be from the product of its factors."""

Matrix = NDArray[Any]


class _Factors(NamedTuple):
    """What a backend gave for one matrix, by role. A result that the program does not use is missing."""

    matrix: Matrix
    found: Mapping[str, Matrix]
    exact: Mapping[str, Matrix]
    asked: Factorization
    allowed: float

    def is_near(self, found: Matrix, wanted: Matrix, scale: float | None = None) -> bool:
        scale = float(np.linalg.norm(wanted)) if scale is None else scale
        return bool(np.linalg.norm(found - wanted) <= self.allowed * scale)

    def is_orthonormal(self, columns: Matrix) -> bool:
        return self.is_near(_adjoint(columns) @ columns, np.eye(columns.shape[1]))


def right_factors(
    asked: Factorization, roles: Sequence[str], matrices: Matrix, found: Arrays, exact: Arrays
) -> Arrays:
    """For each matrix of a batch, what the backend found if that is right, and else what is `exact`."""
    allowed = _ROUNDINGS * math.sqrt(max(matrices.shape[-2:])) * float(float_limits(matrices.dtype).eps)
    chosen = [
        own.copy() if role == "scratch" else true.copy()
        for role, own, true in zip(roles, found, exact, strict=True)
    ]
    telling = [index for index, role in enumerate(roles) if role != "scratch"]
    for place in np.ndindex(matrices.shape[:-2]):
        sides = ({roles[index]: _wide(side[index][place]) for index in telling} for side in (found, exact))
        factors = _Factors(_read(_wide(matrices[place]), asked), next(sides), next(sides), asked, allowed)
        with np.errstate(all="ignore"):
            # Where a NaN spreads depends on the algorithm.
            is_right = not np.isfinite(factors.matrix).all() or _BY_KIND[asked.kind](factors)
        for index in telling if is_right else ():
            chosen[index][place] = found[index][place]
    return chosen


def _is_cholesky(factors: _Factors) -> bool:
    found = factors.found
    if any(
        own.any() if role == "info" else not np.isfinite(own).all() for role, own in factors.exact.items()
    ):
        # It is not positive definite, and only that must be said.
        return "info" not in found or bool(found["info"])
    if "factor" not in found or np.any(found.get("info", 0)):
        return False
    lower = np.tril(found["factor"] if factors.asked.is_lower else _adjoint(found["factor"]))
    return bool((lower.diagonal().real > 0).all()) and factors.is_near(
        lower @ _adjoint(lower), factors.matrix
    )


def _is_lu(factors: _Factors) -> bool:
    found, (rows, columns) = factors.found, factors.matrix.shape
    if "factors" in found:
        count = min(rows, columns)
        lower = np.tril(found["factors"], -1)[:, :count] + np.eye(rows, count)
        upper = np.triu(found["factors"])[:count]
    elif "l" in found and "u" in found:
        lower, upper = np.tril(found["l"], -1) + np.eye(*found["l"].shape), np.triu(found["u"])
        if not (np.array_equal(lower, found["l"]) and np.array_equal(upper, found["u"])):
            return False
    else:
        return False
    orders = _orders(found, rows)
    if not orders or any(own != orders[0] for own in orders) or sorted(orders[0]) != list(range(rows)):
        return False
    first_zero = next(iter(np.flatnonzero(upper.diagonal() == 0) + 1), 0)
    # The error grows with the factors, which a sound choice of pivots keeps small.
    scale = min(np.linalg.norm(abs(lower) @ abs(upper)), 10 * rows * np.linalg.norm(factors.matrix))
    return bool(found.get("info", first_zero) == first_zero) and factors.is_near(
        lower @ upper, factors.matrix[orders[0]], float(scale)
    )


def _orders(found: Mapping[str, Matrix], rows: int) -> list[list[int]]:
    """The order of the rows, by each result that states it. It is empty for one that is no permutation."""
    orders = [found["permutation"].tolist()] if "permutation" in found else []
    if "p" in found:
        order = found["p"].argmax(0).tolist()
        orders.append(order if np.array_equal(found["p"], np.eye(rows)[:, order]) else [])
    for role, first in (("pivots", 0), ("pivots_from_1", 1)):
        if role in found:
            order, pivots = list(range(rows)), (found[role] - first).tolist()
            if not all(0 <= pivot < rows for pivot in pivots):
                return [[]]
            for row, pivot in enumerate(pivots):
                order[row], order[pivot] = order[pivot], order[row]
            orders.append(order)
    return orders


def _is_qr(factors: _Factors) -> bool:
    found, matrix = factors.found, factors.matrix
    q, r = found.get("q"), np.triu(found["reflections"]) if "reflections" in found else found.get("r")
    if r is not None and "taus" in found:
        q = np.eye(len(matrix), dtype=r.dtype)
        vectors = np.tril(found["reflections"], -1) + np.eye(*matrix.shape)
        for vector, tau in zip(vectors.T, found["taus"], strict=False):
            q = q - tau * np.outer(q @ vector, vector.conj())
    if q is None:
        return (
            r is not None
            and not np.tril(r, -1).any()
            and factors.is_near(_adjoint(r) @ r, _adjoint(matrix) @ matrix)
        )
    r = np.triu(_adjoint(q) @ matrix) if r is None else r
    return not np.tril(r, -1).any() and factors.is_orthonormal(q) and factors.is_near(q @ r, matrix)


def _is_eigh(factors: _Factors) -> bool:
    found, true = factors.found, np.linalg.eigvalsh(factors.matrix)
    values, vectors = found.get("values", true), found.get("vectors")
    if not factors.asked.is_sorted and vectors is not None and "values" not in found:
        values = (_adjoint(vectors) @ factors.matrix @ vectors).diagonal().real
    if found.get("info", 0) or not factors.is_near(
        values if factors.asked.is_sorted else np.sort(values), true
    ):
        return False
    return vectors is None or (
        factors.is_orthonormal(vectors)
        and factors.is_near(vectors * values @ _adjoint(vectors), factors.matrix)
    )


def _is_svd(factors: _Factors) -> bool:
    found, matrix, true = factors.found, factors.matrix, np.linalg.svd(factors.matrix, compute_uv=False)
    u, v, count = found.get("u"), _adjoint(found["vh"]) if "vh" in found else found.get("v"), len(true)
    if found.get("info", 0) or not factors.is_near(found.get("values", true), true):
        return False
    for side, square in ((u, matrix @ _adjoint(matrix)), (v, _adjoint(matrix) @ matrix)):
        if side is not None and not (
            factors.is_orthonormal(side)
            and factors.is_near(
                side[:, :count] * true**2 @ _adjoint(side[:, :count]), square, 2 * np.sum(true**2)
            )
        ):
            return False
    return u is None or v is None or factors.is_near(u[:, :count] * true @ _adjoint(v[:, :count]), matrix)


_BY_KIND: dict[str, Callable[[_Factors], bool]] = {
    "cholesky": _is_cholesky,
    "lu": _is_lu,
    "qr": _is_qr,
    "eigh": _is_eigh,
    "svd": _is_svd,
}


def _read(matrix: Matrix, asked: Factorization) -> Matrix:
    """The matrix as the call sees it: a Hermitian one is given by one triangle."""
    if asked.kind not in ("cholesky", "eigh"):
        return matrix
    below = np.tril(matrix if asked.is_lower else _adjoint(matrix), -1)
    return np.asarray(below + _adjoint(below) + np.diag(matrix.diagonal().real))


def _wide(array: Matrix) -> Matrix:
    kind = array.dtype.kind
    return np.asarray(array, np.int64 if kind in "iub" else np.complex128 if kind == "c" else np.float64)


def _adjoint(matrix: Matrix) -> Matrix:
    return matrix.conj().T
