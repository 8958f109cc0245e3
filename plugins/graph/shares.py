"""Marks ops and calls with their shares of a model's time and flops."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from stablehlo_translate.core.units import duration, quantity
from stablehlo_translate.ir import shorten
from stablehlo_translate.program.dataflow import Scope
from stablehlo_translate.reports import has_failed, status_of
from stablehlo_translate.schemas import report_pb2

from .colours import TIMED
from .model import Box, Charge, Drawing, OpStatus
from .placing import OpResult, Placed
from .totals import shares_of


class Shares:
    """Of a benchmark's report. Without `is_timed`, it has only flops."""

    def __init__(self, report: report_pb2.Report, *, is_timed: bool = True) -> None:
        self._is_timed = is_timed
        self._seconds: dict[str, float] = defaultdict(float)
        self._flops: dict[str, float] = defaultdict(float)
        for result in report.results:
            for place in result.occurrences:
                self._seconds[place.model] += place.count * result.run_seconds
                self._flops[place.model] += place.count * result.flops

    def mark(self, step: Drawing, placed: Placed, findings: Sequence[OpResult]) -> None:
        # The functions in which all of a layer runs.
        holding: dict[int, set[str]] = {}
        for finding in findings:
            functions = {
                step.graphs[0].function,
                finding.op.function,
                *(own.callee for own in finding.op.call_path),
            }
            holding[id(finding.occurrence)] = holding.get(id(finding.occurrence), functions) & functions
        for graph in step.graphs:
            layers: dict[Box, str] = {}
            for box in graph.boxes:
                # A layer that calls the function twice is still one use. A composite is timed whole.
                uses = {id(own.occurrence): own for own in placed.ops.get(box) or placed.calls.get(box, [])}
                box.charges = [
                    self._charge(own, is_whole=not own.occurrence.ops or graph.function in holding[key])
                    for key, own in uses.items()
                    if own.occurrence.count
                ]
                if uses:
                    self._mark(box, list(uses.values()))
                if len(names := {own.occurrence.layer for own in uses.values()}) == 1:
                    layers[box] = names.pop()
            _gather(layers)

    def _charge(self, use: OpResult, *, is_whole: bool) -> Charge:
        result, place = use.result, use.occurrence
        return Charge(
            id(place),
            (place.count * result.run_seconds, self._seconds[place.model])
            if result.HasField("run_seconds")
            else None,
            (place.count * result.flops, self._flops[place.model]) if result.HasField("flops") else None,
            is_whole,
        )

    def _mark(self, box: Box, uses: Sequence[OpResult]) -> None:
        """An op in a function has a use for each call, and gets their sum."""
        first, (time, flops) = uses[0], shares_of(box.charges)
        layer = first.occurrence.location + (f" and {len(uses) - 1} more" if uses[1:] else "")
        layer = layer if first.occurrence.ops else ""
        found, status = {"benchmark layer": layer} if layer else {}, TIMED
        prefix = "benchmark layer's " if layer else "benchmark " if self._is_timed else ""
        if self._is_timed and (
            untimed := [own.result for own in uses if not own.result.HasField("run_seconds")]
        ):
            worst = max(untimed, key=has_failed)
            status = found["benchmark status"] = status_of(worst)
            found["benchmark message"] = shorten(worst.message)
        elif time:
            found[f"{prefix}time"] = f"{duration(time[0])}, {time[1]:.2%} of the sum"
            if all(own.result.against.HasField("run_seconds") for own in uses):
                seconds = sum(own.occurrence.count * own.result.against.run_seconds for own in uses)
                found[f"{prefix}against"] = duration(seconds)
        elif self._is_timed:
            found[f"{prefix}time"] = f"{duration(first.result.run_seconds)} for one run; not in the sum"
        if flops:
            found[f"{prefix}flops"] = f"{quantity(flops[0], 'flop')}, {flops[1]:.2%} of the sum"
        if self._is_timed and len({own.result.id for own in uses}) == 1:
            found["benchmark bundle"] = first.result.id
        time_share, flops_share = (float(f"{pair[1]:.6g}") if pair else None for pair in (time, flops))
        box.verdict = OpStatus(status if self._is_timed else "", None, time_share, flops_share, layer)
        box.attributes = found | box.attributes


def _gather(layers: dict[Box, str]) -> None:
    """Make each group that has a layer's name hold just that layer's ops, so that their figures agree.

    An op that only prepares a value counts in the layer that follows, whatever its own name says.
    """
    votes: dict[str, Counter[Scope]] = defaultdict(Counter)
    for box, layer in layers.items():
        outer = (box.scope[:length] for length in range(1, len(box.scope) + 1))
        votes[layer].update(
            scope for scope in outer if _plain(f"/{layer}").endswith(_plain("/".join(("", *scope))))
        )
    homes = {layer: own.most_common(1)[0][0] for layer, own in votes.items() if own}
    taken = set(homes.values())
    for box, layer in layers.items():
        outer = (box.scope[:length] for length in range(len(box.scope), 0, -1))
        nearest = next((scope for scope in outer if scope in taken), ())
        if layer and nearest != homes.get(layer, ()) and not box.node.block.owner and not box.node.regions:
            box.scope = homes.get(layer, nearest[:-1])


def _plain(path: str) -> str:
    return re.sub(r" #\d+", "", path)
