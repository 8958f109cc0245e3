"""The steps that look at a whole module, between runs of the rules. Each tells how much it removed."""

from collections.abc import Callable, Collection
from contextlib import suppress

from jaxlib.mlir import ir

from stablehlo_translate import TranslateError
from stablehlo_translate.ir import (
    CallGraph,
    attributes_of,
    body_of,
    callee_name,
    create,
    drop_arguments,
    functions_of,
    has_identity,
    is_public,
    is_used,
    replace_op,
    run_passes,
    symbols_used,
    walk,
)

from .values import is_pinned, settings_of

_REFERRING = ("stablehlo.composite", "stablehlo.custom_call")


def merge_duplicates(
    module: ir.Module, unknown: Collection[str], is_pure: Callable[[ir.Operation], bool]
) -> int:
    """Merge equal ops with the engine's CSE, and within each block those whose purity is `unknown` to it."""
    ops = walk(module.operation)
    first: dict[object, ir.Operation] = {}
    for op in ops:
        if (
            op.name in unknown
            and not len(op.regions)
            and len(op.results)
            and is_pure(op)
            and not has_identity(op)
        ):
            key = (op.block, op.name, tuple(op.operands), tuple(op.results.types), settings_of(op))
            if (earlier := first.setdefault(key, op)) is not op:
                replace_op(op, list(earlier.results))
    run_passes(module, "cse")
    return len(ops) - len(walk(module.operation))


def remove_unused_functions(module: ir.Module) -> int:
    before = len(functions_of(module))
    if _has_helpers(module):
        # The pass refuses a module in which an unknown op might be a symbol table.
        with suppress(TranslateError):
            run_passes(module, "symbol-dce")
    return before - len(functions_of(module))


def trim_signatures(module: ir.Module, simplify: Callable[[ir.Operation], None]) -> int:
    """Drop the arguments and results that no call needs, from private functions that are only called.

    What one function loses leaves dead code in the next, which `simplify` removes on the way.
    Otherwise each level of calls would take a round over the whole module.
    """
    if not _has_helpers(module):
        return 0
    fixed: set[str | None] = set()
    for op in walk(module.operation)[1:]:
        name = op.name
        if name == "builtin.module":
            return 0
        if name == "func.call":
            if is_pinned(op) or "arg_attrs" in op.attributes or "res_attrs" in op.attributes:
                fixed.add(callee_name(op))
        elif name in _REFERRING or not name.startswith(("stablehlo.", "chlo.", "func.func")):
            fixed.update(symbols_used(op))
    calls = _Calls(module)
    removed = 0
    # Unused results spread to callees, and then unused arguments to callers.
    for name in (*reversed(calls.callees_first), *calls.callees_first):
        function = calls.functions[name]
        if name in calls.changed:
            simplify(function)
            calls.read(name)
        if name in fixed or is_public(function):
            continue
        if count := _trim(function, list(calls.to[name].values())):
            removed += count
            calls.changed.update(calls.to[name])
            simplify(function)
            calls.read(name)
    return removed


class _Calls:
    """A call graph that can be brought up to date one function at a time."""

    def __init__(self, module: ir.Module) -> None:
        graph = CallGraph(module)
        self.functions, self.callees_first = graph.functions, graph.callees_first()
        self.to: dict[str, dict[str, list[ir.Operation]]] = {name: {} for name in self.functions}
        """The calls of each function, by caller."""
        self.changed: set[str] = set()
        """The functions whose calls have been rewritten since they were read."""
        self._callees: dict[str, set[str]] = {name: set() for name in self.functions}
        for name in self.functions:
            self.read(name)

    def read(self, caller: str) -> None:
        self.changed.discard(caller)
        while self._callees[caller]:
            del self.to[self._callees[caller].pop()][caller]
        for op in walk(self.functions[caller]):
            if (callee := callee_name(op) or "") in self.to:
                self._callees[caller].add(callee)
                self.to[callee].setdefault(caller, []).append(op)


def _has_helpers(module: ir.Module) -> bool:
    """Whether there are private functions that are no entry point, and all their uses can be seen."""
    functions = functions_of(module)
    private = {name for name, function in functions.items() if not is_public(function)}
    if len(private) in (0, len(functions)) or "main" in private:
        return False
    ops = walk(module.operation)
    foreign = {name for name in {op.name for op in ops} if not module.context.is_registered_operation(name)}
    return not (foreign and any(op.name in foreign and symbols_used(op) for op in ops))


def _trim(function: ir.Operation, groups: list[list[ir.Operation]]) -> int:
    """Drop a function's needless arguments and results, and count them. `groups` gets the rewritten calls."""
    calls = [call for group in groups for call in group]
    body = body_of(function)
    terminator = body.operations[len(body.operations) - 1].operation
    if not calls or len(function.regions[0].blocks) > 1 or terminator.name != "func.return":
        return 0
    unused = {index for index, argument in enumerate(body.arguments) if not is_used(argument)}
    count = len(terminator.operands)
    kept = [index for index in range(count) if any(is_used(call.results[index]) for call in calls)]
    if not unused and len(kept) == count:
        return 0

    for group in groups:
        group[:] = [_smaller_call(call, unused, kept) for call in group]
    create(terminator.name, [terminator.operands[index] for index in kept], at=terminator)
    terminator.erase()
    if "res_attrs" in function.attributes:
        entries = ir.ArrayAttr(function.attributes["res_attrs"])
        function.attributes["res_attrs"] = ir.ArrayAttr.get([entries[index] for index in kept])
    drop_arguments(function, unused)
    return len(unused) + count - len(kept)


def _smaller_call(call: ir.Operation, unused: Collection[int], kept: list[int]) -> ir.Operation:
    operands = [operand for index, operand in enumerate(call.operands) if index not in unused]
    types = [call.results[index].type for index in kept]
    smaller = create(call.name, operands, types, attributes_of(call), at=call)
    for index, result in zip(kept, smaller.results, strict=True):
        call.results[index].replace_all_uses_with(result)
    call.erase()
    return smaller
