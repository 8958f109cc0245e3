"""IREE: its compiler as a subprocess, and its runtime on the host's CPU."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from numpy.typing import NDArray

from stablehlo_translate import Compilation, DeviceExecutable, Executable, TranslateError, install_command
from stablehlo_translate.execution import UnusableBackendError, adapting
from stablehlo_translate.ir import dtype_of, entry_function, signature_of, walk
from stablehlo_translate.lowering import drop_shardings, is_sharded, make_runnable
from stablehlo_translate.tensors.dtypes import Arrays

from .iree_buffers import to_device, to_host

_TARGETS = ("llvm-cpu", "vmvx")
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
    if target and target not in _TARGETS:
        raise TranslateError(f"IREE's targets here are {' and '.join(_TARGETS)}, not '{target}'")
    _iree()
    return 1


def compile(compilation: Compilation) -> Executable:
    devices(compilation.variant)
    compiler, runtime = _iree()
    module = compilation.module
    with adapting("preparing the program for IREE"):
        make_runnable(module)
        if is_sharded(walk(module.operation)):
            # IREE has no Shardy, and JAX leaves its marks even on programs for one device.
            drop_shardings(module)
        result_dtypes = list(map(dtype_of, signature_of(entry_function(module)).results))
    # IREE names the entry after the module.
    if "sym_name" in module.operation.attributes:
        del module.operation.attributes["sym_name"]
    try:
        binary = compiler.compile_str(
            str(module), input_type="stablehlo", extra_args=compiler_flags(compilation)
        )
    except compiler.CompilerToolError as error:
        said = str(error).partition("Diagnostics:")[2].partition("Invoked with:")[0].strip()
        is_bad_flag = "Unknown command line argument" in said
        raise (UnusableBackendError if is_bad_flag else TranslateError)(said or str(error)) from None
    # A check has a worker on each core. A benchmark has the machine to itself.
    config = _config(
        compilation.options.get("device", "local-task" if compilation.is_timed else "local-sync")
    )
    main = runtime.load_vm_module(runtime.VmModule.copy_buffer(config.vm_instance, binary), config).main

    def load(arrays: Arrays) -> Callable[[], Any]:
        with adapting("handing the arguments to IREE"):
            return partial(main, *(to_device(runtime, config.device, array) for array in arrays))

    def execute(arrays: Arrays) -> list[NDArray[Any]]:
        results = load(arrays)()
        results = results if isinstance(results, tuple | list) else [] if results is None else [results]
        with adapting("reading IREE's results"):
            pairs = zip(results, result_dtypes, strict=True)
            return [to_host(runtime, config.device, result, dtype) for result, dtype in pairs]

    return DeviceExecutable(execute, load)


def passes(compilation: Compilation) -> dict[str, dict[str, str]]:
    """Each optimization, named after its flag."""
    return {
        flag.replace("-disable", "").replace("-enable", ""): {flag: value}
        for flag, value in _WITHOUT_AN_OPTIMIZATION.items()
    }


def compiler_flags(compilation: Compilation) -> list[str]:
    """The compiler's flags. Each of the user's options is one, except `device`, which is the runtime's."""
    given = {key.lstrip("-"): value for key, value in compilation.options.items() if key != "device"}
    target = {
        "iree-hal-target-device": "local",
        "iree-hal-local-target-device-backends": compilation.variant or _TARGETS[0],
    }
    flags = _FLAGS | (target if _CHOOSING_A_TARGET.isdisjoint(given) else {}) | given
    return [f"--{key}={value}" if value else f"--{key}" for key, value in flags.items()]


@cache
def _config(device: str) -> Any:
    runtime = _iree()[1]
    try:
        return runtime.Config(device=runtime.get_device(device))
    except (RuntimeError, ValueError) as error:
        raise UnusableBackendError(f"IREE cannot open the device '{device}': {error}") from None


def _iree() -> tuple[Any, Any]:
    try:
        import iree.compiler
        import iree.runtime
    except ImportError:
        hint = install_command("iree")
        raise TranslateError("the iree backend needs the 'iree' extra", hint=hint) from None
    return iree.compiler, iree.runtime
