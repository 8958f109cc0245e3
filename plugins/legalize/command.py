"""The `--legalize` translation."""

from stablehlo_translate import ProgramCall

from . import LegalizeOptions, ShapeOptions, ShardingOptions, WeightOptions
from .inlining import inline_calls
from .lowering import lower_quantized, lower_to_stablehlo, refuse_leftovers
from .shapes import apply_shapes
from .shardings import drop_shardings
from .weights import require_weights


def run(call: ProgramCall) -> None:
    module, options = call.program.module, call.options(LegalizeOptions)
    # Unless asked, missing weights stay missing: the program can still be split or drawn.
    if call.options(WeightOptions).missing_weights == "arguments":
        require_weights(call, call.program)
    lower_to_stablehlo(module)
    apply_shapes(module, call.options(ShapeOptions).shapes)
    if call.options(ShardingOptions).drop_shardings:
        drop_shardings(module)
    if options.lower_quantized:
        lower_quantized(module)
    if options.inline:
        inline_calls(module)
    refuse_leftovers(module, also_allowed=("sdy",), custom_calls=True)
