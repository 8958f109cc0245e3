"""The classes of ops, by name. `ir` offers them too; here they can be had without loading the engine."""

__all__ = [
    "COLLECTIVES",
    "CONTRACTIONS",
    "CONTROL_FLOW",
    "ELEMENTWISE",
    "INDEXING",
    "PER_DEVICE",
    "PREPARING",
    "REARRANGING",
    "RESHAPING",
]


def _stablehlo_ops(names: str) -> frozenset[str]:
    return frozenset(f"stablehlo.{name}" for name in names.split())


RESHAPING = _stablehlo_ops("broadcast broadcast_in_dim reshape transpose")
"""The ops that give all the elements of their one operand, in another shape."""

REARRANGING = RESHAPING | _stablehlo_ops("concatenate reverse slice")
"""The ops that only pick and place elements, and whose operands are all data."""

PREPARING = REARRANGING | _stablehlo_ops("convert iota")
"""The ops that get a weight or a constant ready for its user, and compute nothing of their own."""

INDEXING = _stablehlo_ops("dynamic_broadcast_in_dim dynamic_reshape dynamic_slice gather pad")
"""The ops that pick and place the elements of their first operand, as their other operands say."""

ELEMENTWISE = _stablehlo_ops(
    "abs add and atan2 cbrt ceil clamp compare complex convert cosine count_leading_zeros divide"
    " exponential exponential_minus_one floor imag is_finite log log_plus_one logistic maximum minimum"
    " multiply negate not or popcnt power real reduce_precision remainder round_nearest_afz"
    " round_nearest_even rsqrt select shift_left shift_right_arithmetic shift_right_logical sign sine sqrt"
    " subtract tan tanh xor"
)
"""The ops that compute each element of the result from the operands' elements at the same position."""

CONTRACTIONS = _stablehlo_ops("convolution dot dot_general dynamic_conv")
"""The ops that sum products: dots and convolutions."""

CONTROL_FLOW = _stablehlo_ops("case if while")
"""The ops that branch or loop: `case`, `if` and `while`."""

COLLECTIVES = _stablehlo_ops(
    "all_gather all_reduce all_to_all collective_broadcast collective_permute collective_reduce"
    " reduce_scatter"
)
"""The ops that exchange data between devices."""

PER_DEVICE = COLLECTIVES | {"stablehlo.partition_id", "stablehlo.replica_id"}
"""The ops whose results depend on which device runs them."""

TO_SHARD, TO_FULL = "SPMDFullToShardShape", "SPMDShardToFullShape"
"""The custom calls that open and close one of GSPMD's manual regions."""
MARKERS = (
    "annotate_device_placement",
    "LayoutConstraint",
    "MoveToDevice",
    "MoveToHost",
    "mark_tensor",
    "tt.mark_argument",
    "AwsNeuronLNCShardingConstraint",
    "AwsNeuronTransferWithStaticRing",
    *(f"AwsNeuronModuleMarker{end}-{way}" for end in ("Start", "End") for way in ("Forward", "Backward")),
    "NeuronBoundaryMarker-Start",
    "NeuronBoundaryMarker-End",
)
"""The custom calls that only tell a compiler something. They may claim side effects, to be kept in place."""
QUANTIZING_CALLS = ("mhlo.uniform_quantize", "mhlo.uniform_dequantize")
"""The custom calls with which torch_xla quantizes and dequantizes."""
