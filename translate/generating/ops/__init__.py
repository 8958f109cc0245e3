"""The valid forms of each op of the spec, a file for each family."""

from . import (  # noqa: F401
    collectives,
    contractions,
    control_flow,
    elementwise,
    indexing,
    linear_algebra,
    movement,
    reductions,
)

LEFT_OUT = {
    "the spec leaves their results to each backend": "custom_call rng rng_bit_generator",
    "they talk to a host program, which a case does not have": "infeed outfeed recv send",
    "they are in the dialect, but not in the spec": """broadcast create_token cross-replica-sum dot einsum
        real_dynamic_slice set_dimension_size torch_index_select unary_einsum""",
    "it only ends the regions of other ops": "return",
}
"""The ops of the dialect that have no form, by the reason."""
