"""Measures the pairs of `--graph A B` against the truth, which a label in each op's location carries.

Usage: true_pairs.py MODEL..., for the table of docs/diff.md.
"""

import json
import re
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from jaxlib.mlir import ir

from stablehlo_translate import load, translate
from stablehlo_translate.ir import functions_of, to_bytecode, walk, working_on


class Score(NamedTuple):
    surviving: int
    paired: int
    wrong: int


def score(model, translation, *, keeps_locations):
    """The model is drawn beside its translation. The labels are taken off before either is drawn."""
    labelled = load(model).module
    with working_on(labelled):
        for number, op in enumerate(walk(labelled.operation)):
            op.location = ir.Location.name(f"op {number}", op.location)
    after = load(labelled, translation).module
    truths = _labels(labelled), _labels(after)
    with working_on(after):
        for op in walk(after.operation):
            is_kept = keeps_locations and _label(op) is not None
            op.location = op.location.child_loc if is_kept else ir.Location.unknown()
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "after.mlirbc")).write_bytes(to_bytecode(after))
        graphs = json.loads(translate([model, path], "graph").data)["graphs"]
    old, new = (_labels_by_id(graphs, step, truth) for step, truth in zip("12", truths, strict=True))
    surviving = set(new.values()) - {None}
    pairs = [(old[id_], label) for id_, label in new.items() if id_ in old and label is not None]
    right = {label for former, label in pairs if former == label}
    return Score(len(surviving), len(right), sum(former != label for former, label in pairs))


def _label(op):
    found = isinstance(op.location, ir.NameLoc) and re.fullmatch(r"op (\d+)", op.location.name_str)
    return int(found[1]) if found else None


def _labels(module):
    return {name: list(map(_label, walk(function)[1:])) for name, function in functions_of(module).items()}


def _labels_by_id(graphs, step, truth):
    """The nodes of a graph are in the order of the ops."""
    labels = {}
    for graph in graphs:
        if graph["id"].startswith(f"{step}. "):
            ops = [node for node in graph["nodes"] if not node["label"].startswith(("%", "from "))]
            labels |= zip((node["id"] for node in ops), truth[graph["id"].rpartition("@")[2]], strict=True)
    return labels


if __name__ == "__main__":
    for model in map(Path, sys.argv[1:]):
        scores = [score(model, "canonicalize", keeps_locations=keeps) for keeps in (True, False)]
        figures = [scores[0].surviving, *(figure for own in scores for figure in (own.paired, own.wrong))]
        print(f"| {model.stem} | {' | '.join(f'{figure:,}' for figure in figures)} |", flush=True)
