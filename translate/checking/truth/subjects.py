"""The subject of a module is its one op, when all else in it only makes constants for that op."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from jaxlib.mlir import ir

from ...core.op_classes import PREPARING
from ...evaluator.definitions import DEFINITIONS
from ...evaluator.evaluation import Op
from ...ir import (
    CONSTANTS,
    CONTRACTIONS,
    ELEMENTWISE,
    INDEXING,
    REARRANGING,
    Value,
    body_of,
    dtype_of,
    element_count,
    entry_function,
    ops_in,
    terms_summed,
    walk,
)
from ...tensors import is_inexact
from ..inputs.constraints import constraints_of

Kind = Literal["exact", "arithmetic", "function", "sum", "product", "other"]
"""A class of ops, which decides how accurate an op's floats must be."""

_MAKING_CONSTANTS = CONSTANTS | PREPARING
_NAMES_BY_KIND: dict[Kind, str] = {
    "arithmetic": "add convert divide multiply remainder sqrt subtract",
    "function": """atan2 cbrt cosine exponential exponential_minus_one log log_plus_one logistic power rsqrt
        sine tan tanh chlo.acos chlo.acosh chlo.asin chlo.asinh chlo.atan chlo.atanh chlo.cosh chlo.erf
        chlo.sinh chlo.square chlo.tan""",
    "exact": """bitcast_convert dynamic_gather dynamic_pad dynamic_update_slice get_dimension_size
        optimization_barrier real_dynamic_slice sort chlo.conj chlo.is_inf chlo.is_neg_inf chlo.is_pos_inf
        chlo.next_after chlo.top_k""",
}
"""The ops of each kind. Besides these, the elementwise ops and those that move data are exact."""
_KINDS = {name: kind for kind, names in _NAMES_BY_KIND.items() for name in names.split()}
_COMBINING = ("reduce", "reduce_window", "scatter", "select_and_scatter")
_SIMPLE_COMBINERS = ("add", "multiply", "maximum", "minimum", "and", "or", "xor")
_PICKING = {
    f"stablehlo.{name}"
    for name in ("compare", "select", "and", "or", "not", "maximum", "minimum", "return", "constant")
}


@dataclass
class Subject:
    op: ir.Operation
    arguments: list[int | None]
    """For each operand, which argument of `@main` it is; None for a constant."""
    returned: list[int]
    """Which of the op's results `@main` gives."""

    @cached_property
    def name(self) -> str:
        """The op's name without `stablehlo.`"""
        return self.op.name.removeprefix("stablehlo.")

    @cached_property
    def is_elementwise(self) -> bool:
        return self.op.name in ELEMENTWISE or (
            self.name.startswith("chlo.") and self.name in _KINDS and self.name != "chlo.top_k"
        )

    @cached_property
    def combiner(self) -> str:
        """How a reduction or scatter combines: its body's one op, "pick" if it only chooses, or "other"."""
        if self.name not in _COMBINING:
            return ""
        body = body_of(self.op, len(self.op.regions) - 1)
        ops = ops_in(body)
        name = ops[0].name.removeprefix("stablehlo.")
        if (
            len(ops) == len(body.arguments) == 2
            and set(ops[0].operands) == set(body.arguments)
            and name in _SIMPLE_COMBINERS
        ):
            return name
        return "pick" if all(op.name in _PICKING for op in ops) else "other"

    @cached_property
    def kind(self) -> Kind:
        if self.op.name in CONTRACTIONS or self.combiner == "add":
            return "sum"
        if self.combiner:
            return (
                "product" if self.combiner == "multiply" else "other" if self.combiner == "other" else "exact"
            )
        if self.name in ("abs", "sign") and "complex" in str(self.op.operands[0].type):
            return "function"
        is_exact = self.op.name in ELEMENTWISE | REARRANGING | INDEXING
        # A float cannot hold every number of a long iota.
        return (
            "arithmetic" if "iota" in self.name else _KINDS.get(self.name, "exact" if is_exact else "other")
        )

    @cached_property
    def terms(self) -> int:
        """At most how many values are combined into one element of the result."""
        op = self.op
        if op.name in CONTRACTIONS:
            return max(1, terms_summed(op))
        if "window_dimensions" in op.attributes:
            return math.prod(ir.DenseI64ArrayAttr(op.attributes["window_dimensions"]))
        if self.name == "reduce":
            return max(
                1, (element_count(op.operands[0].type) or 0) // (element_count(op.results[0].type) or 1)
            )
        return 1 + (element_count(op.operands[len(op.results)].type) or 0) if self.name == "scatter" else 1

    @cached_property
    def is_function(self) -> bool:
        """Whether it is elementwise on floats, and commonly approximated."""
        return (self.kind == "function" or self.name in ("divide", "sqrt")) and is_inexact(
            dtype_of(self.op.results[0].type)
        )

    @property
    def has_rules(self) -> bool:
        """Whether we know more of what it may give than its noise tells."""
        is_complex = len(self.op.operands) and "complex" in str(self.op.operands[0].type)
        is_plain = self.op.name in DEFINITIONS and self.name != "custom_call"
        return self.kind != "other" or bool(
            self.combiner or (is_plain and (is_complex or self.name in ("fft", "cholesky")))
        )

    @property
    def summed(self) -> list[int]:
        """The positions of the operands whose values, or products, a sum adds up."""
        return {"scatter": [0, 2], "select_and_scatter": [1, 2]}.get(self.name, [0, 1])

    @property
    def keeps_signs_of_zeros(self) -> bool:
        """IEEE 754 fixes the signs. But compilers drop an op on a constant zero, and few put -0 first."""
        return (
            None not in self.arguments
            and self.kind in ("exact", "arithmetic", "function")
            and self.name
            not in ("maximum", "minimum", "clamp", "sort", "remainder", "chlo.top_k", "chlo.next_after")
            and not self.combiner
        )

    @cached_property
    def initial_values(self) -> list[int]:
        """The positions of the operands that a reduction starts from."""
        return [position for position, own in constraints_of(self.op).items() if own.role == "initial"]

    @cached_property
    def orders_nans(self) -> bool:
        """Whether the op's body gives the same result for NaNs in whichever order it meets the values."""
        comparisons = [op for op in walk(self.op)[1:] if op.name == "stablehlo.compare"]
        return not comparisons or any(
            op.operands[0] == op.operands[1] or "TOTALORDER" in str(op.attributes.get("compare_type"))
            for op in comparisons
        )


def as_subject(op: Op) -> Subject:
    """What is known of an op that the evaluator is running."""
    return op.once(Subject, lambda operation: Subject(operation, [], []))


def subject_of(module: ir.Module) -> Subject | None:
    """A module's one op. None for several, or one on tuples, tokens, quantized values or dynamic shapes."""
    body = body_of(entry_function(module))
    *ops, terminator = ops_in(body)
    if not ops:
        return None
    op = ops[-1]
    arguments: dict[Value, int] = {value: index for index, value in enumerate(body.arguments)}
    results: list[Value] = list(op.results)
    if any(
        other.name not in _MAKING_CONSTANTS or any(value in arguments for value in other.operands)
        for other in ops[:-1]
    ):
        return None
    types = [*(operand.type for operand in op.operands), *op.results.types]
    if any(
        not isinstance(type_, ir.RankedTensorType) or element_count(type_) is None or "!quant" in str(type_)
        for type_ in types
    ):
        return None
    if not all(value in results for value in terminator.operands):
        return None
    return Subject(
        op,
        [arguments.get(operand) for operand in op.operands],
        [results.index(value) for value in terminator.operands],
    )
