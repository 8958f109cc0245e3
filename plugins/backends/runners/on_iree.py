"""Compiles and runs on IREE. Arrays cross as plain bytes, since its runtime cannot name every type."""

from __future__ import annotations

import json
import math
import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

_ELEMENT_TYPES = {
    "bool": "BOOL_8",
    "bfloat16": "BFLOAT_16",
    "float16": "FLOAT_16",
    "float32": "FLOAT_32",
    "float64": "FLOAT_64",
    "complex64": "COMPLEX_64",
    "complex128": "COMPLEX_128",
    "float8_e4m3fn": "FLOAT_8_E4M3_FN",
    "float8_e4m3fnuz": "FLOAT_8_E4M3_FNUZ",
    "float8_e5m2": "FLOAT_8_E5M2",
    "float8_e5m2fnuz": "FLOAT_8_E5M2_FNUZ",
    "float8_e8m0fnu": "FLOAT_8_E8M0_FNU",
}

PACKAGES = ("iree-base-compiler", "iree-base-runtime", "iree-compiler", "iree-runtime")


def start(variant: str) -> dict[str, str]:
    """IREE does not say which StableHLO it has."""
    import iree.compiler
    import iree.runtime  # noqa: F401

    return {}


class CompiledOnIree:
    def __init__(self, program: bytes, settings: dict[str, Any]) -> None:
        """`settings` has the compiler's `flags`, and the runtime's `device` unless nothing is to run."""
        self._program, self._flags = program, settings["flags"]
        binary = _compile(program, self._flags)
        if settings["device"]:
            import iree.runtime

            self._runtime, self._config = iree.runtime, _config(settings["device"])
            module = iree.runtime.VmModule.copy_buffer(self._config.vm_instance, binary)
            self._main = iree.runtime.load_vm_module(module, self._config).main

    def load(self, arrays: Sequence[NDArray[Any]]) -> Callable[[], Any]:
        return partial(
            self._main, *(_to_device(self._runtime, self._config.device, array) for array in arrays)
        )

    def fetch(self, results: Any, dtypes: Sequence[np.dtype[Any]]) -> list[NDArray[Any]]:
        results = results if isinstance(results, (tuple, list)) else [] if results is None else [results]
        return [
            _to_host(self._runtime, self._config.device, results[index], dtype)
            for index, dtype in enumerate(dtypes)
        ]

    def memory(self) -> dict[str, int]:
        with tempfile.TemporaryDirectory() as folder, suppress(RuntimeError, OSError, KeyError, ValueError):
            path, flag = os.path.join(folder, "statistics.json"), "--iree-scheduling-dump-statistics"
            _compile(
                self._program,
                [*self._flags, "--compile-to=stream", f"{flag}-format=json", f"{flag}-file={path}"],
            )
            with open(path) as stream:
                found = json.load(stream)["stream-aggregate"]
            return {
                "temporaries": found["execution"]["transient-memory-size"],
                "constants": found["global"]["constant-size"],
            }
        return {}

    def optimized(self) -> str:
        flags = [*self._flags, "--compile-to=flow"]
        return _compile(self._program, flags, output_mlir_debuginfo=False).decode()


def _compile(program: bytes, flags: list[str], **options: bool) -> bytes:
    import iree.compiler

    try:
        return bytes(iree.compiler.compile_str(program, input_type="stablehlo", extra_args=flags, **options))
    except iree.compiler.CompilerToolError as error:
        said = str(error).partition("Diagnostics:")[2].partition("Invoked with:")[0].strip() or str(error)
        raise (ConnectionError if "Unknown command line argument" in said else RuntimeError)(said) from None


@cache
def _config(device: str) -> Any:
    import iree.runtime

    try:
        return iree.runtime.Config(device=iree.runtime.get_device(device))
    except (RuntimeError, ValueError) as error:
        raise ConnectionError(f"IREE cannot open the device '{device}': {error}") from None


def _to_device(runtime: Any, device: Any, array: NDArray[Any]) -> Any:
    bits, data = _bits(array.dtype), np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    if bits < 8:
        # IREE packs narrow integers, with the first in the lowest bits.
        data = np.packbits(np.unpackbits(data[:, None], 1, bits, "little"), bitorder="little")
    buffer = device.allocator.allocate_buffer_copy(
        memory_type=runtime.MemoryType.DEVICE_LOCAL,
        allowed_usage=runtime.BufferUsage.DEFAULT,
        device=device,
        buffer=data,
    )
    if "int" in array.dtype.name:
        # StableHLO's integers reach IREE without a sign. The lowest byte of an element type is its width.
        element_type = int(runtime.HalElementType.INT_8) - 8 + bits
    else:
        element_type = int(getattr(runtime.HalElementType, _ELEMENT_TYPES[array.dtype.name]))
    return runtime.DeviceArray(device, runtime.HalBufferView(buffer, array.shape, element_type))


def _to_host(runtime: Any, device: Any, result: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    view, bits = result._buffer_view, _bits(dtype)
    if not (count := math.prod(view.shape)):
        return np.empty(view.shape, dtype)
    data = _bytes_of(runtime, device, view.get_buffer(), view.byte_length, is_mappable=result._is_mappable())
    if bits < 8:
        data = np.packbits(
            np.unpackbits(data, None, count * bits, "little").reshape(count, bits), 1, "little"
        )
    return np.asarray(data.view(dtype).reshape(view.shape))


def _bytes_of(runtime: Any, device: Any, buffer: Any, size: int, *, is_mappable: bool) -> NDArray[Any]:
    if not is_mappable:
        # The runtime's own way has Vulkan import host memory that is not aligned for it.
        staging = device.allocator.allocate_buffer(
            memory_type=int(runtime.MemoryType.HOST_LOCAL | runtime.MemoryType.DEVICE_VISIBLE),
            allowed_usage=int(runtime.BufferUsage.DEFAULT | runtime.BufferUsage.MAPPING),
            allocation_size=buffer.byte_length(),
        )
        semaphore = device.create_semaphore(0)
        start, end = (runtime.HalFence.create_at(semaphore, step) for step in (0, 1))
        device.queue_copy(buffer, staging, wait_semaphores=start, signal_semaphores=end)
        end.wait()
        buffer = staging
    return np.array(buffer.map().asarray([size], np.dtype(np.uint8)))


def _bits(dtype: np.dtype[Any]) -> int:
    return int(dtype.name.lstrip("uint")) if "int" in dtype.name else 8 * dtype.itemsize


compiled = CompiledOnIree
