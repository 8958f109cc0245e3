"""The call graph of a module."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from jaxlib.mlir import ir

from ..walking import attributes_of, entries_of, functions_of, ops_in, string_attribute, walk

_CALLEE_ATTRIBUTES = {"func.call": "callee", "stablehlo.composite": "decomposition"}
_STABLEHLO_REFERENCES = {"decomposition", "called_computations", "replica_groups", "sdy.sharding"}
_SYMBOL = re.compile(r'@(?:[\w$.-]+|"(?:[^"\\]|\\.)*")')


class CallGraph:
    """Which functions of a module call which, by name. It caches, so make a new one after a change."""

    def __init__(self, module: ir.Module) -> None:
        self._module = module  # Its ops are freed with it.
        self.functions = functions_of(module)
        """The functions that have a body, by name."""
        self.symbols = {string_attribute(op, "sym_name"): op for op in ops_in(module.body)}
        """All the module's symbols by name, including the meshes and the functions without a body."""
        self._ops: dict[str, list[ir.Operation]] = {}

    def callee(self, op: ir.Operation) -> ir.Operation | None:
        """The function that a call or a composite runs, if it has a body."""
        return self.functions.get(callee_name(op) or "")

    def ops_of(self, function: str) -> list[ir.Operation]:
        """The function and every op within it."""
        if function not in self._ops:
            self._ops[function] = walk(self.functions[function])
        return self._ops[function]

    def calls_in(self, function: str) -> list[tuple[ir.Operation, str]]:
        """The calls and composites in a function whose callee has a body, each with the callee's name."""
        named = ((op, callee_name(op)) for op in self.ops_of(function))
        return [(op, name) for op, name in named if name in self.functions]

    @cached_property
    def calls_to(self) -> Mapping[str, list[ir.Operation]]:
        """The calls and composites that run each function."""
        calls: dict[str, list[ir.Operation]] = {name: [] for name in self.functions}
        for caller in self.functions:
            for op, callee in self.calls_in(caller):
                calls[callee].append(op)
        return calls

    def callees_first(self, roots: Iterable[str] | None = None) -> list[str]:
        """The functions that `roots` (by default all) lead to. Unless they recurse, callees come first."""
        order: list[str] = []
        entered: set[str] = set()
        pending = [(name, False) for name in (self.functions if roots is None else roots)]
        while pending:
            name, is_done = pending.pop()
            if is_done:
                order.append(name)
            elif name not in entered:
                entered.add(name)
                pending += [(name, True), *((callee, False) for _, callee in self.calls_in(name))]
        return order

    def expanded_sizes(self, roots: Iterable[str]) -> dict[str, int]:
        """How many ops each function would have with its calls inlined, a recursive call counting as one."""
        sizes: dict[str, int] = {}
        for name in self.callees_first(roots):
            sizes[name] = len(self.ops_of(name)) + sum(
                sizes.get(callee, 0) for _, callee in self.calls_in(name)
            )
        return sizes

    def needed_by(self, *roots: ir.Operation) -> dict[str, ir.Operation]:
        """The symbols that these ops refer to in any way, directly or through each other, nearest first."""
        needed: dict[str, ir.Operation] = {}
        pending = list(roots)
        for user in pending:
            for name in (name for op in walk(user) for name in symbols_used(op)):
                if name in self.symbols and name not in needed:
                    needed[name] = self.symbols[name]
                    pending.append(needed[name])
        return needed


def expanded_size(module: ir.Module, function: ir.Operation) -> int:
    """How many ops `function` would have with its calls inlined, a recursive call counting as one."""
    name = string_attribute(function, "sym_name")
    return CallGraph(module).expanded_sizes([name])[name] if len(function.regions[0].blocks) else 1


def callee_name(op: ir.Operation) -> str | None:
    """The name of the function that a call or a composite runs; None for any other op."""
    key = _CALLEE_ATTRIBUTES.get(op.name)
    return ir.FlatSymbolRefAttr(op.attributes[key]).value if key else None


def symbols_used(op: ir.Operation) -> list[str]:
    """The names of the functions and meshes that the op's own attributes mention."""
    if op.name.startswith("stablehlo.") and _STABLEHLO_REFERENCES.isdisjoint(op.attributes.keys()):
        return []
    # The bindings cannot look inside a dialect's attribute, such as a sharding, except as text.
    texts = (
        str(attribute)
        for attribute in attributes_of(op).values()
        if not isinstance(attribute, ir.DenseElementsAttr | ir.StringAttr)
    )
    names = []
    for reference in (found for text in texts for found in _SYMBOL.findall(text)):
        is_quoted = reference.endswith('"')
        try:
            quoted = ir.Attribute.parse(reference[1:], op.context) if is_quoted else None
        except ir.MLIRError:
            continue
        names.append(ir.StringAttr(quoted).value if quoted is not None else reference[1:])
    return list(dict.fromkeys(names))


def call_attributes(op: ir.Operation) -> dict[str, ir.Attribute]:
    """The attributes of a custom call, together with those that `jax.ffi` puts in its `backend_config`."""
    own = dict(op.attributes.items())
    return own | entries_of(own.get("backend_config")) | entries_of(own.get("mhlo.backend_config"))


def called_computations(op: ir.Operation) -> list[ir.Operation]:
    """The functions that a custom call lists as its `called_computations`."""
    names = op.attributes.get("called_computations")
    if not isinstance(names, ir.ArrayAttr):
        return []
    return [ir.SymbolTable(module_of(op))[ir.FlatSymbolRefAttr(name).value].operation for name in names]


def module_of(op: ir.Operation) -> ir.Operation:
    while op.name != "builtin.module" and op.parent is not None:
        op = op.parent
    return op


def call_settings(op: ir.Operation, attribute: str = "backend_config") -> dict[str, Any]:
    """A custom call's settings as plain data, from XLA's JSON or from the numbers in its dictionary.

    Keys become like `alphareal`, since XLA has spelled them two ways.
    """

    def plain(entries: dict[str, Any]) -> dict[str, Any]:
        return {key.replace("_", "").lower(): value for key, value in entries.items()}

    if entries := entries_of(op.attributes.get(attribute)) | entries_of(
        op.attributes.get(f"mhlo.{attribute}")
    ):
        numbers = ir.BoolAttr | ir.IntegerAttr | ir.FloatAttr
        return plain({key: own.value for key, own in entries.items() if isinstance(own, numbers)})
    try:
        found = json.loads(string_attribute(op, attribute), object_hook=plain)
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}
