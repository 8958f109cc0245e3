"""One of the two programs, made ready, and the arguments that the later one gets from the earlier."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.call import Call
from ...core.shared_options import EntryOptions, WeightOptions
from ...core.source import Program
from ...evaluator.numbers import convert
from ...execution.boundary import drop_debug_callbacks
from ...execution.devices import devices_with_own_values
from ...ir import dtype_of, entry_function, error_at, shape_of
from ...lowering import checkpoint_of, is_static, lower_to_stablehlo, parameters_of, prepare
from ...tensors import LazyTensor, Parameter, name_parts
from ...tensors.binding import as_parameters
from ...tensors.conversion import fits
from ...tensors.dtypes import kind_of
from ..inputs.arguments import give_shapes, inputs_for


class Compared(NamedTuple):
    program: Program
    parameters: list[Parameter]
    inputs: list[LazyTensor]
    """Empty for the later program."""


def version_of(call: Call, numbers: Iterator[int], program: Program) -> Compared:
    """`numbers` counts the programs as they come."""
    is_first, entry = next(numbers) == 0, call.options(EntryOptions).entry
    if not is_first:
        # The checkpoint's names need only fit the first.
        checkpoint_of(call).skip_survey(program)
    prepare(call, program, needs_weights=True, lazily=True)
    if devices_with_own_values(program.module):
        message = "two programs whose devices each have their own values cannot be compared"
        raise error_at(entry_function(program.module, entry), message)
    inputs = inputs_for(call, program, entry, default_seed=0) if is_first else []
    drop_debug_callbacks(call, program.module)
    if program.is_from_hlo:
        # XLA's fusions and bitcasts become plain ops, each with its own name.
        lower_to_stablehlo(program.module, keep_chlo=True)
    return Compared(program, parameters_of(entry_function(program.module, entry)), inputs)


def inputs_of_later(call: Call, before: Compared, after: Compared) -> list[LazyTensor]:
    """Each argument gets the value of its namesake, or else of the one with its number, in its own type."""
    entry, checkpoint = call.options(EntryOptions).entry, checkpoint_of(call)
    main, pairs = (
        entry_function(after.program.module, entry),
        list(zip(before.parameters, before.inputs, strict=True)),
    )
    names = [name_parts(own.names[0]) if own.names else () for own in before.parameters]
    by_name = {
        name: tensor
        for name, tensor in zip(names, before.inputs, strict=True)
        if name and names.count(name) == 1
    }
    by_number = {own._number: tensor for own, tensor in pairs if own._number is not None}
    stored = checkpoint.bind(after.program, after.parameters)
    named = {own: by_name.get(name_parts(own.names[0])) for own in after.parameters if own.names}
    taken, tensors = set(named.values()), []
    for own in after.parameters:
        numbered = by_number.get(-1 if own._number is None else own._number)
        if (tensor := named.get(own) or (None if numbered in taken else numbered)) and _suits(tensor, own):
            tensors.append(_converted(tensor, own))
        elif own in stored:
            tensors += as_parameters({own: stored[own]}, [], call.options(WeightOptions).conversion).values()
        elif own.is_unused:
            tensors.append(
                LazyTensor.of(np.zeros([size or 0 for size in shape_of(own.type)], dtype_of(own.type)))
            )
        else:
            message = (
                f"cannot compare the two programs: {own.label} is {own.type}, "
                f"and {before.program.label} has no such argument of that size"
            )
            raise error_at(
                main, message, hint="arguments are paired by name, or else by number; --weights fills others"
            )
    if not is_static(main):
        give_shapes(after.program.module, entry, tensors)
    return tensors


def _suits(tensor: LazyTensor, parameter: Parameter) -> bool:
    return fits(tensor.shape, parameter.type) and kind_of(tensor.dtype) == kind_of(dtype_of(parameter.type))


def _converted(tensor: LazyTensor, parameter: Parameter) -> LazyTensor:
    dtype = dtype_of(parameter.type)
    return (
        tensor
        if dtype == tensor.dtype
        else replace(tensor, dtype=dtype, read=lambda: convert(tensor.read(), dtype))
    )
