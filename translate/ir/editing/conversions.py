"""Changes the element types of values."""

from collections.abc import Sequence

from jaxlib.mlir import ir

from ..walking import Value, defining_op
from .building import create


def with_element_type(type_: ir.Type, element: ir.Type) -> ir.Type:
    """The tensor type with the shape and bounds of `type_`, and elements of the type `element`."""
    if isinstance(type_, ir.UnrankedTensorType):
        return ir.UnrankedTensorType.get(element)
    tensor = ir.RankedTensorType(type_)
    return ir.RankedTensorType.get(tensor.shape, element, tensor.encoding)


def with_shape(type_: ir.Type, shape: Sequence[int]) -> ir.Type:
    """A tensor type with the same elements, in another shape."""
    return ir.RankedTensorType.get(list(shape), ir.ShapedType(type_).element_type)


def converted(value: Value, element: ir.Type, *, at: ir.Operation | ir.Block) -> Value:
    """Convert `value` to this element type with a new `stablehlo.convert`, unless it has that type."""
    type_ = with_element_type(value.type, element)
    return value if value.type == type_ else create("stablehlo.convert", [value], [type_], at=at).result


def retype(value: Value, element: ir.Type, *, at: ir.Operation) -> Value:
    """Give `value` another element type, and its users a conversion back, which is returned.

    `at` is the op that gives it; for a block's argument, the block's first op.
    """
    conversion = create("stablehlo.convert", [value], [value.type], at=at)
    if defining_op(value) is not None:
        conversion.move_after(at)
    value.replace_all_uses_except(conversion.result, conversion)
    value.set_type(with_element_type(value.type, element))
    return conversion.result
