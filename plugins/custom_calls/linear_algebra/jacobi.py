"""Eigenvalues and singular values by Jacobi's rotations.

A round rotates each column of the left half with its partner in the right half. Then the columns move on,
as the players of a tournament do. After a sweep of rounds all have met, and each is back in its place.
"""

import math
from collections.abc import Callable

from jaxlib.mlir import ir

from .arrays import COLUMNS, ROWS, Array, joined, loop, sorted_columns, unless_zero, where
from .householder import lengths, product, qr

_MOST_SWEEPS = 30
"""The error is squared by each sweep near the end, so about ten suffice."""

_Measure = Callable[[Array, Array], tuple[Array, Array, Array, Array]]
"""From the halves of a matrix: each pair's two diagonal elements, the one between them, and its limit."""


def eigh(given: Array) -> tuple[Array, Array]:
    """The row of rising eigenvalues, and the eigenvectors. Only the lower triangle is read."""
    size, below = given.shape[ROWS], given.index(ROWS) > given.index(COLUMNS)
    whole = where(below, given, where(given.on_diagonal, given.real, given.adjoint))
    scale = _largest(whole)
    scaled = (whole / scale).resized(size + size % 2, size + size % 2)
    limit = lengths(lengths(scaled).transposed) * given.epsilon

    def measure(left: Array, right: Array) -> tuple[Array, Array, Array, Array]:
        (first, _), (between, second) = _halves(left, ROWS), _halves(right, ROWS)
        return first.diagonal.real, second.diagonal.real, between.diagonal, limit

    diagonalized, vectors = _rotated_until_done(scaled, measure, is_two_sided=True)
    values = diagonalized.resized(size, size).diagonal.real * scale
    return sorted_columns(values, "LT", values), sorted_columns(values, "LT", vectors.resized(size, size))


def svd(given: Array, u_columns: int, v_columns: int) -> tuple[Array, Array, Array]:
    """The row of falling singular values, and the first columns of U and V."""
    rows, columns = given.shape[-2:]
    if rows < columns:
        values, v, u = svd(given.adjoint, v_columns, u_columns)
        return values, u, v

    def measure(left: Array, right: Array) -> tuple[Array, Array, Array, Array]:
        first, second, between = (
            (own.conjugate * other).reduce("add", ROWS)
            for own, other in ((left, left), (right, right), (left, right))
        )
        limit = (first.real * second.real).op("sqrt") * (given.epsilon * math.sqrt(rows)) + given.epsilon**2
        return first.real, second.real, between, limit

    scale = _largest(given)
    orthogonal, v = _rotated_until_done((given / scale).resized(rows, columns + columns % 2), measure)
    orthogonal, v = orthogonal.resized(rows, columns), v.resized(columns, columns)
    keys = lengths(orthogonal)
    # Dividing the columns by their lengths would give no U where those are 0, or beyond the last.
    stored, taus = qr(sorted_columns(keys, "GT", orthogonal))
    is_flipped = stored.diagonal.real.resized(1, u_columns) < 0
    u = product(stored, taus, u_columns)
    return sorted_columns(keys, "GT", keys) * scale, where(is_flipped, -u, u), sorted_columns(keys, "GT", v)


def _rotated_until_done(given: Array, measure: _Measure, *, is_two_sided: bool = False) -> list[Array]:
    """The matrix after the first sweep that had nothing to mend, and the product of the rotations."""
    size, build = given.shape[COLUMNS], given.cursor.build
    flag = ir.RankedTensorType.get([], ir.IntegerType.get_signless(1))

    def one_round(_: Array, is_busy: Array, matrix: Array, vectors: Array) -> list[Array]:
        first, second, between, limit = measure(*_halves(matrix, COLUMNS))
        gap, twice = second - first, between * 2
        spread = abs(gap) + (gap * gap + abs(twice) * abs(twice)).op("sqrt")
        tangent = where(gap < 0, -twice, twice) / unless_zero(spread)
        cosine = 1 / (1 + abs(tangent) * abs(tangent)).op("sqrt")
        matrix, vectors = (_rotated(own, COLUMNS, cosine, cosine * tangent) for own in (matrix, vectors))
        if is_two_sided:
            matrix = _rotated(matrix, ROWS, cosine.transposed, (cosine * tangent).adjoint)
        is_beyond = (abs(between) > limit).value
        is_any = given.cursor.build.reduce("or", is_beyond, range(len(matrix.shape)))
        return [is_busy | matrix.like(is_any), matrix, vectors]

    def sweep(_: Array, is_busy: Array, *state: Array) -> list[Array]:
        return loop(size - 1, [is_busy.full(False), *state], one_round)

    start = [given.like(build.full(True, flag)), given, given.identity(size, size)]
    return loop(_MOST_SWEEPS, start, sweep, while_first=True)[1:]


def _rotated(matrix: Array, axis: int, cosine: Array, sine: Array) -> Array:
    """Rotate each pair, and give it new partners. Only the first stays where it is."""
    left, right = _halves(matrix, axis)
    left, right = cosine * left - sine.conjugate * right, sine * left + cosine * right
    if (half := left.shape[axis]) == 1:
        return joined(axis, left, right)
    new_left = left.part(axis, 0, 1), right.part(axis, 0, 1), left.part(axis, 1, half - 1)
    return joined(axis, *new_left, right.part(axis, 1, half), left.part(axis, half - 1, half))


def _halves(matrix: Array, axis: int) -> tuple[Array, Array]:
    size = matrix.shape[axis]
    return matrix.part(axis, 0, size // 2), matrix.part(axis, size // 2, size)


def _largest(matrix: Array) -> Array:
    return unless_zero(abs(matrix).reduce("maximum", ROWS, COLUMNS))
