"""What rules ask about types, values and attributes."""

from collections.abc import Iterable, Sequence

from jaxlib.mlir import ir

from stablehlo_translate.ir import (
    Value,
    attributes_of,
    constant_value,
    defining_op,
    dense_from_numpy,
    element_type_name,
    to_numpy,
)

from .rules import Kind

_PINS = ("sdy.sharding", "mhlo.sharding", "mhlo.frontend_attributes")


def is_pinned(op: ir.Operation) -> bool:
    """Whether an op carries instructions for the compiler, which a rewrite would lose."""
    attributes = op.attributes
    return len(attributes) > 0 and any(name in attributes for name in _PINS)


def producer(value: Value, *names: str) -> ir.Operation | None:
    """The op that gives `value`, if it has one of these names and may be merged into its user."""
    op = defining_op(value)
    return op if op is not None and op.name in names and not is_pinned(op) else None


def kind_of(type_: ir.Type) -> Kind | None:
    element = type_.element_type if isinstance(type_, ir.ShapedType) else type_
    if isinstance(element, ir.FloatType):
        return "float"
    if isinstance(element, ir.IntegerType):
        return "bool" if element.width == 1 else "integer"
    if isinstance(element, ir.ComplexType):
        return "complex"
    return "quantized" if element_type_name(type_).startswith("!quant.") else None


def element_of(value: Value) -> ir.Type:
    return ir.ShapedType(value.type).element_type


def static_shape(value: Value) -> list[int] | None:
    """The shape of a tensor that has no dynamic size and no encoding."""
    type_ = value.type
    if isinstance(type_, ir.RankedTensorType) and type_.has_static_shape and type_.encoding is None:
        return type_.shape
    return None


def uncast(value: Value) -> Value:
    """The static tensor behind `value`, if that is only a convert which hides its sizes."""
    cast = producer(value, "stablehlo.convert")
    if cast is None or static_shape(cast.operands[0]) is None:
        return value
    return cast.operands[0] if element_of(cast.operands[0]) == element_of(value) else value


def tensor_like(value: Value, shape: Sequence[int]) -> ir.Type:
    return ir.RankedTensorType.get(list(shape), element_of(value))


def integer_range(type_: ir.IntegerType) -> tuple[int, int]:
    """An integer type's least and greatest value. StableHLO takes signless integers, except i1, as signed."""
    if type_.is_unsigned or type_.width == 1:
        return 0, (1 << type_.width) - 1
    return -(1 << type_.width - 1), (1 << type_.width - 1) - 1


def splat_number(attribute: ir.DenseElementsAttr | None) -> int | float | None:
    """The one value of a splat of booleans, integers or floats."""
    if attribute is None or not attribute.is_splat:
        return None
    scalar = attribute.get_splat_value()
    return scalar.value if isinstance(scalar, ir.BoolAttr | ir.IntegerAttr | ir.FloatAttr) else None


def resized_splat(splat: ir.DenseElementsAttr, type_: ir.Type) -> ir.DenseElementsAttr:
    if kind_of(type_) == "complex":
        return dense_from_numpy(to_numpy(splat).flat[:1], type_)
    return ir.DenseElementsAttr.get_splat(type_, splat.get_splat_value())


def filled(value: Value, number: int) -> ir.DenseElementsAttr | None:
    """A splat that can stand for `value`, a tensor of booleans, integers or floats."""
    if static_shape(value) is None:
        return None
    element = element_of(value)
    if isinstance(element, ir.FloatType):
        scalar = ir.FloatAttr.get(element, number)
        # f8E8M0FNU has no zero.
        return ir.DenseElementsAttr.get_splat(value.type, scalar) if scalar.value == number else None
    return ir.DenseElementsAttr.get_splat(value.type, ir.IntegerAttr.get(element, number))


def known_integers(value: Value) -> list[int] | None:
    """The elements of a constant shape or index, which may be concatenated from splats."""
    joined = producer(value, "stablehlo.concatenate")
    numbers: list[int] = []
    for part in joined.operands if joined and integer(joined, "dimension") == 0 else [value]:
        shape = producer(part, "shape.const_shape")
        attribute = shape.attributes["shape"] if shape else constant_value(part)
        if attribute is None:
            return None
        numbers += map(int, to_numpy(attribute).flat)
    return numbers


def integers(op: ir.Operation, name: str) -> list[int]:
    return list(ir.DenseI64ArrayAttr(op.attributes[name]))


def integer(op: ir.Operation, name: str) -> int:
    return ir.IntegerAttr(op.attributes[name]).value


def arrays(**lists: Iterable[int]) -> dict[str, ir.Attribute]:
    return {name: ir.DenseI64ArrayAttr.get(list(numbers)) for name, numbers in lists.items()}


def settings_of(op: ir.Operation) -> object:
    """Something hashable that is equal for two ops of one name and type if their attributes are."""
    return tuple(attributes_of(op).items())
