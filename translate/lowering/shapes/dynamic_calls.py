"""The custom calls that JAX writes where StableHLO has no op for a shape that is not known yet."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from ...ir import (
    Builder,
    Value,
    called_computations,
    constant_value,
    create,
    dense_from_numpy,
    element_count,
    entries_of,
    replace_op,
    string_attribute,
    to_numpy,
    walk,
    with_shape,
)
from ..dialects.to_stablehlo import lower_dialects


def resolve_dynamic_calls(module: ir.Module) -> bool:
    """Replace the dynamic calls whose shapes and sizes are known by now. Returns whether there were any."""
    found = False
    for op in [op for op in walk(module.operation) if op.name == "stablehlo.custom_call"]:
        resolve = _RESOLVERS.get(string_attribute(op, "call_target_name"))
        if resolve is None or any(element_count(operand.type) is None for operand in op.operands):
            continue
        if values := resolve(op):
            # Users keep the types that they have. The next refinement tells them more.
            build, types = Builder(op), op.results.types
            replace_op(
                op,
                [build.op("convert", value, type_=type_) for value, type_ in zip(values, types, strict=True)],
            )
            found = True
    if found:
        lower_dialects(module)
    return found


def _reduce_window(op: ir.Operation) -> list[Value]:
    count = len(op.results)
    operands, parameters = list(op.operands)[: 2 * count], _known(list(op.operands)[2 * count :])
    if not parameters:
        return []
    window, strides, base_dilations, window_dilations, padding = parameters
    padded = _dilated(np.array(ir.ShapedType(operands[0].type).shape), base_dilations) + padding.sum(axis=1)
    shape = np.maximum((padded - _dilated(window, window_dilations)) // strides + 1, 0).tolist()
    (reducer,) = called_computations(op)
    padding_type = ir.RankedTensorType.get(list(padding.shape), ir.IntegerType.get_signless(64))
    return Builder(op).with_regions(
        "reduce_window",
        operands,
        [with_shape(type_, shape) for type_ in op.results.types],
        [
            (
                [start.type for start in operands[count:]] * 2,
                lambda inner, *given: inner.inline(reducer, *given),
            )
        ],
        window_dimensions=window.tolist(),
        window_strides=strides.tolist(),
        base_dilations=base_dilations.tolist(),
        window_dilations=window_dilations.tolist(),
        padding=dense_from_numpy(padding, padding_type),
    )


def _top_k(op: ir.Operation) -> list[Value]:
    operand, k = op.operands
    if not (known := _known([k])):
        return []
    shape = [*ir.ShapedType(operand.type).shape[:-1], int(known[0])]
    types = [with_shape(type_, shape) for type_ in op.results.types]
    return list(create("chlo.top_k", [operand], types, {"k": _integer(known[0])}, at=op).results)


def _approximate_top_k(op: ir.Operation) -> list[Value]:
    """Make a dynamic ApproxTopK static. Its operands are ApproxTopK's, then k, then its results' shapes."""
    count = 2 * len(op.results)
    if not (known := _known(list(op.operands)[count:])):
        return []
    k, *shapes = known
    types = list(op.results.types)
    if shapes:
        types = [with_shape(type_, shape.tolist()) for type_, shape in zip(types, shapes, strict=True)]
    attributes = {name: value for name, value in op.attributes.items() if name != "indices_of_shape_operands"}
    attributes["call_target_name"] = ir.StringAttr.get("ApproxTopK")
    config = {**entries_of(attributes["mhlo.backend_config"]), "top_k": _integer(k)}
    attributes["mhlo.backend_config"] = ir.DictAttr.get(config)
    return list(create(op.name, list(op.operands)[:count], types, attributes, at=op).results)


def _random_bits(op: ir.Operation) -> list[Value]:
    state, shape = op.operands
    if not (known := _known([shape])):
        return []
    types = [state.type, with_shape(op.results[1].type, known[0].tolist())]
    attributes = {"rng_algorithm": op.attributes["rng_algorithm"]}
    return list(create("stablehlo.rng_bit_generator", [state], types, attributes, at=op).results)


_RESOLVERS: dict[str, Callable[[ir.Operation], list[Value]]] = {
    "stablehlo.dynamic_approx_top_k": _approximate_top_k,
    "stablehlo.dynamic_reduce_window": _reduce_window,
    "stablehlo.dynamic_rng_bit_generator": _random_bits,
    "stablehlo.dynamic_top_k": _top_k,
}


def _known(values: list[Value]) -> list[NDArray[Any]]:
    """The values as arrays of integers; nothing unless all of them are constants."""
    found = [constant for value in values if (constant := constant_value(value)) is not None]
    return [to_numpy(constant).astype(np.int64) for constant in found] if len(found) == len(values) else []


def _dilated(sizes: NDArray[Any], dilations: NDArray[Any]) -> NDArray[Any]:
    return np.where(sizes == 0, 0, (sizes - 1) * dilations + 1)


def _integer(number: NDArray[Any]) -> ir.Attribute:
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), int(number))
