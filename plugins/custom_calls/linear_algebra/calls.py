"""Gives each library's call the results that it names, in its own order and types."""

import math
from collections.abc import Callable, Mapping

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo

from stablehlo_translate.ir import Builder, Value, element_count, result_tensors
from stablehlo_translate.ir.ops.calls import call_settings
from stablehlo_translate.ir.ops.factorizations import Factorization, factorization_of

from ..gpu import with_workspace, working_type
from . import elimination, householder, jacobi
from .arrays import COLUMNS, ROWS, Array, Cursor, where

_Sizes = Mapping[str, list[int]]
"""The shape of each result, by its role."""
_Results = dict[str, Array]


def factorization(call: ir.Operation) -> list[Value] | None:
    if (asked := factorization_of(call)) is None:
        return None
    build, types = Builder(call), result_tensors(call)
    sizes = {role: type_.shape for role, type_ in zip(asked.roles, types, strict=True)}
    results = _BY_KIND[asked.kind](_array(Cursor(build), call.operands[0]), asked, sizes)
    if any(
        math.prod(results[role].shape) != math.prod(sizes[role]) for role in sizes.keys() & results.keys()
    ):
        return None
    return [
        _as_result(results[role], type_) if role in results else build.full(0, type_)
        for role, type_ in zip(asked.roles, types, strict=True)
    ]


def product_of_reflections(call: ir.Operation) -> list[Value] | None:
    if not _has_static_operands(call, 2, 1):
        return None
    cursor = Cursor(Builder(call))
    stored, taus = _array(cursor, call.operands[0]), _as_row(_array(cursor, call.operands[1]))
    return [_as_result(householder.product(stored, taus, stored.shape[COLUMNS]), result_tensors(call)[0])]


def pivots_to_permutation(call: ir.Operation) -> list[Value] | None:
    if not _has_static_operands(call, 1):
        return None
    pivots, type_ = _as_row(_array(Cursor(Builder(call)), call.operands[0])), result_tensors(call)[0]
    return [_as_result(elimination.permutation(pivots, type_.shape[-1]), type_)]


def triangular_solve(call: ir.Operation) -> list[Value] | None:
    """Lower LAPACK's trsm, whose settings are letters, or cuBLAS's. An older trsm also takes a factor."""
    if not (_has_static_operands(call, 2, 2) or _has_static_operands(call, 2, 2, 0)):
        return None
    settings, cursor = call_settings(call), Cursor(Builder(call))
    matrix, right, *factor = (Array(cursor, operand) for operand in call.operands)
    transposes = {ord("T"): "TRANSPOSE", ord("C"): "ADJOINT"}
    transpose = settings.get("transposea") or transposes.get(settings.get("transx", 0), "NO_TRANSPOSE")
    solution = cursor.build.op(
        "triangular_solve",
        matrix.value,
        (right * factor[0] if factor else right).value,
        left_side=settings.get("side") == ord("L") or bool(settings.get("leftside")),
        lower=settings.get("uplo") == ord("L") or bool(settings.get("lower")),
        unit_diagonal=settings.get("diag") == ord("U") or bool(settings.get("unitdiagonal")),
        transpose_a=_stablehlo.TransposeAttr.get(transpose),
    )
    return with_workspace(call, [solution])


def _cholesky(matrix: Array, asked: Factorization, sizes: _Sizes) -> _Results:
    factor, info = elimination.cholesky(matrix if asked.is_lower else matrix.adjoint)
    return {"factor": factor if asked.is_lower else factor.adjoint, "info": info}


def _lu(matrix: Array, asked: Factorization, sizes: _Sizes) -> _Results:
    factors, pivots, info = elimination.lu(matrix)
    if "pivots_from_1" in sizes:
        return {"factors": factors, "pivots_from_1": pivots + 1, "info": info}
    order = elimination.permutation(pivots, matrix.shape[ROWS])
    if "permutation" in sizes:
        return {"factors": factors, "pivots": pivots, "permutation": order}
    lower, upper = factors.resized(*sizes["l"][-2:]), factors.resized(*sizes["u"][-2:])
    return {
        "p": order.transposed.equals(order.index(ROWS)),
        "l": where(lower.on_diagonal, 1, where(_is_below(lower), lower, 0)),
        "u": where(_is_below(upper), 0, upper),
    }


def _qr(matrix: Array, asked: Factorization, sizes: _Sizes) -> _Results:
    stored, taus = householder.qr(matrix)
    if "taus" in sizes:
        return {"reflections": stored, "taus": taus}
    r = where(_is_below(stored), 0, stored).resized(*sizes["r"][-2:])
    return {"q": householder.product(stored, taus, sizes["q"][-1]), "r": r}


def _eigh(matrix: Array, asked: Factorization, sizes: _Sizes) -> _Results:
    values, vectors = jacobi.eigh(matrix if asked.is_lower else matrix.adjoint)
    return {"values": values, "vectors": vectors}


def _svd(matrix: Array, asked: Factorization, sizes: _Sizes) -> _Results:
    least = [min(matrix.shape[-2:])]
    v_columns = sizes["vh"][-2] if "vh" in sizes else sizes.get("v", least)[-1]
    values, u, v = jacobi.svd(matrix, sizes.get("u", least)[-1], v_columns)
    return {"values": values, "u": u, "v": v, "vh": v.adjoint}


_BY_KIND: dict[str, Callable[[Array, Factorization, _Sizes], _Results]] = {
    "cholesky": _cholesky,
    "lu": _lu,
    "qr": _qr,
    "eigh": _eigh,
    "svd": _svd,
}


def _is_below(matrix: Array) -> Array:
    return matrix.index(ROWS) > matrix.index(COLUMNS)


def _has_static_operands(call: ir.Operation, *least_ranks: int) -> bool:
    types = [operand.type for operand in call.operands]
    return len(types) == len(least_ranks) and all(
        element_count(type_) is not None and ir.ShapedType(type_).rank >= rank
        for type_, rank in zip(types, least_ranks, strict=True)
    )


def _array(cursor: Cursor, value: Value) -> Array:
    return Array(cursor, value).converted(working_type(ir.ShapedType(value.type)).element_type)


def _as_row(vector: Array) -> Array:
    return vector.like(vector.cursor.build.reshape(vector.value, [*vector.shape[:-1], 1, vector.shape[-1]]))


def _as_result(array: Array, type_: ir.ShapedType) -> Value:
    return array.cursor.build.reshape(array.converted(type_.element_type).value, type_.shape)
