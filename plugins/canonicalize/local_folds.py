"""Folders that look at one op, or at an op and what feeds it."""

from jaxlib.mlir import ir

from stablehlo_translate.ir import Value, constant_value, element_count, shape_of

from .match import Match
from .rules import Replacement
from .values import filled, integer, integers, kind_of, producer, splat_number, static_shape, uncast


def same_type(match: Match) -> Value:
    """Fold an op that does nothing if its result has its operand's type. The driver declines other types."""
    return match.operands[0]


def static_same_type(match: Match) -> Value | None:
    return match.operands[0] if static_shape(match.operands[0]) is not None else None


def noop_broadcast(match: Match) -> Value | None:
    return static_same_type(match) if _in_order(integers(match.op, "broadcast_dimensions")) else None


def noop_transpose(match: Match) -> Value | None:
    return match.operands[0] if _in_order(integers(match.op, "permutation")) else None


def noop_pad(match: Match) -> Value | None:
    op, shape = match.op, shape_of(match.operands[0].type)
    if any(integers(op, "edge_padding_low")) or any(integers(op, "edge_padding_high")):
        return None
    gaps = zip(integers(op, "interior_padding"), shape, strict=True)
    return match.operands[0] if all(gap == 0 or size in (0, 1) for gap, size in gaps) else None


def noop_reverse(match: Match) -> Value | None:
    shape = shape_of(match.operands[0].type)
    if 0 in shape or all(shape[axis] == 1 for axis in integers(match.op, "dimensions")):
        return match.operands[0]
    return None


def noop_concatenate(match: Match) -> Value | None:
    return match.operands[0] if len(match.operands) == 1 else None


def noop_update(match: Match) -> Value | None:
    """Fold an empty update to the operand, and an update of the whole shape to the update itself."""
    operand, update = match.operands[:2]
    if element_count(update.type) == 0:
        return operand
    return update if static_shape(update) is not None else None


def integer_self_cancel(match: Match) -> Replacement:
    left, right = match.operands
    return filled(match.op.result, 0) if left == right and kind_of(left.type) in ("bool", "integer") else None


def float_self_cancel(match: Match) -> Replacement:
    left, right = match.operands
    return filled(match.op.result, 0) if left == right and kind_of(left.type) == "float" else None


def self_compare(match: Match) -> Replacement:
    left, right = match.operands
    if left != right or kind_of(left.type) not in ("bool", "integer"):
        return None
    return filled(match.op.result, direction_of(match.op) in ("EQ", "GE", "LE"))


def known_select(match: Match) -> Value | None:
    predicate, on_true, on_false = match.operands
    chosen = True if on_true == on_false else splat_number(constant_value(predicate))
    return None if chosen is None else on_true if chosen else on_false


def tuple_element(match: Match) -> Value | None:
    packed = match.producer(0, "stablehlo.tuple")
    return packed.operands[integer(match.op, "index")] if packed else None


def repacked_tuple(match: Match) -> Value | None:
    sources = set()
    for index in range(len(match.operands)):
        part = match.producer(index, "stablehlo.get_tuple_element")
        if part is None or integer(part, "index") != index:
            return None
        sources.add(part.operands[0])
    return sources.pop() if len(sources) == 1 else None


def complex_part(match: Match) -> Value | None:
    joined = match.producer(0, "stablehlo.complex")
    return joined.operands[int(match.op.name == "stablehlo.imag")] if joined else None


def rejoined_complex(match: Match) -> Value | None:
    real, imaginary = map(producer, match.operands, ("stablehlo.real", "stablehlo.imag"))
    return real.operands[0] if real and imaginary and real.operands[0] == imaginary.operands[0] else None


def known_dimension(match: Match) -> Replacement:
    size = shape_of(uncast(match.operands[0]).type)[integer(match.op, "dimension")]
    return filled(match.op.result, size) if size is not None and size < 2**31 else None


def unit_iota(match: Match) -> Replacement:
    result = match.op.result
    is_unit = shape_of(result.type)[integer(match.op, "iota_dimension")] == 1
    return filled(result, 0) if is_unit and kind_of(result.type) in ("integer", "float") else None


def direction_of(compare: ir.Operation) -> str:
    """The direction of a `compare`: `EQ`, `LT` and so on."""
    return str(compare.attributes["comparison_direction"]).rstrip(">")[-2:]


def _in_order(dimensions: list[int]) -> bool:
    return dimensions == list(range(len(dimensions)))
