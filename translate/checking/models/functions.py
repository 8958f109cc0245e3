"""The elementwise functions within a step. Each is also tried alone, on some of the values that it meets."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from jaxlib.mlir import ir

from ...evaluator.evaluation import Op
from ...execution.runner import Leaves
from ...ir import Cutter, attributes_of, create, with_shape
from ...tensors import without_subnormals
from ..truth.liberties import watched

_SAMPLES = 16_384
"""How many values a function is tried on. Always as many, so that it is compiled just once."""
_MOST_OCCURRENCES = 16


class MetFunctions:
    """Watches a run of the evaluator."""

    def __init__(self) -> None:
        self._ops: dict[str, ir.Operation] = {}
        self._samples: dict[str, list[Leaves]] = defaultdict(list)

    def __call__(self, op: Op, operands: Sequence[Any], results: list[Any]) -> list[Any]:
        if (subject := watched(op, results)) and subject.is_function and results[0].size:
            key = op.once("form", lambda own: f"{own.name} {op.written.operand_dtypes} {attributes_of(own)}")
            self._ops.setdefault(key, subject.op)
            if len(self._samples[key]) < _MOST_OCCURRENCES:
                self._samples[key].append([own.flat[:: -(-own.size // _SAMPLES) | 1] for own in operands])
        return results

    def alone(self, source: ir.Module) -> Iterator[tuple[ir.Module, Leaves]]:
        """Yield a module for each function, with its arguments."""
        for key, op in self._ops.items():
            cutter = Cutter(source)
            module, body = cutter.start([with_shape(operand.type, [_SAMPLES]) for operand in op.operands])
            types = [with_shape(op.result.type, [_SAMPLES])]
            cutter.finish(
                module, [create(op.name, list(body.arguments), types, attributes_of(op), at=body).result]
            )
            columns = [np.concatenate(column) for column in zip(*self._samples[key], strict=True)]
            chosen = np.linspace(0, columns[0].size - 1, _SAMPLES).round().astype(int)
            yield module, [without_subnormals(column[chosen]) for column in columns]
