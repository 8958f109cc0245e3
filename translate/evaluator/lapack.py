"""LAPACK's own eigh and SVD, through SciPy.

Any signs would be right. With LAPACK's, the results can be held against those of the framework on a CPU.
"""

import numpy as np

from ..ir import result_tensors
from ..ir.ops.factorizations import Factorization
from .definitions import declared
from .evaluation import Op
from .numbers import Array, convert


def factors(op: Op, target: str, asked: Factorization, matrices: Array) -> list[Array]:
    """They are computed in f64, and get the signs that they have in the call's own type."""
    types = result_tensors(op.operation)
    results = [np.zeros(type_.shape, op.process.mode.held(declared(type_))) for type_ in types]
    own_type, wide_type = (
        op.written.operand_dtypes[0],
        np.complex128 if matrices.dtype.kind == "c" else np.float64,
    )
    shapes = {role: type_.shape[-2:] for role, type_ in zip(asked.roles, types, strict=True)}
    is_full = "u" in shapes and shapes["u"][0] == shapes["u"][1] and shapes["vh"][0] == shapes["vh"][1]
    for place in np.ndindex(matrices.shape[:-2]) if matrices.size else ():
        wide, own = (convert(matrices[place], np.dtype(type_)) for type_ in (wide_type, own_type))
        if not np.isfinite(own).all():
            found = dict.fromkeys(("values", "vectors", "u", "vh"), np.array(np.nan))
        else:
            found = (
                _eigh(wide, own, asked.is_lower) if asked.kind == "eigh" else _svd(wide, own, target, is_full)
            )
        for role, result in zip(asked.roles, results, strict=True):
            result[place] = found.get(role, 0)
    return results


def _eigh(wide: Array, own: Array, is_lower: bool) -> dict[str, Array]:
    from scipy import linalg

    (values, vectors), (_, signed) = (
        linalg.eigh(matrix, lower=is_lower, driver="evd") for matrix in (wide, own)
    )
    return {"values": values, "vectors": vectors * _phases(vectors, signed)}


def _svd(wide: Array, own: Array, target: str, is_full: bool) -> dict[str, Array]:
    from scipy import linalg

    driver = "gesdd" if "gesdd" in target else "gesvd"
    (u, values, vh), (signed_u, _, signed_vh) = (
        linalg.svd(matrix, is_full, lapack_driver=driver) for matrix in (wide, own)
    )
    left, right = _phases(u, signed_u), _phases(vh.T, signed_vh.T)
    right[: len(values)] = left[: len(values)].conj()
    return {"values": values, "u": u * left, "vh": vh * right[:, None]}


def _phases(columns: Array, like: Array) -> Array:
    """For each column, the factor of size 1 that takes it nearest to that of `like`."""
    overlaps = (columns.conj() * like).sum(0)
    return np.asarray(np.where(overlaps == 0, 1, overlaps / np.abs(overlaps)))
