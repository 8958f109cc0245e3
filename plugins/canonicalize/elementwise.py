"""Patterns on converts, compares and selects."""

from jaxlib.mlir import ir

from stablehlo_translate.ir import Value, constant_value

from .local_folds import direction_of
from .match import Match
from .values import element_of, integer_range, kind_of

_MIRRORED = {"EQ": "EQ", "NE": "NE", "LT": "GT", "GT": "LT", "LE": "GE", "GE": "LE"}
# Width alone does not tell: f16 and bf16 each have values that the other lacks.
_EIGHT_BITS = ("f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ", "f8E4M3B11FNUZ", "f8E4M3", "f8E3M4")
_HELD_BY = {
    "f32": {*_EIGHT_BITS, "f16", "bf16"},
    "f64": {*_EIGHT_BITS, "f16", "bf16", "f32"},
}


def merge_converts(match: Match) -> Value | None:
    """A convert that keeps every value can be skipped."""
    inner = match.producer(0, "stablehlo.convert")
    if inner is None or not _keeps_values(element_of(inner.operands[0]), element_of(inner.result)):
        return None
    return _convert(match, inner.operands[0])


def merge_float_converts(match: Match) -> Value | None:
    inner = match.producer(0, "stablehlo.convert")
    if inner is None:
        return None
    chain = (inner.operands[0], inner.result, match.op.result)
    return (
        _convert(match, chain[0]) if all(kind_of(converted.type) == "float" for converted in chain) else None
    )


def constant_to_the_right(match: Match) -> Value | None:
    op, (left, right) = match.op, match.operands
    if constant_value(left) is None or constant_value(right) is not None:
        return None
    if kind_of(left.type) not in ("bool", "integer", "float"):
        return None
    mirrored = f"#stablehlo<comparison_direction {_MIRRORED[direction_of(op)]}>"
    op.attributes["comparison_direction"] = ir.Attribute.parse(mirrored)
    op.operands[0], op.operands[1] = right, left
    return op.result


def select_on_not(match: Match) -> Value | None:
    negated = match.producer(0, "stablehlo.not")
    if negated is None:
        return None
    _, on_true, on_false = match.operands
    return match.replacement("stablehlo.select", [negated.operands[0], on_false, on_true])


def _convert(match: Match, source: Value) -> Value | None:
    if source.type == match.op.result.type:
        return source
    # A convert may also hide or reveal sizes, and then the two ends need not fit each other.
    if ir.ShapedType(source.type).shape != ir.ShapedType(match.operands[0].type).shape:
        return None
    return match.replacement("stablehlo.convert", [source])


def _keeps_values(narrow: ir.Type, wide: ir.Type) -> bool:
    if isinstance(narrow, ir.IntegerType) and isinstance(wide, ir.IntegerType):
        (lowest, highest), (floor, ceiling) = integer_range(narrow), integer_range(wide)
        return floor <= lowest and highest <= ceiling
    return str(narrow) in _HELD_BY.get(str(wide), ())
