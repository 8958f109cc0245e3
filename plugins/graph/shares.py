"""Marks ops with their shares of a model's time and flops, from a benchmark's report."""

from collections import defaultdict
from collections.abc import Sequence

from stablehlo_translate.core.units import duration, quantity
from stablehlo_translate.ir import shorten
from stablehlo_translate.reports import has_failed, status_of
from stablehlo_translate.schemas import report_pb2

from .colours import TIMED
from .model import Box, OpStatus


class Shares:
    def __init__(self, report: report_pb2.Report) -> None:
        self._seconds: dict[str, float] = defaultdict(float)
        self._flops: dict[str, float] = defaultdict(float)
        for result in report.results:
            for place in result.occurrences:
                self._seconds[place.model] += place.count * result.run_seconds
                self._flops[place.model] += place.count * result.flops

    def mark(self, box: Box, uses: Sequence[tuple[report_pb2.Result, report_pb2.Occurrence]]) -> None:
        """Mark a box with its shares. An op in a function has a use for each call, and gets their sum."""
        # A layer that calls the function twice is still one use.
        uses = list({id(use[1]): use for use in uses}.values())
        untimed = [result for result, _ in uses if not result.HasField("run_seconds")]
        first, place = uses[0]
        found = {"benchmark layer": place.location} if place.ops else {}
        time = flops = None
        if untimed:
            worst = max(untimed, key=has_failed)
            status = found["benchmark status"] = status_of(worst)
            found["benchmark message"] = shorten(worst.message)
        else:
            status = TIMED
            runs = sum(own.count for _, own in uses)
            seconds = sum(own.count * result.run_seconds for result, own in uses)
            if runs:
                time = _share(seconds, self._seconds[place.model])
                found["benchmark time"] = f"{duration(seconds)}, {time:.2%} of the sum"
            else:
                found["benchmark time"] = f"{duration(first.run_seconds)} for one run; not in the sum"
            if runs and all(result.against.HasField("run_seconds") for result, _ in uses):
                found["benchmark against"] = duration(
                    sum(own.count * result.against.run_seconds for result, own in uses)
                )
        if any(own.count for _, own in uses) and all(result.HasField("flops") for result, _ in uses):
            count = sum(own.count * result.flops for result, own in uses)
            flops = _share(count, self._flops[place.model])
            found["benchmark flops"] = f"{quantity(count, 'flop')}, {flops:.2%} of the sum"
        if len({result.id for result, _ in uses}) == 1:
            found["benchmark bundle"] = first.id
        box.verdict, box.attributes = OpStatus(status, None, time, flops), found | box.attributes


def _share(part: float, whole: float) -> float:
    return float(f"{part / whole:.3g}") if whole else 0.0
