"""The time and the flops of each group, so that a closed layer shows its own cost."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from stablehlo_translate.core.units import duration, quantity
from stablehlo_translate.program.dataflow import Scope
from stablehlo_translate.program.scopes.names import common_prefix

from .model import Charge, Graph


def totals_of(graph: Graph) -> dict[Scope, dict[str, str]]:
    """A group that holds only a part of a layer that was timed whole has no figure."""
    scopes: dict[Charge, set[Scope]] = defaultdict(set)
    for box in graph.boxes:
        for charge in box.charges:
            scopes[charge].add(box.scope)
    within: dict[Scope, list[Charge]] = defaultdict(list)
    partial: set[Scope] = set()
    for charge, own in scopes.items():
        whole = (
            set(_with_outer([common_prefix(own)]))
            if charge.is_whole and charge.key not in graph.cut
            else set()
        )
        partial |= set(_with_outer(own)) - whole
        for scope in whole:
            within[scope].append(charge)
    return {scope: in_words(charges) for scope, charges in within.items() if scope not in partial}


def _with_outer(scopes: Iterable[Scope]) -> Iterable[Scope]:
    return (scope[:length] for scope in scopes for length in range(1, len(scope) + 1))


def shares_of(charges: Collection[Charge]) -> list[tuple[float, float] | None]:
    """The seconds and the flops of some charges, each with its share; None if one of them lacks it."""
    sums: list[tuple[float, float] | None] = []
    for pairs in ([charge.seconds for charge in charges], [charge.flops for charge in charges]):
        known = [pair for pair in pairs if pair is not None]
        amount = sum(own for own, _ in known)
        sums.append((amount, amount / (known[0][1] or 1)) if known and len(known) == len(pairs) else None)
    return sums


def in_words(charges: Collection[Charge]) -> dict[str, str]:
    """A sum from which some are missing says so."""
    words = {}
    for index, name in enumerate(("time", "flops")):
        known = [charge for charge in charges if charge[1 + index] is not None]
        if known and (total := shares_of(known)[index]):
            amount = quantity(total[0], "flop") if index else duration(total[0])
            missing = (
                f", without {len(charges) - len(known)} that have none" if len(known) < len(charges) else ""
            )
            words[name] = f"{amount}, {total[1]:.1%}{missing}"
    return words
