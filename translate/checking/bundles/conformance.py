"""The cases of the conformance suite, as bundles."""

from collections.abc import Iterator

from jaxlib.mlir import ir

from stablehlo_translate.schemas import bundle_pb2
from stablehlo_translate.schemas.bundle_set import INPUTS, MODULE_TEXT

from ...core.call import FolderCall
from ...core.diagnostics import TranslateError
from ...core.registry import Registry
from ...core.report_options import IdOptions, SuiteOptions
from ...core.shared_options import EDGE_CASES, OpFilters
from ...execution.runner import Runner
from ...execution.spec import Reference
from ...generating.forms import tensor
from ...generating.suite import SuiteCase, suite, why_no_case
from ...generating.sweeps import sweep_inputs
from ...ir import dtype_of
from ...ir.context import new_context
from ...program.bundles import facts_of
from ...tensors import save_tensors
from .samples import Occurrences, Sample
from .stored import Stored

SUITE = "the conformance suite"
"""What a case has in the place of a model."""


def suite_entries(registry: Registry, filters: OpFilters, *, thorough: bool) -> list[bundle_pb2.Bundle]:
    with _context(registry), ir.Location.unknown():
        entries = [_entry(case, module) for case, module in suite(filters, thorough=thorough)]
    if not entries:
        raise TranslateError(why_no_case(filters))
    return entries


def gather_suite(call: FolderCall, _: Occurrences, *, with_data: bool) -> tuple[list[Stored], Runner | None]:
    with _context(call.registry), ir.Location.unknown():
        bundles = list(_written(call, with_data))
    if unknown := call.options(IdOptions).ids - {stored.entry.id for stored in bundles}:
        hint = "" if call.options(SuiteOptions).thorough else "a case of the thorough suite needs --thorough"
        raise TranslateError(f"no case has the id {', '.join(sorted(unknown))}", hint=hint)
    if not bundles:
        raise TranslateError(why_no_case(call.options(OpFilters)))
    return bundles, Reference.of(call) if with_data else None


def _context(registry: Registry) -> ir.Context:
    return new_context(registry.dialects[name] for name in ("func", "stablehlo", "quant"))


def _written(call: FolderCall, with_data: bool) -> Iterator[Stored]:
    ids, thorough = call.options(IdOptions).ids, call.options(SuiteOptions).thorough
    for case, module in suite(call.options(OpFilters), thorough=thorough):
        if ids and case.id not in ids:
            continue
        entry, folder, samples = _entry(case, module), call.scratch / "bundles" / case.id, []
        folder.mkdir(parents=True)
        (folder / MODULE_TEXT).write_text(str(module))
        if case.is_sweep and with_data:
            dtype = dtype_of(tensor([], case.element_type))
            save_tensors(folder / INPUTS, "arg", sweep_inputs(case.form.op, dtype, *case.shape))
            entry.edge_case, samples = "extreme", [Sample(folder / INPUTS, None)]
        entry.edge_cases.extend(_edge_cases(case, thorough))
        yield Stored(entry, folder, samples, True)


def _edge_cases(case: SuiteCase, thorough: bool) -> tuple[str, ...]:
    """What an op does with special values seldom depends on its shape, but its indices' bounds do."""
    if case.is_sweep:
        return ()
    is_plain = case.shape == case.form.shapes[0] and all(
        name in case.form.in_each_type for name, _ in case.chosen
    )
    return EDGE_CASES if thorough or is_plain else ("ties", "repeated", "out-of-range")


def _entry(case: SuiteCase, module: ir.Module) -> bundle_pb2.Bundle:
    return bundle_pb2.Bundle(
        id=case.id,
        op_name=case.op_name,
        element_type=case.element_type,
        module_file=MODULE_TEXT,
        occurrences=[bundle_pb2.Occurrence(model=SUITE, function="main", location=case.description)],
        **facts_of(module),
    )
