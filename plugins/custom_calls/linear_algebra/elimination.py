"""Cholesky and LU, a column at a time. `info` is 0, or the first column that has no pivot, from 1."""

from .arrays import COLUMNS, ROWS, Array, loop, unless_zero, where


def cholesky(given: Array) -> tuple[Array, Array]:
    """The lower factor, with the upper triangle as it was; and `info`."""

    def step(j: Array, matrix: Array, info: Array) -> list[Array]:
        rows, columns, column = matrix.index(ROWS), matrix.index(COLUMNS), matrix.take(COLUMNS, j)
        pivot = column.take(ROWS, j).real
        root = pivot.op("sqrt")
        column = where(rows.equals(j), root, column / root)
        updated = where(columns.equals(j), column, matrix - column * column.adjoint)
        return [where((columns >= j) & (rows >= columns), updated, matrix), _noted(info, ~(pivot > 0), j)]

    factor, info = loop(given.shape[ROWS], [given, given.index(ROWS).full(0, [1, 1])], step)
    return factor, info


def lu(given: Array) -> tuple[Array, Array, Array]:
    """L below the diagonal and U from it on; the row that each one was swapped with; and `info`."""
    height, count = given.shape[ROWS], min(given.shape[-2:])

    def step(j: Array, matrix: Array, pivots: Array, info: Array) -> list[Array]:
        rows, columns, column = matrix.index(ROWS), matrix.index(COLUMNS), matrix.take(COLUMNS, j)
        sizes = abs(column.real) + abs(column.imag)
        sizes = where(rows >= j, where(sizes >= 0, sizes, 0), -1)
        is_largest = sizes.equals(sizes.reduce("maximum", ROWS))
        chosen = where(is_largest, rows, height).reduce("minimum", ROWS, start=height)
        matrix = _swapped(matrix, j, chosen)
        row = matrix.take(ROWS, j)
        pivot = row.take(COLUMNS, j)
        factors = matrix.take(COLUMNS, j) / unless_zero(pivot)
        updated = where(columns.equals(j), factors, matrix - factors * row)
        return [
            where((rows > j) & (columns >= j), updated, matrix),
            where(pivots.index(COLUMNS).equals(j), chosen, pivots),
            _noted(info, pivot.equals(0), j),
        ]

    integers = given.index(ROWS)
    factors, pivots, info = loop(count, [given, integers.full(0, [1, count]), integers.full(0, [1, 1])], step)
    return factors, pivots, info


def permutation(pivots: Array, size: int) -> Array:
    """The order that `size` rows have after these swaps, as a column."""
    start = pivots.full(0, [size, 1]).index(ROWS)
    (order,) = loop(
        pivots.shape[COLUMNS], [start], lambda j, own: [_swapped(own, j, pivots.take(COLUMNS, j))]
    )
    return order


def _swapped(matrix: Array, j: Array, chosen: Array) -> Array:
    """Swap row j with another, which differs between the batches."""
    rows = matrix.index(ROWS)
    other = where(rows.equals(chosen), matrix, 0).reduce("add", ROWS)
    return where(rows.equals(j), other, where(rows.equals(chosen), matrix.take(ROWS, j), matrix))


def _noted(info: Array, has_failed: Array, j: Array) -> Array:
    return where(info.equals(0) & has_failed, j + 1, info)
