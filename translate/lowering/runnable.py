"""What every built-in backend does to a program first. None of it changes a result."""

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo

from ..ir import Builder, element_count, replace_op, walk
from .dialects.foreign import drop_attributes, drop_markers, is_of_unknown_dialect
from .shardings.asynchronous import make_synchronous
from .shardings.encoding import decode_shardy


def make_runnable(module: ir.Module) -> None:
    """Remove or rewrite what engines refuse: foreign attributes, markers, async ops, `torch_index_select`."""
    if module.context.allow_unregistered_dialects:
        drop_markers(module)
        drop_attributes(module, is_of_unknown_dialect)
    decode_shardy(module)
    make_synchronous(module)
    for op in [op for op in walk(module.operation) if op.name == "stablehlo.torch_index_select"]:
        lower_index_select(op)
    # XLA refuses a custom call of no API version without saying which call it is.
    for op in [op for op in walk(module.operation) if op.name == "stablehlo.custom_call"]:
        if isinstance(version := op.attributes.get("api_version"), ir.IntegerAttr) and version.value == 0:
            del op.attributes["api_version"]


def lower_index_select(op: ir.Operation) -> None:
    """Replace a `torch_index_select` of static shape with a gather.

    The result has the operand's axes, with those of the index, after its batch axes, in place of `dim`.
    """
    operand, index = op.operands
    if element_count(operand.type) is None or element_count(index.type) is None:
        return
    shape, index_rank = ir.ShapedType(operand.type).shape, ir.ShapedType(index.type).rank
    axis, batches = (ir.IntegerAttr(op.attributes[name]).value for name in ("dim", "batch_dims"))
    axis, batches = axis % len(shape), batches + index_rank if batches < 0 else batches
    batch_axes, picked = list(range(batches)), index_rank - batches
    axes = _stablehlo.GatherDimensionNumbers.get(
        offset_dims=[*range(batches, axis), *range(axis + picked, len(shape) - 1 + picked)],
        collapsed_slice_dims=[axis],
        operand_batching_dims=batch_axes,
        start_indices_batching_dims=batch_axes,
        start_index_map=[axis],
        index_vector_dim=index_rank,
    )
    sizes = [min(size, 1) if own in (*batch_axes, axis) else size for own, size in enumerate(shape)]
    gathered = Builder(op).op(
        "gather", operand, index, type_=op.result.type, dimension_numbers=axes, slice_sizes=sizes
    )
    replace_op(op, [gathered])
