"""Rewrites that bring a module towards plain StableHLO, in place. Importing this loads the engine."""

from typing import TYPE_CHECKING

from ..compat import older_names
from .artifacts.serializer import serialize, serialize_in_blocks
from .artifacts.targets import requirement_of
from .custom_calls.meanings import SAY_WHAT_IT_MEANS, lower_custom_calls, meaning_of, target_of
from .dialects.to_stablehlo import lower_dialects, lower_quantized, lower_to_stablehlo, refuse_leftovers
from .inliner import inline_calls, inline_composites
from .preparation import prepare
from .runnable import make_runnable
from .shapes.refinement import apply_shapes, is_static, make_static, require_static
from .shapes.scalars import give_tensor_signature
from .shardings.annotations import constrain_shardings, drop_shardings, is_sharded
from .shardings.encoding import decode_shardy, has_encoded_shardy
from .shardings.replicas import partitions_to_replicas
from .types.accumulators import widen_accumulators
from .types.wide_floats import widen_floats
from .weights.checkpoint import checkpoint_of, parameters_of
from .weights.resources import (
    constants_to_arguments,
    inline_blobs,
    is_within_reach,
    missing_weights,
    require_weights,
    resources_in,
)

__all__ = [
    "SAY_WHAT_IT_MEANS",
    "apply_shapes",
    "checkpoint_of",
    "constants_to_arguments",
    "constrain_shardings",
    "decode_shardy",
    "drop_shardings",
    "give_tensor_signature",
    "has_encoded_shardy",
    "inline_blobs",
    "inline_calls",
    "inline_composites",
    "is_sharded",
    "is_static",
    "is_within_reach",
    "lower_custom_calls",
    "lower_dialects",
    "lower_quantized",
    "lower_to_stablehlo",
    "make_runnable",
    "make_static",
    "meaning_of",
    "missing_weights",
    "parameters_of",
    "partitions_to_replicas",
    "prepare",
    "refuse_leftovers",
    "require_static",
    "require_weights",
    "requirement_of",
    "resources_in",
    "serialize",
    "serialize_in_blocks",
    "target_of",
    "widen_accumulators",
    "widen_floats",
]

if not TYPE_CHECKING:
    _older, __getattr__ = older_names(__name__)
    __all__ += _older
