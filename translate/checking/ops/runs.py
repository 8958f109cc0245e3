"""Runs the ops on the backend, each on all its cases, and keeps the data of the failures."""

import shutil
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from stablehlo_translate.schemas import bundle_pb2
from stablehlo_translate.schemas.bundle_set import INPUTS, OUTPUTS
from stablehlo_translate.schemas.report import FOUND

from ...execution.sources import OtherSources
from ...execution.supervisor import TrialRunner
from ...execution.trials import Request, Trial, Verdict
from ..bundles.stored import Stored
from .cases import Case, CaseMaker, Cases

Runs = list[tuple[Case | None, Verdict]]
"""An op's cases with their verdicts. The case is None where the op did not get as far as running."""

_LARGE_BYTES = 64 << 20


def run_ops(
    bundles: Sequence[Stored], maker: CaseMaker, trials: TrialRunner, *, keeps_optimized: bool = False
) -> Iterator[tuple[Cases, Runs]]:
    """Run each bundle on its cases.

    Large ops come last and singly, so that more workers take no more memory.
    """
    large = {
        stored.entry.id: stored
        for stored in bundles
        if any(sample.path.stat().st_size > _LARGE_BYTES for sample in stored.samples)
    }
    small = [stored for stored in bundles if stored.entry.id not in large]
    for group in (small, *([stored] for stored in large.values())):
        yield from _run_all(((maker.make(stored), []) for stored in group), trials, keeps_optimized)


def _run_all(
    pending: Iterable[tuple[Cases, Runs]], trials: TrialRunner, keeps_optimized: bool
) -> Iterator[tuple[Cases, Runs]]:
    begun: deque[tuple[Cases, Runs, list[Case]]] = deque()
    interrupted = []

    def begin(made: Cases, runs: Runs) -> Request:
        begun.append((made, runs, cases := _left(made, runs)))
        trial = Trial(made.stored.module.read_bytes(), [case.data for case in cases], made.no_data_reason)
        return Request(trial, made.devices, keeps_optimized=keeps_optimized)

    for verdicts in trials.verdicts(begin(*pair) for pair in pending):
        made, runs, cases = begun.popleft()
        ran = cases if verdicts[0].phase in ("run", "compare") else []
        runs += zip([*ran, None], verdicts, strict=False)
        # When an edge case kills the worker, the other classes still deserve their verdicts.
        if ran and runs[-1][0] and runs[-1][0].edge_case and _left(made, runs):
            interrupted.append((made, runs))
        else:
            yield made, runs
    if interrupted:
        yield from _run_all(interrupted, trials, keeps_optimized)


def _left(made: Cases, runs: Runs) -> list[Case]:
    tried = {case for case, _ in runs}
    failed = {case.edge_case for case, verdict in runs if case and verdict.failed}
    return [case for case in made.cases if case not in tried and case.edge_case not in failed]


def reviewed(made: Cases, runs: Runs, maker: CaseMaker, sources: OtherSources) -> tuple[Runs, str]:
    """The runs with only the mismatches that stand, and the source that confirms the first of those.

    One confirmed mismatch speaks for the others of its class of inputs.
    """
    kept, standing = list(runs), dict[str, str]()
    for index, (case, verdict) in enumerate(runs):
        if case and verdict.status == "MISMATCH" and case.edge_case not in standing:
            review = maker.review(made, case, verdict, sources)
            kept[index] = (case, review.applied_to(verdict))
            standing |= {} if review.objection else {case.edge_case: review.confirmed_by}
    return kept, next(iter(standing.values()), "")


def as_failure(stored: Stored, case: Case | None, found: bytes, folder: Path) -> Stored:
    """Copy a bundle to a new folder, with the data of the case that failed."""
    folder.mkdir(parents=True)
    shutil.copyfile(stored.module, folder / stored.entry.module_file)
    entry = bundle_pb2.Bundle()
    entry.CopyFrom(stored.entry)
    if case is None:
        return Stored(entry, folder)
    entry.ClearField("data_occurrence")
    entry.data, entry.edge_case = bundle_pb2.Bundle.GENERATED, case.edge_case
    if case.occurrence is not None:
        entry.data, entry.data_occurrence = bundle_pb2.Bundle.FROM_MODEL, case.occurrence
    keep_data(case, found, folder)
    return Stored(entry, folder)


def keep_data(case: Case, found: bytes, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name, file in ((INPUTS, case.data.inputs), (OUTPUTS, case.data.expected)):
        if isinstance(file, Path):
            shutil.copyfile(file, folder / name)
    if found:
        (folder / FOUND).write_bytes(found)
