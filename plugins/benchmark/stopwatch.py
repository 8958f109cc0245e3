"""Times pieces on one backend, round after round, and keeps what came of each."""

import statistics
from collections import defaultdict

from stablehlo_translate import BackendOptions, BackendSettings, FolderCall, UsageError
from stablehlo_translate.core.call import bundle_reader
from stablehlo_translate.execution import find_backend
from stablehlo_translate.execution.supervisor import TrialRunner
from stablehlo_translate.execution.timing import Timing
from stablehlo_translate.execution.trials import Trial, TrialData, Verdict
from stablehlo_translate.reports import as_text
from stablehlo_translate.schemas import report_pb2

from . import BenchmarkOptions
from .pieces import Workload


class Stopwatch:
    """Times pieces on one backend. Enter `trials` in a `with` block first.

    It has its own worker, so that one backend's crash costs the other nothing; unless they share a device.
    """

    def __init__(self, call: FolderCall, options: BackendOptions, settings: BackendSettings) -> None:
        self.trials = TrialRunner(call, bundle_reader(call), is_serial=True, backend=(options, settings))
        if self.trials.last_phase == "compile":
            raise UsageError(
                f"'{self.trials.name}' runs nothing that could be timed; a command needs {{inputs}}"
            )
        chosen = find_backend(call.registry, options.chosen, settings)
        self.compiles_in_run = chosen.backend.compiles_in_run
        is_free = self.compiles_in_run or chosen.is_shareable()
        self.exclusive_device = None if is_free else (chosen.backend.name, settings.backend_python)
        """Equal for two backends that may not be able to open their device from two processes."""
        self._seconds = call.options(BenchmarkOptions).round_time
        self._rounds: dict[Workload, list[Timing]] = defaultdict(list)
        self._ended: dict[Workload, Verdict] = {}

    @property
    def includes(self) -> str:
        """What its times include besides the work on the device."""
        if self.compiles_in_run:
            return "starting a process, compiling, and passing the data in files"
        has_transfers = any(timing.has_transfers for rounds in self._rounds.values() for timing in rounds)
        return "passing the arguments from the host and the results back" if has_transfers else ""

    def time(self, piece: Workload) -> None:
        """Time one more round of a piece, unless it has failed."""
        if piece in self._ended or piece.result.status or piece.inputs is None:
            return
        trial = Trial(
            piece.module.read_bytes(), [TrialData(piece.inputs)], will_recur=True, timed_for=self._seconds
        )
        verdict = self.trials.verdict(trial)
        if verdict.timing is None:
            self._ended[piece] = verdict
        else:
            self._rounds[piece].append(verdict.timing)

    def result(self, piece: Workload) -> report_pb2.Result:
        """A result for a piece, with only the fields that running it gives."""
        if piece.result.status:
            return report_pb2.Result(status=piece.result.status, message=as_text(piece.result.message))
        if verdict := self._ended.get(piece):
            return report_pb2.Result(
                status=verdict.status,
                message=as_text(verdict.message),
                phase=verdict.phase,
                stderr=as_text(verdict.stderr),
                cause_in_stderr=verdict.cause_in_stderr,
            )
        rounds = self._rounds[piece]
        times = [seconds for timing in rounds for seconds in timing.run_seconds]
        quartiles = statistics.quantiles(times, method="inclusive") if len(times) > 1 else None
        return report_pb2.Result(
            status=report_pb2.PASSED,
            phase="run",
            run_seconds=statistics.median(times),
            spread_seconds=quartiles[2] - quartiles[0] if quartiles else None,
            timed_runs=len(times),
            round_seconds=[statistics.median(timing.run_seconds) for timing in rounds],
            compile_seconds=None if self.compiles_in_run else rounds[0].compile_seconds,
        )
