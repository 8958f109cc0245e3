"""Makes a program fit for a portable artifact, and writes one."""

from collections.abc import Iterator
from dataclasses import replace

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo

from ...core.call import Call
from ...core.diagnostics import Diagnostic, TranslateError
from ...core.shared_options import SerializeOptions
from ...core.source import Program
from ...ir import (
    copy_module,
    devices_needed,
    engine_diagnostics,
    error_at,
    is_lazy,
    load_weights,
    run_passes,
    shorten,
    version_numbers,
    walk,
)
from ...ir.lazy.serializer import WithheldWeights
from ...tensors.names import listed
from ..dialects.foreign import drop_attributes, foreign_attributes, is_of_unknown_dialect, unfit_for_artifacts
from ..dialects.to_stablehlo import lower_dialects, refuse_leftovers
from ..shardings.annotations import drop_shardings, is_sharded
from ..weights.resources import inline_blobs, require_weights, resources_in
from .targets import blocker_at, oldest_target, resolve_target

_PASS_THROUGH = "--allow-other-dialects keeps them as they are, in an artifact that is not portable"


def serialize(call: Call, program: Program) -> bytes:
    """Write a program as the portable artifact that the run's options ask for. Its module is used up."""
    return b"".join(serialize_in_blocks(call, program))


def serialize_in_blocks(call: Call, program: Program) -> Iterator[bytes]:
    """As `serialize`, but lazy weights are read only as their blocks are asked for."""
    options, module = call.options(SerializeOptions), program.module
    target = None if options.target == "oldest" else resolve_target(options.target)
    if options.expand_new_ops:
        # The expander pass folds and merges constants, so it needs their data.
        load_weights(module)
    ops = walk(module.operation)
    if resources := resources_in(ops):
        inline_blobs([resource.op for resource in resources if not is_lazy(resource.attribute)])
        require_weights(call, program)
        ops = walk(module.operation)
    if not options.allow_other_dialects:
        _lower_for_vhlo(module, ops)
        if module.context.allow_unregistered_dialects and (
            dropped := drop_attributes(module, is_of_unknown_dialect)
        ):
            message = f"a portable artifact cannot hold other dialects' attributes; dropped {listed(dropped)}"
            call.report(Diagnostic(message, "warning", program.name, hint=_PASS_THROUGH))
    del ops
    if options.expand_new_ops:
        lowest = target or resolve_target("minimum")
        run_passes(module, f"stablehlo-compatibility-expander{{target={lowest}}}")
    withheld = WithheldWeights(module)
    try:
        target = target or oldest_target(module)
    except TranslateError as error:
        raise _unfit_attribute(module) or error from None

    # The engine rewrites its module, so a failure can only be explained from a copy.
    spare = None if target == resolve_target("current") else copy_module(module)
    if options.strip_debuginfo:
        run_passes(module, "strip-debuginfo")
    with engine_diagnostics(module.context) as said:
        try:
            return withheld.artifact(
                lambda: _stablehlo.serialize_portable_artifact(module, target, options.allow_other_dialects)
            )
        except ValueError:
            raise _unfit_attribute(spare or module) or _explain(spare, target, said) from None


def artifact_for(module: ir.Module, newest: str | None) -> bytes:
    """An artifact for a reader whose StableHLO is `newest`; if that is not known, the oldest that can be.

    The module, which must have its weights, is used up.
    """
    inline_blobs(ops := walk(module.operation))
    _lower_for_vhlo(module, ops)
    del ops
    drop_attributes(module, unfit_for_artifacts())
    versions = (newest, resolve_target("current"))
    target = min(filter(None, versions), key=version_numbers) if newest else oldest_target(module)
    if version_numbers(oldest_target(module)) > version_numbers(target):
        run_passes(module, f"stablehlo-compatibility-expander{{target={target}}}")
    spare = copy_module(module)
    # Locations are MLIR's own and have no version, and older readers do not know today's ranges.
    run_passes(module, "strip-debuginfo")
    with engine_diagnostics(module.context) as said:
        try:
            return bytes(_stablehlo.serialize_portable_artifact(module, target, False))
        except ValueError:
            raise TranslateError(replace(_explain(spare, target, said).diagnostics[0], hint="")) from None


def _lower_for_vhlo(module: ir.Module, ops: list[ir.Operation]) -> None:
    """Lower what VHLO cannot hold, or say why that is not possible. `ops` are all the module's."""
    names = {op.name for op in ops}
    foreign = {name for name in names if not name.startswith(("stablehlo.", "func.", "builtin.module"))}
    if (foreign or "stablehlo.custom_call" in names) and is_sharded(ops):
        if devices_needed(module) > 1:
            raise error_at(
                next((op for op in ops if op.name.startswith("sdy.")), module.operation),
                "this program is sharded with Shardy, which is not part of StableHLO: pass "
                "--allow-other-dialects to keep its shardings, or --drop-shardings for one device",
            )
        # On one device they say nothing, and JAX leaves them on custom calls regardless.
        drop_shardings(module)
    if foreign:
        lower_dialects(module)
        refuse_leftovers(module, hint=_PASS_THROUGH)


def _unfit_attribute(module: ir.Module) -> TranslateError | None:
    for op, name, attribute in foreign_attributes(module, unfit_for_artifacts()):
        message = f"a portable artifact cannot hold the attribute '{name}' ({shorten(str(attribute), 80)})"
        return error_at(op, message, hint="--drop-foreign removes such attributes")
    return None


def _explain(module: ir.Module | None, target: str, said: list[Diagnostic]) -> TranslateError:
    blocker = None if module is None else blocker_at(module, target)
    if module is None or blocker is None:
        hint = f"it may hold a type or attribute of another dialect; {_PASS_THROUGH}"
        found = said or [Diagnostic("failed to serialize the module")]
        return TranslateError(*found[:-1], replace(found[-1], hint=hint))
    oldest = oldest_target(module)
    message = (
        f"{blocker.feature} needs StableHLO {blocker.version}, but the target is {target}; "
        f"the oldest target that works is {oldest} ({blocker.cause})"
    )
    hint = "--expand-new-ops can rewrite some newer ops as older ones" if blocker.kind == "op" else ""
    return TranslateError(
        *error_at(blocker.location, message, hint=hint).diagnostics,
        *error_at(module.operation, f"failed to convert VHLO to v{target}").diagnostics,
    )
