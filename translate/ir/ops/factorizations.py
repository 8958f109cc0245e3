"""Reads which factorization a custom call asks for, in any library's spelling."""

from typing import NamedTuple

from jaxlib.mlir import ir

from ...core.factorizations import FACTORIZATIONS, Kind
from ..types import element_count, result_tensors, shape_of
from ..walking import string_attribute
from .calls import call_settings


class Factorization(NamedTuple):
    kind: Kind
    roles: tuple[str, ...]
    """What each tensor of the results holds."""
    is_lower: bool
    """Which triangle of a Hermitian matrix is read."""
    is_sorted: bool


def factorization_of(op: ir.Operation) -> Factorization | None:
    """None for any other op, and for a call of another form than we know."""
    target = string_attribute(op, "call_target_name") if op.name == "stablehlo.custom_call" else ""
    if target not in FACTORIZATIONS or not len(op.operands):
        return None
    (kind, roles), matrix = FACTORIZATIONS[target], op.operands[0].type
    if element_count(matrix) is None or len(shape_of(matrix)) < 2 or len(result_tensors(op)) != len(roles):
        return None
    if kind in ("cholesky", "eigh") and shape_of(matrix)[-1] != shape_of(matrix)[-2]:
        return None
    settings = call_settings(op)
    if target == "Eigh":
        lower, is_sorted, *_ = f"{string_attribute(op, 'backend_config')},".split(",")
        return Factorization(kind, roles, lower != "0", is_sorted != "0")
    if settings.get("transposed"):
        roles = tuple({"u": "vh", "vh": "u"}.get(role, role) for role in roles)
    if settings.get("mode") == ord("N") or not settings.get("computeuv", True):
        roles = tuple(role if role in ("values", "info") else "scratch" for role in roles)
    elif settings.get("mode") == ord("O"):
        return None
    return Factorization(kind, roles, settings.get("uplo") == ord("L") or bool(settings.get("lower")), True)
