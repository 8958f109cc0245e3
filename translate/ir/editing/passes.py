"""Runs the engine's passes, and lists their names."""

import itertools
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from jaxlib.mlir import ir, passmanager
from jaxlib.mlir._mlir_libs import _mlirHlo, _stablehlo

from ..errors import engine_diagnostics, engine_error
from ..ops.effects import has_identity
from ..walking import CONSTANTS, walk

# Of the ops that can have an identity, those that the engine takes for pure. Asking all would be slow.
_MERGEABLE = CONSTANTS | {
    f"{dialect}.{name}" for dialect in ("stablehlo", "mhlo") for name in ("composite", "custom_call")
}
_MARK = "stablehlo_translate.distinct"
_numbers = itertools.count()


def run_passes(module: ir.Module, *passes: str) -> None:
    """Run passes on a module, in place. Nest one that works on functions: `func.func(cse)`.

    No pass merges two ops for which `has_identity` holds.
    """
    register_passes()
    manager = passmanager.PassManager.parse(f"builtin.module({','.join(passes)})", module.context)
    keeps_locations = not any("strip-debuginfo" in name for name in passes)
    try:
        with _kept_apart(module, keeps_locations), engine_diagnostics(module.context):
            manager.run(module.operation)
    except ir.MLIRError as error:
        raise engine_error(error) from None


class _Weight(NamedTuple):
    position: int
    value: ir.Attribute
    location: ir.Location


@contextmanager
def _kept_apart(module: ir.Module, keeps_locations: bool) -> Iterator[None]:
    """Make each op that has an identity look different from all others, for a while."""
    distinct = [op for op in walk(module.operation) if op.name in _MERGEABLE and has_identity(op)]
    weights: dict[ir.Attribute, _Weight] = {}
    for op in distinct:
        name = f"elided{next(_numbers)}"
        if op.name in CONSTANTS:
            # Passes pool constants by their value alone, and would not see a mark.
            value = op.attributes["value"]
            stand_in = ir.Attribute.parse(f"dense_resource<{name}> : {value.type}", module.context)
            weights[stand_in] = _Weight(len(weights), value, op.location)
            op.attributes["value"] = stand_in
        else:
            op.attributes[_MARK] = ir.StringAttr.get(name, module.context)
    try:
        yield
    finally:
        if distinct:
            _restore(module, weights, keeps_locations)


def _restore(module: ir.Module, weights: dict[ir.Attribute, _Weight], keeps_locations: bool) -> None:
    """Undo `_kept_apart`. Elided weights get back their locations and order, which alone tell them apart."""
    by_block: dict[ir.Block, list[tuple[int, ir.Operation]]] = {}
    for op in walk(module.operation):
        if _MARK in op.attributes:
            del op.attributes[_MARK]
        if "value" in op.attributes and (weight := weights.get(op.attributes["value"])):
            op.attributes["value"] = weight.value
            if isinstance(op.location, ir.UnknownLoc) and keeps_locations:
                op.location = weight.location
            by_block.setdefault(op.block, []).append((weight.position, op))
    for found in by_block.values():
        if any(later[0] < earlier[0] for earlier, later in itertools.pairwise(found)):
            ordered = [op for _, op in sorted(found, key=lambda pair: pair[0])]
            if ordered[0] is not found[0][1]:
                ordered[0].move_before(found[0][1])
            for earlier_op, op in itertools.pairwise(ordered):
                op.move_after(earlier_op)


@cache
def register_passes() -> None:
    _stablehlo.register_stablehlo_passes()
    _mlirHlo.register_mhlo_passes()


_CANDIDATES = {
    "": """
        bubble-down-memory-space-casts canonicalize composite-fixed-point-pass control-flow-sink cse
        expand-hlo-tuples generate-runtime-verification hlo-legalize-to-stablehlo inline
        loop-invariant-code-motion loop-invariant-subset-hoisting mem2reg print-ir print-op-stats
        remove-dead-values sccp shape-legalize-to-stablehlo snapshot-op-locations sroa strip-debuginfo
        symbol-dce symbol-privatize topological-sort trivial-dce view-op-graph xla-prepare-for-export
        xla-sdy-round-trip-import-shardy-attrs
    """,
    "chlo-": "legalize-to-high-level-mhlo legalize-to-hlo legalize-to-stablehlo",
    "mhlo-": """
        collapse-elementwise-map flatten-tuple legalize-dot-to-dot-general legalize-einsum-to-dot-general
        legalize-torch-index-select-to-gather legalize-trigonometric-to-approximation
        sink-constants-to-control-flow test-infer-shaped-type-methods test-materialize-broadcasts
        test-unfuse-batch-norm
    """,
    "sdy-": """
        add-data-flow-edges add-func-data-flow-edges aggressive-propagate apply-sharding-constraints
        basic-propagate close-shardings constant-or-scalar-merger constant-or-scalar-splitter
        convert-global-to-local drop-sharding-and-mesh drop-sharding-rules explicit-gather-scatter-batching
        export-named-computations export-pipeline flatten-call-graph import-func-calls import-pipeline
        inline-meshes insert-explicit-reshards insert-func-call-reshards lift-inlined-meshes
        manual-axes-cleanup op-priority-propagate optimize-collectives pad-for-divisibility
        per-instruction-partitioning populate-op-sharding-rules pre-order-funcs
        propagate-sharding-from-func-to-call propagate-to-func-results propagation-pipeline
        remove-all-gather-reduce-scatter-for-cmv1 remove-propagation-barriers remove-propagation-debug-info
        remove-sharding-groups remove-size-one-axes remove-sub-axes-in-input-output-shardings
        reshard-to-collectives resolve-permutation-factors resolve-single-device-sharding
        sharding-constraint-to-reshard sharding-group-import sink-data-flow-edges sink-func-data-flow-edges
        unflatten-call-graph update-non-divisible-input-output-shardings user-priority-propagate
        verify-single-mesh-consistency verify-unreduced-axes
    """,
    "stablehlo-": """
        canonicalize-dynamism check-shape-assertions compatibility-expander complex-math-expander
        convert-to-signless legalize-composite-to-call legalize-deprecated-ops legalize-qdq-to-quantized-op
        legalize-quant-to-math legalize-quantized-op-to-qdq legalize-to-hlo legalize-to-linalg
        legalize-to-vhlo refine-arguments refine-shapes wrap-in-composite
    """,
    "vhlo-": "legalize-to-stablehlo to-version",
}

PIPELINES = {"chlo-pre-serialization-pipeline": ("chlo-legalize-to-stablehlo", "shape-legalize-to-stablehlo")}
"""The pipelines of `stablehlo-opt` that the engine does not register, each with its passes."""


def pass_names(context: ir.Context) -> list[str]:
    """The passes that this jaxlib has. MLIR's own are there once the context has its `func` dialect."""
    names = (prefix + name for prefix, rest in _CANDIDATES.items() for name in rest.split())
    return sorted([*(name for name in names if is_pass(name, context)), *PIPELINES])


def is_pass(name: str, context: ir.Context) -> bool:
    """Whether the engine knows a pass or a pipeline of this name."""
    register_passes()
    try:
        passmanager.PassManager.parse(f"any({name})", context)
    except ValueError:
        return False
    return True


def convert_to_stablehlo(module: ir.Module, dialects: Collection[str]) -> None:
    """Turn what was stored as VHLO or MHLO into StableHLO. `dialects` are those that the module has."""
    if "vhlo" in dialects:
        current = _stablehlo.get_current_version()
        run_passes(module, f"vhlo-to-version{{target={current}}}", "vhlo-legalize-to-stablehlo")
    if "mhlo" in dialects:
        run_passes(module, "hlo-legalize-to-stablehlo{allow-xla-features=true}")
