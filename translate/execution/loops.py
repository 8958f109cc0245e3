"""Runs some of a loop's iterations, so that a long loop can be sampled or bisected."""

import numpy as np
from jaxlib.mlir import ir

from ..ir import Builder, Value, body_of, clone, ops_in
from ..program.dataflow import Node
from ..program.graph import ProgramGraph
from ..tensors.dtypes import Arrays
from .runner import Leaves


def limited_loop(graph: ProgramGraph, loop: Node) -> ir.Module:
    """A module that runs a `while` for at most so many iterations.

    It takes all that the loop `takes`, and the limit. It gives the loop's values, and how many ran.
    """
    counter, carried = ir.Type.parse("tensor<i32>"), len(loop.results)
    module, body = graph.cutter.start([*(link.type for link in loop.takes), counter])
    *taken, limit = body.arguments
    assert loop.site is not None
    written = graph.functions.taken_by(loop.site)[carried:]
    captured = {
        link.source.values[link.output]: value for link, value in zip(written, taken[carried:], strict=True)
    }

    def copied(region: int, build: Builder, arguments: list[Value]) -> list[Value]:
        block = body_of(loop.operation, region)
        values: dict[Value, Value] = {**captured, **dict(zip(block.arguments, arguments, strict=True))}
        *ops, terminator = ops_in(block)
        for op in ops:
            clone(op, values, at=build.at)
        return [values[value] for value in terminator.operands]

    def condition(build: Builder, *state: Value) -> list[Value]:
        return [build.op("and", *copied(0, build, list(state[:-1])), build.compare(state[-1], "LT", limit))]

    def step(build: Builder, *state: Value) -> list[Value]:
        return [*copied(1, build, list(state[:-1])), build.op("add", state[-1], build.full(1, counter))]

    start = [*taken[:carried], Builder(body).full(0, counter)]
    types = [value.type for value in start]
    results = Builder(body).with_regions("while", start, types, [(types, condition), (types, step)])
    graph.cutter.finish(module, results)
    return module


def loop_arguments(taken: list[Leaves], most_iterations: int) -> Arrays:
    """The arguments of a `limited_loop`."""
    return [*(leaf for value in taken for leaf in value), np.array(most_iterations, np.int32)]
