"""Applies the flags that many translations share, in one order."""

from ..core.call import Call
from ..core.shared_options import EntryOptions, ForeignOptions, ShapeOptions, ShardingOptions, WeightOptions
from ..core.source import Program
from ..ir import argument_names, entry_function, store_argument_names
from ..tensors.names import listed
from .custom_calls.given import replace_with_functions, replace_with_values
from .custom_calls.meanings import calls_left, lower_custom_calls
from .dialects.foreign import drop_attributes, drop_markers, unfit_for_artifacts
from .dialects.to_stablehlo import lower_to_stablehlo
from .shapes.refinement import apply_shapes, require_static
from .shardings.annotations import drop_shardings
from .shardings.encoding import decode_shardy
from .weights.resources import (
    fill_missing_weights,
    make_weights_arguments,
    note_unbound_weights,
    require_weights,
)


def prepare(
    call: Call,
    program: Program,
    *,
    needs_weights: bool = False,
    lazily: bool = False,
    is_stored: bool = False,
) -> None:
    """Carry out the flags that ready a program, such as `--weights`, `--shapes` and `--drop-shardings`.

    Twice is the same as once. Weights that stay missing are an error only with `needs_weights`. List
    `PREPARE_OPTIONS` among your translation's options. If it has `lazy_weights`, pass `lazily`, and the
    checkpoint's tensors stay in their file. Pass `is_stored` if it writes the program for others to run.
    """
    module, entry, added = program.module, call.options(EntryOptions).entry, 0
    foreign = call.options(ForeignOptions)
    if foreign.drop_foreign and (
        dropped := [*drop_markers(module), *drop_attributes(module, unfit_for_artifacts())]
    ):
        call.report(f"--drop-foreign removed {listed(dropped)}")
    fill_missing_weights(call, program, entry, lazily=lazily)
    if is_stored:
        note_unbound_weights(call, program)
    if call.options(WeightOptions).missing_weights == "arguments":
        added = make_weights_arguments(call, module, entry)
    elif needs_weights:
        require_weights(call, program, entry)
    added += replace_with_values(call, module, entry)
    if call.options(WeightOptions).keep_argument_names:
        main = entry_function(module, entry)
        store_argument_names(main, {index: name for index, name in enumerate(argument_names(main)) if name})
    apply_shapes(module, call.options(ShapeOptions).shapes, entry, added_arguments=added)
    replace_with_functions(call, module)
    if call.options(ShardingOptions).drop_shardings:
        decode_shardy(module)
        drop_shardings(module)
    if foreign.lower_custom_calls:
        lower_to_stablehlo(module)
        lower_custom_calls(module, call.registry.custom_calls)
        for warning in calls_left(module):
            call.report(warning)
    if is_stored and call.options(ShapeOptions).shapes:
        require_static(module, allow_bounds=True)
