"""Keeps the meaning of the integer ops that depend on their width, once they have another."""

from collections.abc import Callable
from typing import NamedTuple

from jaxlib.mlir import ir

from stablehlo_translate import Diagnostic
from stablehlo_translate.ir import (
    Builder,
    Value,
    defining_op,
    diagnostic_at,
    dtype_of,
    element_count,
    element_type_name,
    error_at,
    shape_of,
)
from stablehlo_translate.tensors import float_limits, integer_range, is_inexact

_ON_BITS = {"count_leading_zeros", "popcnt", "shift_left", "shift_right_arithmetic", "shift_right_logical"}
_WRAPPING_IF_UNSIGNED = {
    *("add", "subtract", "multiply", "divide", "negate", "power", "not", "iota", "dynamic_iota", "square"),
    *("dot", "dot_general", "convolution", "dynamic_conv", "ragged_dot"),
}


class _Widths(NamedTuple):
    old: int
    new: int
    is_unsigned: bool


def check_count(op: ir.Operation, types: Callable[[ir.Type], ir.Type]) -> Diagnostic | None:
    """Refuse an op that counts beyond the integer type that it is to get. For floats, return a warning."""
    if op.name == "stablehlo.iota":
        largest = (shape_of(op.result.type)[ir.IntegerAttr(op.attributes["iota_dimension"]).value] or 0) - 1
    elif op.name == "stablehlo.get_dimension_size":
        largest = shape_of(op.operands[0].type)[ir.IntegerAttr(op.attributes["dimension"]).value] or 0
    elif op.name == "chlo.top_k":
        largest = (shape_of(op.operands[0].type)[-1] or 0) - 1
    else:
        return None
    new = types(old := op.results.types[-1])
    if new == old or _counts_to(new) >= min(largest, _counts_to(old)):
        return None
    message = f"'{op.name}' counts to {largest:,}, and {element_type_name(new)} only to {_counts_to(new):,}"
    if is_inexact(dtype_of(new)):
        return diagnostic_at(op, f"{message} without gaps", "warning")
    raise error_at(op, message, hint="--scope and --op limit what is converted")


def _counts_to(type_: ir.Type) -> int:
    dtype = dtype_of(type_)
    return 2 << int(float_limits(dtype).nmant) if is_inexact(dtype) else integer_range(dtype)[1]


def keep_meaning(op: ir.Operation, old_source: ir.Type | None, old: ir.Type) -> bool:
    """Add the ops that make a retyped op give what it gave as `old`. Returns False if that cannot be done.

    `old_source` is the type that its first operand had. In a narrower type, values are taken to fit.
    """
    before, after = (ir.ShapedType(type_).element_type for type_ in (old, op.result.type))
    if before == after or not (isinstance(before, ir.IntegerType) and isinstance(after, ir.IntegerType)):
        return True
    name, widths = op.name.partition(".")[2], _Widths(before.width, after.width, before.is_unsigned)
    kind = name.removeprefix("broadcast_")
    if widths.new < widths.old:
        if kind == "not":
            return not widths.is_unsigned
        mend = _NARROWED.get((kind, widths.is_unsigned))
    elif kind == "convert" and old_source is not None:
        mend = _widened_conversion(old_source, old)
    else:
        mend = (
            _widened if kind in _ON_BITS or (widths.is_unsigned and kind in _WRAPPING_IF_UNSIGNED) else None
        )
    if mend is None:
        return True
    if kind != name or element_count(old) is None or widths.old > integer_range(dtype_of(op.result.type))[1]:
        return False
    uses = [(use.owner.operation, use.operand_number) for use in op.result.uses]
    # The builder writes before an op, so one must stand right after this one for a while.
    end = defining_op(Builder(op).full(0, op.result.type))
    assert end is not None
    op.move_before(end)
    with op.location:
        result = mend(op, Builder(end), widths)
    end.erase()
    for user, index in uses:
        user.operands[index] = result
    return True


_Mend = Callable[[ir.Operation, Builder, _Widths], Value]
"""Takes an op and a builder just after it, and gives what stands for its result."""


def _with(build: Builder, name: str, value: Value, number: int) -> Value:
    return build.op(name, value, build.full(number, value.type))


def _wrapped(build: Builder, value: Value, widths: _Widths, *, is_unsigned: bool) -> Value:
    """The low bits that the old type had, with the rest filled as for an unsigned or a signed value."""
    if is_unsigned:
        return _with(build, "and", value, 2**widths.old - 1)
    extra = widths.new - widths.old
    return _with(build, "shift_right_arithmetic", _with(build, "shift_left", value, extra), extra)


def _widened(op: ir.Operation, build: Builder, widths: _Widths) -> Value:
    name = op.name.partition(".")[2]
    if name in _ON_BITS - {"shift_left"}:
        reads_unsigned = name != "shift_right_arithmetic"
        if reads_unsigned != widths.is_unsigned:
            op.operands[0] = _wrapped(Builder(op), op.operands[0], widths, is_unsigned=reads_unsigned)
        elif name.startswith("shift"):
            return op.result
    extra_zeros = widths.new - widths.old
    result = _with(build, "subtract", op.result, extra_zeros) if name == "count_leading_zeros" else op.result
    return _wrapped(build, result, widths, is_unsigned=widths.is_unsigned)


def _widened_conversion(source: ir.Type, old: ir.Type) -> _Mend | None:
    """A conversion to the old type cut integers off and clamped floats."""
    lowest, highest = integer_range(dtype_of(old))
    if is_inexact(dtype_of(source)):
        return lambda op, build, _: _with(
            build, "minimum", _with(build, "maximum", op.result, lowest), highest
        )
    least, most = integer_range(dtype_of(source))
    return None if lowest <= least and most <= highest else _widened


def _with_lost_bits(op: ir.Operation, build: Builder, widths: _Widths) -> Value:
    """A count, plus the bits that are gone: ones if the operand is negative, and else zeros."""
    more, operand = _with(build, "add", op.result, widths.old - widths.new), op.operands[0]
    is_negative = build.compare(operand, "LT", build.full(0, operand.type))
    choices = (more, op.result) if op.name == "stablehlo.popcnt" else (op.result, more)
    return build.op("select", is_negative, *choices)


def _with_lost_ones_shifted_in(op: ir.Operation, build: Builder, widths: _Widths) -> Value:
    """A logical shift of a negative value brings in zeros only after the bits that are gone."""
    operand, amount = op.operands
    lost = _with(build, "minimum", _with(build, "maximum", amount, 0), widths.old - widths.new)
    kept = build.op("shift_right_logical", build.full(-1, operand.type), build.op("subtract", amount, lost))
    return build.op("and", build.op("shift_right_arithmetic", operand, amount), kept)


_NARROWED: dict[tuple[str, bool], _Mend] = {
    ("count_leading_zeros", False): _with_lost_bits,
    ("count_leading_zeros", True): _with_lost_bits,
    ("popcnt", False): _with_lost_bits,
    ("shift_right_logical", False): _with_lost_ones_shifted_in,
    # The old top bit was 0, or the value would not fit.
    ("shift_right_arithmetic", True): lambda op, build, _: build.op("shift_right_logical", *op.operands),
}
"""By the op's name, and whether its type is unsigned."""
