"""Runs a piece of a model on edge cases."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from jaxlib.mlir import ir

from ...core.contributions import CustomCall
from ...core.diagnostics import TranslateError
from ...core.shared_options import ToleranceOptions
from ...execution.runner import Leaves
from ...ir import byte_size, leaf_types
from ...lowering import meaning_of, target_of
from ...program.dataflow import Link
from ...program.pieces import Piece
from ...reports.results import telling_rank
from ...tensors import without_subnormals
from ...tensors.dtypes import Arrays
from ..inputs.edge_inputs import edge_inputs
from ..inputs.probes import can_be_probed
from ..judge import Criteria, criteria_on_edge_case, judge
from ..mismatches import run_of
from ..truth.liberties import Spoiling
from ..truth.oracle import Oracle
from .pieces import Finding, PieceChecker

_MOST_BYTES_VARIED = 4 << 20
"""A larger argument of the model is surely a weight, and stays as it is."""
_MOST_BYTES_OF_A_SMALL_MODEL = 64 << 20


class EdgeFailure(NamedTuple):
    checker: PieceChecker
    """It knows the class, and has the inputs."""
    finding: Finding


def is_small(model: Piece) -> bool:
    values = (*model.inputs, *(result for node in model.nodes for result in node.results))
    return sum(byte_size(link.type) for link in values) <= _MOST_BYTES_OF_A_SMALL_MODEL


def run_edge_cases(
    checker: PieceChecker, piece: Piece, classes: Sequence[str], computed: Collection[Link], seed: int
) -> tuple[int, list[EdgeFailure]]:
    """Returns how many cases were judged, and the first failure of each class, the most telling first.

    `computed` are the values that earlier steps give, which matter most.
    """
    (oracle, text), base = checker.oracle_for(piece), checker.inputs_of(piece)
    if oracle.is_random or any(
        _may_assume_something(op, checker.reference.backend.meanings) for op in oracle.ops
    ):
        return 0, []
    owners = [link for link in piece.inputs for _ in leaf_types(link.type)]
    varied = [
        index
        for index, link in sorted(enumerate(owners), key=lambda pair: pair[1] not in computed)
        if link in computed or (link.source.role == "argument" and base[index].nbytes <= _MOST_BYTES_VARIED)
    ]
    count, failures = 0, []
    for edge_case in classes:
        cases = [
            case
            for arrays in edge_inputs(oracle, base, varied, edge_case, seed)
            for case in _tried(oracle, arrays)
        ]
        runs = checker.backend.results_of(oracle, text, [arrays for arrays, _ in cases]) if cases else []
        for (arrays, one_right_result), (verdict, found) in zip(cases, runs, strict=True):
            # The criteria take several runs, and most results plainly agree.
            if found is not None and one_right_result and not _differs(found, one_right_result):
                count += 1
                continue
            criteria = partial(criteria_on_edge_case, oracle, arrays, edge_case)
            with suppress(TranslateError):
                finding = checker.finding(piece, verdict, found, oracle, criteria)
                count += finding.verdict.status != "SKIPPED"
                if finding.verdict.failed:
                    failures.append(
                        EdgeFailure(checker.on_edge_case(edge_case, piece.inputs, arrays), finding)
                    )
                    break
    failures.sort(key=lambda own: telling_rank(run_of(own.finding.verdict, edge_case=own.checker.edge_case)))
    return count, failures


def _tried(oracle: Oracle, arrays: Leaves) -> list[tuple[Leaves, Leaves]]:
    """The arguments, with the evaluator's results if there are several ops; nothing if they are unfit."""
    arrays = list(map(without_subnormals, arrays))
    try:
        return [(arrays, [] if can_be_probed(oracle) else oracle.noisy(arrays, Spoiling(is_edge_case=True)))]
    except TranslateError:
        return []


def _differs(found: Arrays, values: Arrays) -> bool:
    return judge(found, Criteria(values), ToleranceOptions()).verdict.failed


def _may_assume_something(op: ir.Operation, meanings: Mapping[str, CustomCall]) -> bool:
    """Whether an op is a custom call other than a marker, which gives the types that it takes."""
    is_marker = list(op.results.types) == [operand.type for operand in op.operands]
    return bool(target := target_of(op)) and not (is_marker and meaning_of(target, meanings))
