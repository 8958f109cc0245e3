"""What can be run: by StableHLO's interpreter, and as a bundle by itself."""

from collections.abc import Sequence

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo

from ..core.op_classes import COLLECTIVES, MARKERS, PER_DEVICE, TO_FULL, TO_SHARD
from ..ir import (
    devices_needed,
    entry_function,
    has_side_effects,
    signature_of,
    string_attribute,
    version_numbers,
    walk,
)
from ..ir.ops.devices import is_foreign_collective
from ..lowering import target_of

_SUPPORTED = """
    abs add after_all and atan2 bitcast_convert broadcast_in_dim case cbrt ceil clamp compare complex
    composite concatenate constant convert convolution cosine count_leading_zeros divide dot_general
    dynamic_broadcast_in_dim dynamic_conv dynamic_gather dynamic_iota dynamic_pad dynamic_reshape
    dynamic_slice dynamic_update_slice exponential exponential_minus_one floor gather get_dimension_size
    get_tuple_element if imag iota is_finite log log_plus_one logistic map maximum minimum multiply negate
    not optimization_barrier or pad popcnt power real reduce reduce_precision reduce_window remainder
    reshape return reverse round_nearest_afz round_nearest_even rsqrt scatter select select_and_scatter
    shift_left shift_right_arithmetic shift_right_logical sign sine slice sort sqrt subtract tan tanh
    transpose tuple while xor
"""
_LOWERED_FIRST = "broadcast create_token dot torch_index_select uniform_dequantize uniform_quantize"
_IN_PARALLEL_ONLY = "infeed outfeed partition_id recv replica_id send"
_ONLY_KEPT_IN_PLACE = (*MARKERS, "Sharding", "Pin", "Unpin", "CreateBuffer", TO_SHARD, TO_FULL)
_NEWER = "fft triangular_solve"
_NEWER_SINCE = (1, 25)
"""The oldest StableHLO version whose interpreter we saw run the ops in `_NEWER`."""


def unsupported_by_reference(ops: Sequence[ir.Operation]) -> ir.Operation | None:
    """The first of a lowered module's ops that would abort the interpreter."""
    names = f"{_SUPPORTED} {_LOWERED_FIRST}"
    if version_numbers(_stablehlo.get_current_version()) >= _NEWER_SINCE:
        names += f" {_NEWER}"
    known = {"builtin.module", "func.func", "func.call", "func.return", "interpreter.run_parallel"}
    if any(op.name == "interpreter.run_parallel" for op in ops):
        names += f" {_IN_PARALLEL_ONLY}"
        known |= COLLECTIVES
    known.update(f"stablehlo.{name}" for name in names.split())
    return next((op for op in ops if op.name not in known), None)


def acts_outside(op: ir.Operation) -> bool:
    """Whether an op has side effects, and does not only claim them so that it is kept in place."""
    return has_side_effects(op) and target_of(op) not in _ONLY_KEPT_IN_PLACE


def why_not_alone(module: ir.Module, *, on_each_device: bool = False) -> str:
    """Why a bundle cannot be run and judged by itself; empty if it can.

    `on_each_device` says that there are values for each of its devices.
    """
    ops = walk(module.operation)
    if effect := next(filter(acts_outside, ops), None):
        return f"it has side effects ('{string_attribute(effect, 'call_target_name') or effect.name}')"
    signature = signature_of(entry_function(module))
    if any("stablehlo.future" in str(type_) for type_ in (*signature.inputs, *signature.results)):
        return "it is only one half of an asynchronous op"
    ends = {TO_SHARD, TO_FULL}.intersection(map(target_of, ops))
    if len(ends) == 1:
        return "it is only one end of a manual region"
    if ends or any(op.name == "sdy.manual_computation" for op in ops):
        return ""
    if not on_each_device and any(op.name in PER_DEVICE for op in ops) and devices_needed(module) > 1:
        return f"it is one device's part of a computation on {devices_needed(module)} devices"
    if any(map(is_foreign_collective, ops)):
        return "it is one device's part of a computation on several devices"
    return ""
