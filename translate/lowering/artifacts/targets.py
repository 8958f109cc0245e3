"""Which StableHLO versions can express a program. The engine is asked; there is no table."""

import bisect
from contextlib import suppress
from typing import Literal, NamedTuple

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo

from ...core.diagnostics import Diagnostic, TranslateError
from ...ir import (
    body_of,
    captured_values,
    clone,
    copy_module,
    create,
    element_type_name,
    flatten_type,
    new_function,
    run_passes,
    version_numbers,
    walk,
)

_WINDOWS = {"4-weeks": "WEEK_4", "12-weeks": "WEEK_12"}
_LAST_MINOR = 99
"""A minor version beyond any real one. The engine takes any minor version of an earlier major one."""
_TAG = "op"
_Kind = Literal["op", "type", "attribute"]


class Requirement(NamedTuple):
    """Something in a program that older versions cannot express."""

    version: str
    kind: _Kind
    name: str
    location: ir.Location
    cause: str
    """The engine's own words."""

    @property
    def feature(self) -> str:
        """A phrase for what is needed, such as "the type f8E3M4"."""
        return f"the {self.kind} {self.name}"


def resolve_target(target: str) -> str:
    lowest, highest = _stablehlo.get_minimum_version(), _stablehlo.get_current_version()
    if target in _WINDOWS:
        window = getattr(_stablehlo.StablehloCompatibilityRequirement, _WINDOWS[target])
        return _stablehlo.get_version_from_compatibility_requirement(window)
    target = {"current": highest, "minimum": lowest}.get(target, target)
    if version_numbers(target) > version_numbers(highest):
        raise TranslateError(f"target version {target} is greater than current version {highest}")
    if version_numbers(target) < version_numbers(lowest):
        raise TranslateError(f"target version {target} is less than minimum supported {lowest}")
    return target


def oldest_target(module: ir.Module) -> str:
    versioned, versions = _as_vhlo(module), _versions()
    # Most models need nothing new, and each try copies the module.
    if _refusal(versioned, versions[0]) is None:
        return versions[0]
    index = bisect.bisect_left(
        versions[:-1], True, 1, key=lambda version: _refusal(versioned, version) is None
    )
    return versions[index]


def requirement_of(module: ir.Module) -> tuple[str, Requirement | None]:
    """The oldest target version that can express a plain StableHLO module, and what needs that version.

    The second is None if the target is the minimum.
    """
    oldest, versions = oldest_target(module), _versions()
    index = versions.index(oldest)
    return oldest, blocker_at(module, versions[index - 1]) if index else None


def blocker_at(module: ir.Module, target: str) -> Requirement | None:
    """The first thing that `target` cannot express."""
    # Many ops share a location, so each gets one of its own by which to find it.
    tagged = copy_module(module)
    for index, op in enumerate(walk(tagged.operation), 1):
        op.location = ir.Location.file(_TAG, index, 0)
    try:
        refusal = _refusal(_as_vhlo(tagged), target)
    except TranslateError:
        return None
    if refusal is None or refusal.file != _TAG:
        return None
    op = walk(module.operation)[refusal.line - 1]
    version, kind, name = _feature(op, target) or (oldest_target(module), "op", f"'{op.name}'")
    return Requirement(version, kind, name, op.location, refusal.message.partition("illegal")[0] + "illegal")


def _feature(op: ir.Operation, target: str) -> tuple[str, _Kind, str] | None:
    """Whether a type, an attribute or the op itself is to blame, found by trying each alone."""
    values = [*op.operands, *op.results]
    values += (argument for region in op.regions for block in region.blocks for argument in block.arguments)
    for type_ in dict.fromkeys(leaf for value in values for leaf in flatten_type(value.type)):
        probe = ir.Module.create()
        create("func.return", at=body_of(new_function(probe, "probe", [type_])))
        if version_numbers(version := oldest_target(probe)) > version_numbers(target):
            return version, "type", element_type_name(type_)
    if op.name in ("func.func", "builtin.module"):
        return None
    with suppress(TranslateError):
        version = oldest_target(_alone(op, None))
        for name in op.attributes.keys():  # noqa: SIM118
            with suppress(TranslateError, ir.MLIRError):
                if _refusal(_as_vhlo(_alone(op, name)), target) is None:
                    return version, "attribute", f"'{name}' of '{op.name}'"
        return version, "op", f"'{op.name}'"
    return None


def _alone(op: ir.Operation, without: str | None) -> ir.Module:
    module = ir.Module.create()
    inputs = list(dict.fromkeys([*op.operands, *captured_values(op)]))
    body = body_of(new_function(module, "probe", [value.type for value in inputs]))
    copy = clone(op, dict(zip(inputs, body.arguments, strict=True)), at=body)
    create("func.return", at=body)
    if without is not None:
        del copy.attributes[without]
        copy.verify()
    return module


def _as_vhlo(module: ir.Module) -> ir.Module:
    copy = copy_module(module)
    run_passes(copy, "stablehlo-legalize-to-vhlo{allow-other-dialects=true}")
    return copy


def _refusal(versioned: ir.Module, target: str) -> Diagnostic | None:
    try:
        run_passes(copy_module(versioned), f"vhlo-to-version{{target={target}}}")
    except TranslateError as error:
        return error.diagnostics[0]
    return None


def _versions() -> list[str]:
    lowest, highest = (
        version_numbers(_stablehlo.get_minimum_version()),
        version_numbers(_stablehlo.get_current_version()),
    )
    every = ((major, minor, 0) for major in range(highest[0] + 1) for minor in range(_LAST_MINOR + 1))
    return ["{}.{}.{}".format(*candidate) for candidate in every if lowest <= candidate <= highest]
