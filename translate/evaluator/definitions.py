"""How an op is defined, and what is known of it before it runs."""

from collections.abc import Callable, Hashable
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from jaxlib.mlir import ir

from ..core.diagnostics import TranslateError
from ..ir import dtype_of, element_type_name
from ..program.dataflow import Node
from .numbers import DType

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
_DTYPES: dict[str, DType] = {}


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
        self.read: dict[Hashable, Any] = {}
