"""Smaller versions of a program: some of its ops, with arguments in place of the others."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from stablehlo_translate import ProgramsCall
from stablehlo_translate.ir import (
    CONSTANTS,
    Excerpter,
    Value,
    body_of,
    constant_value,
    dtype_of,
    element_count,
    free_values,
    is_used,
    ops_in,
    to_numpy,
)

from ..backends.api import find_backend, leaf_types
from ..interpret.api import group_leaves, save_tensors
from ..split import BundleOptions
from .judging import Trial

_OPS_AT_A_TIME = 64
"""How many ops' values are in memory at once while the true values are recorded."""


class Candidates:
    def __init__(self, call: ProgramsCall, module: ir.Module, main: ir.Operation) -> None:
        *ops, terminator = ops_in(body_of(main))
        self.ops = [op for op in ops if op.name not in CONSTANTS]
        self._call = call
        self._arguments: list[Value] = list(body_of(main).arguments)
        self._returned = set(terminator.operands)
        self._weights = {op.result for op in ops if op.name in CONSTANTS and not _is_small(op.result)}
        self._constants = {op.result for op in ops if op.name in CONSTANTS} - self._weights
        self._excerpter = Excerpter(module)
        self._files: dict[Value, list[Path]] = {}

    def record_true_values(self, inputs: Sequence[NDArray[Any]]) -> None:
        """Run the whole program on XLA, and keep every value on disk."""
        xla = find_backend(self._call.registry, "xla")
        self._store(self._arguments, inputs)
        for start in range(0, len(self.ops), _OPS_AT_A_TIME):
            ops = self.ops[start : start + _OPS_AT_A_TIME]
            taken, given = self._inputs(ops), [result for op in ops for result in op.results]
            self._store(given, xla.compile(self._excerpter.ops(ops, taken, given))(self._arrays(taken)))

    def trial(self, kept: Sequence[int], *, with_data: bool) -> Trial:
        ops = [self.ops[index] for index in kept]
        taken, given = self._inputs(ops), self._outputs(ops)
        text = str(self._excerpter.ops(ops, taken, given)).encode()
        if not with_data:
            return Trial(text, compile_only=True)
        inputs, outputs = self._call.scratch / "inputs.npz", self._call.scratch / "outputs.npz"
        save_tensors(inputs, "arg", self._arrays(taken))
        save_tensors(outputs, "result", self._arrays(given))
        return Trial(text, inputs, outputs)

    def _inputs(self, ops: list[ir.Operation]) -> list[Value]:
        return [each for each in free_values(ops) if each not in self._constants]

    def _outputs(self, ops: list[ir.Operation]) -> list[Value]:
        """Not the values in between: returning those would stop the fusions that often hold the fault."""
        consumed = {value for op in ops for value in free_values([op])}
        return [
            result
            for op in ops
            for result in op.results
            if result in self._returned or (result not in consumed and is_used(result))
        ]

    def _store(self, values: Sequence[Value], arrays: Sequence[NDArray[Any]]) -> None:
        for value, leaves in zip(values, group_leaves(arrays, values), strict=True):
            names = (f"value-{len(self._files)}-{index}.npy" for index in range(len(leaves)))
            self._files[value] = [self._call.scratch / name for name in names]
            for path, leaf in zip(self._files[value], leaves, strict=True):
                np.save(path, leaf.view(f"V{leaf.itemsize}"))

    def _arrays(self, values: list[Value]) -> list[NDArray[Any]]:
        arrays = []
        for value in values:
            if value in self._weights:
                arrays.append(to_numpy(value.owner.attributes["value"]))  # type: ignore[union-attr]
                continue
            stored = zip(self._files[value], leaf_types(value.type), strict=True)
            arrays += [np.load(path).view(dtype_of(type_)) for path, type_ in stored]
        return arrays


def _is_small(value: Value) -> bool:
    attribute = constant_value(value)
    count = element_count(value.type) or 0
    return attribute is not None and (attribute.is_splat or count <= BundleOptions().max_constant_elements)
