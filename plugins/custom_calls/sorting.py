"""TopK, ApproxTopK and CUB's sort.

The exact answer is one that ApproxTopK may give, and what XLA gives on a CPU.
"""

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo

from stablehlo_translate.ir import (
    Builder,
    Value,
    call_attributes,
    called_computations,
    create,
    result_tensors,
    shape_of,
    with_shape,
)
from stablehlo_translate.ir.editing.builder import Body
from stablehlo_translate.ir.ops.calls import call_settings

from .gpu import with_workspace


def top_k(call: ir.Operation) -> list[Value] | None:
    """The largest elements along the last axis and their indices; or the first, by the call's comparator."""
    types = result_tensors(call)
    if len(call.operands) != 1 or len(types) != 2:
        return None
    build, (operand,) = Builder(call), call.operands
    axis, comparators = len(shape_of(operand.type)) - 1, called_computations(call)
    if not comparators:
        k = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), types[0].shape[-1])
        return list(create("chlo.top_k", [operand], types, {"k": k}, at=call).results)
    positions = ir.RankedTensorType.get(ir.ShapedType(operand.type).shape, types[1].element_type)
    return _first(call, [operand, build.op("iota", type_=positions, iota_dimension=axis)], axis)


def approximate_top_k(call: ir.Operation) -> list[Value] | None:
    """Lower ApproxTopK, whose operands are the tensors to sort, and then a starting value for each."""
    config = call_attributes(call)
    count = len(result_tensors(call))
    if "reduction_dim" not in config or len(call.operands) != 2 * count or not called_computations(call):
        return None
    return _first(call, list(call.operands)[:count], ir.IntegerAttr(config["reduction_dim"]).value)


def radix_sort(call: ir.Operation) -> list[Value] | None:
    """Lower CUB's stable sort of each row of keys, and perhaps of values with them.

    It orders floats by their bits, except that the two zeros are equal.
    """
    if len(call.operands) not in (1, 2) or not shape_of(call.operands[0].type):
        return None
    operands, settings = list(call.operands), call_settings(call)
    direction = "GT" if settings.get("descending") else "LT"

    def precedes(inner: Builder, *pairs: Value) -> list[Value]:
        if not isinstance(ir.ShapedType(pairs[0].type).element_type, ir.FloatType):
            return [inner.compare(pairs[0], direction, pairs[1])]
        total = inner.op(
            "compare",
            *pairs[:2],
            comparison_direction=_stablehlo.ComparisonDirectionAttr.get(direction),
            compare_type=_stablehlo.ComparisonTypeAttr.get("TOTALORDER"),
        )
        return [inner.op("and", total, inner.compare(pairs[0], "NE", pairs[1]))]

    axis = len(shape_of(operands[0].type)) - 1
    return with_workspace(call, stable_sort(Builder(call), operands, axis, precedes))


def _first(call: ir.Operation, operands: list[Value], axis: int) -> list[Value]:
    """Sorts by the call's comparator, and keeps as many as its results hold."""
    build, (comparator, *_) = Builder(call), called_computations(call)
    ordered = stable_sort(build, operands, axis, lambda inner, *pairs: inner.inline(comparator, *pairs))
    kept = result_tensors(call)[0].shape[axis]
    return [build.slice(value, axis, 0, kept) for value in ordered]


def stable_sort(build: Builder, operands: list[Value], axis: int, precedes: Body) -> list[Value]:
    scalars = [with_shape(value.type, []) for value in operands for _ in "ab"]
    types = [value.type for value in operands]
    return build.with_regions("sort", operands, types, [(scalars, precedes)], dimension=axis, is_stable=True)
