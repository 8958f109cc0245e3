"""Replaces custom calls with what they mean."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from jaxlib.mlir import ir

from ...core.contributions import CustomCall
from ...core.diagnostics import Diagnostic
from ...core.source import Source
from ...core.translation import is_reference, resolve
from ...ir import (
    Builder,
    Value,
    diagnostic_at,
    element_count,
    entry_function,
    error_at,
    flatten_type,
    functions_of,
    is_used,
    replace_op,
    shape_of,
    signature_of,
    string_attribute,
    update_signature,
    uses_buffers,
    verify,
    walk,
)
from ...ir.editing.building import as_tuple, leaves_of
from ...ir.formats.parser import parse_module
from ...ir.types import without_buffers
from ..dialects.to_stablehlo import lower_dialects
from ..inliner import inline_calls
from ..shapes.refinement import is_static, make_static

SAY_WHAT_IT_MEANS = "--custom-call=NAME=identity|argument|FILE says what a custom call means, as a plugin can"
"""The hint to give the user about a custom call that cannot be run."""


def target_of(op: ir.Operation) -> str:
    """The target of a custom call; empty for any other op."""
    return string_attribute(op, "call_target_name") if op.name == "stablehlo.custom_call" else ""


def meaning_of(target: str, meanings: Mapping[str, CustomCall]) -> CustomCall | None:
    """Look up a custom call's target: the entry of just that name, or else the first pattern that matches."""
    matching = (known for name, known in meanings.items() if fnmatchcase(target, name.removeprefix("@")))
    return meanings.get(target) or next(matching, None)


def lower_custom_calls(
    module: ir.Module,
    meanings: Mapping[str, CustomCall],
    *,
    keep: Sequence[str] = (),
    keep_chlo: bool = False,
) -> list[str]:
    """Replace the custom calls that `meanings` define with plain ops, unless a pattern in `keep` matches.

    Returns the targets that were replaced.
    """
    lowered = []
    calls = {
        op: known
        for op in walk(module.operation)
        if (target := target_of(op))
        and (known := meaning_of(target, meanings))
        and not any(fnmatchcase(target, pattern) for pattern in keep)
    }
    if any(map(uses_buffers, calls)):
        _buffers_to_tensors(module)
    for op, known in calls.items():
        target = target_of(op)
        with op.location:
            is_text = isinstance(known.meaning, str) and not is_reference(known.meaning)
            values: Any = known.meaning if is_text else resolve(known.meaning)(op)
            if isinstance(values, str):
                values = spliced(op, Source(f"<the meaning of {target}>", content=values.encode()))
            if values is not None:
                give_results(op, [values] if isinstance(values, ir.Value) else values)
                lowered.append(target)
    if lowered:
        verify(module, f"the meaning of '{', '.join(dict.fromkeys(lowered))}' is not valid")
        lower_dialects(module, keep_chlo=keep_chlo)
    return list(dict.fromkeys(lowered))


def give_results(call: ir.Operation, values: Sequence[Value]) -> None:
    """Replace a call with a value for each of its results, or for each tensor in them."""
    leaves = [leaf for value in values for leaf in leaves_of(value, at=call)]
    found = [leaf.type for leaf in leaves]
    wanted = [leaf for type_ in call.results.types for leaf in flatten_type(type_)]
    if found != wanted:
        message = f"'{target_of(call)}' gives {_listed(wanted)}, but its meaning gives {_listed(found)}"
        raise error_at(call, message)
    remaining = iter(leaves)
    for result in call.results:
        _forward(result, remaining, call)
    call.erase()


def spliced(call: ir.Operation, source: Source) -> list[Value]:
    """The results of the function in `source`, written out on the call's operands. It may be polymorphic."""
    module, target = parse_module(source, call.context), target_of(call)
    entry = target if target in functions_of(module) else None
    function = entry_function(module, entry)
    operands = [leaf for operand in call.operands for leaf in leaves_of(operand, at=call)]
    types = [operand.type for operand in operands]
    are_known = all(element_count(type_) is not None for type_ in types)
    if are_known and len(signature_of(function).inputs) == len(types) and not is_static(function):
        make_static(module, [[size or 0 for size in shape_of(type_)] for type_ in types], entry)
    if (taken := list(signature_of(function).inputs)) != types:
        message = f"'{target}' is given {_listed(types)}, but {source.name} takes {_listed(taken)}"
        raise error_at(call, message, hint="write ? for a size that differs between calls")
    inline_calls(module, entry=function)
    for op in walk(function):
        op.location = call.location
    return Builder(call).inline(function, *operands)


def calls_left(module: ir.Module) -> list[Diagnostic]:
    """A warning for each target that is still called."""
    calls = [op for op in walk(module.operation) if target_of(op)]
    counts = Counter(map(target_of, calls))
    first = {target_of(op): op for op in reversed(calls)}
    return [
        diagnostic_at(
            first[target],
            f"the custom call '{target}' is left, since its meaning is not known ({count} in all)",
            "warning",
            hint=SAY_WHAT_IT_MEANS if number == len(counts) else "",
        )
        for number, (target, count) in enumerate(counts.items(), 1)
    ]


def _buffers_to_tensors(module: ir.Module) -> None:
    """An op that writes a buffer gives it anew, and later ops use that. So each can be a value."""
    for op in walk(module.operation):
        arguments = (own for region in op.regions for block in region.blocks for own in block.arguments)
        for value in (*op.results, *arguments):
            value.set_type(without_buffers(value.type))
    for function in functions_of(module).values():
        update_signature(function)


def _forward(result: Value, leaves: Iterator[Value], call: ir.Operation) -> None:
    """Replace a result with `leaves`. A user that picks from a tuple gets the tensor, so no tuple is left."""
    own = [next(leaves) for _ in flatten_type(result.type)]
    if isinstance(result.type, ir.TupleType) and len(own) == result.type.num_types:
        for user in [use.owner.operation for use in result.uses]:
            if user.name == "stablehlo.get_tuple_element" and not isinstance(user.result.type, ir.TupleType):
                replace_op(user, [own[ir.IntegerAttr(user.attributes["index"]).value]])
    if is_used(result):
        result.replace_all_uses_with(as_tuple(result.type, iter(own), at=call))


def _listed(types: Sequence[ir.Type]) -> str:
    return ", ".join(map(str, types)) or "nothing"
