"""Compiles and runs on one device of whichever JAX is installed."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

PACKAGES = ("jax", "jaxlib")


def start(variant: str) -> dict[str, str]:
    import jax
    from jaxlib.mlir.dialects import stablehlo

    jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]
    device = jax.devices(variant or "cpu")[0]
    return {"StableHLO": stablehlo.get_current_version(), "device": device.device_kind}


def memory_of(executable: Any) -> dict[str, int]:
    found = executable.get_compiled_memory_stats()
    fields = {"arguments": "argument", "results": "output", "temporaries": "temp", "code": "generated_code"}
    return {name: getattr(found, f"{field}_size_in_bytes") for name, field in fields.items()}


def optimized_text(executable: Any) -> str:
    return "\n".join(module.to_string() for module in executable.hlo_modules())


def load_lapack() -> None:
    """Load LAPACK's kernels, all of them. Without that they are null pointers."""
    from jaxlib import lapack

    getattr(lapack, "_lapack").initialize()  # noqa: B009


class CompiledOnXla:
    def __init__(self, program: bytes, settings: dict[str, Any]) -> None:
        import jax
        from jaxlib import xla_client

        native: Any = xla_client
        self._device, options = jax.devices(settings["platform"])[0], native.CompileOptions()
        options.env_option_overrides = list(settings["options"].items())
        if b"lapack_" in program:
            load_lapack()
        with importlib.import_module("jax._src.interpreters.mlir").make_ir_context():
            module, client = str(native._xla.mlir.deserialize_portable_artifact(program)), self._device.client
        if hasattr(client, "compile_and_load"):
            self._executable = client.compile_and_load(module, [self._device], options)
        else:
            self._executable = client.compile(module, options)

    def load(self, arrays: Sequence[NDArray[Any]]) -> Callable[[], Any]:
        import jax

        given = [jax.device_put(array, self._device) for array in arrays]
        return lambda: [result.block_until_ready() for result in self._executable.execute(given)]

    def fetch(self, results: Any, dtypes: Sequence[np.dtype[Any]]) -> list[NDArray[Any]]:
        return list(map(np.asarray, results))

    def memory(self) -> dict[str, int]:
        return memory_of(self._executable)

    def optimized(self) -> str:
        return optimized_text(self._executable)


compiled = CompiledOnXla
