"""Patterns on ops with regions: branches, loops, reductions and sorts."""

from collections.abc import Collection, Mapping, Sequence

from jaxlib.mlir import ir

from stablehlo_translate.ir import (
    Value,
    attributes_of,
    body_of,
    captured_values,
    constant_value,
    create,
    is_used,
    ops_in,
)

from .match import Match
from .values import splat_number


def constant_branch(match: Match) -> Sequence[Value] | None:
    op, count = match.op, len(match.op.regions)
    selector = splat_number(constant_value(match.operands[0]))
    if op.name == "stablehlo.case" and count == 1:
        selector = 0
    if selector is None:
        return None
    if op.name == "stablehlo.if":
        taken = 0 if selector else 1
    else:
        taken = int(selector) if 0 <= selector < count else count - 1
    *ops, terminator = ops_in(body_of(op, taken))
    if [operand.type for operand in terminator.operands] != [result.type for result in op.results]:
        return None
    for candidate in ops:
        candidate.move_before(op)
    return list(terminator.operands)


def unused_branch_results(match: Match) -> Sequence[Value] | None:
    op = match.op
    kept = _used_results(op)
    if len(kept) == len(op.results):
        return None
    for region in op.regions:
        _keep_returned(match, region.blocks[0], kept)
    return _rebuild(match, match.operands, kept)


def loop_never_runs(match: Match) -> Sequence[Value] | None:
    *ops, terminator = ops_in(body_of(match.op, 0))
    if splat_number(constant_value(terminator.operands[0])) != 0:
        return None
    return match.operands if all(map(match.is_pure, ops)) else None


def loop_invariants(match: Match) -> Sequence[Value] | None:
    """Read a value that a loop never changes from outside the loop, so `unused_loop_values` can drop it."""
    op, changed = match.op, False
    condition, body = body_of(op, 0), body_of(op, 1)
    slots = zip(match.operands, _returned(body), body.arguments, condition.arguments, op.results, strict=True)
    for initial, handed_on, *carriers in slots:
        if handed_on not in (initial, carriers[0]) or not isinstance(initial.type, ir.RankedTensorType):
            continue
        if all(carrier.type == initial.type for carrier in carriers):
            for carrier in filter(is_used, carriers):
                carrier.replace_all_uses_with(initial)
                changed = True
    return list(op.results) if changed else None


def unused_loop_values(match: Match) -> Sequence[Value] | None:
    op = match.op
    condition, body = body_of(op, 0), body_of(op, 1)
    needed = {*_used_results(op), *(i for i, argument in enumerate(condition.arguments) if is_used(argument))}
    kept = _prune_cycle(match, body, needed)
    if kept is None:
        return None
    _keep_arguments(condition, kept)
    return _rebuild(match, [match.operands[position] for position in kept], kept)


def unused_reduce_results(match: Match) -> Sequence[Value] | None:
    op, count = match.op, len(match.op.results)
    needed = set(_used_results(op))
    if not needed or (kept := _prune_cycle(match, body_of(op), needed)) is None:
        return None
    return _rebuild(
        match, [match.operands[position + half] for half in (0, count) for position in kept], kept
    )


def unused_sort_operands(match: Match) -> Sequence[Value] | None:
    op, comparator = match.op, body_of(match.op)
    compared = (index // 2 for index, argument in enumerate(comparator.arguments) if is_used(argument))
    kept = sorted({*_used_results(op), *compared})
    if len(kept) in (0, len(op.results)):
        return None
    _keep_arguments(comparator, {2 * position + side for position in kept for side in (0, 1)})
    return _rebuild(match, [match.operands[position] for position in kept], kept)


def _used_results(op: ir.Operation) -> list[int]:
    return [index for index, result in enumerate(op.results) if is_used(result)]


def _terminator(block: ir.Block) -> ir.Operation:
    return block.operations[len(block.operations) - 1].operation


def _returned(block: ir.Block) -> list[Value]:
    return list(_terminator(block).operands)


def _prune_cycle(match: Match, block: ir.Block, needed: set[int]) -> list[int] | None:
    """Cut a block whose results feed its arguments down to the slots that `needed` depends on.

    Gives those slots, or None if that is all of them. Slot i is result i, and every argument
    whose number is i modulo the count of results.
    """
    returned = _returned(block)
    if len(needed) == len(returned):
        return None
    *ops, _ = ops_in(block)
    slots: Mapping[Value, int] = {
        argument: index % len(returned) for index, argument in enumerate(block.arguments)
    }
    owners: Mapping[Value, ir.Operation] = {result: op for op in ops for result in op.results}
    live = {op for op in ops if not match.is_pure(op)}
    pending = [returned[needed_op] for needed_op in needed] + [value for op in live for value in _inputs(op)]
    while pending:
        value = pending.pop()
        if value in slots and slots[value] not in needed:
            needed.add(slots[value])
            pending.append(returned[slots[value]])
        elif value in owners and owners[value] not in live:
            live.add(owners[value])
            pending += _inputs(owners[value])
    if len(needed) == len(returned):
        return None

    kept, arguments = sorted(needed), {index for index, slot in enumerate(slots.values()) if slot in needed}
    _keep_returned(match, block, kept)
    for op in reversed(ops):
        if op not in live:
            match.erase(op)
    _keep_arguments(block, arguments)
    return kept


def _inputs(op: ir.Operation) -> list[Value]:
    return [*op.operands, *(captured_values(op) if len(op.regions) else ())]


def _keep_returned(match: Match, block: ir.Block, kept: Sequence[int]) -> None:
    terminator = _terminator(block)
    create(terminator.name, [terminator.operands[position] for position in kept], at=terminator)
    match.erase(terminator)


def _keep_arguments(block: ir.Block, kept: Collection[int]) -> None:
    for index in sorted(set(range(len(block.arguments))) - set(kept), reverse=True):
        block.erase_argument(index)


def _rebuild(match: Match, operands: Sequence[Value], kept: Sequence[int]) -> list[Value]:
    """Make the op anew, with its regions but only the `kept` results."""
    op = match.op
    results: list[Value] = list(op.results)
    types = [results[position].type for position in kept]
    smaller = match.create(op.name, operands, types, attributes_of(op), regions=len(op.regions))
    for old, new in zip(op.regions, smaller.regions, strict=True):
        old.blocks[0].append_to(new)
    for index, result in zip(kept, smaller.results, strict=True):
        results[index] = result
    # An unused result stands for itself.
    return results
