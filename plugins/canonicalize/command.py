"""The `--canonicalize` translation."""

from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase

from stablehlo_translate import ProgramCall, UsageError, did_you_mean
from stablehlo_translate.ir import walk

from . import CanonicalizeOptions
from .driver import STEPS, Rule, canonicalize


def run(call: ProgramCall) -> None:
    module, options = call.program.module, call.options(CanonicalizeOptions)
    rules = _rules(call)
    disabled = _matching(options.disable_rule, [*STEPS, *(rule.name for rule in rules)])
    chosen = [
        rule for rule in rules if rule.name not in disabled and (options.fast_math or not rule.fast_math)
    ]
    before = len(walk(module.operation)) if options.print_rule_counts else 0
    counts = canonicalize(module, chosen, set(STEPS) - disabled, options.fold_limit, call.registry.owner)
    if options.print_rule_counts:
        # The module itself is not counted.
        call.report(_table(counts, before - 1, len(walk(module.operation)) - 1))


def _rules(call: ProgramCall) -> list[Rule]:
    rules = []
    for name, rule in call.registry.rewrites.items():
        if isinstance(rule, Rule) and name not in STEPS:
            rules.append(rule)
        else:
            problem = "that name is taken" if name in STEPS else "it is not a Trait, a Folder or a Pattern"
            call.report(
                f"the rule '{name}' (from {call.registry.owner(rule)}) is left out: {problem}", "warning"
            )
    return rules


def _matching(patterns: Sequence[str], names: Sequence[str]) -> set[str]:
    found: set[str] = set()
    for pattern in (word.strip() for given in patterns for word in given.split(",")):
        matches = [name for name in names if fnmatchcase(name, pattern)]
        if not matches:
            near = did_you_mean(pattern, list(names))
            hint = "--print-rule-counts names the rules that fire"
            raise UsageError(f"--disable-rule: no rule matches '{pattern}'{near}", hint=hint)
        found.update(matches)
    return found


def _table(counts: Counter[str], before: int, after: int) -> str:
    rows = (
        f"{count:>9,}  {name}" for name, count in sorted(counts.items(), key=lambda row: (-row[1], row[0]))
    )
    return "\n".join([f"canonicalized {before:,} ops to {after:,}", *rows])
