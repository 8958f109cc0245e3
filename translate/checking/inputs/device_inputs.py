"""The inputs of a program whose devices each have their own values, with a first axis of devices."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from ...core.call import Call
from ...core.diagnostics import TranslateError
from ...core.shared_options import EntryOptions, ExpectedOptions, InputOptions
from ...core.source import Program
from ...execution.devices import devices_with_own_values, stored_types
from ...ir import entry_function
from ...tensors import LazyTensor, is_inexact
from ...tensors.files.storage import open_exactly
from .arguments import inputs_for
from .model_inputs import lazy_inputs


def inputs_of_model(call: Call, program: Program) -> tuple[list[LazyTensor], int]:
    """The inputs for a check, and the length of their axis of devices; 0 if they have none."""
    entry, options = call.options(EntryOptions).entry, call.options(InputOptions)
    if not (devices := devices_with_own_values(program.module)):
        return inputs_for(call, program, entry, default_seed=0), 0
    with suppress(TranslateError):
        if len(options.inputs) == 1:
            return open_exactly(
                options.inputs[0], stored_types(program.module, devices)[0], "argument"
            ), devices
    if not options.inputs and program.stored_inputs and options.seed is None:
        arrays = program.stored_inputs()
        if [array.shape for array in arrays] == [
            tuple(ir.ShapedType(own).shape) for own in stored_types(program.module, devices)[0]
        ]:
            return list(map(LazyTensor.of, arrays)), devices
    given = inputs_for(call, program, entry, default_seed=0)
    if call.options(ExpectedOptions).expected:
        call.report(f"all {devices} devices get the same inputs, and --expected is what the first must give")
        return [_stacked([tensor] * devices) for tensor in given], devices
    generated = generated_on_devices(
        program.module, entry_function(program.module, entry), options.seed or 0, devices
    )
    if any(is_given := [bool(tensor.file) or options.args is not None for tensor in given]):
        call.report("each device after the first gets the given floats in another order")
    return [
        _stacked([_rotated(tensor, device) for device in range(devices)]) if is_own else stand_in
        for tensor, stand_in, is_own in zip(given, generated, is_given, strict=True)
    ], devices


def generated_on_devices(
    module: ir.Module, function: ir.Operation, seed: int, devices: int
) -> list[LazyTensor]:
    by_device = [lazy_inputs(module, function, seed + device) for device in range(devices)]
    return [_stacked(tensors) for tensors in zip(*by_device, strict=True)]


def _stacked(tensors: Sequence[LazyTensor]) -> LazyTensor:
    shape = (len(tensors), *tensors[0].shape)
    return LazyTensor(tensors[0].dtype, shape, lambda: np.stack([tensor.read() for tensor in tensors]))


def _rotated(tensor: LazyTensor, steps: int) -> LazyTensor:
    """Integers stay as they are, since they may be indices that are promised to be in order."""
    return LazyTensor(
        tensor.dtype, tensor.shape, partial(_rolled, tensor, steps if is_inexact(tensor.dtype) else 0)
    )


def _rolled(tensor: LazyTensor, steps: int) -> NDArray[Any]:
    return np.roll(tensor.read(), steps)
