"""Calls that only tell a compiler something, and compute nothing."""

from jaxlib.mlir import ir

from stablehlo_translate.ir import Builder, Value, flatten_type, result_tensors, string_attribute


def identity(call: ir.Operation) -> list[Value] | None:
    given = [leaf for operand in call.operands for leaf in flatten_type(operand.type)]
    wanted = [leaf for type_ in call.results.types for leaf in flatten_type(type_)]
    return list(call.operands) if given == wanted else None


def sharding(call: ir.Operation) -> list[Value] | None:
    """Drop a `Sharding` call, unless it spreads a value over devices: that is for `--drop-shardings`."""
    spread = string_attribute(call, "mhlo.sharding")
    is_shardy = "xla.sdy." in str(call.attributes.get("mhlo.frontend_attributes"))
    return None if is_shardy or "devices=" in spread or "manual" in spread else identity(call)


def zeros(call: ir.Operation) -> list[Value] | None:
    """For fresh memory, whose content is not defined."""
    return None if len(call.operands) else [Builder(call).full(0, type_) for type_ in result_tensors(call)]
