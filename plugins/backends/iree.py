"""IREE: its compiler as a subprocess, and its runtime."""

from typing import Any

from stablehlo_translate import Compilation, Executable, TranslateError, install_command
from stablehlo_translate.execution.boundary import result_types
from stablehlo_translate.ir import dtype_of

from .runners import on_iree
from .running import executable_of, in_the_backend, make_plain

_TARGETS = ("llvm-cpu", "vmvx")
_GPUS = ("vulkan", "cuda", "hip", "metal")
_FLAGS = {
    "iree-llvmcpu-target-cpu": "host",
    # By default IREE narrows 64-bit floats, which would be a different program.
    "iree-input-demote-f64-to-f32": "false",
    "mlir-print-op-on-diagnostic": "false",
}
_WITHOUT_AN_OPTIMIZATION = {
    "iree-opt-const-eval": "false",
    "iree-opt-const-expr-hoisting": "false",
    "iree-global-opt-propagate-transposes": "false",
    "iree-dispatch-creation-element-wise-fuse-multi-reduction": "false",
    "iree-dispatch-creation-fuse-multi-use": "false",
    "iree-scheduling-optimize-bindings": "false",
    "iree-llvmcpu-disable-distribution": "true",
    "iree-llvmcpu-disable-vector-peeling": "true",
    "iree-llvmcpu-enable-ukernels": "none",
    "iree-llvmcpu-reassociate-fp-reductions": "false",
    "iree-llvmcpu-skip-intermediate-roundings": "false",
    "iree-llvmcpu-target-cpu": "generic",
}
_CHOOSING_A_TARGET = {"iree-hal-target-device", "iree-hal-target-backends"}


def devices(target: str) -> int:
    try:
        on_iree.start(target)
    except ImportError:
        raise TranslateError(
            "the iree backend needs the 'iree' extra", hint=install_command("iree")
        ) from None
    _target(target)
    return 1


def compile(compilation: Compilation) -> Executable:
    devices(compilation.variant)
    settings = settings_for_runner(compilation)
    with in_the_backend():
        compiled = on_iree.compiled(str(compilation.module).encode(), settings)
    return executable_of(compiled, list(map(dtype_of, result_types(compilation.module))), "IREE")


def settings_for_runner(compilation: Compilation) -> dict[str, Any]:
    """Also makes the module fit for IREE."""
    make_plain(compilation.module, "IREE")
    # IREE names the entry after the module.
    if "sym_name" in compilation.module.operation.attributes:
        del compilation.module.operation.attributes["sym_name"]
    return {
        "flags": compiler_flags(compilation),
        "device": "" if compilation.compile_only else device_of(compilation),
    }


def device_of(compilation: Compilation) -> str:
    # A check has a worker on each core. A benchmark has the machine to itself.
    on_the_host = "local-task" if compilation.is_timed else "local-sync"
    return compilation.options.get(
        "device", compilation.variant if compilation.variant in _GPUS else on_the_host
    )


def _target(variant: str) -> dict[str, str]:
    if variant in _GPUS:
        return {"iree-hal-target-device": variant}
    if variant and variant not in _TARGETS:
        raise TranslateError(f"IREE's targets here are {', '.join((*_TARGETS, *_GPUS))}, not '{variant}'")
    return {
        "iree-hal-target-device": "local",
        "iree-hal-local-target-device-backends": variant or _TARGETS[0],
    }


def passes(compilation: Compilation) -> dict[str, dict[str, str]]:
    """Each optimization, named after its flag."""
    return {
        flag.replace("-disable", "").replace("-enable", ""): {flag: value}
        for flag, value in _WITHOUT_AN_OPTIMIZATION.items()
    }


def compiler_flags(compilation: Compilation) -> list[str]:
    """The compiler's flags. Each of the user's options is one, except `device`, which is the runtime's."""
    given = {key.lstrip("-"): value for key, value in compilation.options.items() if key != "device"}
    flags = _FLAGS | (_target(compilation.variant) if _CHOOSING_A_TARGET.isdisjoint(given) else {}) | given
    return [f"--{key}={value}" if value else f"--{key}" for key, value in flags.items()]
