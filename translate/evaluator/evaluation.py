"""Runs a module op by op, and frees each value after its last use."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from jaxlib.mlir import ir

from ..core.diagnostics import TranslateError
from ..ir import (
    DeviceGrid,
    callee_name,
    device_grid,
    entry_function,
    error_at,
    functions_of,
    is_partitioned,
    is_set,
    shape_of,
    string_attribute,
    to_numpy,
    walk,
)
from ..program.dataflow import Block, Link, Node
from ..program.graph import ProgramGraph
from ..tensors import is_inexact
from .definitions import CannotEvaluateError, Definition, Kind, Written, declared
from .network import Network
from .numbers import Array, DType, convert, native, wider

T = TypeVar("T")
Watch: TypeAlias = Callable[["Op", Sequence[Any], list[Any]], list[Any]]
"""Sees each op's operands and results, and gives the results to go on with."""
Fallback: TypeAlias = Callable[["Op", Sequence[Any], str], list[Any]]
"""Runs an op elsewhere. It gets all the values that the op takes, and why the evaluator does not serve."""


def _same(dtype: DType) -> DType:
    return dtype


@dataclass(frozen=True)
class Mode:
    """How a run treats its numbers. By default each op rounds to the program's types."""

    held: Callable[[DType], DType] = _same
    """The type in which a value of a declared type is held."""
    dot_bits: Callable[[ir.Operation], int | None] | None = None
    """To how many bits of mantissa a dot rounds its operands, if not as its `algorithm` says."""
    watch: Watch | None = None


OWN_TYPES, WIDE = Mode(), Mode(wider)


class Evaluator:
    """A module of StableHLO and CHLO, ready to be run. It is valid for as long as the module is unchanged."""

    def __init__(self, module: ir.Module, fallback: Fallback | None = None) -> None:
        self.module, self.fallback = module, fallback
        self.overrides: Mapping[ir.Operation, Callable[[Op, Sequence[Any]], list[Any]]] = {}
        """Functions that give the results of some ops, in the place of their definitions."""
        self._functions, self._graphs = functions_of(module), dict[str, ProgramGraph]()
        self._plans: dict[Block, list[tuple[Written, list[Link]]]] = {}
        self._elementwise: dict[Block, bool] = {}
        self.entry = string_attribute(entry_function(module), "sym_name")

    @cached_property
    def grid(self) -> DeviceGrid:
        """The devices that run the entry. One that starts the others itself runs alone."""
        is_launcher = any(op.name == "interpreter.run_parallel" for op in walk(self.module.operation))
        return (
            device_grid(self.module) if is_partitioned(self.module) and not is_launcher else DeviceGrid(1, 1)
        )

    def run(self, arguments: Sequence[Any], mode: Mode = OWN_TYPES) -> list[Array]:
        """Run the entry function. Each device gets these arguments, and the first gives the results."""
        return self.run_on_each_device([arguments] * math.prod(self.grid), mode)[0]

    def run_on_each_device(
        self, arguments: Sequence[Sequence[Any]], mode: Mode = OWN_TYPES
    ) -> list[list[Array]]:
        if len(arguments) > math.prod(self.grid) == 1:
            return [self.run(own, mode) for own in arguments]
        if len(arguments) != math.prod(self.grid):
            raise TranslateError(
                f"expected arguments for {math.prod(self.grid)} device(s), found {len(arguments)}"
            )
        try:
            found = self.run_parallel(self.grid, [self.entry] * len(arguments), arguments, mode)
        except RecursionError:
            raise TranslateError("the program's calls nest too deeply") from None
        dtypes = [mode.held(declared(link.type)) for link in self.graph_of(self.entry).body.returned]
        with np.errstate(all="ignore"):
            return [list(map(convert, results, dtypes)) for results in found]

    def run_parallel(
        self,
        grid: DeviceGrid,
        programs: Sequence[str],
        arguments: Sequence[Sequence[Any]],
        mode: Mode,
        infeed: Sequence[Any] = (),
    ) -> list[list[Any]]:
        """Run a function on each device of a grid."""
        network = Network(grid, infeed)

        def run(device: int) -> list[Any]:
            with np.errstate(all="ignore"):
                return Process(self, mode, network, device).call(programs[device], arguments[device])

        return network.run(run)

    def last_op(self, arguments: Sequence[Array]) -> tuple["Op", list[Array]]:
        """Run the entry up to its last op, and return that op with its operands."""
        body, values = self.graph_of(self.entry).body, dict[Link, Any]()
        *before, (last, _) = self.plan_of(body)
        process = Process(self, OWN_TYPES, Network(DeviceGrid(1, 1)), 0)
        values.update(zip(body.arguments, arguments, strict=True))
        with np.errstate(all="ignore"):
            process.run_ops(before, values)
        return Op(last, process, values), [values[link] for link in last.operands]

    def graph_of(self, function: str) -> ProgramGraph:
        if function not in self._graphs:
            if function not in self._functions:
                raise TranslateError(f"the function @{function} is called, but has no body")
            self._graphs[function] = ProgramGraph(
                self.module, [self._functions[function]], follows_calls=False
            )
        return self._graphs[function]

    def plan_of(self, block: Block) -> list[tuple[Written, list[Link]]]:
        """A block's ops, each with the block's own values that nothing needs after it."""
        if block not in self._plans:
            nodes = [node for node in block.nodes if node.role in ("op", "constant")]
            last = {
                link: node
                for node in nodes
                for link in (*node.takes, *node.results)
                if link.source.block is block
            }
            freed, returned = defaultdict[Node, list[Link]](list), set(block.returned)
            for link, node in last.items():
                freed[node] += [] if link in returned else [link]
            self._plans[block] = [(Written(node), freed[node]) for node in nodes]
        return self._plans[block]

    def is_elementwise(self, block: Block) -> bool:
        """Whether a region of scalars can be run on whole arrays."""
        if block not in self._elementwise:
            self._elementwise[block] = False  # For a function that calls itself.
            self._elementwise[block] = all(
                self._is_elementwise(written) for written, _ in self.plan_of(block)
            )
        return self._elementwise[block]

    def _is_elementwise(self, written: Written) -> bool:
        node = written.node
        if any(shape_of(link.type) for link in (*node.takes, *node.results)):
            return False
        if (callee := callee_name(written.operation)) in self._functions:
            return self.is_elementwise(self.graph_of(callee).body)
        return written.definition is not None and written.definition.is_elementwise


@dataclass
class Process:
    """What one device does in one run."""

    evaluator: Evaluator
    mode: Mode
    network: Network
    device: int
    ops_run: int = 0

    def call(self, function: str, arguments: Sequence[Any]) -> list[Any]:
        return self.run_block(self.evaluator.graph_of(function).body, arguments, {})

    def run_block(self, block: Block, arguments: Sequence[Any], values: dict[Link, Any]) -> list[Any]:
        values.update(zip(block.arguments, arguments, strict=True))
        self.run_ops(self.evaluator.plan_of(block), values)
        return [values[link] for link in block.returned]

    def run_ops(self, plan: Sequence[tuple[Written, list[Link]]], values: dict[Link, Any]) -> None:
        for written, freed in plan:
            op, operands = Op(written, self, values), [values[link] for link in written.operands]
            results = self.apply(op, operands)
            if self.mode.watch:
                results = self.mode.watch(op, operands, results)
            values.update(zip(written.node.results, results, strict=True))
            for link in freed:
                del values[link]

    def apply(self, op: "Op", operands: Sequence[Any]) -> list[Any]:
        """The results of one op."""
        self.ops_run += 1
        if self.evaluator.overrides and (override := self.evaluator.overrides.get(op.operation)):
            return override(op, operands)
        try:
            if (definition := op.written.definition) is None:
                raise CannotEvaluateError(f"it does not know '{op.operation.name}'")
            return self.by_definition(definition, op, operands)
        except CannotEvaluateError as error:
            return self.elsewhere(op, operands, error.diagnostics[0].message)
        except (ValueError, IndexError) as error:
            if not any(
                "?" in text
                for link in op.written.node.takes
                for text in (*link.source.outputs, *op.written.node.outputs)
            ):
                raise
            raise error_at(
                op.operation, f"the shapes of '{op.operation.name}' do not agree as it runs: {error}"
            ) from None

    def by_definition(self, definition: Definition, op: "Op", operands: Sequence[Any]) -> list[Any]:
        results = definition.function(op, *self._prepared(op, operands, definition.kind))
        results = results if isinstance(results, list) else [results]
        if definition.kind in ("arithmetic", "function"):
            return [op.rounded(result, index) for index, result in enumerate(results)]
        return [np.asarray(result) if isinstance(result, np.generic) else result for result in results]

    def elsewhere(self, op: "Op", operands: Sequence[Any], reason: str) -> list[Any]:
        """Have the fallback run an op."""
        if self.evaluator.fallback is None:
            raise error_at(op.operation, f"the evaluator cannot run this op: {reason}")
        captured = [op.values[link] for link in op.written.node.takes[len(operands) :]]
        return self.evaluator.fallback(op, [*operands, *captured], reason)

    def _prepared(self, op: "Op", operands: Sequence[Any], kind: Kind) -> Sequence[Any]:
        pairs = zip(operands, op.written.operand_dtypes, strict=True)
        if kind == "arithmetic":
            return [convert(operand, op.working(dtype)) for operand, dtype in pairs]
        if kind == "function":
            return [convert(operand, native(wider(dtype))) for operand, dtype in pairs]
        # A wide run widens a weight only when it must, so its floats may be in either type.
        if kind == "move" and len({operand.dtype for operand in operands if is_inexact(operand.dtype)}) > 1:
            return [convert(operand, self.mode.held(dtype)) for operand, dtype in pairs]
        return operands


@dataclass(slots=True)
class Op:
    """One run of one op: its attributes, its types and its regions."""

    written: Written
    process: Process
    values: dict[Link, Any]
    """The values of the function that it runs in, some of which its regions capture."""

    @property
    def operation(self) -> ir.Operation:
        return self.written.operation

    @property
    def dtype(self) -> DType:
        """The element type of its first result, as the program declares it."""
        return self.written.dtypes[0]

    @property
    def shape(self) -> tuple[int, ...]:
        """The declared shape of its first result, with -1 for a dynamic size."""
        return self.once(
            "shape", lambda op: tuple(-1 if size is None else size for size in shape_of(op.results[0].type))
        )

    def working(self, dtype: DType | None = None) -> DType:
        """The type in which this run computes values that are declared as `dtype`, or as its first result."""
        return native(self.process.mode.held(self.dtype if dtype is None else dtype))

    def rounded(self, value: Array, result: int = 0) -> Array:
        """A value as this run holds one of the op's results."""
        return convert(value, self.process.mode.held(self.written.dtypes[result]))

    def once(self, key: Hashable, read: Callable[[ir.Operation], T]) -> T:
        if key not in self.written.read:
            self.written.read[key] = read(self.operation)
        return cast(T, self.written.read[key])

    def has(self, name: str) -> bool:
        return name in self.operation.attributes

    def integer(self, name: str, default: int = 0) -> int:
        return self.once(
            name, lambda op: ir.IntegerAttr(op.attributes[name]).value if self.has(name) else default
        )

    def integers(self, name: str, default: Sequence[Any] = ()) -> list[Any]:
        """A list of integers or booleans, or a table of integers."""
        written: list[Any] = self.once(name, lambda op: _listed(op.attributes.get(name)))
        return list(written or default)

    def flag(self, name: str) -> bool:
        return self.once(
            name, lambda op: is_set(op, name) or isinstance(op.attributes.get(name), ir.UnitAttr)
        )

    def choice(self, name: str) -> str:
        """The value of an enum, such as `LT`; empty if the op has none."""
        return self.once(name, lambda op: "".join(re.findall(r"(\w+)>$", str(op.attributes.get(name)))))

    def numbers(self, name: str, kind: Callable[[ir.Attribute], Any]) -> Any:
        """A structure of dimension numbers."""
        return self.once(name, lambda op: kind(op.attributes[name]))

    def run_region(self, index: int, *arguments: Any) -> list[Any]:
        return self.process.run_block(self.written.node.regions[index], arguments, self.values)

    def on_elements(self, index: int, *arguments: Array) -> list[Array]:
        """Apply a region that takes scalars to each element of some arrays."""
        block = self.written.node.regions[index]
        arguments = tuple(np.broadcast_arrays(*arguments))
        shape = arguments[0].shape
        if self.process.evaluator.is_elementwise(block):
            return [np.broadcast_to(result, shape) for result in self.run_region(index, *arguments)]
        results = [np.empty(shape, self.process.mode.held(declared(link.type))) for link in block.returned]
        for position in np.ndindex(shape):
            scalars = self.run_region(index, *(argument[(*position, ...)] for argument in arguments))
            for result, scalar in zip(results, scalars, strict=True):
                result[position] = scalar
        return results

    def region_dtypes(self, index: int) -> list[DType]:
        """The types in which this run holds a region's arguments."""
        arguments = self.written.node.regions[index].arguments
        return [
            self.process.mode.held(dtype)
            for dtype in self.once(index, lambda _: [declared(link.type) for link in arguments])
        ]


def _listed(attribute: Any) -> list[Any]:
    if isinstance(attribute, ir.DenseElementsAttr):
        return list(to_numpy(attribute).tolist())
    return [] if attribute is None else list(attribute)
