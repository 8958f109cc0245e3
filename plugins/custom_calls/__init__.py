"""What the common custom calls of JAX, XLA and other front ends compute, in plain StableHLO."""

from stablehlo_translate import CustomCall, hookimpl
from stablehlo_translate.core.factorizations import FACTORIZATIONS
from stablehlo_translate.core.op_classes import MARKERS

__all__: list[str] = []

_TARGETS = {
    "markers:identity": (*MARKERS, "Pin", "Unpin"),
    "markers:zeros": ("CreateBuffer", "AllocateBuffer"),
    "markers:sharding": ("Sharding",),
    "sorting:top_k": ("TopK",),
    "sorting:approximate_top_k": ("ApproxTopK",),
    "sorting:radix_sort": ("__cub$DeviceRadixSort*", "xla.gpu.ext.cub_sort_*"),
    "linear_algebra.calls:factorization": tuple(FACTORIZATIONS),
    "linear_algebra.calls:product_of_reflections": (
        "ProductOfElementaryHouseholderReflectors",
        *(f"{library}orgqr_ffi" for library in ("cusolver_", "hipsolver_", "lapack_s", "lapack_d")),
        *(f"lapack_{type_}ungqr_ffi" for type_ in "cz"),
    ),
    "linear_algebra.calls:pivots_to_permutation": (
        "cu_lu_pivots_to_permutation",
        "hip_lu_pivots_to_permutation",
    ),
    "linear_algebra.calls:triangular_solve": (
        "__cublas$triangularSolve",
        *(f"lapack_{type_}trsm_ffi" for type_ in "sdcz"),
    ),
    "cublas:matmul": ("__cublas$gemm", "__cublas$lt$matmul", "__cublas$lt$matmul$f8"),
    "cudnn:convolution": ("__cudnn$convForward", "__cudnn$convBiasActivationForward"),
    "cudnn:input_gradient": ("__cudnn$convBackwardInput",),
    "cudnn:kernel_gradient": ("__cudnn$convBackwardFilter",),
    "block_scaling:dot": ("__op$block_scaled_dot", "xla.scaled_dot"),
    "block_scaling:dequantize": ("__op$dequantize",),
}


@hookimpl
def register_custom_calls() -> list[CustomCall]:
    return [
        CustomCall(target, f"{__name__}.{meaning}")
        for meaning, targets in _TARGETS.items()
        for target in targets
    ]
