"""The `--reduce` translation."""

import shutil
from collections import deque
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from stablehlo_translate import FolderCall, Program, TranslateError, UsageError, Workers
from stablehlo_translate.ir import entry_function, walk

from ..interpret import EntryOptions
from ..interpret.api import drop_debug_callbacks, inputs_for
from ..legalize import ShapeOptions, ShardingOptions
from ..legalize.api import apply_shapes, drop_shardings, inline_blobs, inline_calls, require_weights
from .candidates import Candidates
from .ddmin import minimize
from .folders import REDUCTION_MARK
from .judging import Judge, Trial, Verdict
from .results import as_text


def run(call: FolderCall) -> None:
    if len(call.sources) != 1:
        raise UsageError("--reduce takes one model")
    if call.options(Workers).scheduler or (call.options(Workers).jobs or 1) > 1:
        raise UsageError(
            "each step of --reduce follows from the last, so --jobs and --scheduler do not apply"
        )
    judge = Judge(call)
    waiting: deque[Trial] = deque()
    seen: list[str] = []
    with closing(judge.verdicts(iter(waiting.popleft, None))) as verdicts:

        def attempt(trial: Trial) -> Verdict:
            waiting.append(trial)
            return next(verdicts)

        def reduce(program: Program) -> None:
            seen.append(program.label)
            if len(seen) > 1:
                raise UsageError("--reduce takes one program: pick one with --dump")
            _reduce(call, program, judge, attempt)

        call.each(reduce)


def _reduce(call: FolderCall, program: Program, judge: Judge, attempt: Callable[[Trial], Verdict]) -> None:
    module, entry = program.module, call.options(EntryOptions).entry
    apply_shapes(module, call.options(ShapeOptions).shapes, entry)
    if call.options(ShardingOptions).drop_shardings:
        drop_shardings(module)
    inputs = []
    if judge.needs_data:
        require_weights(call, program, entry)
        inline_blobs(walk(module.operation))
        inputs = inputs_for(call, module, entry, default_seed=0)
    drop_debug_callbacks(call, module)
    main = entry_function(module, entry)
    inline_calls(module, composites=False, entry=main)
    candidates = Candidates(call, module, main)
    everything = range(len(candidates.ops))

    # A failure to compile needs no numbers, and so no run of the model. A command does both at once.
    with_data = judge.needs_data and judge.is_command
    verdict = Verdict("PASSED") if with_data else attempt(candidates.trial(everything, with_data=False))
    if verdict.status == "PASSED" and judge.needs_data:
        with_data = True
        candidates.record_true_values(inputs)
        verdict = attempt(candidates.trial(everything, with_data=True))
    if verdict.status == "SKIPPED":
        raise TranslateError(f"the model cannot be tried on '{judge.name}': {verdict.message}")
    if not verdict.failed:
        raise TranslateError(f"the model does not fail on '{judge.name}', so there is nothing to reduce")

    call.report(f"{len(everything)} ops give {verdict.status}; shrinking")
    _keep(call, candidates.trial(everything, with_data=with_data), verdict)

    def still_fails(kept: tuple[int, ...]) -> bool:
        trial = candidates.trial(kept, with_data=with_data)
        found = attempt(trial)
        if found.status == verdict.status:
            _keep(call, trial, found)
        return found.status == verdict.status

    best: tuple[int, ...] = tuple(everything)
    for best in minimize(len(everything), still_fails):
        call.report(f"down to {len(best)} op(s)")
    names = ", ".join(candidates.ops[index].name for index in best[:8]) + ", ..." * (len(best) > 8)
    call.print(
        as_text(f"reduced {len(everything)} ops to {len(best)} that still give {verdict.status}: {names}")
    )
    call.print(f"wrote {call.output / 'module.mlir'}")


def _keep(call: FolderCall, trial: Trial, verdict: Verdict) -> None:
    """Each step is written as it is found, so that an interrupted run leaves its best."""
    first_line = as_text(verdict.message).partition("\n")[0][:300]
    with call.new_folder() as folder:
        header = f"{REDUCTION_MARK}\n// {verdict.status}: {first_line}\n"
        (folder / "module.mlir").write_bytes(header.encode() + trial.module)
        for data in (trial.inputs, trial.expected):
            if isinstance(data, Path):
                shutil.copy(data, folder)
