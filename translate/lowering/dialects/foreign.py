"""Finds and removes what other dialects leave on a StableHLO program: attributes, and marker ops."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from jaxlib.mlir import ir

from ...core.diagnostics import TranslateError
from ...ir import CONSTANTS, body_of, create, entries_of, new_function, run_passes, walk

_KNOWN = ("builtin", "func", "stablehlo", "vhlo", "chlo", "mhlo", "sdy", "quant", "arith", "shape", "tensor")
_CARRIED_OUT = ("check", "interpreter", "cf", "scf", "memref")
"""The dialects whose ops do something even without results, and so are no markers."""
_DIALECT = re.compile(r'"(?:[^"\\]|\\.)*"|[#!]([A-Za-z_]\w*)[.<]')
_OF_ARGUMENTS = ("arg_attrs", "res_attrs")

Judge = Callable[[str, ir.Attribute], bool]


class Foreign(NamedTuple):
    """An attribute of an op, or of one of its arguments or results."""

    op: ir.Operation
    name: str
    attribute: ir.Attribute


def is_of_unknown_dialect(name: str, attribute: ir.Attribute) -> bool:
    """Whether the attribute holds anything of a dialect that XLA would not read."""
    if isinstance(attribute, ir.DenseElementsAttr | ir.StringAttr | ir.IntegerAttr | ir.DenseI64ArrayAttr):
        return False
    return any(dialect and dialect not in _KNOWN for dialect in _DIALECT.findall(str(attribute)))


def unfit_for_artifacts() -> Judge:
    """Make a test of whether VHLO cannot hold an attribute. It asks the engine, once for each."""

    @cache
    def is_refused(attribute: ir.Attribute) -> bool:
        probe = ir.Module.create()
        create("func.return", at=body_of(function := new_function(probe, "probe", [])))
        function.attributes["probe.attribute"] = attribute
        try:
            run_passes(probe, "stablehlo-legalize-to-vhlo")
        except TranslateError:
            return True
        return False

    # Shardings have a flag of their own.
    return lambda name, attribute: not name.startswith("sdy.") and is_refused(attribute)


def foreign_attributes(module: ir.Module, is_foreign: Judge) -> list[Foreign]:
    """The attributes that `is_foreign` picks, among those that no op's own definition has."""
    return [
        Foreign(op, name, attribute)
        for op in walk(module.operation)
        if op.name.startswith(("stablehlo.", "func.", "chlo.", "builtin."))
        for name, attribute in _discardable(op)
        if is_foreign(name, attribute)
    ]


def drop_attributes(module: ir.Module, is_foreign: Judge) -> list[str]:
    """Remove the attributes that `is_foreign` picks, and return their names."""
    found = foreign_attributes(module, is_foreign)
    for op, name, attribute in found:
        if op.attributes.get(name) == attribute:
            del op.attributes[name]
        for side in _OF_ARGUMENTS:
            if side in op.attributes:
                kept = (
                    {key: own for key, own in entries_of(entry).items() if (key, own) != (name, attribute)}
                    for entry in ir.ArrayAttr(op.attributes[side])
                )
                op.attributes[side] = ir.ArrayAttr.get([ir.DictAttr.get(entry) for entry in kept])
    return list(dict.fromkeys(name for _, name, _ in found))


def drop_markers(module: ir.Module) -> list[str]:
    """Remove other dialects' ops that take and give nothing, and hold no code. Returns their names."""
    markers = [
        op
        for op in walk(module.operation)
        if op.name.partition(".")[0] not in (*_KNOWN, *_CARRIED_OUT)
        and not (len(op.operands) or len(op.results) or len(walk(op)) > 1)
        and op.parent is not None
        and op.parent.name.startswith(("stablehlo.", "func.", "builtin.", "sdy."))
    ]
    names = list(dict.fromkeys(op.name for op in markers))
    for op in markers:
        op.erase()
    return names


def _discardable(op: ir.Operation) -> Iterator[tuple[str, ir.Attribute]]:
    for name, attribute in op.attributes.items():
        if name in _OF_ARGUMENTS:
            yield from (pair for entry in ir.ArrayAttr(attribute) for pair in entries_of(entry).items())
        elif "." in name or not _is_its_own(op, name):
            yield name, attribute


def _is_its_own(op: ir.Operation, name: str) -> bool:
    """Whether the op's definition has an attribute of this name."""
    if op.name in CONSTANTS:
        return name == "value"
    return name in _own_names(op.name)


@cache
def _own_names(op_name: str) -> frozenset[str]:
    """The names in an op's generated Python class, which has a property for each of its attributes."""
    from jaxlib.mlir.dialects import builtin, chlo, func, stablehlo

    classes = (found for dialect in (builtin, chlo, func, stablehlo) for found in vars(dialect).values())
    return frozenset(
        name for found in classes if getattr(found, "OPERATION_NAME", "") == op_name for name in dir(found)
    )
