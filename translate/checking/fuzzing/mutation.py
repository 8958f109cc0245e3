"""Makes a random program from a few neighbouring ops of a model."""

from collections.abc import Sequence
from random import Random

from jaxlib.mlir import ir

from ...core.shared_options import OpFilters
from ...execution.boundary import argument_types, result_types
from ...generating.random_cases import random_case, random_form, random_shape
from ...ir import (
    CONSTANTS,
    Cutter,
    Value,
    body_of,
    captured_values,
    copy_module,
    element_count,
    element_type_name,
    entry_function,
    functions_of,
    has_side_effects,
    ops_in,
    to_numpy,
    walk,
)
from ...program.dataflow import Node
from ...program.graph import ProgramGraph
from ...program.pieces import cut
from ...program.selection import selects
from ..models.resizing import free_axes, resize, size_of
from .generator import Generator
from .programs import RandomOp, RandomProgram, RandomTensor

_MOST_OPS, _MOST_PIECES = 5, 2000
_LARGEST_OPERAND = 2**14
_SHARE_CHANGED = 0.25


def pieces_of(graph: ProgramGraph, filters: OpFilters) -> list[str]:
    """The text of each distinct piece that ends in an op which the filters keep."""
    texts: dict[str, None] = {}
    for node in graph.ops:
        if len(texts) < _MOST_PIECES and selects(filters, node.label, [node.place.text]) and _is_plain(node):
            module = cut(
                graph, sorted(_leading_to(node), key=lambda own: own.index), only_final=True
            ).module()
            if len(functions_of(module)) == len(ops_in(module.body)) == 1:
                texts[str(module)] = None
    return list(texts)


def _is_plain(node: Node) -> bool:
    types = [link.type for link in (*node.takes, *node.results)]
    return (
        all(
            op.name.startswith(("stablehlo.", "chlo.")) and "custom_call" not in op.name
            for op in walk(node.operation)
        )
        and not has_side_effects(node.operation)
        and all(isinstance(own, ir.RankedTensorType) and element_count(own) is not None for own in types)
        and "!quant" not in str(types)
    )


def _leading_to(last: Node) -> list[Node]:
    nodes = [last]
    for node in nodes:
        makers = dict.fromkeys(link.source for link in node.takes)
        fresh = (own for own in makers if own.role == "op" and own.block is last.block and own not in nodes)
        nodes += list(filter(_is_plain, fresh))[: _MOST_OPS - len(nodes)]
    return nodes


def mutated(generator: Generator, text: str) -> RandomProgram | None:
    """A piece with other sizes, some other ops and operands, and perhaps more ops at its end."""
    random = generator.random
    module = _resized(random, ir.Module.parse(text))
    *ops, terminator = ops_in(body_of(entry_function(module)))
    cutter, tensors = Cutter(module), dict[Value, RandomTensor]()
    for op in ops:
        if op.name in CONSTANTS:
            tensors[op.result] = RandomTensor(
                op.result.type, to_numpy(op.attributes["value"]).copy(), is_constant=True
            )
            continue
        taken = list(dict.fromkeys([*op.operands, *captured_values(op)]))
        given = {index: tensors[value] for index, value in enumerate(taken) if value in tensors}
        alone = cutter.ops([op], taken, list(op.results))
        step = _changed(generator, op, alone, given) if random.random() < _SHARE_CHANGED else None
        # Without its step, a result is drawn like any other operand.
        if step := step or generator.step(op.name.partition(".")[2], alone, given):
            tensors.update(zip(op.results, step.results, strict=True))
    chain = [tensors[value] for value in terminator.operands if value in tensors]
    for _ in range(random.choice((0, 1, 2)) if chain else 0):
        chain += step.results if (step := generator.next_step(chain, generator.forms)) else ()
    return generator.returning(chain)


def _changed(
    generator: Generator, op: ir.Operation, alone: ir.Module, given: dict[int, RandomTensor]
) -> RandomOp | None:
    """The op with one operand drawn anew or put through another op; or another op in its place."""
    random, name = generator.random, op.name.partition(".")[2]
    if not given:
        return None
    index, how = random.choice(list(given)), random.choice(("redraw", "insert", "replace"))
    if how == "redraw":
        return generator.step(name, alone, {other: own for other, own in given.items() if other != index})
    wanted = [given[index].type] if how == "insert" else result_types(alone)
    if (other := _giving(generator, given[index], wanted)) is None or how == "replace":
        return other
    return generator.step(name, alone, given | {index: other.results[0]})


def _giving(generator: Generator, x: RandomTensor, types: Sequence[ir.Type]) -> RandomOp | None:
    element = element_type_name(x.type)
    forms = [form for form in generator.forms if element in form.types]
    for _ in range(8 if forms else 0):
        case = random_case(generator.random, random_form(generator.random, forms), element, x.array.shape)
        if (step := generator.step_of(case, x)) and [own.type for own in step.results] == list(types):
            return step
    return None


def _resized(random: Random, module: ir.Module) -> ir.Module:
    """Shorten some axes at random, and then the longest for as long as the operands are large."""
    indices = sorted(range(len(axes := free_axes(module))), key=lambda index: -size_of(axes[index]))
    for index in indices:
        is_large = any((element_count(own) or 0) > _LARGEST_OPERAND for own in argument_types(module))
        (size,) = random_shape(random, 1)
        if 0 < size < size_of(free_axes(module)[index]) and (is_large or random.random() < 0.2):
            copy = copy_module(module)
            module = copy if resize(copy, free_axes(copy)[index], size) else module
    return module
