"""The `--fuzz` translation."""

import time
from dataclasses import replace
from functools import partial

from stablehlo_translate import (
    EntryOptions,
    FolderCall,
    InputOptions,
    OpFilters,
    Program,
    TranslateError,
    UsageError,
)
from stablehlo_translate.checking.backend import BackendUnderTest
from stablehlo_translate.checking.fuzzing.campaign import Campaign
from stablehlo_translate.checking.fuzzing.causes import Causes
from stablehlo_translate.checking.fuzzing.mutation import pieces_of
from stablehlo_translate.checking.heading import note_own_reference
from stablehlo_translate.core.driver_options import Workers
from stablehlo_translate.core.report_options import BudgetOptions
from stablehlo_translate.execution.sources import OtherSources
from stablehlo_translate.lowering import prepare
from stablehlo_translate.program.graph import ProgramGraph
from stablehlo_translate.reports import as_text

from .report import FuzzReport, headline

_TIMEOUT = 30.0
"""The programs are small, and each hang costs this several times over."""
_SECONDS_BETWEEN_NOTES = 60


def run(call: FolderCall) -> None:
    started, workers, inputs = time.monotonic(), call.options(Workers), call.options(InputOptions)
    if inputs.inputs or inputs.args is not None:
        raise UsageError("--fuzz makes its own inputs")
    if workers.scheduler:
        raise UsageError("--fuzz does not take --scheduler", hint="give each machine a --seed of its own")
    if call.options(OpFilters).location and not call.sources:
        raise UsageError("--location chooses among the ops of models, and --fuzz was given none")
    backend = BackendUnderTest(call, workers=replace(workers, timeout=workers.timeout or _TIMEOUT))
    models = dict(call.each(partial(_pieces, call))) if call.sources else {}
    pieces = list(dict.fromkeys(text for texts in models.values() for text in texts))
    if models and not pieces:
        raise TranslateError("no op of the models can be mutated", hint=_what_is_mutated(call))
    (folder := call.scratch / "findings").mkdir()
    with backend, OtherSources(call) as sources:
        causes = Causes(call, backend, sources, folder)
        campaign = Campaign(call, backend, causes, inputs.seed or 0, pieces)
        findings, noted = FuzzReport(call, backend, campaign, causes, folder, list(models), started), started
        for cause in campaign.run(started + call.options(BudgetOptions).budget):
            if is_due := time.monotonic() > noted + _SECONDS_BETWEEN_NOTES:
                call.report(f"{campaign.tried:,} programs tried, {len(causes.found)} finding(s)")
                noted = time.monotonic()
            if cause or is_due:
                report = findings.write()
            if cause:
                call.print(as_text(f"{cause.verdict.status} {cause.id}: {headline(report.results[-1])}"))
        report = findings.write()
    call.print(as_text(findings.summary(report)))
    if backend.last_phase != "compare":
        call.report("no numbers were compared, so only errors, crashes and hangs could be found")
    else:
        note_own_reference(call, report)
    if report.results:
        call.report(f"{len(report.results)} finding(s)", "error")
    elif not campaign.passed:
        hint = "the backend refused them" if campaign.unsupported else "give a larger --budget"
        raise TranslateError("no program passed, so this run shows nothing", hint=hint)


def _pieces(call: FolderCall, program: Program) -> tuple[str, list[str]]:
    prepare(call, program, needs_weights=False, lazily=True)
    graph = ProgramGraph.of(program.module, call.options(EntryOptions).entry)
    return program.label, pieces_of(graph, call.options(OpFilters))


def _what_is_mutated(call: FolderCall) -> str:
    which = "the filters must keep an op" if call.options(OpFilters) != OpFilters() else "it takes an op"
    return f"{which} of StableHLO or CHLO on tensors of static shapes, other than a custom call"
