"""How an op is defined, and what its definition is given besides the operands."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, cast

import numpy as np
from jaxlib.mlir import ir

from ..core.diagnostics import TranslateError
from ..ir import dtype_of, element_type_name, is_set, shape_of, to_numpy
from ..program.dataflow import Link, Node
from .numbers import Array, DType, convert, native, with_precision

if TYPE_CHECKING:
    from .evaluation import Process

T = TypeVar("T")
FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

Kind = Literal["arithmetic", "function", "move", "own"]
"""What happens around a definition.

- arithmetic: the operands come in types that numpy computes in, and the results are rounded.
- function: the same, but in wider floats than the program's, since numpy's functions are not exact.
- move: the operands that are floats come in one type, and the results stay as they are.
- own: nothing; the definition sees to its types itself.
"""


class Definition(NamedTuple):
    function: Callable[..., Any]
    """Takes an `Op` and the operands. It gives an array, or a list if the op may have several results."""
    kind: Kind
    is_elementwise: bool
    """Whether, given arrays in the place of scalars, it gives the result for each element."""


DEFINITIONS: dict[str, Definition] = {}
_DTYPES: dict[str, DType] = {"tf32": np.dtype(np.float32)}


def defines(
    names: str, kind: Kind = "own", *, is_elementwise: bool = False
) -> Callable[[FunctionT], FunctionT]:
    """Make a function the definition of these ops. A name without a dialect is StableHLO's."""

    def define(function: FunctionT) -> FunctionT:
        for name in names.split():
            DEFINITIONS[name if "." in name else f"stablehlo.{name}"] = Definition(
                function, kind, is_elementwise
            )
        return function

    return define


def elementwise(names: str, kind: Kind = "arithmetic") -> Callable[[FunctionT], FunctionT]:
    return defines(names, kind, is_elementwise=True)


class CannotEvaluateError(TranslateError):
    """The evaluator does not know what an op gives."""


def declared(type_: ir.Type) -> DType:
    """The dtype of a tensor type; that of Python's objects for a tuple, a token or a future."""
    if (name := element_type_name(type_)) not in _DTYPES:
        _DTYPES[name] = dtype_of(type_) if isinstance(type_, ir.ShapedType) else np.dtype(object)
    return _DTYPES[name]


class Written:
    """What is known of an op before it runs. Its attributes are read once."""

    def __init__(self, node: Node) -> None:
        self.node, self.operation = node, node.operation
        self.definition = DEFINITIONS.get(node.label)
        self.operands = [link for link in node.inputs if not link.tag]
        self.operand_dtypes = [declared(link.type) for link in self.operands]
        self.dtypes = [declared(value.type) for value in node.values]
        self.is_tf32 = [text.endswith("tf32>") for text in node.outputs]
        self.read: dict[Hashable, Any] = {}


@dataclass(slots=True)
class Op:
    """One run of one op: its attributes, its types and its regions."""

    written: Written
    process: "Process"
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
        value = convert(value, self.process.mode.held(self.written.dtypes[result]))
        return with_precision(value, 8, 10) if self.written.is_tf32[result] and value.itemsize == 4 else value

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
