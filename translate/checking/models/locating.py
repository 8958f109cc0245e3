"""Narrows a failure down: to neighbouring steps, a sub-layer, one op, or the fewest that fail together."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ...program.dataflow import Node
from ...program.pieces import Piece, cut
from ...program.scopes.layers import grouped
from .ddmin import minimize
from .pieces import Finding, PieceChecker, can_run_whole
from .regions import failing_region


def failing_span(checker: PieceChecker, steps: Sequence[Piece]) -> tuple[Sequence[Piece], Finding] | None:
    """The first and shortest run of neighbouring steps that fails as one, if any such fits in memory."""

    def check(start: int, stop: int) -> Finding | None:
        nodes = [node for step in steps[start:stop] for node in step.nodes]
        finding = checker.check(nodes) if can_run_whole(cut(checker.graph, nodes)) else None
        return finding if finding and finding.verdict.failed else None

    size = 2
    while size < 2 * len(steps):
        for start in range(0, max(1, len(steps) - size // 2), size // 2):
            stop = min(start + size, len(steps))
            if finding := check(start, stop):
                while stop - start > 2 and (shorter := check(start + 1, stop)):
                    start, finding = start + 1, shorter
                while stop - start > 2 and (shorter := check(start, stop - 1)):
                    stop, finding = stop - 1, shorter
                return steps[start:stop], finding
        size *= 2
    return None


def failing_parts(checker: PieceChecker, finding: Finding) -> Iterator[tuple[str, Finding]]:
    """Ever smaller sub-layers that fail in the same way, each with its name."""
    paths = checker.graph.paths_in(finding.piece.nodes[0].block)
    for length in range(1, max(len(paths[node]) for node in finding.piece.nodes) + 1):
        parts = grouped({node: paths[node][:length] for node in finding.piece.nodes})
        if len(parts) > 1:
            findings = ((name, checker.check(nodes)) for name, nodes in parts)
            failing = next(
                (pair for pair in findings if pair[1].verdict.status == finding.verdict.status), None
            )
            if failing is None:
                return
            finding = failing[1]
            yield failing


def failing_op(checker: PieceChecker, finding: Finding) -> Finding | None:
    findings = (checker.check([node]) for node in finding.piece.nodes)
    return next((alone for alone in findings if alone.verdict.status == finding.verdict.status), None)


def fewer_ops(
    checker: PieceChecker, finding: Finding, on_trial: Callable[[], object] = lambda: None
) -> Iterator[Finding]:
    """Yield ever fewer of a finding's ops that still fail in the same way. The last set has none to spare."""
    nodes: Sequence[Node] = finding.piece.nodes
    latest = finding

    def still_fails(kept: tuple[int, ...]) -> bool:
        nonlocal latest
        on_trial()
        latest = checker.check([nodes[index] for index in kept], only_final=True)
        return latest.verdict.status == finding.verdict.status

    for _ in minimize(len(nodes), still_fails):
        yield latest


class Located(NamedTuple):
    checker: PieceChecker
    """It knows the true values of the finding's inputs."""
    parts: list[str]
    """The sub-layers, iterations and branches that fail too, each within the one before."""
    finding: Finding
    """On the fewest ops that fail."""


def locate(checker: PieceChecker, steps: Sequence[Piece], finding: Finding) -> Located:
    """Look inside steps that fail, and inside the loops and branches that are left."""
    parts, prefix, has_one_scope = list[str](), "", len(steps) == 1
    # Each further trial of a step that hangs would take the whole timeout.
    while finding.verdict.status != "TIMEOUT":
        if len(finding.piece.nodes) > 1:
            checker.record(finding.piece.nodes)
            for name, finding in failing_parts(checker, finding) if has_one_scope else ():  # noqa: B020, B007
                parts += [] if prefix and name == "main" else [prefix + name]
            alone = failing_op(checker, finding) if has_one_scope else None
            *_, finding = [alone] if alone else [finding, *fewer_ops(checker, finding)]
        if len(finding.piece.nodes) > 1 or not (inside := failing_region(checker, finding)):
            break
        name, checker, finding = inside
        parts.append(f"{parts[-1] if parts else steps[0].name}/{name}")
        prefix, has_one_scope = f"{parts[-1]}/", True
    if finding.found is None and finding.verdict.status == "MISMATCH":
        finding = checker.check(finding.piece.nodes)
    return Located(checker, parts, finding)


def failing_loop(checker: PieceChecker) -> Finding | None:
    """The first loop of a model that fails when it is compiled as a loop."""
    graph = checker.graph
    for node in (node for node in graph.body.ops if node.label == "stablehlo.while"):
        piece = cut(graph, [node], "/".join([*graph.paths[node], "while"]))
        if can_run_whole(piece) and (finding := checker.check_piece(piece)).verdict.failed:
            return finding
    return None
