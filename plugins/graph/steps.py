"""Follows each op from step to step: gives it one id, which a split pane follows, and marks what changed."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from pathlib import PurePath

from stablehlo_translate.ir import shorten
from stablehlo_translate.matching.changes import Change, ProgramDiff
from stablehlo_translate.program.dataflow import Dataflow
from stablehlo_translate.program.scopes.groups import assign_scopes

from .model import Box, Drawing, Graph, ListedChange, Mark

_SUBJECTS = {"type": "result {name}", "swap": "operands {name} swapped", "order": "its place in the order"}


def link_steps(steps: Sequence[Drawing]) -> list[str]:
    """Give each op one id in all the steps, and mark what changed. Returns warnings for the user."""
    numbers = count()
    warnings: list[str] = []
    files = {step.file for step in steps}
    latest: dict[str, Drawing] = {}
    for index, step in enumerate(steps):
        if len(steps) > 1:
            part = step.label.removeprefix(step.file)
            step.title = f"{index + 1:0{len(str(len(steps)))}}. {PurePath(step.file).name or step.file}{part}"
        if index:
            # A log may dump one function at a time, so each is followed from where it was seen last.
            usual = (
                latest.get(step.graphs[0].function, steps[index - 1]) if step.is_dump else steps[index - 1]
            )
            graphs: dict[Drawing, list[Graph]] = defaultdict(list)
            for graph in step.graphs:
                graphs[latest.get(graph.function, usual) if step.is_dump else usual].append(graph)
            for earlier, own in graphs.items():
                warnings += _link(earlier, step, own, files)
        for graph in step.graphs:
            latest[graph.function] = step
            for box in graph.boxes:
                box.id = box.id or str(next(numbers))
    for step in steps:
        _mark_calls(step)
    return warnings


def _mark_calls(step: Drawing) -> None:
    """Lead the reader from the entry function to a change in a callee."""
    callers = step.callers()
    changed = [graph.function for graph in step.graphs if any(box.mark for box in graph.boxes)]
    while changed:
        for function, box in callers.pop(callee := changed.pop(), ()):
            if not box.mark:
                _mark(box, "changed in the callee", f"@{callee}")
                changed.append(function)


def _with_callees(graph: Graph, step: Drawing) -> list[Graph]:
    left, reached = {own.function: own for own in step.graphs if own is not graph}, [graph]
    for own in reached:
        reached += filter(None, (left.pop(callee, None) for box in own.boxes for callee in box.callees))
    return reached


def _link(earlier: Drawing, step: Drawing, graphs: Sequence[Graph], files: set[str]) -> Iterator[str]:
    if earlier.outline is None or step.outline is None:
        return
    are_dumps = earlier.is_dump or step.is_dump
    found = ProgramDiff(earlier.outline, step.outline, files, by_name=are_dumps)
    old = {box.twin: box for graph in earlier.graphs for box in graph.boxes}
    followed: set[Box] = set()
    compared: list[Graph] = []
    for graph in graphs:
        formers = {box: old[was] for box in graph.boxes if (was := found.former.get(box.twin)) in old}
        followed.update(formers.values())
        if not formers and are_dumps:
            continue
        for box in graph.boxes:
            if box.twin in found.pairs and box in formers:
                box.id = formers[box].id
            if box not in formers:
                _mark(box, "added", f"since step {earlier.title}")
                step.differences.append(ListedChange("added", "", None, box, earlier))
            elif changes := found.changed.get(box.twin):
                text = "; ".join(_told(change, formers[box], box) for change in changes)
                _mark(box, "changed", f"since step {earlier.title}: {text}")
                _mark(formers[box], "changed", f"in step {step.title}: {text}")
                step.differences.append(ListedChange("changed", text, formers[box], box, earlier))
        _borrow_groups(graph, formers)
        compared.append(graph)
    removed = set(found.removed)
    for graph in earlier.graphs:
        # A function that a dump lacks may only have been left out of it.
        if not are_dumps or not followed.isdisjoint(graph.boxes):
            for box in graph.boxes:
                if box.twin in removed:
                    _mark(box, "removed", f"in step {step.title}")
                    step.differences.append(ListedChange("removed", "", box, None, earlier))
    # Only the entry counts its callees' changes, since a deep chain of calls would make that quadratic.
    for graph in compared:
        reached = {
            box
            for own in (_with_callees(graph, step) if graph is compared[0] else [graph])
            for box in own.boxes
        }
        marks = Counter(box.mark for box in reached)
        graph.attributes[f"since {earlier.title}"] = (
            f"{marks['changed']:,} changed, {marks['added']:,} added"
            + (", with its callees" if len(reached) > len(graph.boxes) else "")
        )
    sizes = [
        sum(box.role == "op" for graph in own for box in graph.boxes) for own in (earlier.graphs, graphs)
    ]
    paired = sum(box.role == "op" for box in followed)
    if followed and 2 * paired < min(sizes):
        yield (
            f"{step.label} has little in common with {earlier.label}: "
            f"only {paired:,} of its {sizes[1]:,} ops were found there, and those pairs are guesses"
        )


def _borrow_groups(graph: Graph, formers: Mapping[Box, Box]) -> None:
    """A function that has lost its locations is grouped by those that it had, so that both look alike."""
    ops = [box for box in graph.boxes if box.role == "op"]
    names = {box.node: formers[box].node.place.name for box in ops if box in formers}
    if any(box.node.place.name for box in ops) or not any(names.values()):
        return
    for node, name in names.items():
        node.place = node.place._replace(name=name)
    assign_scopes(Dataflow(graph.nodes, list(dict.fromkeys(node.block for node in graph.nodes))))
    for box in graph.boxes:
        box.scope = box.node.scope


def _mark(box: Box, mark: Mark, text: str) -> None:
    """Note a change on a box. What its own step did sets the colour, rather than what the next does."""
    box.mark = box.mark or mark
    box.attributes[mark] = "; ".join(filter(None, [box.attributes.get(mark), text]))


def _told(change: Change, before: Box, after: Box) -> str:
    what, name, old, new = change
    if what == "attribute":
        what_changed, old, new = name, before.attributes.get(name, old), after.attributes.get(name, new)
    else:
        what_changed = _SUBJECTS.get(what, "{what} {name}").format(what=what, name=name).strip()
    if old == new:
        return what_changed
    return f"{what_changed} {shorten(old, 80) or 'none'} became {shorten(new, 80) or 'none'}"
