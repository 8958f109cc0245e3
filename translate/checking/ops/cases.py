"""Decides on which inputs an op is run, and writes them with what is expected of each."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, cast

from jaxlib.mlir import ir

from stablehlo_translate.schemas.bundle_set import INPUTS, OUTPUTS

from ...core.call import FolderCall
from ...core.diagnostics import TranslateError
from ...core.report_options import EdgeCaseOptions
from ...core.shared_options import BackendOptions, InputOptions, ToleranceOptions
from ...execution.boundary import argument_types, result_types
from ...execution.capabilities import why_not_alone
from ...execution.devices import devices_with_own_values, stored_types
from ...execution.runner import Runner
from ...execution.sources import OtherSources
from ...execution.trials import TrialData, Verdict
from ...ir import entry_function, working_on
from ...lowering import inline_calls, is_static, meaning_of, target_of
from ...tensors import general_tolerance, load_tensors, read_all, save_tensors, without_subnormals
from ...tensors.dtypes import Arrays
from ..backend import BackendUnderTest, stored_criteria, with_criteria
from ..bundles.samples import Sample, iterations_of
from ..bundles.stored import Stored, open_bundle
from ..inputs.device_inputs import generated_on_devices
from ..inputs.model_inputs import generate_inputs
from ..inputs.probes import Probes, can_be_probed, rescaled
from ..judge import Criteria, criteria_for, judge
from ..review import Review, review_mismatch
from ..truth.oracle import Oracle
from .weak_inputs import has_constant_input, tolerance_in_words, why_it_proves_little

_MOST_ATTEMPTS = 4
"""How often to try for generated inputs that prove something.

A few random elements may all give one result.
"""


class Case(NamedTuple):
    data: TrialData
    occurrence: int | None = None
    edge_case: str = ""
    is_as_stored: bool = False
    """Whether the expected results are a bundle's own, which the reference does not give."""
    iterations: tuple[int, ...] = ()


@dataclass
class Cases:
    """The cases that one op is run on: each a set of inputs, with what is expected of it."""

    stored: Stored
    folder: Path
    cases: list[Case] = field(default_factory=list)
    no_data_reason: str = ""
    weakness: str = ""
    """Why none of the cases proves much; empty if one does."""
    tolerance: str = ""
    devices: int = 0
    """Unless 0, the arrays have a first axis of this many devices."""

    def delete_files(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


class CaseMaker:
    """Makes the cases of each bundle. `reference` is None if the ops are only compiled."""

    def __init__(self, call: FolderCall, trials: BackendUnderTest, reference: Runner | None) -> None:
        self._call, self._trials, self._reference = call, trials, reference
        options = call.options(InputOptions)
        self._seed, self._noise_factors = options.seed or 0, dict[Path, float]()
        self._has_real_inputs = bool(options.inputs or options.args) and options.seed is None

    def measure_noise(self, bundles: Iterable[Stored]) -> None:
        """Measure how the backend's dots round in each layer. It cannot be asked during the trials."""
        for stored in bundles if self._reference and self._trials.last_phase == "compare" else ():
            if stored.entry.op_name in ("layer", "model") and (module := self._opened(stored)):
                with working_on(module):
                    self._noise_factors[stored.folder] = self._trials.noise_factor(
                        module, cast(Runner, self._reference)
                    )

    def make(self, stored: Stored) -> Cases:
        made = Cases(stored, self._call.scratch / "cases" / stored.entry.id)
        if self._reference is None:
            return made
        if (module := self._opened(stored)) is None:
            return made
        oracle = self._oracle(stored, module)
        with working_on(module):
            if not is_static(entry_function(module)) and not stored.samples:
                made.no_data_reason = "its shapes are dynamic; split the model with --shapes"
            elif not why_not_alone(module, on_each_device=bool(oracle.devices)):
                made.devices = oracle.devices
                (self._add_on_devices if oracle.devices else self._add_all)(made, oracle)
        oracle.forget()
        return made

    def review(self, made: Cases, case: Case, verdict: Verdict, sources: OtherSources) -> Review:
        """Have a second source say whether a case's mismatch is surely the backend's."""
        if case.is_as_stored or (module := self._opened(made.stored)) is None or case.data.expected is None:
            return Review()
        with working_on(module):
            taken, types = stored_types(module, made.devices)
            arrays = load_tensors(case.data.inputs, taken, "argument")
            has_found = verdict.found and verdict.comparison.judged
            found = load_tensors(verdict.found, types, "result") if has_found else None
            oracle = self._oracle(made.stored, module)
            review = review_mismatch(sources, oracle, arrays, stored_criteria(case.data, types), found)
        oracle.forget()
        return review

    def _oracle(self, stored: Stored, module: ir.Module) -> Oracle:
        # The run of the model has compiled a fresh bundle under its id. A stored one may have been edited.
        key = stored.entry.id if stored.is_fresh else stored.folder
        ulps = self._call.options(ToleranceOptions).ulps
        with working_on(module):
            devices = devices_with_own_values(module) if is_static(entry_function(module)) else 0
        return Oracle(module, cast(Runner, self._reference), key, self._trials.dot_precision, ulps, devices)

    def _opened(self, stored: Stored) -> ir.Module | None:
        """A bundle's module, with a layer's ops in the place of the call to them."""
        try:
            module = open_bundle(self._call, stored.module)
        except TranslateError:
            return None  # The worker meets the same error, and reports it.
        if stored.entry.op_name in ("layer", "model"):
            with working_on(module):
                inline_calls(module, composites=False)
        return module

    def _add_all(self, made: Cases, oracle: Oracle) -> None:
        stored, module = made.stored, oracle.module
        weaknesses, is_dull, base = [], True, None
        for sample in stored.samples:
            try:
                base = load_tensors(sample.path, argument_types(module), "argument")
                weaknesses.append(self._add(made, oracle, base, sample, stored.entry.edge_case))
            except TranslateError:
                # The worker meets the same damage, and reports it.
                outputs = stored.folder / OUTPUTS
                made.cases.append(
                    Case(
                        TrialData(sample.path, outputs if outputs.exists() else None),
                        sample.occurrence,
                        "",
                        True,
                    )
                )
                return
            is_dull = is_dull and has_constant_input(base)
        if base is None:
            base = generate_inputs(module, entry_function(module), self._seed)
            if not can_be_probed(oracle):
                weaknesses.append(self._add(made, oracle, base))
        if can_be_probed(oracle) and not made.no_data_reason:
            probes = Probes(oracle, base, self._seed)
            # Generated integers of a model are small, since they may be sizes or counts.
            has_small_integers = probes.takes_integers and not self._has_real_inputs
            for attempt in range(_MOST_ATTEMPTS):
                if all(weaknesses) or (attempt == 0 and (is_dull or has_small_integers)):
                    weaknesses.append(self._add(made, oracle, probes.generated(attempt)))
            for arrays, edge_case in self._further(probes, stored):
                weakness = self._add(made, oracle, arrays, edge_case=edge_case)
                weaknesses += [] if edge_case else [weakness]
        elif self._takes_any_floats(oracle) and not made.no_data_reason:
            weaknesses += (self._add(made, oracle, arrays) for arrays in rescaled(base))
        made.weakness = weaknesses[0] if all(weaknesses) else ""

    def _add_on_devices(self, made: Cases, oracle: Oracle) -> None:
        """Only a failure's own bundle has stored values for each device."""
        module, types = oracle.module, stored_types(oracle.module, oracle.devices)[0]
        arrays = read_all(generated_on_devices(module, entry_function(module), self._seed, oracle.devices))
        for sample in () if made.stored.is_fresh else made.stored.samples:
            with suppress(TranslateError):
                arrays = load_tensors(sample.path, types, "argument")
        made.weakness = self._add(made, oracle, arrays)

    def _takes_any_floats(self, oracle: Oracle) -> bool:
        target = target_of(oracle.subject.op) if oracle.subject else ""
        known = meaning_of(target, self._call.registry.custom_calls) if target else None
        return known is not None and known.takes_any_floats

    def _further(self, probes: Probes, stored: Stored) -> Iterator[tuple[Arrays, str]]:
        yield from ((arrays, "") for arrays in probes.sharper(self._trials.dot_precision))
        for edge_case in dict.fromkeys(
            [
                *self._call.options(EdgeCaseOptions).classes,
                *stored.entry.edge_cases,
                *stored.entry.failed_edge_cases,
            ]
        ):
            yield from ((arrays, edge_case) for arrays in probes.edge_cases(edge_case))

    def _add(
        self, made: Cases, oracle: Oracle, given: Arrays, sample: Sample | None = None, edge_case: str = ""
    ) -> str:
        """Add a case for the `given` inputs. Returns why the case proves little, if it does."""
        folder = made.folder / str(len(made.cases))
        folder.mkdir(parents=True, exist_ok=True)
        # The spec lets a backend take subnormal inputs for zeros.
        arrays = list(map(without_subnormals, given))
        is_as_stored = sample is not None and all(new is old for new, old in zip(arrays, given, strict=True))
        data = TrialData(sample.path if sample and is_as_stored else folder / INPUTS)
        if not is_as_stored:
            save_tensors(folder / INPUTS, "arg", arrays)
        occurrence, criteria, truth = sample.occurrence if sample else None, None, None
        if self._trials.last_phase == "compare":
            try:
                criteria = truth = criteria_for(
                    oracle, arrays, is_from_model=occurrence is not None, signed_zeros=edge_case == "zeros"
                )
            except TranslateError as error:
                made.no_data_reason = error.diagnostics[0].message
            if is_as_stored and (made.stored.folder / OUTPUTS).exists():
                criteria = self._as_stored(made.stored, oracle, criteria)
        iterations = iterations_of(sample) if sample else ()
        if criteria is None:
            made.cases.append(Case(data, occurrence, edge_case, False, iterations))
            return ""
        data = with_criteria(
            data, criteria._replace(noise_factor=self._noise_factors.get(made.stored.folder, 1)), folder
        )
        made.cases.append(Case(data, occurrence, edge_case, criteria is not truth, iterations))
        made.tolerance = made.tolerance or tolerance_in_words(criteria, self._call.options(ToleranceOptions))
        return why_it_proves_little(arrays, criteria)

    def _as_stored(self, stored: Stored, oracle: Oracle, truth: Criteria | None) -> Criteria:
        """Expect the results stored with a bundle, unless they are just a less accurate form of `truth`."""
        values = load_tensors(stored.folder / OUTPUTS, result_types(oracle.module), "result")
        if truth is None:
            return Criteria(
                values, [general_tolerance(value, accumulates=True) for value in values], takes_ulps=False
            )
        if (
            self._call.options(BackendOptions).reference
            or not judge(values, truth, ToleranceOptions()).verdict.failed
        ):
            return truth
        return Criteria(values, truth.tolerances, takes_ulps=truth.takes_ulps)
