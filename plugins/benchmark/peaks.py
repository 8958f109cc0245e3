"""Measures what a backend can do at best, and what a call costs it."""

import math
from collections.abc import Callable, Sequence

from stablehlo_translate import FolderCall
from stablehlo_translate.checking.bundles.stored import open_bundle
from stablehlo_translate.checking.inputs.model_inputs import generate_inputs
from stablehlo_translate.ir import entry_function, working_on
from stablehlo_translate.schemas import report_pb2
from stablehlo_translate.tensors import save_tensors

from .pieces import Workload
from .stopwatch import Stopwatch

_MATRIX_SIZES = (16, 64, 256, 512, 1024, 2048, 4096, 8192)
_ARRAY_SIZES = (2**12, 2**16, 2**18, 2**20, 2**22, 2**25)
_LONGEST_PROBE = 0.3
"""Seconds. A probe grows only while its next size should take less, since backends differ a millionfold."""
_LONGEST_STALL = 0.03
"""Seconds. A shorter run may only have waited for its turn on a core, and so predicts nothing."""

_PRODUCT = """func.func @main(%a: {type}, %b: {type}) -> {type} {{
  %r = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : ({type}, {type}) -> {type}
  return %r : {type}
}}"""
_NEGATION = """func.func @main(%a: {type}) -> {type} {{
  %r = stablehlo.negate %a : {type}
  return %r : {type}
}}"""


class Calibration:
    """Measures a backend's peak rates with small programs of our own, the probes.

    Making one runs the probes. `repeat` times the telling ones again, in step with the model's pieces.
    """

    def __init__(self, call: FolderCall, watch: Stopwatch, element_type: str) -> None:
        self._call, self._watch = call, watch
        self._type = element_type if element_type.isalnum() else "f32"
        self._empty = self._probe(_NEGATION, "1xf32")
        watch.time(self._empty)
        self._products: dict[Workload, int] = {}
        self._negations: dict[Workload, int] = {}
        # Starting a process would drown them.
        if not watch.compiles_in_run:
            self._products = self._grow(
                _MATRIX_SIZES, lambda n: self._probe(_PRODUCT, f"{n}x{n}x{self._type}"), lambda n: 2 * n**3
            )
            self._negations = self._grow(
                _ARRAY_SIZES, lambda n: self._probe(_NEGATION, f"{n}xf32"), lambda n: 8 * n
            )

    def repeat(self) -> None:
        best = [max(probes, key=self._rates(probes).__getitem__) for probes in self._working() if probes]
        for piece in dict.fromkeys([self._empty, *best, *list(self._negations)[-1:]]):
            self._watch.time(piece)

    def findings(self) -> report_pb2.TimedBackend:
        empty, (products, negations) = self._watch.result(self._empty), map(self._rates, self._working())
        return report_pb2.TimedBackend(
            name=self._watch.trials.name,
            includes=self._watch.includes,
            call_seconds=empty.run_seconds if empty.HasField("run_seconds") else None,
            peak_flops=max(products.values(), default=None),
            peak_type=self._type if products else "",
            peak_bytes=list(negations.values())[-1] if negations else None,
            peak_cached_bytes=max(negations.values(), default=None),
        )

    def _working(self) -> list[dict[Workload, int]]:
        return [
            {piece: work for piece, work in probes.items() if self._watch.result(piece).round_seconds}
            for probes in (self._products, self._negations)
        ]

    def _rates(self, probes: dict[Workload, int]) -> dict[Workload, float]:
        """Each probe's work per second, in its fastest round."""
        return {piece: work / self._fastest(piece) for piece, work in probes.items()}

    def _grow(
        self, sizes: Sequence[int], make: Callable[[int], Workload], work_of: Callable[[int], int]
    ) -> dict[Workload, int]:
        probes: dict[Workload, int] = {}
        for size, following in zip(sizes, [*sizes[1:], 0], strict=True):
            self._watch.time(piece := make(size))
            if not self._watch.result(piece).round_seconds:
                break
            probes[piece] = work_of(size)
            enough = max(_LONGEST_STALL, _LONGEST_PROBE * work_of(size) / work_of(following or size))
            if self._fastest(piece) > enough:
                # A busy machine must not end the search early, which would give far too low a peak.
                self._watch.time(piece)
                if self._fastest(piece) > enough:
                    break
        return probes

    def _fastest(self, piece: Workload) -> float:
        return min(self._watch.result(piece).round_seconds, default=math.inf)

    def _probe(self, template: str, shape: str) -> Workload:
        path = self._call.scratch / f"probe-{shape}.mlir"
        piece = Workload(report_pb2.Result(), path, inputs := path.with_suffix(".npz"))
        if not inputs.exists():
            path.write_text(template.format(type=f"tensor<{shape}>"))
            module = open_bundle(self._call, path)
            with working_on(module):
                save_tensors(inputs, "arg", generate_inputs(module, entry_function(module), 0))
        return piece
