"""Writes loops and branches out as plain ops."""

from jaxlib.mlir import ir

from ..ir import Value, body_of, clone, ops_in, replace_op, walk
from .scopes.names import whole_name


def unroll(loop: ir.Operation, count: int) -> None:
    """Replace a `while` with `count` copies of its body, each in a scope `iteration N`."""
    values: list[Value] = list(loop.operands)
    for number in range(count):
        values = _copy_region(loop, 1, values, iteration_name(loop.location, number))
    replace_op(loop, values)


def iteration_name(loop: ir.Location, number: int) -> ir.Location:
    """The location that stands for the loop's own, as the caller of the ops of one iteration."""
    stack = whole_name(loop).rpartition("/")[0]
    return ir.Location.name("/".join(filter(None, [stack, f"iteration {number}", "while"])))


def inline_branch(op: ir.Operation, branch: int) -> None:
    """Replace an `if` or a `case` with one of its regions."""
    replace_op(op, _copy_region(op, branch, [], op.location))


def _copy_region(op: ir.Operation, region: int, arguments: list[Value], caller: ir.Location) -> list[Value]:
    body = body_of(op, region)
    values: dict[Value, Value] = dict(zip(body.arguments, arguments, strict=True))
    *ops, terminator = ops_in(body)
    for copy in [inner for original in ops for inner in walk(clone(original, values, at=op))]:
        copy.location = ir.Location.callsite(copy.location, [caller])
    return [values.get(value, value) for value in terminator.operands]
