"""The ops that the host carries out, whatever the engine: checks, prints and probes."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from stablehlo_translate import Call
from stablehlo_translate.ir import dtype_of, error_at, functions_of, string_attribute, to_numpy, walk
from stablehlo_translate.tensors.dtypes import Arrays
from stablehlo_translate.tensors.files.storage import save_array

from .checks import CHECKS, check, name_of
from .printer import format_value

_PRINTED_NAME = "translate.printed_name"


def is_tap(op: ir.Operation) -> bool:
    return name_of(op) in CHECKS or op.name in ("interpreter.print", "interpreter.probe")


def name_printed_values(module: ir.Module) -> None:
    """Fix the names that `interpreter.print` shows, before any rewriting renumbers them."""
    for function in functions_of(module).values():
        if prints := [op for op in walk(function) if op.name == "interpreter.print"]:
            state = ir.AsmState(function)
            for op in prints:
                op.attributes[_PRINTED_NAME] = ir.StringAttr.get(op.operands[0].get_name(state))


class Taps:
    def __init__(self, call: Call, probe_folder: Path | None) -> None:
        self._call = call
        self._folder = probe_folder
        self._probes: dict[str, list[Path]] = defaultdict(list)
        self._count = 0
        if probe_folder:
            probe_folder.mkdir(parents=True, exist_ok=True)
            (probe_folder / "index.csv").unlink(missing_ok=True)

    def run(self, op: ir.Operation, operands: Arrays) -> list[NDArray[Any]]:
        """Carry out a check, print or probe, and return the op's results."""
        name = name_of(op)
        if name == "interpreter.print":
            value = format_value(op.operands[0].type, iter(operands))
            self._call.print(f"{string_attribute(op, _PRINTED_NAME)} = {value}")
            return []
        if name == "interpreter.probe":
            self._probe(op, operands[0])
            return [operands[0]]
        values = list(operands)
        if name == "check.expect_serialized_eq":
            values.insert(0, self._probed(op))
        elif isinstance(value_attribute := op.attributes.get("value"), ir.DenseElementsAttr):
            values.append(to_numpy(value_attribute))
        if len(values) != 2:
            raise error_at(op, f"{name} takes two values to compare, found {len(values)}")
        check(op, *values)
        return [np.ones(ir.ShapedType(type_).shape, dtype_of(type_)) for type_ in op.results.types]

    def _probe(self, op: ir.Operation, array: NDArray[Any]) -> None:
        if self._folder is None:
            raise error_at(op, "interpreter.probe needs a folder to write to", hint="give --probe-output-dir")
        self._count += 1
        path = self._folder / f"probe{self._count}.npy"
        save_array(path, array.astype(np.int8) if array.dtype == np.bool_ else array)
        probe_id = string_attribute(op, "probe_id")
        self._probes[probe_id].append(path)
        with (self._folder / "index.csv").open("a", encoding="utf-8") as index:
            index.write(f"{probe_id},{op.operands[0].type},{path}\n")

    def _probed(self, op: ir.Operation) -> NDArray[Any]:
        probe_id = string_attribute(op, "probe_id")
        given = op.attributes.get("iteration", op.attributes.get("iter"))
        iteration = given.value if isinstance(given, ir.IntegerAttr) else 0
        if not 0 <= iteration < len(self._probes[probe_id]):
            raise error_at(op, f"no probe '{probe_id}' has stored a value for iteration {iteration}")
        stored: NDArray[Any] = np.load(self._probes[probe_id][iteration], allow_pickle=False)
        dtype = dtype_of(op.operands[0].type)
        is_disguised = stored.itemsize == dtype.itemsize and (dtype == np.bool_ or dtype.isbuiltin != 1)
        return stored.view(dtype) if is_disguised else stored
