"""QR by Householder reflections, stored as LAPACK stores it.

Reflection j is `I - tau[j] v v*`. Its vector v is 0 above row j and 1 in it; the rest is kept in column j
of the matrix, below R.
"""

from .arrays import COLUMNS, ROWS, Array, Operand, loop, unless_zero, where


def qr(given: Array) -> tuple[Array, Array]:
    """R with the vectors below it, and the row of factors tau."""

    def step(j: Array, matrix: Array, taus: Array) -> list[Array]:
        column = matrix.take(COLUMNS, j)
        vector, tau, diagonal = _reflection(column, j)
        stored = _by_position(matrix.index(ROWS), j, column, diagonal, vector)
        return [
            _by_position(matrix.index(COLUMNS), j, matrix, stored, _reflected(matrix, vector, tau.conjugate)),
            where(taus.index(COLUMNS).equals(j), tau, taus),
        ]

    count = min(given.shape[-2:])
    stored, taus = loop(count, [given, given.full(0, [1, count])], step)
    return stored, taus


def product(stored: Array, taus: Array, columns: int) -> Array:
    """The first columns of Q, which is the product of the reflections."""
    count = taus.shape[COLUMNS]

    def step(done: Array, q: Array) -> list[Array]:
        j = count - 1 - done
        column = stored.take(COLUMNS, j)
        vector = _by_position(column.index(ROWS), j, 0, 1, column)
        return [_reflected(q, vector, taus.take(COLUMNS, j))]

    return loop(count, [stored.identity(stored.shape[ROWS], columns)], step)[0]


def lengths(matrix: Array) -> Array:
    """Of the columns. Each is scaled on the way, so that no square overflows or vanishes."""
    scale = unless_zero(abs(matrix).reduce("maximum", ROWS))
    scaled = abs(matrix) / scale
    return scale * (scaled * scaled).reduce("add", ROWS).op("sqrt")


def _reflection(column: Array, j: Array) -> tuple[Array, Array, Array]:
    """The vector and tau that clear a column below row j, and the element that they leave in that row."""
    rows, head = column.index(ROWS), column.take(ROWS, j)
    length = lengths(where(rows >= j, column, 0))
    is_clear = lengths(where(rows > j, column, 0)).equals(0) & head.imag.equals(0)
    # The opposite sign to the head's, so that nothing cancels in their difference.
    diagonal = where(is_clear, head, where(head.real < 0, length, -length))
    gap = where(is_clear, 1, head - diagonal)
    return _by_position(rows, j, 0, 1, column / gap), where(is_clear, 0, -(gap / diagonal)), diagonal


def _reflected(matrix: Array, vector: Array, tau: Array) -> Array:
    """`(I - tau v v*) matrix`. It uses no dot, which some devices round coarsely."""
    return matrix - tau * vector * (vector.conjugate * matrix).reduce("add", ROWS)


def _by_position(positions: Array, j: Array, before: Operand, at: Operand, after: Array) -> Array:
    return where(positions < j, before, where(positions.equals(j), at, after))
