"""Makes a program for many devices into one for a single device, with the same results."""

from collections.abc import Iterable
from typing import Any, cast

from jaxlib.mlir import ir

from ...core.op_classes import PER_DEVICE, TO_FULL, TO_SHARD
from ...ir import (
    Value,
    body_of,
    create,
    devices_needed,
    entries_of,
    error_at,
    ops_in,
    replace_op,
    string_attribute,
    walk,
)
from ...ir.ops.devices import is_foreign_collective
from .asynchronous import make_synchronous

_RESHARDINGS = frozenset(
    f"sdy.{name}"
    for name in """
        all_gather all_reduce all_slice all_to_all collective_permute reduce_scatter replicated_to_unreduced
        reshard sharded_to_unreduced
    """.split()  # noqa: SIM905
)
"""The ops that only move a tensor's parts between devices. Taken as a whole, the tensor stays the same."""
_IDENTITIES = _RESHARDINGS | {
    f"sdy.{name}"
    for name in ("sharding_constraint", "propagation_barrier", "data_flow_edge", "func_data_flow_edge")
}
_HINT = "only the collectives inside a manual computation or region can be run on one device"


def is_sharded(ops: Iterable[ir.Operation]) -> bool:
    """Whether these ops include anything of Shardy's.

    Its attributes need a mesh op, so they are looked for only on custom calls, where they do not.
    """
    return any(
        name.startswith("sdy.") or (name == "stablehlo.custom_call" and "sdy.sharding_rule" in op.attributes)
        for op in ops
        for name in [op.name]
    )


def _has_manual_regions(ops: Iterable[ir.Operation]) -> bool:
    """Whether these ops include GSPMD's ways into or out of one device's part of the work."""
    calls = (op for op in ops if op.name == "stablehlo.custom_call")
    return any(string_attribute(op, "call_target_name") in (TO_SHARD, TO_FULL) for op in calls)


def drop_any_shardings(module: ir.Module) -> None:
    """For an engine that knows neither Shardy nor GSPMD's regions. Any other module stays as it is."""
    if is_sharded(ops := walk(module.operation)) or _has_manual_regions(ops):
        drop_shardings(module)


def drop_shardings(module: ir.Module) -> None:
    """Make a module a program for one device, with the same results. Each device's work is written out."""
    several = devices_needed(module) > 1
    make_synchronous(module)
    _inline_named_computations(module)
    if any(op.name == "sdy.manual_computation" for op in walk(module.operation)):
        from .manual import unroll_manual_computations

        unroll_manual_computations(module)
    if _has_manual_regions(walk(module.operation)):
        from .gspmd import unroll_manual_regions

        unroll_manual_regions(module)
    for op in walk(module.operation) if several else ():
        target = string_attribute(op, "call_target_name")
        if op.name in PER_DEVICE:
            message = f"cannot drop the shardings: '{op.name}' needs its devices"
            raise error_at(op, message, hint=_HINT)
        if is_foreign_collective(op):
            message = f"cannot drop the shardings: '{target or op.name}' talks between devices in its own way"
            raise error_at(op, message)
    drop_annotations(module)


def drop_annotations(module: ir.Module) -> None:
    """Remove what only says how values are spread over partitions."""
    for op in reversed(walk(module.operation)):
        if op.name in _IDENTITIES or string_attribute(op, "call_target_name") == "Sharding":
            replace_op(op, [op.operands[0]])
        elif op.name == "sdy.sharding_group":
            op.erase()
        elif op.name == "sdy.constant":
            _as_stablehlo_constant(op)
        elif op.name != "sdy.mesh":
            _strip(op)
    if all(op.name == "sdy.mesh" or not op.name.startswith("sdy.") for op in walk(module.operation)):
        for op in ops_in(module.body):
            if op.name == "sdy.mesh":
                op.erase()
    if "mhlo.num_partitions" in module.operation.attributes:
        one = ir.IntegerAttr.get(ir.IntegerType.get_signless(32), 1)
        module.operation.attributes["mhlo.num_partitions"] = one


def constrain_shardings(module: ir.Module) -> None:
    """Turn Shardy's own collectives into constraints. XLA makes such ops itself, and takes none as input."""
    ops = [op for op in walk(module.operation) if op.name in _RESHARDINGS]
    wanted = [op.attributes["sharding" if op.name == "sdy.reshard" else "out_sharding"] for op in ops]
    manual = (op for op in walk(module.operation) if op.name == "sdy.manual_computation")
    # A constraint cannot ask for partial sums, and XLA aborts on a partial maximum or minimum.
    if any("unreduced" in str(sharding) for sharding in wanted) or any(
        "unreduced=m" in str(op.attributes[side])
        for op in manual
        for side in ("in_shardings", "out_shardings")
    ):
        drop_shardings(module)
        return
    for op, sharding in zip(ops, wanted, strict=True):
        types, attributes = [op.result.type], {"sharding": sharding}
        replace_op(op, [create("sdy.sharding_constraint", [op.operands[0]], types, attributes, at=op).result])


def shardings_to_constraints(function: ir.Operation) -> None:
    """Repeat the shardings of a function's arguments and results as ops within it."""
    body = body_of(function)
    first, terminator = ops_in(body)[0], ops_in(body)[-1]
    for index, entry in enumerate(cast(Any, function.attributes.get("arg_attrs")) or ()):
        if op := _constraint(body.arguments[index], entry, first):
            body.arguments[index].replace_all_uses_except(op.result, op)
    for index, entry in enumerate(cast(Any, function.attributes.get("res_attrs")) or ()):
        if op := _constraint(terminator.operands[index], entry, terminator):
            terminator.operands[index] = op.result


def _constraint(value: Value, entry: ir.Attribute, at: ir.Operation) -> ir.Operation | None:
    own = entries_of(entry)
    if "sdy.sharding" in own and "unreduced" not in str(own["sdy.sharding"]):
        return create(
            "sdy.sharding_constraint", [value], [value.type], {"sharding": own["sdy.sharding"]}, at=at
        )
    if "devices=" in str(own.get("mhlo.sharding")):
        attributes = {
            "call_target_name": ir.StringAttr.get("Sharding"),
            "mhlo.sharding": own["mhlo.sharding"],
        }
        return create("stablehlo.custom_call", [value], [value.type], attributes, at=at)
    return None


def _inline_named_computations(module: ir.Module) -> None:
    for op in [op for op in walk(module.operation) if op.name == "sdy.named_computation"][::-1]:
        *inner, terminator = ops_in(body_of(op))
        for argument, operand in zip(body_of(op).arguments, op.operands, strict=True):
            argument.replace_all_uses_with(operand)
        for moved in inner:
            moved.move_before(op)
        replace_op(op, list(terminator.operands))


def _as_stablehlo_constant(op: ir.Operation) -> None:
    plain = create("stablehlo.constant", (), [op.result.type], {"value": op.attributes["value"]}, at=op)
    replace_op(op, [plain.result])


def _is_sharding(name: str) -> bool:
    return name.startswith("sdy.") or name == "mhlo.sharding"


def _strip(op: ir.Operation) -> None:
    for name, attribute in op.attributes.items():
        if _is_sharding(name):
            del op.attributes[name]
        elif name in ("arg_attrs", "res_attrs"):
            kept = (
                {key: own for key, own in entries_of(entry).items() if not _is_sharding(key)}
                for entry in ir.ArrayAttr(attribute)
            )
            op.attributes[name] = ir.ArrayAttr.get([ir.DictAttr.get(entry) for entry in kept])
