"""Finds which of the compiler's passes a failure needs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...core.diagnostics import TranslateError
from ...execution.trials import Request, Trial
from .ddmin import minimize
from .pieces import Finding, PieceChecker


class Passes(NamedTuple):
    names: Sequence[str] = ()
    """The passes without any one of which the ops pass."""
    only_together: bool = False
    """Whether all of `names` must be off instead."""
    tried: int = 0
    cure: Mapping[str, str] | None = None
    """The backend's options that turn off enough of them."""

    def __str__(self) -> str:
        """A sentence for the user; empty if the backend offers no passes."""
        if not self.names:
            return (
                f"the fault stays without any of the {self.tried} pass(es) that can be turned off"
                if self.tried
                else ""
            )
        names = (" and " if self.only_together else " or ").join(f"`{name}`" for name in self.names)
        return f"the fault goes away without the pass{'es' if self.only_together else ''} {names}"


def blame_passes(checker: PieceChecker, finding: Finding) -> Passes:
    """Try a failure again without each pass. Turning one off may crash the compiler, which cures nothing."""
    if checker.backend.chosen.backend.passes is None or finding.verdict.status == "TIMEOUT":
        return Passes()
    trial = Request(Trial(str(checker.module_of(finding.piece)).encode()), checker.devices, lists_passes=True)
    switches = checker.backend.verdict(trial).passes or {}
    names = list(switches)

    def without(chosen: Sequence[int]) -> dict[str, str]:
        return _joined([switches[names[index]] for index in chosen])

    def cures(chosen: Sequence[int]) -> bool:
        return is_cured(checker, finding, without(chosen))

    everything = tuple(range(len(names)))
    if alone := [index for index in everything if cures([index])]:
        return Passes([names[index] for index in alone], False, len(names), without(alone[:1]))
    if len(names) < 2 or not cures(everything):
        return Passes(tried=len(names))
    *_, fewest = [everything, *minimize(len(names), cures)]
    return Passes([names[index] for index in fewest], True, len(names), without(fewest))


def is_cured(checker: PieceChecker, finding: Finding, options: Mapping[str, str]) -> bool:
    try:
        # Twice, since a fault that leaves memory unwritten may hide by luck.
        return all(checker.check_piece(finding.piece, options).verdict.status == "PASSED" for _ in range(2))
    except TranslateError:  # This release of the backend lacks the option.
        return False


def _joined(switches: Sequence[Mapping[str, str]]) -> dict[str, str]:
    keys = dict.fromkeys(key for options in switches for key in options)
    return {
        key: ",".join(dict.fromkeys(options[key] for options in switches if key in options)) for key in keys
    }
