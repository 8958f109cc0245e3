"""The backend under test, as a check sees it: supervised, with the judge beside it in each worker."""

import io
import pickle
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from stablehlo_translate.schemas.bundle_set import OUTPUTS

from ..core.call import ProgramsCall, bundle_reader
from ..core.diagnostics import UsageError
from ..core.driver_options import Workers
from ..core.op_classes import CONTRACTIONS
from ..core.shared_options import BackendOptions, BackendSettings, ToleranceOptions
from ..execution.boundary import argument_types
from ..execution.devices import stored_types
from ..execution.runner import Runner
from ..execution.supervisor import TrialRunner
from ..execution.trials import Request, Trial, TrialData, Verdict
from ..ir import Cutter, dtype_of, element_type_name, walk
from ..tensors import deviation, load_tensors, save_tensors
from ..tensors.dtypes import Arrays
from ..tensors.files.storage import save_array
from .inputs.probes import Probes
from .judge import Criteria, criteria_for, judge
from .truth.oracle import Oracle


class BackendUnderTest(TrialRunner):
    """The backend that the flags name. Use it in a `with` block."""

    def __init__(
        self,
        call: ProgramsCall,
        *,
        is_serial: bool = False,
        options: BackendOptions | None = None,
        workers: Workers | None = None,
    ) -> None:
        if is_serial and call.options(Workers).scheduler:
            raise UsageError("each step follows from the last, so --scheduler does not apply")
        judge = partial(judge_stored, call.options(ToleranceOptions))
        backend = (options or call.options(BackendOptions), call.options(BackendSettings))
        super().__init__(
            call, bundle_reader(call), is_serial=is_serial, backend=backend, judge=judge, workers=workers
        )
        self._function.why_copies_differ = _why_copies_differ
        self.chosen, self.compile_ahead = self._chosen, self._compile_ahead
        self._not_compiling: dict[bytes, Verdict] = {}
        self._noise_factors: dict[bytes, float] = {}

    def results_of(
        self,
        oracle: Oracle,
        text: bytes,
        runs: Sequence[Iterable[NDArray[Any]]],
        options: Mapping[str, str] | None = None,
    ) -> list[tuple[Verdict, list[NDArray[Any]] | None]]:
        """Run an oracle's module, given as `text`, on each list of arguments, perhaps with more `options`.

        Each run gives its verdict, and its results if it has any.
        """
        if text in self._not_compiling and not options:
            return [(self._not_compiling[text], None)] * len(runs)
        with tempfile.TemporaryDirectory(dir=self._call.scratch) as name:
            folder, data = Path(name), []
            shared = {id(array) for run in runs[1:] for array in run}
            files: dict[object, Path] = {}
            for number, run in enumerate(runs):
                paths = []
                for index, array in enumerate(run):
                    # The runs of one step share its weights, which are written once.
                    key = id(array) if id(array) in shared else (number, index)
                    if key not in files:
                        files[key] = folder / f"{number}-{index}.npy"
                        save_array(files[key], array)
                    paths.append(files[key])
                gives_results = self.last_phase == "compare"
                data.append(
                    TrialData(tuple(paths), results=folder / f"{number}.npz" if gives_results else None)
                )
            more = tuple((options or {}).items())
            trial = Request(Trial(text, data, will_recur=not more), oracle.devices, more)
            (verdicts,) = self.verdicts([trial])
            if verdicts[0].phase in ("start", "compile") and not more:
                self._not_compiling[text] = verdicts[0]
            verdicts += verdicts[-1:] * (len(runs) - len(verdicts))
            return [
                (
                    verdict,
                    load_tensors(own.results, stored_types(oracle.module, oracle.devices)[1], "result")
                    if own.results and verdict.status == "PASSED"
                    else None,
                )
                for verdict, own in zip(verdicts, data, strict=False)
            ]

    def noise_factor(self, module: ir.Module, reference: Runner) -> float:
        """How many times noisier than one rounding the backend's bf16 and f16 dots in a module are, at most.

        The spec lets them round their partial sums, and IREE's do.
        """
        cutter, factor = Cutter(module), 1.0
        for op in walk(module.operation):
            if op.name in CONTRACTIONS and element_type_name(op.result.type) in ("bf16", "f16"):
                alone = cutter.ops([op], list(dict.fromkeys(op.operands)), [op.result])
                if (text := str(alone).encode()) not in self._noise_factors:
                    self._noise_factors[text] = self._noise_of_dot(Oracle(alone, reference, text), text)
                factor = max(factor, self._noise_factors[text])
        return factor

    def _noise_of_dot(self, oracle: Oracle, text: bytes) -> float:
        """The noise factor of one dot. A dot that is wrong in any other way gets 1, so no allowance."""
        import ml_dtypes

        if oracle.subject is None:
            return 1.0
        zeros = [
            np.zeros(ir.ShapedType(type_).shape, dtype_of(type_)) for type_ in argument_types(oracle.module)
        ]
        probes = Probes(oracle, zeros, 0)
        # With two bits of mantissa, only rounding the sums can make an error.
        coarse = [array.astype(ml_dtypes.float8_e5m2).astype(array.dtype) for array in probes.generated()]
        for arrays in chain(probes.sharper("f32"), [coarse]):
            ((_, found),) = self.results_of(oracle, text, [arrays])
            criteria = criteria_for(oracle, arrays, is_from_model=False)
            if found is None or judge(found, criteria, ToleranceOptions()).verdict.failed:
                return 1.0
        assert found is not None
        (truth,) = oracle.unrounded(coarse)
        once = deviation(criteria.values[0], truth).relative_error
        return deviation(found[0], truth).relative_error / once if once else 1.0


def with_criteria(data: TrialData, criteria: Criteria, folder: Path) -> TrialData:
    """Write criteria into `folder` for `judge_stored`, and return the data of a run that names them."""
    save_tensors(folder / OUTPUTS, "result", criteria.values)
    with (folder / "criteria").open("wb") as stream:
        pickle.dump(criteria._replace(values=()), stream, pickle.HIGHEST_PROTOCOL)
    return data._replace(expected=folder / OUTPUTS, tolerances=folder / "criteria")


def stored_criteria(data: TrialData, types: Sequence[ir.Type]) -> Criteria:
    assert data.expected is not None
    criteria, stored = Criteria(()), data.tolerances
    if stored is not None:
        with stored.open("rb") if isinstance(stored, Path) else io.BytesIO(stored) as stream:
            criteria = pickle.load(stream)
    return criteria._replace(values=load_tensors(data.expected, types, "result"))


def judge_stored(
    options: ToleranceOptions, found: Arrays, data: TrialData, types: Sequence[ir.Type]
) -> Verdict:
    return judge(found, stored_criteria(data, types), options).verdict


def _why_copies_differ(copies: Sequence[Arrays]) -> str:
    """Each device gives the whole results of a sharded program, so all must give the same."""
    first = Criteria(list(map(np.asarray, copies[0])))
    for device, own in enumerate(copies[1:], 1):
        if (verdict := judge(list(map(np.asarray, own)), first, ToleranceOptions()).verdict).failed:
            return f"device {device} holds other results than device 0: {verdict.message}"
    return ""
