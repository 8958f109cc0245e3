"""Runs a model op by op on the reference backend, and keeps the inputs that the wanted ops meet."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from typing import cast

from ...core.call import Call
from ...core.diagnostics import TranslateError
from ...core.shared_options import InputOptions
from ...execution.loops import limited_loop, loop_arguments
from ...execution.ordering import just_in_time, needed_for
from ...execution.runner import Leaves, Runner, Store, group_leaves
from ...execution.stepper import Stepper, Values
from ...ir import element_count, entry_function, leaf_types
from ...program.bundles import Bundle, Division
from ...program.dataflow import Block, Link, Node, holders_of
from ...program.pieces import Piece
from ...tensors import LazyTensor, save_tensors
from ..inputs.model_inputs import generate_inputs
from ..truth.oracle import Oracle
from .samples import Extent, Occurrences, Sample, chosen_samples, extent_of, in_iterations, keep_chosen

_OPS_IN_LATER_ITERATIONS = 2000
"""After so many runs of the ops in one outermost loop, its iterations are only sampled."""


class Recorder:
    """Runs a model on the reference, and saves the inputs that the wanted pieces meet.

    `wanted` has a file for the inputs of each piece, and its place in its bundle's list. Pieces whose files
    lie in one folder compete for it, and `which` says how many stay.
    """

    def __init__(
        self,
        call: Call,
        division: Division,
        runner: Runner,
        wanted: Mapping[Piece, tuple[Path, int]],
        which: Occurrences,
    ) -> None:
        self.samples: dict[Path, list[Sample]] = defaultdict(list)
        """The inputs that were kept, by their bundle's folder."""
        self._call, self._division, self._runner = call, division, runner
        self._wanted, self._which = wanted, which
        self._stepper = Stepper(runner, division.pieces_in, self._perform)
        self._oracles: dict[str, Oracle] = {}
        self._not_real: set[Link] = set()
        """The values that follow from generated ones, and not from the model's inputs alone."""
        self._progress: Iterator[Piece] = iter(())
        self._holders = {holder for piece in wanted for holder in holders_of(piece.nodes[0])}
        self._iterations: list[int] = []
        self._spare_ops = 0

    def record(self, inputs: Sequence[LazyTensor]) -> None:
        """Run the ops that the wanted ones depend on. Any that the run misses get generated inputs."""
        body, store = self._division.graph.body, Store()
        store.put_lazy(body.arguments, inputs)
        self._runner.run(self._needed(body), store, perform=lambda piece: self._perform(piece, store))
        for piece, (path, _) in self._wanted.items():
            if not self.samples[path.parent]:
                self._run(piece, store)
        for _ in self._progress:
            pass

    def oracle_of(self, bundle: Bundle) -> Oracle:
        if bundle.id not in self._oracles:
            self._oracles[bundle.id] = Oracle(bundle.module, self._runner, bundle.id)
        return self._oracles[bundle.id]

    def _needed(self, body: Block) -> Sequence[Piece]:
        holders = {[node, *holders_of(node)][-1] for node in (piece.nodes[0] for piece in self._wanted)}
        pieces, given = self._division.pieces_in(body), attrgetter("outputs")
        outermost = {piece for piece in pieces if piece.nodes[0] in holders}
        needed = needed_for(outermost, pieces, _values_read, given)
        self._progress = self._call.progress(needed, len(needed), "op")
        return just_in_time(needed, _values_read, given)

    def _perform(self, piece: Piece, store: Store) -> Values:
        """Run one piece, and follow the regions that its op ran."""
        node = piece.nodes[0]
        self._spare_ops = self._spare_ops - 1 if node.block.owner else _OPS_IN_LATER_ITERATIONS
        is_stepped = bool(node.regions) and self._division.by == "op"
        operands = list(map(store.get, node.takes)) if is_stepped else []
        # Stepping through a branch gives its results, so a nest of them is not run once for each level.
        is_branch = is_stepped and node.label in ("stablehlo.if", "stablehlo.case") and None not in operands
        results: Values = self._run(piece, store) if piece in self._wanted or not is_branch else []
        if not node.block.owner:
            next(self._progress, None)
        if is_stepped:
            for block in node.regions:
                pairs = zip(block.arguments, node.takes, strict=False)
                self._not_real.update(inner for inner, outer in pairs if outer in self._not_real)
            self._iterations += [0] if node.label == "stablehlo.while" else []
            stepped = self._stepper.run_regions(node, operands, store, most_iterations=1)
            if node.label == "stablehlo.while":
                if self._which != "first" and node in self._holders:
                    self._later_iterations(node, stepped, operands[len(node.results) :], store)
                self._iterations.pop()
            if is_branch and not results:
                results = stepped
                inner = (link for block in node.regions for link in block.returned)
                if not self._not_real.isdisjoint([*node.takes, *inner]):
                    self._not_real.update(piece.outputs)
        return results

    def _later_iterations(self, loop: Node, state: Values, captured: Values, store: Store) -> None:
        """Step through a loop after its first iteration. Once that has taken long, ever more are skipped."""
        graph, skipping = self._division.graph, None
        while None not in (*state, *captured) and self._not_real.isdisjoint(loop.regions[1].returned):
            self._iterations[-1] += 1
            if self._spare_ops < 0:
                skipping = skipping or Oracle(limited_loop(graph, loop), self._runner, loop)
                taken = cast(list[Leaves], [*state, *captured])
                try:
                    *results, ran = skipping.results(loop_arguments(taken, self._iterations[-1]))
                except TranslateError:
                    return
                state = group_leaves(results, loop.results)
                self._iterations[-1] += int(ran)
            (goes_on,) = self._stepper.run_block(loop.regions[0], state, store)
            if not (goes_on and goes_on[0]):
                return
            state = self._stepper.run_block(loop.regions[1], state, store)

    def _run(self, piece: Piece, store: Store) -> list[Leaves]:
        """It gives nothing if the piece cannot be run, and then its users get generated values."""
        try:
            bundle, known = self._division.bundle_of(piece), list(map(store.get, piece.inputs))
        except TranslateError:
            return []
        arguments = [value for value in known if value is not None]
        is_real = len(arguments) == len(known) and self._not_real.isdisjoint(piece.inputs)
        if len(arguments) < len(known):
            if any(element_count(leaf) is None for link in piece.inputs for leaf in leaf_types(link.type)):
                return []
            seed = self._call.options(InputOptions).seed or 0
            generated = group_leaves(
                generate_inputs(bundle.module, entry_function(bundle.module), seed), piece.inputs
            )
            arguments = [
                stand_in if value is None else value for value, stand_in in zip(known, generated, strict=True)
            ]
        if not is_real:
            self._not_real.update(piece.outputs)
        arrays = [leaf for value in arguments for leaf in value]
        if piece in self._wanted:
            path, place = self._wanted[piece]
            extent = extent_of(arrays) if self._which == "extremes" else Extent()
            self._offer(
                Sample(in_iterations(path, self._iterations), place if is_real else None, extent), arrays
            )
        try:
            return group_leaves(self.oracle_of(bundle).results(arrays), piece.outputs)
        except TranslateError:
            return []

    def _offer(self, sample: Sample, arrays: Leaves) -> None:
        rivals = [*self.samples[sample.path.parent], sample]
        if sample in chosen_samples(rivals, self._which):
            save_tensors(sample.path, "arg", arrays)
            self.samples[sample.path.parent] = keep_chosen(rivals, self._which)


def _values_read(piece: Piece) -> list[Link]:
    return [*piece.inputs, *piece.also_reads]
