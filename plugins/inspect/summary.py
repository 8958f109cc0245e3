"""The `--inspect` translation, and its text for people."""

import itertools
import textwrap
from collections.abc import Iterable
from typing import Any

from stablehlo_translate import (
    EntryOptions,
    JsonOptions,
    LayerOptions,
    ProgramCall,
    UsageError,
    paused_collector,
)
from stablehlo_translate.core.units import size_in_words
from stablehlo_translate.lowering import prepare
from stablehlo_translate.schemas.summaries import inspection

from . import InspectOptions
from .cost import cost_facts, cost_rows, cost_tables
from .facts import gather

_LABEL_WIDTH, _WIDTH = 17, 100
_MOST_LISTED = 12
_NAMES_AT_EACH_END = 3
_NO_BREAK = "\0"


def run(call: ProgramCall) -> str:
    prepare(call, call.program)
    entry, layering, cost = call.options(EntryOptions).entry, call.options(LayerOptions), {}
    with paused_collector():
        if call.options(InspectOptions).cost:
            cost["cost"] = cost_facts(call.program.module, entry, layering)
        elif layering != LayerOptions():
            raise UsageError("--by and --depth divide the table of --cost, which is not given")
        facts = gather(call.program, entry) | cost
    return inspection(facts) if call.options(JsonOptions).json else _text(facts)


def _text(facts: dict[str, Any]) -> str:
    entry, reason = facts["entry"], facts["oldest_target_reason"]
    oldest = f"none: {reason}"
    if facts["oldest_target"]:
        oldest = facts["oldest_target"] + (f", set by {reason}" if reason else ", the engine's minimum")
    rows = {
        "form": facts["form"],
        "producer": facts["producer"],
        "version": facts["version"],
        "oldest target": oldest,
        "entry": f"@{entry['name']}" if entry else "none",
        "arguments": entry and f"{_types(entry['arguments'])} ({size_in_words(entry['argument_bytes'])})",
        "argument names": entry and _names(entry["argument_names"]),
        "results": entry and _types(entry["results"]),
        "dialects": ", ".join(facts["dialects"]),
        "ops": f"{facts['op_count']:,} of {len(facts['ops'])} kinds, in {facts['functions']} function(s)",
        "commonest": _counted(facts["ops"]),
        "element types": ", ".join(facts["element_types"]),
        "custom calls": _counted(facts["custom_calls"]),
        "weights": f"{size_in_words(facts['weight_bytes'])} in constants",
        "missing weights": _listed(
            f"{weight['name']} ({weight['type']})" for weight in facts["missing_weights"]
        ),
        "dynamic shapes": "yes" if facts["dynamic_shapes"] else "no",
        "devices": str(facts["devices"]),
    }
    tables = []
    if "cost" in facts:
        rows, tables = rows | cost_rows(facts["cost"]), cost_tables(facts["cost"])
    lines = (
        textwrap.fill(
            "".join(c if c.isprintable() or c == _NO_BREAK else "?" for c in text),
            _WIDTH,
            initial_indent=f"  {label}".ljust(_LABEL_WIDTH + 2),
            subsequent_indent=" " * (_LABEL_WIDTH + 2),
            break_long_words=False,
            break_on_hyphens=False,
        )
        for label, text in rows.items()
        if text
    )
    return "\n".join([facts["name"], *lines, *tables, ""]).replace(_NO_BREAK, " ")


def _listed(items: Iterable[str]) -> str:
    every = [item.replace(" ", _NO_BREAK) for item in items]
    more = f", and {len(every) - _MOST_LISTED} more" if len(every) > _MOST_LISTED else ""
    return ", ".join(every[:_MOST_LISTED]) + more or "none"


def _names(names: list[str]) -> str:
    """List names. Of many, only the first and last show, since a model's inputs often follow its weights."""
    shown = [name.replace(" ", _NO_BREAK) or "(none)" for name in names] if any(names) else []
    if len(shown) > _MOST_LISTED:
        shown[_NAMES_AT_EACH_END:-_NAMES_AT_EACH_END] = [
            f"({len(shown) - 2 * _NAMES_AT_EACH_END}{_NO_BREAK}more)"
        ]
    return ", ".join(shown)


def _counted(counts: dict[str, int]) -> str:
    return _listed(f"{name.removeprefix('stablehlo.')} {count:,}" for name, count in counts.items())


def _types(types: list[str]) -> str:
    runs = ((name, len(list(run))) for name, run in itertools.groupby(types))
    listed = _listed(name if count == 1 else f"{count} of {name}" for name, count in runs)
    return f"{len(types)}: {listed}" if len(types) > 3 else listed
