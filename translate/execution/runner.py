"""The one runner. It runs pieces of a program in order, on any backend, and judges nothing."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from ..core.contributions import Executable
from ..core.diagnostics import TranslateError
from ..ir import CONSTANTS, Value, dtype_of, leaf_types, to_numpy
from ..program.dataflow import Link
from ..program.pieces import Piece
from ..tensors import LazyTensor, read_all
from ..tensors.dtypes import Arrays
from ..tensors.files.storage import save_array
from .backends import ChosenBackend

Leaves: TypeAlias = list[NDArray[Any]]
"""The arrays that make up one value: one for a tensor, several for a tuple, none for a token."""


class Store:
    """Holds the values of a run in memory. With a `folder` they go to files, and none is ever freed."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._values: dict[Link, Leaves] = {}
        self._files: dict[Link, list[Path]] = {}
        self._lazy: dict[Link, list[LazyTensor]] = {}

    def __setitem__(self, slot: Link, leaves: Leaves) -> None:
        if self._folder is None:
            self._values[slot] = leaves
            return
        self._files[slot] = [
            self._folder / f"value-{len(self._files)}-{index}.npy" for index in range(len(leaves))
        ]
        for path, leaf in zip(self._files[slot], leaves, strict=True):
            save_array(path, leaf)

    def __getitem__(self, slot: Link) -> Leaves:
        if (leaves := self.get(slot)) is None:
            raise KeyError(slot)
        return leaves

    def get(self, slot: Link) -> Leaves | None:
        """The arrays of a value, or None if it is not known. A constant is read from the program."""
        if slot in self._values:
            return self._values[slot]
        if slot in self._lazy:
            return read_all(self._lazy[slot])
        types = leaf_types(slot.type)
        if slot in self._files:
            return [
                np.load(path).view(dtype_of(type_))
                for path, type_ in zip(self._files[slot], types, strict=True)
            ]
        if types and (op := self._giver_of(slot)) is not None and op.name in CONSTANTS:
            return [to_numpy(op.attributes["value"])]
        return None if types else []

    def put(self, slots: Sequence[Link], values: Iterable[Leaves | None]) -> None:
        """Store a value for each slot, skipping those that are None."""
        for slot, leaves in zip(slots, values, strict=False):
            if leaves is not None:
                self[slot] = leaves

    def put_lazy(self, slots: Sequence[Link], tensors: Iterable[LazyTensor]) -> None:
        """Share `tensors` out among the slots. They are read at each use, and take no memory in between."""
        remaining = iter(tensors)
        for slot in slots:
            self._lazy[slot] = [next(remaining) for _ in leaf_types(slot.type)]

    def free(self, slot: Link) -> None:
        """Drop a value from memory."""
        self._values.pop(slot, None)

    def _giver_of(self, slot: Link) -> ir.Operation | None:
        return slot.source.op


class Runner:
    """Compiles pieces of a program and runs them in order on one backend."""

    def __init__(self, backend: ChosenBackend, report: Callable[[str], object] = lambda _: None) -> None:
        self.backend, self._report = backend, report
        self._compiled: dict[Hashable, Executable | TranslateError] = {}

    def execute(self, piece: Piece, arguments: Iterable[Leaves]) -> list[Leaves]:
        """Run one piece on a value for each of its inputs."""
        results = self.compiled(piece.key, piece.module)([leaf for value in arguments for leaf in value])
        return group_leaves(results, piece.outputs)

    def run(
        self,
        pieces: Sequence[Piece],
        store: Store,
        arguments: Sequence[Link] = (),
        results: Sequence[Link] = (),
        perform: Callable[[Piece], Sequence[Leaves | None]] | None = None,
    ) -> list[Leaves | None]:
        """Run the pieces in order, and return the values of `results`.

        The `arguments`, which the store holds already, and what the pieces give are freed after their
        last use. `perform` stands in for running a piece on the store's values; it may give nothing.
        """
        last_use: dict[Link, Piece | None] = dict.fromkeys(arguments)
        for piece in pieces:
            last_use.update((slot, piece) for slot in (*piece.inputs, *piece.also_reads) if slot in last_use)
            last_use.update(dict.fromkeys(piece.outputs, piece))
        last_use.update((slot, None) for slot in results if slot in last_use)
        for piece in pieces:
            store.put(
                piece.outputs,
                perform(piece) if perform else self.execute(piece, map(store.__getitem__, piece.inputs)),
            )
            for slot in (*piece.inputs, *piece.also_reads, *piece.outputs):
                if last_use.get(slot) is piece:
                    store.free(slot)
        values = list(map(store.get, results))
        for slot in last_use:
            store.free(slot)
        return values

    def compiled(self, key: Hashable, module: Callable[[], ir.Module]) -> Executable:
        """Compile a module once for each key, remembering a failure too. The key None keeps nothing."""
        if (compiled := self._compiled.get(key)) is None:
            try:
                compiled = self.backend.compile(module(), report=self._report)
            except TranslateError as error:
                compiled = error
            if key is not None:
                self._compiled[key] = compiled
        if isinstance(compiled, TranslateError):
            raise TranslateError(*compiled.diagnostics)
        return compiled

    def forget(self, key: Hashable) -> None:
        """Free the executable that was kept under a key."""
        self._compiled.pop(key, None)


def group_leaves(arrays: Arrays, slots: Sequence[Link] | Sequence[Value]) -> list[Leaves]:
    """Share a flat list of arrays out among the values that they make up."""
    counts = [len(leaf_types(slot.type)) for slot in slots]
    if len(arrays) != sum(counts):
        hint = "a backend returns a list of arrays, even of one" if isinstance(arrays, np.ndarray) else ""
        raise TranslateError(
            f"wrong number of results: expected {sum(counts)}, found {len(arrays)}", hint=hint
        )
    given = iter(arrays)
    return [[np.asarray(next(given)) for _ in range(count)] for count in counts]
