"""Ops that may give any of several results. Each function finds the right results nearest to a backend's."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from ...ir import call_attributes
from ...ir.ops.factorizations import factorization_of
from ...lowering import target_of
from ...tensors.dtypes import Arrays, widened
from .factorizations import right_factors
from .subjects import Subject

Choice: TypeAlias = Callable[[Arrays, Arrays], Arrays]
"""Takes a backend's results and the true ones, and gives those to hold it to. It must pickle."""


def has_choice(op: ir.Operation) -> bool:
    """Whether an op is a factorization, an approximate top-k, or one that may break ties in any way."""
    if factorization_of(op):
        return True
    is_unstable = op.name == "chlo.top_k" and "false" in str(op.attributes.get("is_stable"))
    return is_unstable or (target_of(op) == "ApproxTopK" and "reduction_dim" in call_attributes(op))


def calls_with_choice(ops: Iterable[ir.Operation]) -> list[ir.Operation]:
    return [op for op in ops if target_of(op) and has_choice(op)]


def choice_of(subject: Subject, operand: Callable[[int], NDArray[Any]]) -> Choice | None:
    if not has_choice(subject.op):
        return None
    if asked := factorization_of(subject.op):
        return partial(right_factors, asked, [asked.roles[index] for index in subject.returned], operand(0))
    if subject.name == "chlo.top_k":
        keys = operand(0)
        positions = np.broadcast_to(np.arange(keys.shape[-1]), keys.shape)
        return partial(_top_k, [[keys, positions][index] for index in subject.returned], keys, -1, 1.0)
    config = call_attributes(subject.op)
    recall = ir.FloatAttr(config["recall_target"]).value if "recall_target" in config else 1.0
    axis = ir.IntegerAttr(config["reduction_dim"]).value
    is_sorted = "false" not in str(config.get("aggregate_to_topk"))
    count = None if is_sorted else ir.IntegerAttr(config["top_k"]).value
    return partial(_top_k, list(map(operand, subject.returned)), operand(0), axis, recall, count=count)


def _top_k(
    sources: Arrays,
    keys: NDArray[Any],
    axis: int,
    recall: float,
    found: Arrays,
    exact: Arrays,
    count: int | None = None,
) -> Arrays:
    """`found`, if it holds distinct entries of `sources`, in order, with enough of the best; or else `exact`.

    With `count`, the results are candidates in any order, among which the best `count` should be.
    """
    keys, *arrays = (np.moveaxis(widened(own), axis, -1) for own in (keys, *sources, *found, *exact))
    groups = [arrays[start : start + len(found)] for start in range(0, len(arrays), len(found))]
    hits = wanted = 0
    for row in np.ndindex(keys.shape[:-1]):
        entries, chosen, best = (
            list(zip(*(own[row].tolist() for own in group), strict=True)) for group in groups
        )
        chosen_keys, best_keys = (_keys_of(own, entries, keys[row].tolist()) for own in (chosen, best))
        if best_keys is None or chosen_keys is None:
            return exact
        is_falling = best_keys[:1] >= best_keys[-1:] and best_keys[:1] >= [float(np.median(keys[row]))]
        if count is None and chosen_keys != sorted(chosen_keys, reverse=is_falling):
            return exact
        hits += (Counter(chosen_keys) & Counter(best_keys[:count])).total()
        wanted += len(best_keys[:count])
    # The target is what to expect on average, so three standard deviations below it are bad luck.
    return found if hits >= wanted * recall - 3 * math.sqrt(wanted * recall * (1 - recall)) else exact


def _keys_of(chosen: list[Any], entries: list[Any], keys: list[Any]) -> list[Any] | None:
    """The key of each chosen entry; None unless all are among `entries`, as often as they were chosen."""
    by_entry = dict(zip(entries, keys, strict=True))
    return None if Counter(chosen) - Counter(entries) else [by_entry[entry] for entry in chosen]
