"""The custom calls that factorize matrices, and what each of their results holds."""

from typing import Literal

Kind = Literal["cholesky", "lu", "qr", "eigh", "svd"]


def _lapack(routine: str, types: str = "sdcz") -> list[str]:
    return [f"lapack_{type_}{routine}_ffi" for type_ in types]


def _solvers(*routines: str) -> list[str]:
    return [f"{library}solver_{routine}_ffi" for library in ("cu", "hip") for routine in routines]


def _exla(routine: str) -> list[str]:
    return [f"{routine}_cpu_custom_call_{type_}" for type_ in ("f16", "bf16", "f32", "f64")]


_CALLS: list[tuple[Kind, str, list[str]]] = [
    ("cholesky", "factor info", [*_lapack("potrf"), *_solvers("potrf")]),
    ("cholesky", "factor scratch info", ["__cusolver$cholesky"]),
    ("lu", "factors pivots_from_1 info", [*_lapack("getrf"), *_solvers("getrf")]),
    ("lu", "factors pivots permutation", ["LuDecomposition"]),
    ("lu", "p l u", _exla("lu")),
    ("qr", "reflections taus", ["Qr", *_lapack("geqrf"), *_solvers("geqrf")]),
    ("qr", "q r", _exla("qr")),
    ("eigh", "vectors values info", [*_lapack("syevd", "sd"), *_lapack("heevd", "cz"), *_solvers("syevd")]),
    ("eigh", "vectors values", ["Eigh"]),
    ("svd", "scratch values u vh info", [*_lapack("gesdd"), *_lapack("gesvd"), *_solvers("gesvd", "gesdd")]),
    ("svd", "scratch values u v info", _solvers("gesvdj", "gesvdp")),
]
FACTORIZATIONS = {
    target: (kind, tuple(roles.split())) for kind, roles, targets in _CALLS for target in targets
}
"""By target. A result that is `scratch` may hold anything."""
KEPT_BY_EVALUATOR = ("lapack_?syevd_ffi", "lapack_?heevd_ffi", "lapack_?gesdd_ffi", "lapack_?gesvd_ffi")
"""The calls that the evaluator gives LAPACK's own signs, which plain ops cannot."""
