"""Decides which ops can be removed or merged."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from jaxlib.mlir import ir

from stablehlo_translate.ir import (
    COLLECTIVES,
    callee_name,
    functions_of,
    has_side_effects,
    string_attribute,
    walk,
)

_KNOWN = ("stablehlo.", "chlo.", "arith.", "tensor.", "func.return")
_EFFECT = "has_side_effect"
_FORMER_EFFECT = "canonicalize.former_effect"


class Purity:
    """Tells whether an op, with its regions and callees, does nothing but give results."""

    def __init__(self, module: ir.Module, declared: Collection[str]) -> None:
        self._declared = declared
        # Names, not ops: an op that the rewrite driver erases leaves a dangling handle.
        self.functions: set[str] = set()
        callers: dict[str, list[str]] = {}
        waiting: dict[str, set[str]] = {}
        for name, function in functions_of(module).items():
            callees = self._callees(walk(function)[1:])
            if callees is not None:
                waiting[name] = callees
                for callee in callees:
                    callers.setdefault(callee, []).append(name)
        # From the leaves up, so that a recursive function is never reached.
        ready = [name for name, callees in waiting.items() if not callees]
        for name in ready:
            self.functions.add(name)
            for caller in callers.get(name, ()):
                waiting[caller].remove(name)
                if not waiting[caller]:
                    ready.append(caller)

    def __call__(self, op: ir.Operation) -> bool:
        callees = self._callees(walk(op))
        return callees is not None and callees <= self.functions

    def _callees(self, ops: list[ir.Operation]) -> set[str] | None:
        """The functions on which the purity of `ops` depends; None if one of them has an effect."""
        callees = set()
        for op in ops:
            name = op.name
            if has_side_effects(op) or name in COLLECTIVES:
                return None
            if callee := callee_name(op):
                callees.add(callee)
            elif not name.startswith(_KNOWN) and name not in self._declared:
                return None
        return callees


@contextmanager
def keeping_checks(module: ir.Module) -> Iterator[None]:
    """Mark, for a while, the custom calls that are there for an effect but do not say so."""
    marked = False
    for op in walk(module.operation):
        if op.name != "stablehlo.custom_call" or has_side_effects(op):
            continue
        if not len(op.results) or string_attribute(op, "call_target_name").startswith("check."):
            op.attributes[_FORMER_EFFECT] = (
                op.attributes[_EFFECT] if _EFFECT in op.attributes else ir.UnitAttr.get()
            )
            op.attributes[_EFFECT] = ir.BoolAttr.get(True)
            marked = True
    yield
    for op in walk(module.operation) if marked else ():
        if (former := op.attributes.get(_FORMER_EFFECT)) is not None:
            del op.attributes[_FORMER_EFFECT]
            op.attributes[_EFFECT] = ir.BoolAttr.get(False)
            if isinstance(former, ir.UnitAttr):
                del op.attributes[_EFFECT]
