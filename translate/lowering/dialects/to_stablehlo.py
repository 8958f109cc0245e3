"""Lowers other dialects to StableHLO, and reports what is left."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress

from jaxlib.mlir import ir

from ...core.diagnostics import TranslateError
from ...ir import (
    body_of,
    defining_op,
    diagnostic_at,
    is_used,
    load_weights,
    ops_in,
    replace_op,
    run_passes,
    string_attribute,
    walk,
)
from ..shapes.scalars import CAST, lower_scalar_ops
from ..types.quantized import expand_quantized_ops
from ..weights.resources import inline_blobs
from .mhlo import lower_mhlo, lower_mhlo_custom_calls

_PLAIN = ("stablehlo", "func")


def lower_to_stablehlo(module: ir.Module, *, keep_chlo: bool = False) -> None:
    """Lower a module as `--legalize` does without further flags. What cannot be lowered is left as it is."""
    load_weights(module)
    ops = walk(module.operation)
    inline_blobs(ops)
    if lower_mhlo_custom_calls(ops) or not {op.name.partition(".")[0] for op in ops} <= {*_PLAIN, "builtin"}:
        lower_dialects(module, keep_chlo=keep_chlo)


def lower_dialects(module: ir.Module, *, keep_chlo: bool = False) -> None:
    """Lower MHLO, CHLO, arith, tensor and shape ops. Custom calls stay."""
    if "mhlo" in _dialects(module):
        _attempt(module, "hlo-legalize-to-stablehlo{allow-xla-features=true}")
        lower_mhlo(module)
    if "chlo" in _dialects(module) and not keep_chlo:
        _attempt(module, "func.func(chlo-legalize-to-stablehlo)")
    if any(
        op.name == CAST or op.name.startswith(("arith.", "tensor.", "shape."))
        for op in walk(module.operation)
    ):
        _drop_constraints(module)
        lower_scalar_ops(module)
        if "shape" in _dialects(module):
            _attempt(module, "func.func(shape-legalize-to-stablehlo)")
        _remove_casts(module)


def lower_quantized(module: ir.Module) -> bool:
    """Turn quantized values into the integers that store them. Returns whether there were any."""
    if found := expand_quantized_ops(module):
        lower_dialects(module)
    return found


def refuse_leftovers(
    module: ir.Module, *, also_allowed: Collection[str] = (), custom_calls: bool = False, hint: str = ""
) -> None:
    """Raise an error if ops of other dialects remain, listing them by name, count and first location."""
    counts: Counter[str] = Counter()
    first: dict[str, ir.Operation] = {}
    for op in walk(module.operation):
        name = op.name
        if custom_calls and (target := string_attribute(op, "call_target_name")).startswith("mhlo."):
            name = f"custom_call @{target}"
        elif name == "builtin.module" or name.partition(".")[0] in (*_PLAIN, *also_allowed):
            continue
        counts[name] += 1
        first.setdefault(name, op)
    # Casts only stand beside the ops that are the real trouble.
    names = [name for name in counts if name != CAST] or list(counts)
    if names:
        raise TranslateError(
            *(
                diagnostic_at(
                    first[name],
                    f"cannot lower '{name}' to StableHLO ({counts[name]} in all; this is the first)",
                    hint=hint if name == names[-1] else "",
                )
                for name in names
            )
        )


def _dialects(module: ir.Module) -> set[str]:
    return {op.name.partition(".")[0] for op in walk(module.operation)}


def _attempt(module: ir.Module, conversion: str) -> None:
    """Try a conversion. One that fails is rolled back, and `refuse_leftovers` explains it better."""
    with suppress(TranslateError):
        run_passes(module, conversion)


def _drop_constraints(module: ir.Module) -> None:
    """Remove shape witnesses, which StableHLO lacks.

    Wrong shapes still fail to verify once they are known.
    """
    for op in reversed(walk(module.operation)):
        if op.name == "shape.assuming":
            *inner, terminator = ops_in(body_of(op))
            for nested in inner:
                nested.move_before(op)
            replace_op(op, list(terminator.operands))
    for op in reversed(walk(module.operation)):
        if op.name.startswith("shape.") and not any(map(is_used, op.results)):
            op.erase()


def _remove_casts(module: ir.Module) -> None:
    casts = [op for op in walk(module.operation) if op.name == CAST and len(op.operands) == 1]
    for cast in casts:
        origin = cast.operands[0]
        while origin.type != cast.result.type and (earlier := defining_op(origin)) and earlier.name == CAST:
            origin = earlier.operands[0]
        if origin.type == cast.result.type:
            cast.result.replace_all_uses_with(origin)
        elif isinstance(origin.type, ir.RankedTensorType) and str(cast.result.type).endswith("xindex>"):
            # StableHLO's shape operands take integers as well as indices.
            for use in list(cast.result.uses):
                if use.owner.operation.name.startswith("stablehlo."):
                    use.owner.operands[use.operand_number] = origin
    for cast in reversed(casts):
        if not is_used(cast.result):
            cast.erase()
