"""`--cost`: the facts, in the form of the JSON output, and their text for people."""

from collections import Counter
from itertools import groupby
from typing import Any

from jaxlib.mlir import ir

from stablehlo_translate import LayerOptions
from stablehlo_translate.core.units import quantity, size_in_words, table
from stablehlo_translate.ir import entry_function, error_at
from stablehlo_translate.lowering import is_static
from stablehlo_translate.program.cost.counter import Cost, CostCounter
from stablehlo_translate.program.graph import ProgramGraph
from stablehlo_translate.program.pieces import divide
from stablehlo_translate.program.scopes.names import common_prefix

_MOST_KINDS, _MOST_LAYERS, _MOST_GAPS = 10, 24, 6


def cost_facts(module: ir.Module, entry: str | None, layering: LayerOptions) -> dict[str, Any]:
    if not is_static(main := entry_function(module, entry)):
        raise error_at(main, "the cost depends on the shapes, which are dynamic", hint="give --shapes")
    graph, counter = ProgramGraph(module, [main]).unrolled, CostCounter(module)
    costs, resident = counter.of_graph(graph), counter.resident_bytes(main)
    layers = {
        name: Cost.of_all(costs[node] for node in members)
        for name, members in divide(graph, layering.by or "layer", layering.depth)
    }
    whole = Cost.of_all(layers.values())
    kinds = sorted(whole.kinds.items(), key=lambda pair: (-pair[1].flops, -pair[1].bytes))
    return {
        **whole.total._asdict(),
        "peak_bytes": resident + whole.peak_bytes,
        "resident_bytes": resident,
        "gaps": [gap._asdict() for gap in whole.gaps],
        "by_op": [{"name": name, **work._asdict()} for name, work in kinds],
        "by_layer": [
            {"name": name, **cost.total._asdict(), "peak_bytes": resident + cost.peak_bytes}
            for name, cost in layers.items()
        ],
    }


def cost_rows(cost: dict[str, Any]) -> dict[str, str]:
    """The rows about cost in the summary's own table, by their titles."""
    remark = "; see the gaps below" if cost["gaps"] else ""
    return {
        "flops": quantity(cost["flops"], "flop") + remark,
        "bytes moved": f"{size_in_words(cost['bytes'])} if no ops are fused{remark}",
        "peak memory": f"{size_in_words(cost['peak_bytes'])}, of which "
        f"{size_in_words(cost['resident_bytes'])} in arguments and constants{remark}",
    }


def cost_tables(cost: dict[str, Any]) -> list[str]:
    """The lines that follow the summary."""
    tables = [_gaps(cost), _by_op(cost), _by_layer(cost)]
    return [line for lines in tables if lines for line in ("", *(f"  {line}" for line in lines))]


def _gaps(cost: dict[str, Any]) -> list[str]:
    counts = Counter(gap["reason"] for gap in cost["gaps"])
    rows = []
    for reason, count in counts.most_common(_MOST_GAPS):
        first = next(gap["location"] for gap in cost["gaps"] if gap["reason"] == reason)
        rows += [[f"gap: {reason}"], [f"  at {first}" + (f", and {count - 1:,} more" if count > 1 else "")]]
    if len(counts) > _MOST_GAPS:
        rows.append([f"and {len(counts) - _MOST_GAPS} more kinds of gap"])
    return table(rows)


def _by_op(cost: dict[str, Any]) -> list[str]:
    kinds = cost["by_op"]
    # An op that only moves data may matter more than one that computes.
    ranked = sorted(
        kinds,
        key=lambda kind: -max(kind["flops"] / (cost["flops"] or 1), kind["bytes"] / (cost["bytes"] or 1)),
    )
    rows = [
        [kind["name"].removeprefix("stablehlo."), *_figures([kind], cost)]
        for kind in kinds
        if kind in ranked[:_MOST_KINDS]
    ]
    if rest := ranked[_MOST_KINDS:]:
        rows.append([f"{len(rest)} other kind(s)", *_figures(rest, cost)])
    return table([["op", "runs", "flops", "", "bytes", ""], *rows]) if rows else []


def _by_layer(cost: dict[str, Any]) -> list[str]:
    layers = cost["by_layer"]
    if len(layers) < 2:
        return []
    shared = len(
        common_prefix(tuple(layer["name"].split("/"))[:-1] for layer in layers if "/" in layer["name"])
    )
    runs = [list(run) for _, run in groupby(layers, lambda layer: (layer["flops"], layer["bytes"]))]
    ranked = sorted(runs, key=lambda run: (-len(run) * run[0]["flops"], -len(run) * run[0]["bytes"]))
    shown = {id(run) for run in ranked[:_MOST_LAYERS]}
    named = []
    for run in (run for run in runs if id(run) in shown):
        first, last = (
            "/".join(layer["name"].split("/")[shared:]) or layer["name"] for layer in (run[0], run[-1])
        )
        named.append((f"{first} to {last.rpartition('/')[2]} ({len(run)} alike)" if run[1:] else first, run))
    if rest := [layer for run in ranked[_MOST_LAYERS:] for layer in run]:
        named.append((f"{len(rest):,} other(s)", rest))
    rows = [
        [name, *_figures(run, cost), size_in_words(max(layer["peak_bytes"] for layer in run))]
        for name, run in named
    ]
    return table([["layer", "ops", "flops", "", "bytes", "", "peak memory"], *rows])


def _figures(parts: list[dict[str, Any]], whole: dict[str, Any]) -> list[str]:
    ops, flops, moved = (sum(part[key] for part in parts) for key in ("ops", "flops", "bytes"))
    return [
        f"{ops:,}",
        quantity(flops, "flop"),
        f"{flops / (whole['flops'] or 1):.1%}",
        size_in_words(moved),
        f"{moved / (whole['bytes'] or 1):.1%}",
    ]
