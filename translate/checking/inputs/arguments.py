"""Gets a program's arguments from `--weights`, `--inputs`, `--args` and `--seed`. None is read yet."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from jaxlib.mlir import ir

from ...core.call import Call
from ...core.diagnostics import TranslateError
from ...core.shared_options import InputOptions, WeightOptions
from ...core.source import Program
from ...ir import (
    body_of,
    constant,
    diagnostic_at,
    dtype_of,
    element_count,
    entry_function,
    is_bounded,
    leaf_types,
    ops_in,
    shape_of,
    to_numpy,
    walk,
)
from ...lowering import (
    checkpoint_of,
    give_tensor_signature,
    is_static,
    lower_dialects,
    make_static,
    parameters_of,
)
from ...tensors import LazyTensor, Parameter, open_tensors
from ...tensors.binding import as_parameters
from ...tensors.conversion import fits
from ...tensors.files.input_files import bind_in_order, bind_inputs
from ...tensors.files.storage import wrong_count
from ...tensors.names import key_number, listed, name_parts, nearest_names
from .model_inputs import lazy_inputs

_LISTED_AT_EACH_END = 4
_MOST_SIZES = 32
_EXAMPLE = "i.e. --args=[dense<1> : tensor<2xi32>, ...]"


def inputs_for(
    call: Call, program: Program, entry: str | None = None, *, default_seed: int | None = None
) -> list[LazyTensor]:
    """Find or generate each tensor that the entry takes. A polymorphic module is made static to suit them.

    `default_seed` stands in for `--seed` when neither `--inputs` nor `--args` is given.
    """
    module, options = program.module, call.options(InputOptions)
    main = entry_function(module, entry)
    if give_tensor_signature(main):
        lower_dialects(module)
    parameters = parameters_of(main)
    seed = options.seed
    if seed is None and not options.inputs and options.args is None:
        seed = default_seed
    try:
        given, spare = _given(call, program, parameters)
        if options.seed is None and entry in (None, "main"):
            given |= _stored(call, program, parameters, given)
        missing = [
            parameter for parameter in parameters if parameter not in given and not parameter.is_unused
        ]
        if missing and seed is None:
            raise _not_given(missing, parameters, spare)
        if dynamic := [parameter for parameter in missing if element_count(parameter.type) is None]:
            message = f"cannot generate inputs of dynamic shape, such as {dynamic[0].label}"
            raise TranslateError(message, hint="give --shapes or --inputs")
    except TranslateError as error:
        located = (
            found if found.file else replace(diagnostic_at(main, found.message), hint=found.hint)
            for found in error.diagnostics
        )
        raise TranslateError(*located) from None
    if missing and given:
        names = listed([parameter.names[0] if parameter.names else parameter.label for parameter in missing])
        call.report(f"generating {len(missing):,} argument(s) that are not given: {names}")
    generated = (
        dict(zip(parameters, lazy_inputs(module, main, seed), strict=True)) if seed is not None else {}
    )
    tensors = [
        given.get(parameter)
        or (generated.get(parameter) if element_count(parameter.type) is not None else None)
        or _placeholder(parameter.type)
        for parameter in parameters
    ]
    if not is_static(main) or _has_dynamic_values(module):
        give_shapes(module, entry, tensors)
    return tensors


def give_shapes(module: ir.Module, entry: str | None, tensors: list[LazyTensor]) -> None:
    """Make a module static, for these arguments."""
    remaining, arguments = iter(tensors), body_of(entry_function(module, entry)).arguments
    shapes = [[next(remaining).shape for _ in leaf_types(argument.type)] for argument in arguments]
    make_static(module, [leaves[0] if len(leaves) == 1 else None for leaves in shapes], entry)
    if _has_dynamic_values(module, count_bounded=False):
        _specialise(module, entry, tensors)


def _given(
    call: Call, program: Program, parameters: list[Parameter]
) -> tuple[dict[Parameter, LazyTensor], list[LazyTensor]]:
    """The tensors that the user gave, each in its parameter's type; and those that fill nothing."""
    options, checkpoint = call.options(InputOptions), checkpoint_of(call)
    bound = checkpoint.bind(program, parameters)
    files = [open_tensors(path) for path in options.inputs]
    if options.args is not None:
        bound |= _parse(options.args, [parameter for parameter in parameters if parameter not in bound])
    extra = bind_inputs(parameters, files, bound)
    unnamed = [
        f"'{tensor.name}' as {parameter.label}"
        for parameter, tensor in bound.items()
        if [tensor] in files
        and tensor.name
        and key_number(tensor.name) is None
        and not parameter.is_unused
        and not any(
            name_parts(name)[-len(name_parts(tensor.name)) :] == name_parts(tensor.name)
            for name in parameter.names
        )
    ]
    if unnamed and len(parameters) > 1:
        call.report(f"taking keys that name no argument in order: {listed(unnamed)}", "warning")
    if extra:
        names = listed([tensor.name for tensor in extra])
        call.report(f"{len(extra):,} tensor(s) of --inputs name no argument: {names}")
    everything, taken = (
        [*checkpoint.unspent(program), *(tensor for file in files for tensor in file)],
        set(bound.values()),
    )
    typed = as_parameters(bound, everything, call.options(WeightOptions).conversion)
    return typed, [tensor for tensor in everything if tensor not in taken]


def _stored(
    call: Call, program: Program, parameters: list[Parameter], given: dict[Parameter, LazyTensor]
) -> dict[Parameter, LazyTensor]:
    """The source's own arguments, for those that are not given. Any that we added come after them."""
    if program.stored_inputs is None or all(
        parameter in given or parameter.is_unused for parameter in parameters
    ):
        return {}
    arrays = program.stored_inputs()
    pairs = list(zip(parameters, arrays, strict=False))
    # An earlier stage may have changed the signature.
    if len(pairs) < len(arrays) or not all(
        array.dtype == dtype_of(parameter.type) and fits(array.shape, parameter.type)
        for parameter, array in pairs
    ):
        return {}
    stored = {parameter: LazyTensor.of(array) for parameter, array in pairs if parameter not in given}
    if stored:
        call.report(f"taking {len(stored):,} argument(s) from the snapshot; --inputs or --seed gives others")
    return stored


def _not_given(
    missing: list[Parameter], parameters: list[Parameter], spare: list[LazyTensor]
) -> TranslateError:
    if len(missing) == len(parameters) and not spare and not any(parameter.names for parameter in missing):
        message = wrong_count(0, [parameter.type for parameter in parameters], "argument")
    else:
        lines = [f"{parameter.label}: {parameter.type}" for parameter in missing]
        if len(lines) > 2 * _LISTED_AT_EACH_END + 1:
            lines[_LISTED_AT_EACH_END:-_LISTED_AT_EACH_END] = ["..."]
        message = "\n    ".join(
            [f"{len(missing):,} of the {len(parameters):,} arguments are not given:", *lines]
        )
    hint = "give --inputs, --weights or --args; --seed generates whatever is not given"
    names = [tensor.name for tensor in spare]
    if missing[0].names and (near := nearest_names(missing[0].names[0], names)):
        hint = f"the nearest unused names are {near}; --weight-names=FILE renames weights"
    elif names and not missing[0].names:
        hint = f"it has no name, so expected the keys arg0, arg1, ..., found {listed(names)}"
    return TranslateError(message, hint=hint)


def _placeholder(type_: ir.Type) -> LazyTensor:
    """Zeros for an argument that nothing uses, so that its values cannot matter."""
    shape = tuple(1 if size is None else size for size in shape_of(type_))
    return LazyTensor(dtype_of(type_), shape, partial(np.zeros, shape, dtype_of(type_)))


def _has_dynamic_values(module: ir.Module, *, count_bounded: bool = True) -> bool:
    types = {type_ for op in walk(module.operation) for type_ in op.results.types}
    return any(element_count(type_) is None and (count_bounded or not is_bounded(type_)) for type_ in types)


def _specialise(module: ir.Module, entry: str | None, tensors: list[LazyTensor]) -> None:
    """Try again to make a module static, with the arguments that could be sizes written in as constants."""
    body, remaining = body_of(entry_function(module, entry)), iter(tensors)
    first = ops_in(body)[0]
    for argument in body.arguments:
        own = [next(remaining) for _ in leaf_types(argument.type)]
        is_tensor = isinstance(argument.type, ir.RankedTensorType)
        if is_tensor and own[0].dtype.kind in "iu" and math.prod(own[0].shape) <= _MOST_SIZES:
            argument.replace_all_uses_with(constant(own[0].read(), argument.type, at=first))
    make_static(module, [None] * len(body.arguments), entry)


def _parse(text: str, parameters: list[Parameter]) -> dict[Parameter, LazyTensor]:
    try:
        attributes = ir.Attribute.parse(text or "[]")
    except ir.MLIRError as error:
        cause = error.error_diagnostics[0].message if error.error_diagnostics else ""
        raise TranslateError(f"expected array attribute string for args, {_EXAMPLE}: {cause}") from None
    if not isinstance(attributes, ir.ArrayAttr):
        raise TranslateError(f"expected array attribute string for args, {_EXAMPLE}")
    given = list(attributes)
    if not all(isinstance(attribute, ir.DenseElementsAttr) for attribute in given):
        raise TranslateError(f"expected dense elements attribute for args elements, {_EXAMPLE}")
    bound = bind_in_order(parameters, [LazyTensor.of(to_numpy(attribute)) for attribute in given])
    for index, (attribute, (parameter, tensor)) in enumerate(zip(given, bound.items(), strict=True)):
        if tensor.dtype != dtype_of(parameter.type) or not fits(tensor.shape, parameter.type):
            raise TranslateError(
                f"invalid input argument type at index {index}, input type was '{attribute.type}' "
                f"but entry function expected '{parameter.type}'"
            )
    return bound
