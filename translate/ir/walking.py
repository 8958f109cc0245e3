"""Finds things in a module. Every op that goes in or comes out is an `ir.Operation`.

An op's hash is of its content, so an op that you change is lost from any set or dict that holds it.
"""

import re
from collections.abc import Sequence
from typing import Any, TypeAlias

from jaxlib.mlir import ir

from .errors import error_at

Value: TypeAlias = ir.Value[Any]
"""`ir.Value`, whatever its type, for annotations."""

CONSTANTS = frozenset({"stablehlo.constant", "arith.constant", "mhlo.constant", "chlo.constant"})
"""The ops that only hold a `value`."""


def walk(root: ir.Operation) -> list[ir.Operation]:
    """List `root` and every op within it, each before the ops in its regions."""
    ops: list[ir.Operation] = []
    append, advance = ops.append, ir.WalkResult.ADVANCE

    def visit(op: ir.Operation) -> ir.WalkResult:
        append(op)
        return advance

    root.walk(visit, ir.WalkOrder.PRE_ORDER)
    return ops


def ops_in(block: ir.Block) -> list[ir.Operation]:
    """List the ops directly in a block, without those in their regions."""
    return [op.operation for op in block.operations]


def body_of(op: ir.Operation, region: int = 0) -> ir.Block:
    """The entry block of a function, or of one region of an op."""
    block: ir.Block = op.regions[region].blocks[0]
    return block


def attributes_of(op: ir.Operation) -> dict[str, ir.Attribute]:
    """All of an op's attributes, with the `<{properties}>` that the bindings omit for an unknown op."""
    attributes = dict(op.attributes.items())
    if op.name.startswith("stablehlo.") or op.context.is_registered_operation(op.name):
        return attributes
    # A detached copy prints without renumbering the function around it.
    text = op.clone(ip=False).get_asm(large_elements_limit=1, skip_regions=True, use_local_scope=True)
    words = re.findall(r"[{ ]([\w.$]+)(?= =|[,}])", str(text))
    return attributes | {word: op.attributes[word] for word in words if word in op.attributes}


def entries_of(dictionary: ir.Attribute | None) -> dict[str, ir.Attribute]:
    """The entries of a dictionary attribute; none for anything else."""
    if not isinstance(dictionary, ir.DictAttr):
        return {}
    return {dictionary[index].name: dictionary[index].attr for index in range(len(dictionary))}


def is_set(op: ir.Operation, name: str) -> bool:
    """Whether the op has this boolean attribute, and it is true."""
    attribute = op.attributes.get(name)
    return isinstance(attribute, ir.BoolAttr) and attribute.value


def string_attribute(op: ir.Operation, name: str) -> str:
    """The text of a string attribute; empty if the op has none of that name."""
    attribute = op.attributes.get(name)
    return attribute.value if isinstance(attribute, ir.StringAttr) else ""


def defining_op(value: Value) -> ir.Operation | None:
    """The op that gives `value`; None for an argument of a block."""
    owner = value.owner
    return None if isinstance(owner, ir.Block) else owner.operation


def is_used(value: Value) -> bool:
    """Whether any op uses the value."""
    return next(iter(value.uses), None) is not None


def value_name(value: Value, state: ir.AsmState) -> str:
    """A value's printed name, such as `%33`.

    Reuse one `state` for each function, or the time is quadratic.
    """
    return value.get_name(state).partition("#")[0]


def captured_values(op: ir.Operation) -> list[Value]:
    """The values from outside that the op's regions use, at any depth, in order of first use."""
    inner = walk(op)
    defined: set[Value] = set()
    for nested in inner:
        defined.update(nested.results)
        for region in nested.regions:
            for block in region.blocks:
                defined.update(block.arguments)
    used = (value for nested in inner[1:] for value in nested.operands)
    return [value for value in dict.fromkeys(used) if value not in defined]


def free_values(ops: Sequence[ir.Operation]) -> list[Value]:
    """The values that some ops of one block use but do not define themselves, in order of first use."""
    defined = {result for op in ops for result in op.results}
    used = (
        value for op in ops for value in (*op.operands, *(captured_values(op) if len(op.regions) else ()))
    )
    return [value for value in dict.fromkeys(used) if value not in defined]


def functions_of(module: ir.Module) -> dict[str, ir.Operation]:
    """The functions that have a body, by name."""
    return {
        string_attribute(op, "sym_name"): op
        for op in ops_in(module.body)
        if op.name == "func.func" and len(op.regions[0].blocks)
    }


def is_public(function: ir.Operation) -> bool:
    """Whether a function is public, as it is unless it says otherwise."""
    return string_attribute(function, "sym_visibility") in ("", "public")


def entry_function(module: ir.Module, name: str | None = None) -> ir.Operation:
    """The function of this name; by default `@main`, or the only function, or the only public one."""
    functions = functions_of(module)
    if (name or "main") in functions:
        return functions[name or "main"]
    candidates = [function for function in functions.values() if is_public(function)] or list(
        functions.values()
    )
    if name is None and len(candidates) == 1:
        return candidates[0]
    found = ", ".join(f"@{found_name}" for found_name in list(functions)[:8]) or "no function"
    message = f"module must have entry func with name {name or 'main'}; found {found}"
    raise error_at(module.operation, message)


def signature_of(function: ir.Operation) -> ir.FunctionType:
    """A function's type, which has the types of its arguments and of its results."""
    return ir.FunctionType(ir.TypeAttr(function.attributes["function_type"]).value)
