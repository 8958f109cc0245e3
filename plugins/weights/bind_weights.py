"""The `--bind-weights` translation."""

from jaxlib.mlir import ir

from stablehlo_translate import EntryOptions, ProgramCall, UsageError, WeightOptions
from stablehlo_translate.ir import (
    body_of,
    constant,
    defining_op,
    drop_arguments,
    element_count,
    entry_function,
    error_at,
    is_used,
    leaf_types,
    ops_in,
)
from stablehlo_translate.ir.arguments import argument_numbers, store_argument_numbers
from stablehlo_translate.lowering import checkpoint_of, parameters_of, prepare


def run(call: ProgramCall) -> None:
    if not call.options(WeightOptions).weights:
        raise UsageError("--bind-weights needs --weights=FILE")
    prepare(call, call.program)
    main, checkpoint = (
        entry_function(call.program.module, call.options(EntryOptions).entry),
        checkpoint_of(call),
    )
    body, parameters = body_of(main), parameters_of(main)
    owners = (index for index, argument in enumerate(body.arguments) for _ in leaf_types(argument.type))
    index_of = dict(zip(parameters, owners, strict=True))
    bound = checkpoint.spend(call.program, checkpoint.bind(call.program, parameters))
    first = ops_in(body)[0]
    for parameter in sorted(bound, key=index_of.__getitem__):
        argument = body.arguments[index_of[parameter]]
        if argument.type != parameter.type:
            raise error_at(main, f"{parameter.label} is part of a tuple, so it cannot become a constant")
        if element_count(argument.type) is None:
            raise error_at(
                main, f"{parameter.label} is {argument.type}, but a constant is static", hint="give --shapes"
            )
        if is_used(argument):
            value = constant(bound[parameter].read(), argument.type, at=first)
            if op := defining_op(value):
                op.location = ir.Location.name(parameter.names[0]) if parameter.names else argument.location
            argument.replace_all_uses_with(value)
    dropped, numbers = {index_of[parameter] for parameter in bound}, argument_numbers(main)
    drop_arguments(main, dropped)
    store_argument_numbers(main, [number for index, number in enumerate(numbers) if index not in dropped])
