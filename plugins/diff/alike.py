"""Folds the findings that say the same into one line each."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from .details import Detail
from .findings import Difference


class Fold(NamedTuple):
    text: str
    """What its members have in common, and how many they are."""
    members: list[tuple[Difference, str]]
    """The findings, each with what else there is to say of it. The most telling come first."""
    is_ranked: bool = False
    """Whether the first members changed the most, and so are more than examples."""


def fold_changed(findings: Sequence[Difference]) -> list[Fold]:
    """Fold the changed ops by their gists. An op that changed in several ways is in several folds."""
    groups: dict[tuple[str, str], dict[int, tuple[Difference, Detail]]] = defaultdict(dict)
    for index, finding in enumerate(findings):
        for detail in finding.details:
            for gist in detail.gists:
                groups["" if detail.is_about_types else finding.op, gist].setdefault(index, (finding, detail))
    folds = []
    for (op, gist), group in groups.items():
        members = sorted(group.values(), key=lambda member: -_size(member[1]))
        texts = {detail.text for _, detail in members}
        owners = [finding for finding, _ in members]
        if not op:
            ops = sum(finding.op != "argument" for finding in owners)
            text = f"{gist} in {counted(ops, 'op') if ops else counted(len(owners), 'argument')}"
            members = [member for member in members if member[0].op != "argument" or not ops]
            folds.append(Fold(text, [(finding, f"{finding.op}: {own.text}") for finding, own in members]))
        elif len(texts) == 1:
            text = f"{op}: {texts.pop()}" + (f"; the same change in {_spread(owners)}" if owners[1:] else "")
            folds.append(Fold(text, [(finding, "") for finding in owners]))
        else:
            text = f"{op}: {gist} in {_spread(owners)}"
            is_ranked = members[0][1].amount is not None
            folds.append(Fold(text, [(finding, own.text) for finding, own in members], is_ranked))
    return _largest_first(folds)


def fold_whole(findings: Sequence[Difference]) -> list[Fold]:
    """Fold added, or removed, ops by their kind. What lies in an op's regions goes with that op."""
    nodes = {finding.node for finding in findings}
    groups: dict[str, list[Difference]] = defaultdict(list)
    for finding in findings:
        if finding.node.block.owner not in nodes:
            groups[finding.op].append(finding)
    folds = []
    for op, members in groups.items():
        text = f"{op} in {_spread(members)}" if members[1:] else op
        folds.append(Fold(text, [(finding, ", ".join(finding.node.outputs)) for finding in members]))
    return _largest_first(folds)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def _spread(findings: Sequence[Difference]) -> str:
    layers = {layer for finding in findings for layer in finding.version.layers(finding.node)}
    places = counted(len(findings), "place")
    if len(layers) < 2:
        return places + "".join(f" of {layer}" for layer in layers if layer != "main")
    return f"{len(layers):,} layers" + ("" if len(layers) == len(findings) else f" ({places})")


def _size(detail: Detail) -> float:
    """How far a weight moved."""
    amount = detail.amount
    if amount is None:
        return 0
    return float("inf") if amount.not_finite else amount.relative_difference or amount.max_abs_difference


def _largest_first(folds: list[Fold]) -> list[Fold]:
    return sorted(folds, key=lambda fold: -len(fold.members))
