"""Inlines calls and composites. jaxlib's `inline` pass runs, but leaves every `func.call` in place."""

from jaxlib.mlir import ir

from ..ir import (
    CallGraph,
    Value,
    body_of,
    callee_name,
    clone,
    error_at,
    is_public,
    ops_in,
    replace_op,
    string_attribute,
    walk,
)

_MOST_OPS = 5_000_000


def inline_calls(module: ir.Module, *, composites: bool = True, entry: ir.Operation | None = None) -> None:
    """Inline the calls in `entry` (by default in every public function), and drop callees no longer used.

    Recursive calls stay.
    """
    calls = CallGraph(module)
    public = [name for name, function in calls.functions.items() if is_public(function)]
    chosen = [string_attribute(entry, "sym_name")] if entry else public or list(calls.functions)
    sizes = calls.expanded_sizes(chosen)
    inlined: set[str] = set()
    for name in chosen:
        if sizes[name] > _MOST_OPS:
            message = f"with its calls inlined, this has over {_MOST_OPS:,} ops, which is the limit"
            raise error_at(calls.functions[name], message)
        active = {name}
        # A name marks where the ops that came from that function end.
        pending: list[ir.Operation | str] = list(walk(calls.functions[name]))
        while pending:
            if isinstance(op := pending.pop(), str):
                active.remove(op)
                continue
            called = callee_name(op) or ""
            callee = calls.functions.get(called)
            if callee is None or called in active or len(callee.regions[0].blocks) > 1:
                continue
            if composites or op.name == "func.call":
                inlined.add(called)
                active.add(called)
                pending += [called, *inline_call(op, callee)]
    drop_unused(module, inlined.difference(chosen if entry else ()))


def inline_composites(module: ir.Module, prefix: str) -> None:
    """Replace each composite whose name starts with `prefix`, where it stands, with its decomposition."""
    calls, inlined = CallGraph(module), set()
    for op in walk(module.operation):
        if op.name == "stablehlo.composite" and string_attribute(op, "name").startswith(prefix):
            callee = calls.functions.get(called := callee_name(op) or "")
            if callee is not None and len(callee.regions[0].blocks) == 1 and not is_public(callee):
                inlined.add(called)
                inline_call(op, callee)
    drop_unused(module, inlined)


def drop_unused(module: ir.Module, inlined: set[str]) -> None:
    """Erase those of the `inlined` functions that are private, and that nothing calls any more."""
    calls = CallGraph(module)
    spare = {name for name in inlined if not is_public(calls.functions[name])}
    needed = calls.needed_by(
        *(op for op in ops_in(module.body) if string_attribute(op, "sym_name") not in spare)
    )
    for name in spare.difference(needed):
        calls.functions[name].erase()


def inline_call(call: ir.Operation, callee: ir.Operation) -> list[ir.Operation]:
    """Replace a call with copies of its callee's ops, and return those with all that they hold."""
    body = body_of(callee)
    values: dict[Value, Value] = dict(zip(body.arguments, call.operands, strict=True))
    *ops, terminator = ops_in(body)
    inlined = [inner for op in ops for inner in walk(clone(op, values, at=call))]
    for op in inlined:
        op.location = ir.Location.callsite(op.location, [call.location])
    replace_op(call, [values[operand] for operand in terminator.operands])
    return inlined
