"""Gives ops their new types, with a conversion wherever a value of one type meets a user of another."""

from collections.abc import Callable, Collection, Hashable
from typing import cast

from jaxlib.mlir import ir

from stablehlo_translate import Diagnostic
from stablehlo_translate.ir import (
    CONSTANTS,
    CONTROL_FLOW,
    Value,
    as_tuple,
    callee_name,
    converted,
    create,
    defining_op,
    error_at,
    flatten_type,
    has_data,
    is_used,
    leaves_of,
    ops_in,
    replace_op,
    update_signature,
)
from stablehlo_translate.ir.errors import is_valid

from .constants import Constants, starts_reductions
from .type_map import TypeMap
from .widths import check_count, keep_meaning

_NEED_THEIR_TYPES = {
    *(
        f"stablehlo.{name}"
        for name in ("bitcast_convert", "custom_call", "infeed", "outfeed", "recv", "send")
    ),
    *("stablehlo.rng_bit_generator", "chlo.constant_like", "chlo.next_after"),
}
"""The ops whose types are fixed by something outside the program, or by the bits themselves."""
_HOLDING_CODE = {*CONTROL_FLOW, "sdy.manual_computation", "sdy.named_computation"}
"""The ops whose inner ops are chosen one by one. The ops in a reducer go with their parent instead."""


class Retyper:
    """Gives chosen ops new types. `signatures` names the functions whose arguments and results change too."""

    def __init__(
        self, types: TypeMap, is_chosen: Callable[[ir.Operation], bool], signatures: Collection[str]
    ) -> None:
        self.constants = Constants()
        self.changed: list[ir.Operation] = []
        self.left: list[ir.Operation] = []
        """The chosen ops that could not take the new types."""
        self.warnings: list[Diagnostic] = []
        self._types, self._is_chosen, self._signatures = types, is_chosen, signatures
        self._old_types: dict[Value, ir.Type] = {}
        self._made: dict[tuple[Value, ir.Type, Hashable], Value] = {}
        self._starts_reductions: dict[Value, bool] = {}

    def function(self, function: ir.Operation, name: str) -> None:
        for block in function.regions[0].blocks:
            self._block(block, name in self._signatures, self._is_chosen)
            update_signature(function)

    def keep_meanings(self) -> list[ir.Operation]:
        """Make up for the new widths of integers. Returns the ops for which that cannot be done."""
        # By their results, since an op in a reducer may have been retyped twice.
        ops = {op.result: op for op in self.changed if len(op.results) == 1}
        old = self._old_types
        sources = {
            result: old.get(op.operands[0], op.operands[0].type)
            for result, op in ops.items()
            if len(op.operands)
        }
        return [
            op
            for result, op in ops.items()
            if isinstance(result.type, ir.ShapedType)
            and not keep_meaning(op, sources.get(result), old[result])
        ]

    def tidy(self) -> None:
        """Remove the conversions that change nothing, and the constants that only their copies replace."""
        self._old_types.clear()
        originals = dict.fromkeys(value for value, _, _ in self._made)
        made, self._made = dict.fromkeys(self._made.values()), {}
        for value in made | originals:
            op = defining_op(value)
            if op is not None and not is_used(value) and (op.name in CONSTANTS or value in made):
                op.erase()
        for op in self.changed:
            if op.name == "stablehlo.convert" and op.operands[0].type == op.result.type:
                replace_op(op, [op.operands[0]])

    def _block(self, block: ir.Block, is_new: bool, is_chosen: Callable[[ir.Operation], bool]) -> None:
        for argument in block.arguments:
            self._set_type(argument, is_new)
        *ops, terminator = ops_in(block)
        for op in ops:
            if op.name in CONSTANTS:
                self._starts_reductions[op.result] = starts_reductions(op)
            elif (callee := callee_name(op)) is not None:
                self._retype(op, callee in self._signatures)
            else:
                self._try(op, is_chosen(op))
        self._feed(terminator, is_new)

    def _try(self, op: ir.Operation, is_chosen: bool) -> None:
        old = [self._old_types.get(value, value.type) for value in (*op.operands, *op.results)]
        is_wanted = is_chosen and any(self._types(type_) != type_ for type_ in old)
        if is_wanted and op.name == "stablehlo.bitcast_convert":
            self._check_widths(op, old)
        if is_wanted and (warning := check_count(op, self._types)):
            self.warnings.append(warning)
        may_change = op.name not in _NEED_THEIR_TYPES and op.name.startswith(("stablehlo.", "chlo.", "sdy."))
        operands = list(op.operands)
        self._retype(op, is_chosen and may_change)
        if is_wanted and may_change:
            # A dot's algorithm names the precision in which to multiply.
            if op.name == "stablehlo.dot_general" and "algorithm" in op.attributes:
                del op.attributes["algorithm"]
            # That shows which ops fix a type, as an FFT or a complex number's parts do.
            if op.name in _HOLDING_CODE or is_valid(op):
                self.changed.append(op)
                return
            for index, operand in enumerate(operands):
                op.operands[index] = operand
            self._retype(op, False)
        if is_wanted:
            self.left.append(op)

    def _retype(self, op: ir.Operation, is_new: bool) -> None:
        # The index of a case is always an i32.
        self._feed(op, is_new and op.name != "stablehlo.case")
        for block in (block for region in op.regions for block in region.blocks):
            self._block(block, is_new, self._is_chosen if op.name in _HOLDING_CODE else lambda _: is_new)
        for result in op.results:
            self._set_type(result, is_new)

    def _set_type(self, value: Value, is_new: bool) -> None:
        old = self._old_types.setdefault(value, value.type)
        value.set_type(self._types(old) if is_new else old)

    def _feed(self, op: ir.Operation, is_new: bool) -> None:
        for index, operand in enumerate(op.operands):
            old = self._old_types.get(operand, operand.type)
            if (wanted := self._types(old) if is_new else old) != operand.type:
                # Each user of a tied weight converts it for itself, so that the layers stay apart.
                key = (operand, wanted, op.block if defining_op(operand) else len(self._made))
                if key not in self._made:
                    self._made[key] = self._converted(operand, wanted, op)
                    self._old_types[self._made[key]] = old
                    # The way back belongs to the op that was converted, and so to that op's layer.
                    if wanted == old and (source := defining_op(operand)) and source.name not in CONSTANTS:
                        cast(ir.Operation, defining_op(self._made[key])).location = source.location
                op.operands[index] = self._made[key]

    def _converted(self, value: Value, type_: ir.Type, user: ir.Operation) -> Value:
        """A value in another type.

        A constant is copied, so that a user which keeps its types loses no bits.
        """
        source = defining_op(value)
        if source is not None and source.name in CONSTANTS and has_data(source.attributes["value"]):
            key = (value, type_, source.block)
            if key not in self._made:
                starts = self._starts_reductions.get(value, False)
                data = self.constants.converted(source, type_, starts_reductions=starts)
                copy = create(
                    source.name, (), [type_], {**dict(source.attributes.items()), "value": data}, at=source
                )
                self._made[key] = copy.result
            return self._made[key]
        leaves = (
            converted(leaf, wanted.element_type, at=user) if isinstance(wanted, ir.ShapedType) else leaf
            for leaf, wanted in zip(leaves_of(value, at=user), flatten_type(type_), strict=True)
        )
        return as_tuple(type_, leaves, at=user)

    def _check_widths(self, bitcast: ir.Operation, old: list[ir.Type]) -> None:
        for type_ in old:
            before, after = (ir.ShapedType(own).element_type for own in (type_, self._types(type_)))
            if getattr(before, "width", before) != getattr(after, "width", after):
                message = f"this bitcast reads the bits of {before}, and {after} has another width"
                raise error_at(bitcast, message, hint="--scope and --op limit what is converted")
