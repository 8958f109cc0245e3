"""Names for a benchmark's rows and layers that tell them apart."""

import re
from collections import Counter, defaultdict

from stablehlo_translate.core.op_classes import PREPARING
from stablehlo_translate.ir import op_kind
from stablehlo_translate.program.scopes.names import common_prefix, name_stack
from stablehlo_translate.schemas import report_pb2

from .wording import title_of

_MOST_KINDS = 3


class Names:
    def __init__(self, report: report_pb2.Report) -> None:
        paths = [tuple(layer.name.split("/")) for layer in report.benchmark.layers]
        self._shared = common_prefix(path[:-1] for path in paths if path[1:])
        self._outer = {path[:length] for path in paths for length in range(len(path))}
        self._kinds: dict[str, Counter[str]] = defaultdict(Counter)
        for result in report.results:
            for place in result.occurrences:
                kinds = self._kinds[place.layer]
                kinds.update(op_kind(op.op_name) for op in place.ops)
                kinds.update(
                    {} if place.ops else {op_kind(result.op_name): 1 + round(1e9 * result.run_seconds)}
                )
        self._rows = Counter((self._row(result), result.signature) for result in report.results)

    def of_layer(self, name: str) -> str:
        """The ops that lie between a module's own layers all have its name, so their kinds are added."""
        path = tuple(name.split("/"))
        is_vague = path in self._outer or re.search(r" #\d+$|^main$", name)
        short = "/".join(self._without_shared(path)) or path[-1]
        if not is_vague or not (kinds := self._kinds[name]):
            return short
        telling = sorted(kinds, key=lambda kind: (f"stablehlo.{kind}" in PREPARING, -kinds[kind]))
        return f"{short} ({', '.join(telling[:_MOST_KINDS])}{', ...' if telling[_MOST_KINDS:] else ''})"

    def of_result(self, result: report_pb2.Result) -> str:
        """Its kind or its layer, and where it is first used. Rows that still read the same get their hash."""
        row = self._row(result)
        return row if self._rows[row, result.signature] < 2 else f"{row} [{result.id.rpartition('-')[2][:4]}]"

    def _row(self, result: report_pb2.Result) -> str:
        if result.op_name == "model" or not result.occurrences:
            return title_of(result)
        first, others = result.occurrences[0], len(result.occurrences) - 1
        more = f" and {others} more" if others else ""
        if result.op_name == "layer":
            return self.of_layer(first.location) + more
        names = (first.location, *reversed(first.calls))
        stacks = (name_stack(name.partition(" (")[0]) for name in names if not re.search(r":\d+$", name))
        scopes = (self._without_shared(tuple(own for own in stack if "(" not in own)) for stack in stacks)
        where = "/".join(next(filter(None, scopes), ())) or self.of_layer(first.layer).partition(" (")[0]
        return f"{title_of(result)} in {where}{more}" if where not in ("", "main") else title_of(result)

    def _without_shared(self, path: tuple[str, ...]) -> tuple[str, ...]:
        return path[len(common_prefix([path, self._shared])) :]
