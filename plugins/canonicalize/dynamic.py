"""Patterns that turn a dynamic op whose shape operands are constant into its static form."""

from collections.abc import Mapping, Sequence

import numpy as np
from jaxlib.mlir import ir

from stablehlo_translate.ir import Value, attributes_of, dense_from_numpy, engine_diagnostics

from .match import Match
from .values import arrays, known_integers, static_shape, tensor_like, uncast

# The static op, the operands that it keeps, and the attributes that the other operands become.
_FORMS = {
    "stablehlo.dynamic_broadcast_in_dim": ("stablehlo.broadcast_in_dim", 1, ("shape",)),
    "stablehlo.dynamic_conv": ("stablehlo.convolution", 2, ("padding",)),
    "stablehlo.dynamic_gather": ("stablehlo.gather", 2, ("slice_sizes",)),
    "stablehlo.dynamic_iota": ("stablehlo.iota", 0, ("shape",)),
    "stablehlo.dynamic_pad": (
        "stablehlo.pad",
        2,
        ("edge_padding_low", "edge_padding_high", "interior_padding"),
    ),
    "stablehlo.dynamic_reshape": ("stablehlo.reshape", 1, ("shape",)),
    "stablehlo.real_dynamic_slice": ("stablehlo.slice", 1, ("start_indices", "limit_indices", "strides")),
}
_HINTS = ("known_expanding_dimensions", "known_nonexpanding_dimensions")


def make_static(match: Match) -> Value | None:
    op = match.op
    name, kept, settings = _FORMS[op.name]
    known = {}
    for setting, operand in zip(settings, match.operands[kept:], strict=True):
        numbers = known_integers(operand)
        # The specification makes a shape operand agree with a static result type.
        if numbers is None and setting == "shape":
            numbers = static_shape(op.result)
        if numbers is None or any(abs(number) >= 2**62 for number in numbers):
            return None
        known[setting] = numbers
    operands = [uncast(operand) for operand in match.operands[:kept]]
    if "shape" in known and any(static_shape(operand) is None for operand in operands):
        return None

    attributes = {key: value for key, value in attributes_of(op).items() if key not in _HINTS}
    shape = known.pop("shape", static_shape(op.result))
    if "padding" in known:
        pairs = np.array(known.pop("padding"), np.int64).reshape(-1, 2)
        attributes["padding"] = dense_from_numpy(
            pairs, ir.RankedTensorType.get(list(pairs.shape), ir.IntegerType.get_signless(64))
        )
        # A convolution's type cannot be inferred.
        if shape is None:
            return None
    if shape is not None and min(shape, default=0) < 0:
        return None
    return _checked(match, name, operands, shape, attributes | arrays(**known))


def constant_start(match: Match) -> Value | None:
    """Turn a `dynamic_slice` with a constant start into a `slice`, clamping the start so that it fits."""
    operand, *indices = match.operands
    whole, sizes = static_shape(operand), static_shape(match.op.result)
    if whole is None or sizes is None:
        return None
    starts, limits = [], []
    for index, extent, size in zip(indices, whole, sizes, strict=True):
        known = [0] if size == extent else known_integers(index)
        # The interpreter and XLA disagree on unsigned indices that look negative.
        if known is None or known[0] >= 2**63:
            return None
        starts.append(min(max(known[0], 0), extent - size))
        limits.append(starts[-1] + size)
    attributes = arrays(start_indices=starts, limit_indices=limits, strides=[1] * len(sizes))
    return match.replacement("stablehlo.slice", [operand], attributes)


def _checked(
    match: Match,
    name: str,
    operands: Sequence[Value],
    shape: Sequence[int] | None,
    attributes: Mapping[str, ir.Attribute],
) -> Value | None:
    """Make the static op, unless the constants are wrong for it: that fault at run time must stay one."""
    result, made = match.op.result, []
    try:
        with engine_diagnostics(result.context):
            types = None if shape is None else [tensor_like(result, shape)]
            made.append(match.create(name, operands, types, attributes))
            if made[0].result.type != result.type:
                # StableHLO's way to give a value a less specific type, which its users may rely on.
                made.append(match.create("stablehlo.convert", [made[0].result], [result.type]))
            for op in made:
                op.verify()
    except (ir.MLIRError, ValueError):
        for op in reversed(made):
            match.erase(op)
        return None
    return made[-1].result
