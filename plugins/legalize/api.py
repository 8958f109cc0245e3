"""The steps of `--legalize`, for other plugins. Each changes its module in place."""

from .inlining import inline_calls
from .lowering import (
    lower_dialects,
    lower_quantized,
    lower_to_stablehlo,
    refuse_leftovers,
)
from .shapes import apply_shapes, is_static, make_static
from .shardings import drop_shardings, is_sharded
from .weights import inline_blobs, missing_weights, require_weights, resources_in

__all__ = [
    "apply_shapes",
    "drop_shardings",
    "inline_blobs",
    "inline_calls",
    "is_sharded",
    "is_static",
    "lower_dialects",
    "lower_quantized",
    "lower_to_stablehlo",
    "make_static",
    "missing_weights",
    "refuse_leftovers",
    "require_weights",
    "resources_in",
]
