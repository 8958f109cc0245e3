"""Runs the rules on MLIR's greedy rewrite driver, and the cleanup between, until nothing changes."""

import traceback
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs._mlir import rewrite

from stablehlo_translate import TranslateError, resolve
from stablehlo_translate.ir import Value, error_at, is_used, walk

from . import cleanup
from .effects import Purity, keeping_checks
from .match import Match
from .rules import Folder, Pattern, Replacement, Trait
from .traits import Laws
from .values import is_pinned

Rule = Trait | Folder | Pattern

STEPS = ("cse", "dead-ops", "unused-functions", "unused-parameters")
"""The names of what is done besides the rules. They can be counted and disabled like rules."""

# The engine takes every call for a side effect, and with it any op that holds one.
_CALLING = ("func.call", "stablehlo.composite", "stablehlo.while", "stablehlo.case", "stablehlo.if")
_REWRITES_PER_OP = 50


class _Attempt(NamedTuple):
    rule: Rule
    function: Callable[[Match], Replacement] | str


class Canonicalizer:
    """Runs the rules and the cleanup steps on one module."""

    def __init__(
        self,
        module: ir.Module,
        rules: Sequence[Rule],
        steps: Collection[str],
        fold_limit: int,
        owner: Callable[[Rule], str],
    ) -> None:
        self.counts: Counter[str] = Counter()
        """How often each rule and step has fired."""
        self._module, self._steps, self._fold_limit, self._owner = module, steps, fold_limit, owner
        traits = [rule for rule in rules if isinstance(rule, Trait)]
        self._declared = {trait.op for trait in traits if not trait.op.startswith(("stablehlo.", "chlo."))}
        self._is_pure = Purity(module, self._declared)
        self._removable = {*self._declared, *_CALLING} if "dead-ops" in steps else set()
        self._attempts = _by_op(rules, Laws(traits))
        self._budget = _REWRITES_PER_OP * (len(walk(module.operation)) + 100)
        self._failure: BaseException | None = None
        self._memo: dict[Value, Any] = {}

    def run(self) -> None:
        patterns = rewrite.RewritePatternSet(self._module.context)
        for name in sorted({*self._attempts, *self._removable}):
            patterns.add(name, self._visit)
        simplify = partial(self._simplify, patterns.freeze())
        self._clean_up(simplify)
        while True:
            simplify(self._module.operation)
            if not self._clean_up(simplify):
                break

    def _simplify(self, patterns: rewrite.FrozenRewritePatternSet, root: ir.Operation) -> None:
        """Apply the rules within a module or a function until none fires."""
        config = rewrite.GreedyRewriteConfig()
        config.use_top_down_traversal = True
        config.max_iterations = -1
        # The engine's folders answer to no rule of ours, and pooling constants erases their locations.
        config.enable_folding = config.enable_constant_cse = False
        config.region_simplification_level = rewrite.GreedySimplifyRegionLevel.DISABLED
        self._memo.clear()
        rewrite.apply_patterns_and_fold_greedily(root, patterns, config)
        if self._failure is not None:
            raise self._failure

    def _clean_up(self, simplify: Callable[[ir.Operation], None]) -> bool:
        module, former = self._module, self._is_pure
        # A function whose only effect lay in a branch that is gone has become pure.
        self._is_pure = Purity(module, self._declared)
        steps: dict[str, Callable[[], int]] = {
            "unused-functions": lambda: cleanup.remove_unused_functions(module),
            "unused-parameters": lambda: cleanup.trim_signatures(module, simplify),
            "cse": lambda: cleanup.merge_duplicates(module, {*self._declared, *_CALLING}, self._is_pure),
        }
        removed = +Counter({name: step() for name, step in steps.items() if name in self._steps})
        self.counts.update(removed)
        return bool(removed) or not self._is_pure.functions <= former.functions

    def _visit(self, view: Any, rewriter: rewrite.PatternRewriter) -> bool:
        """The driver's callback, which gives True for no match."""
        if self._failure is not None:
            return True
        # The driver does not hear of new ops, and finding them in its next sweep would be quadratic.
        pending: list[ir.Operation] = []

        def erase(op: ir.Operation) -> None:
            pending[:] = (change for change in pending if change != op)
            rewriter.erase_op(op)

        try:
            if not self._rewrite(view.operation, rewriter, erase, pending):
                return True
            while pending:
                self._rewrite(pending.pop(0), rewriter, erase, pending)
        except BaseException as error:  # An exception must not unwind through the engine.
            self._failure = error
        return False

    def _rewrite(
        self,
        op: ir.Operation,
        rewriter: rewrite.PatternRewriter,
        erase: Callable[[ir.Operation], None],
        pending: list[ir.Operation],
    ) -> bool:
        name = op.name
        if name in self._removable and not any(map(is_used, op.results)) and self._is_dead(op):
            self.counts["dead-ops"] += 1
            erase(op)
            return True
        if name not in self._attempts or is_pinned(op):
            return False
        match = Match(op, self._fold_limit, self._is_pure, erase, pending, self._memo)
        for rule, function in self._attempts[name]:
            try:
                found = resolve(function)(match)
                values = None if found is None else _checked(rule, match, found)
            except (TranslateError, MemoryError):
                raise
            except Exception as error:
                who = f"the rule '{rule.name}' (from {self._owner(rule)})"
                frame = traceback.extract_tb(error.__traceback__)[-1]
                hint = f"raised at {frame.filename}:{frame.lineno}; --disable-rule={rule.name} turns it off"
                raise error_at(op, f"{who} failed: {type(error).__name__}: {error}", hint=hint) from error
            if values is None:
                continue
            self._count(rule, op)
            if values and values == list(op.results):
                pending.append(op)
            else:
                rewriter.replace_op(op, values)
            return True
        return False

    def _is_dead(self, op: ir.Operation) -> bool:
        # An unknown op without results may be the terminator of its block.
        return (len(op.results) > 0 or op.name in _CALLING) and self._is_pure(op)

    def _count(self, rule: Rule, op: ir.Operation) -> None:
        self.counts[rule.name] += 1
        self._budget -= 1
        if self._budget < 0:
            message = f"the rules never settle: '{rule.name}' has fired {self.counts[rule.name]:,} times"
            raise error_at(op, message, hint="some rule undoes another; --disable-rule turns one off")


def canonicalize(
    module: ir.Module,
    rules: Sequence[Rule],
    steps: Collection[str],
    fold_limit: int,
    owner: Callable[[Rule], str],
) -> Counter[str]:
    """Simplify `module` in place. Gives how often each rule and step fired."""
    with keeping_checks(module):
        canonicalizer = Canonicalizer(module, rules, steps, fold_limit, owner)
        canonicalizer.run()
    return canonicalizer.counts


def _by_op(rules: Sequence[Rule], laws: Laws) -> dict[str, list[_Attempt]]:
    """What to try on each op: traits, then folders, then patterns."""
    attempts: dict[str, list[_Attempt]] = {}
    for rule in sorted(
        rules, key=lambda input_: isinstance(input_, Folder) + 2 * isinstance(input_, Pattern)
    ):
        if not isinstance(rule, Trait):
            for name in [rule.ops] if isinstance(rule.ops, str) else rule.ops:
                attempts.setdefault(name, []).append(_Attempt(rule, rule.function))
        elif rule.law not in ("pure", "constant"):
            attempts.setdefault(rule.op, []).append(_Attempt(rule, partial(laws.apply, rule)))
    return attempts


def _checked(rule: Rule, match: Match, found: Any) -> list[Value] | None:
    """Check what a rule returned, and give the values that replace the results.

    Wrong ones crash the engine.
    """
    given = list(found) if isinstance(found, list | tuple | ir.OpResultList | ir.OpOperandList) else [found]
    wanted = match.op.results.types
    if not all(isinstance(value, ir.Value | ir.DenseElementsAttr) for value in given):
        raise TypeError(
            f"expected it to return values, a dense attribute or None, found {type(found).__name__}"
        )
    if len(given) != len(wanted):
        raise ValueError(f"expected {len(wanted)} value(s), found {len(given)}")
    for value, type_ in zip(given, wanted, strict=True):
        if value.type != type_:
            if isinstance(rule, Pattern):
                raise TypeError(f"expected a value of type {type_}, found {value.type}")
            return None
    values = [
        value
        if isinstance(value, ir.Value)
        else match.create("stablehlo.constant", [], [value.type], {"value": value}).result
        for value in given
    ]
    results = list(match.op.results)
    if values != results and any(
        new == old and is_used(old) for new, old in zip(values, results, strict=True)
    ):
        raise ValueError("it replaced only some of the results that are in use")
    return values
