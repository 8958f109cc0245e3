"""Inlines calls and composites. jaxlib's `inline` pass runs, but leaves every `func.call` in place."""

from jaxlib.mlir import ir

from stablehlo_translate.ir import (
    Value,
    body_of,
    callee_name,
    clone,
    error_at,
    expanded_size,
    functions_of,
    is_public,
    ops_in,
    replace_op,
    symbols_used,
    walk,
)

_MOST_OPS = 5_000_000


def inline_calls(module: ir.Module, *, composites: bool = True, entry: ir.Operation | None = None) -> None:
    """Inline into `entry` (by default every public function), and drop the callees that this frees.

    Recursive calls stay.
    """
    functions = functions_of(module)
    chosen = [entry] if entry else [each for each in functions.values() if is_public(each)]
    inlined: set[ir.Operation] = set()
    for function in chosen or functions.values():
        if expanded_size(module, function) > _MOST_OPS:
            raise error_at(
                function, f"with its calls inlined, this has over {_MOST_OPS:,} ops, which is the limit"
            )
        pending = [(op, frozenset([function])) for op in walk(function)]
        while pending:
            op, callers = pending.pop()
            callee = functions.get(callee_name(op) or "")
            if callee is None or callee in callers or len(callee.regions[0].blocks) > 1:
                continue
            if composites or op.name == "func.call":
                inlined.add(callee)
                within = callers | {callee}
                pending += ((each, within) for each in _inline(op, callee))
    kept = set(chosen) | (set(functions.values()) - inlined)
    while unused := [each for each in _unused(module) if each not in kept and not is_public(each)]:
        for function in unused:
            function.erase()


def _unused(module: ir.Module) -> list[ir.Operation]:
    used = {name for op in walk(module.operation) for name in symbols_used(op)}
    return [function for name, function in functions_of(module).items() if name not in used]


def _inline(call: ir.Operation, callee: ir.Operation) -> list[ir.Operation]:
    body = body_of(callee)
    values: dict[Value, Value] = dict(zip(body.arguments, call.operands, strict=True))
    *ops, terminator = ops_in(body)
    inlined = [each for op in ops for each in walk(clone(op, values, at=call))]
    for op in inlined:
        op.location = ir.Location.callsite(op.location, [call.location])
    replace_op(call, [values[each] for each in terminator.operands])
    return inlined
