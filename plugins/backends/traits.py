"""What the built-in backends can do, for answers that need none of them loaded."""

from collections.abc import Mapping

from stablehlo_translate import DotPrecision


def always_shareable(variant: str, options: Mapping[str, str]) -> bool:
    return True


def xla_is_shareable(platform: str, options: Mapping[str, str]) -> bool:
    return platform in ("", "cpu") or "target_config" in options


def xla_dot_precision(platform: str) -> DotPrecision:
    return "bf16" if platform == "tpu" else "tf32" if platform in ("cuda", "gpu", "rocm") else "f32"


def xla_custom_calls(platform: str) -> tuple[str, ...]:
    """The custom call targets that XLA runs itself: those that JAX writes for the platform."""
    own = {
        "cpu": ("lapack_*",),
        "cuda": ("cusolver_*", "cu_lu_*"),
        "gpu": ("cusolver_*", "cu_lu_*", "hipsolver_*", "hip_lu_*"),
        "rocm": ("hipsolver_*", "hip_lu_*"),
        "tpu": ("Qr", "ProductOfElementaryHouseholderReflectors", "LuDecomposition", "Eigh"),
    }
    return ("Sharding", "ApproxTopK", *own.get(platform or "cpu", ()))


def iree_is_shareable(target: str, options: Mapping[str, str]) -> bool:
    return options.get("device", "local" if target in ("", "llvm-cpu", "vmvx") else target).startswith(
        "local"
    )
