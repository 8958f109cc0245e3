"""Keeps one platform of a program that JAX exported for several.

Such a program takes the platform's index as its first argument, hands it on to its functions, and picks
each platform's own code with a `case`.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from jaxlib.mlir import ir

from stablehlo_translate import SourceCall, TranslateError
from stablehlo_translate.ir import (
    CallGraph,
    Value,
    body_of,
    callee_name,
    constant,
    constant_value,
    defining_op,
    drop_arguments,
    dtype_of,
    entry_function,
    is_used,
    ops_in,
    replace_op,
    run_passes,
    to_numpy,
)

from . import PlatformOptions


def chosen_platform(call: SourceCall, platforms: Sequence[str]) -> str:
    platform = call.options(PlatformOptions).platform or ("cpu" if "cpu" in platforms else platforms[0])
    if platform not in platforms:
        raise TranslateError(f"it was exported for {', '.join(platforms)}, not for '{platform}'")
    return platform


def keep_platform(module: ir.Module, platforms: Sequence[str], platform: str) -> tuple[str, ...]:
    """Remove the index from the entry, and the other platforms' code. Returns what to tell the user."""
    if len(platforms) < 2:
        return ()
    main, number = entry_function(module), platforms.index(platform)
    argument, first = body_of(main).arguments[0], ops_in(body_of(main))[0]
    index = constant(np.array(number, dtype_of(argument.type)), argument.type, at=first)
    argument.replace_all_uses_with(index)
    drop_arguments(main, [0])

    calls = CallGraph(module)
    given: dict[str, list[list[int | None]]] = defaultdict(list)
    for name in reversed(calls.callees_first()):
        function = calls.functions[name]
        known: dict[Value, int] = {index: number} if function == main else {}
        for parameter, *numbers in zip(body_of(function).arguments, *given[name], strict=True):
            if len(set(numbers)) == 1 and numbers[0] is not None:
                known[parameter] = numbers[0]
        if known:
            _take_known_branches(function, known, given)
        else:
            for op, callee in calls.calls_in(name):
                given[callee].append([None] * len(op.operands))
    run_passes(module, "symbol-dce")
    return (f"exported for {', '.join(platforms)}: taking {platform} (--platform chooses)",)


def _take_known_branches(
    function: ir.Operation, known: dict[Value, int], given: dict[str, list[list[int | None]]]
) -> None:
    """Replace each `case` that the platform's index decides with its branch.

    `known` has the values that follow from the index. `given` gains what each call passes of them.
    """
    pending = ops_in(body_of(function))[::-1]
    while pending:
        op = pending.pop()
        numbers = [known.get(operand) for operand in op.operands]
        if op.name == "stablehlo.case" and numbers[0] is not None:
            branch = numbers[0] if 0 <= numbers[0] < len(op.regions) else len(op.regions) - 1
            *inner, terminator = ops_in(body_of(op, branch))
            for moved in inner:
                moved.move_before(op)
            results = list(terminator.operands)
            known |= {result: number for result in results if (number := _integer(result)) is not None}
            replace_op(op, results)
            pending += inner[::-1]
            continue
        if callee := callee_name(op):
            given[callee].append(numbers)
        elif op.name == "sdy.manual_computation":
            passed = zip(body_of(op).arguments, numbers, strict=True)
            known |= {argument: number for argument, number in passed if number is not None}
        elif any(number is not None for number in numbers) and (folded := _folded(op, known)) is not None:
            known[op.result] = folded
        pending += [
            inner for region in op.regions for block in region.blocks for inner in ops_in(block)[::-1]
        ]
    for value in reversed(known):
        if not is_used(value) and (producer := defining_op(value)):
            producer.erase()


def _folded(op: ir.Operation, known: dict[Value, int]) -> int | None:
    """The result of one of the ops with which JAX turns an index into a branch's number."""
    if op.name == "stablehlo.convert" and str(op.result.type) in ("tensor<i32>", "tensor<i64>"):
        number = known[op.operands[0]]
        return number if abs(number) < 2**31 else None
    if op.name == "stablehlo.clamp":
        low, middle, high = (known.get(operand, _integer(operand)) for operand in op.operands)
        if low is not None and middle is not None and high is not None:
            return min(max(middle, low), high)
    return None


def _integer(value: Value) -> int | None:
    attribute = constant_value(value) if str(value.type) in ("tensor<i32>", "tensor<i64>") else None
    return None if attribute is None else int(to_numpy(attribute))
