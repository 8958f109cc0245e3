"""Programs on several devices. Where each has its own values, an array gets a first axis of devices."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from ..core.contributions import DeviceExecutable, Executable
from ..core.diagnostics import TranslateError
from ..ir import device_grid, is_partitioned, with_shape, working_on
from ..tensors.dtypes import Arrays
from .boundary import argument_types, result_types

NO_OWN_VALUES = "the backend cannot give each device its own values"


def devices_with_own_values(module: ir.Module) -> int:
    """How many devices run a module, each on its own values; 0 if it describes the work of all together."""
    replicas, partitions = device_grid(module)
    is_per_device = replicas * partitions > 1 and (partitions == 1 or is_partitioned(module))
    return replicas * partitions if is_per_device else 0


def stored_types(module: ir.Module, devices: int) -> tuple[list[ir.Type], list[ir.Type]]:
    """The types of a module's arguments and results, with an axis for `devices` unless that is 0."""

    def stacked(types: list[ir.Type]) -> list[ir.Type]:
        return (
            [with_shape(type_, [devices, *ir.ShapedType(type_).shape]) for type_ in types]
            if devices
            else types
        )

    with working_on(module):
        return stacked(argument_types(module)), stacked(result_types(module))


def on_each(
    run: Callable[[Sequence[Arrays]], Sequence[Arrays]], arrays: Arrays, devices: int
) -> list[NDArray[Any]]:
    """Call a function that takes and gives a list for each device, on arrays with an axis of devices."""
    results = run([[array[device, ...] for array in arrays] for device in range(devices)])
    return [np.stack(copies) for copies in zip(*results, strict=True)]


def run_on_devices(executable: Executable, arrays: Arrays, devices: int) -> list[NDArray[Any]]:
    """Run an executable. Unless `devices` is 0, its arguments and results have an axis of that many."""
    if not devices:
        return list(map(np.asarray, executable(arrays)))
    if not (run := way_to_each_device(executable)):
        raise TranslateError(NO_OWN_VALUES)
    return on_each(run, arrays, devices)


def way_to_each_device(executable: Executable) -> Callable[[Sequence[Arrays]], Sequence[Arrays]] | None:
    return executable.on_each_device if isinstance(executable, DeviceExecutable) else None
