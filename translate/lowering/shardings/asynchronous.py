"""Makes asynchronous ops synchronous. Each does its work where it starts, which keeps their order."""

import json
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo

from ...ir import (
    Builder,
    called_computations,
    defining_op,
    dense_from_numpy,
    entries_of,
    error_at,
    is_used,
    replace_op,
    signature_of,
    string_attribute,
    walk,
)

_AXES = {
    "all-gather": {"all_gather_dim": "all_gather_dimension"},
    "all-reduce": {},
    "all-to-all": {name: name for name in ("split_dimension", "concat_dimension", "split_count")},
    "collective-permute": {},
    "reduce-scatter": {"scatter_dimension": "scatter_dimension"},
}
"""The collectives that JAX writes as custom calls NAME-start and NAME-done, with each attribute's key."""
_DEVICE_TO_DEVICE = 1


def make_synchronous(module: ir.Module) -> None:
    for op in [
        op for op in walk(module.operation) if op.name in ("stablehlo.async_done", "stablehlo.custom_call")
    ]:
        kind, _, half = string_attribute(op, "call_target_name").rpartition("-")
        if op.name == "stablehlo.async_done":
            _join(op)
        elif kind in _AXES and len(op.operands) == len(op.results) == 1:
            if half == "start":
                _as_collective(op, kind)
            elif half == "done" and op.operands[0].type == op.result.type:
                replace_op(op, [op.operands[0]])


def _join(done: ir.Operation) -> None:
    start = defining_op(done.operands[0])
    if start is not None and start.name == "stablehlo.async_start":
        replace_op(done, Builder(start).inline(start, *start.operands))
        if not is_used(start.result):
            start.erase()


def _as_collective(start: ir.Operation, kind: str) -> None:
    frontend = start.attributes.get("mhlo.frontend_attributes")
    try:
        text = ir.StringAttr(entries_of(frontend)["async_collective_config"]).value
        attributes = _attributes(json.loads(text), kind)
    except (KeyError, TypeError, ValueError):
        raise error_at(start, f"cannot read the async_collective_config of this '{kind}-start'") from None
    regions = [
        (signature_of(reducer).inputs, lambda inner, *values, reducer=reducer: inner.inline(reducer, *values))
        for reducer in called_computations(start)
    ]
    with start.location:
        results = Builder(start).with_regions(
            kind.replace("-", "_"), list(start.operands), [start.result.type], regions, **attributes
        )
    replace_op(start, results)


def _attributes(settings: dict[str, Any], kind: str) -> dict[str, Any]:
    attributes: dict[str, Any] = {name: int(settings[key]) for name, key in _AXES[kind].items()}
    is_permute = kind == "collective-permute"
    table = np.array(settings["permutation" if is_permute else "replica_groups"], np.int64, ndmin=2)
    type_ = ir.RankedTensorType.get(list(table.shape), ir.IntegerType.get_signless(64))
    attributes["source_target_pairs" if is_permute else "replica_groups"] = dense_from_numpy(table, type_)
    if "channel_id" in settings:
        attributes["channel_handle"] = _stablehlo.ChannelHandle.get(settings["channel_id"], _DEVICE_TO_DEVICE)
    if settings.get("use_global_device_ids"):
        attributes["use_global_device_ids"] = ir.UnitAttr.get()
    return attributes
