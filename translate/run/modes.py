"""Runs a plan in the mode that its inputs call for: one file, a batch, or all merged into one."""

from collections.abc import Sequence
from contextlib import ExitStack

from ..core.diagnostics import TranslateError, UsageError
from ..core.driver_options import Batching
from ..core.source import Source
from . import outputs
from .driver import Driver
from .inputs import gather, is_batch_folder
from .overwrites import protect_inputs, why_not_replaceable


def run_plan(driver: Driver, sources: Sequence[Source]) -> None:
    plan, output = driver.plan, driver.plan.output
    last = plan.last
    is_batch = not plan.merges and (len(sources) > 1 or is_batch_folder(sources[0], plan))
    protect_inputs(plan, sources)
    if last.gives == "folder":
        if output is None:
            raise UsageError(f"--{last.name} writes a folder: name it with -o DIR")
        if reason := why_not_replaceable(output, last):
            raise TranslateError(reason, hint="move that away, or name a new or empty folder")
    elif output and not is_batch and not plan.output_is_folder:
        outputs.check_file(output)
    with outputs.scratch_for(output) as scratch, ExitStack() as stack:
        stack.callback(driver.undo_side_files)
        inputs = gather(sources, plan, scratch, driver.report)
        # Again, since the files within folders are known only now.
        protect_inputs(plan, [given.source for given in inputs])
        plan.has_several_inputs = len(inputs) > 1
        if plan.merges:
            driver.merge(inputs, scratch)
        elif is_batch or plan.output_is_folder or plan.options(Batching) != Batching():
            from .batch import run_batch

            run_batch(driver, inputs, scratch, is_batch=is_batch)
        else:
            (translated,) = driver.translate(inputs, scratch)
            driver.deliver(translated, output)
