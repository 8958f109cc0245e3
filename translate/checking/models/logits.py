"""For the results that may be logits: whether the backend picks the same classes."""

import re

from stablehlo_translate.schemas import report_pb2

from ...core.op_classes import CONTRACTIONS, RESHAPING
from ...ir import element_count, leaf_types
from ...ir.arguments import result_names
from ...program.dataflow import Link
from ...program.graph import ProgramGraph
from ...program.scopes.training import is_training_step
from ...reports import as_text
from ...tensors.dtypes import Arrays
from ..expected import top_choices

_NAMED_SO = re.compile(r"(?i)logit|prob|score")
_KEEPING_THE_ORDER = {
    *RESHAPING,
    *(f"stablehlo.{name}" for name in ("convert", "slice", "dynamic_slice", "tanh", "exponential")),
}
_WITH_A_BIAS_OR_A_SCALE = ("stablehlo.add", "stablehlo.multiply")
_NORMALIZING = ("stablehlo.subtract", "stablehlo.divide")


def add_top_choices(report: report_pb2.Report, graph: ProgramGraph, found: Arrays, truth: Arrays) -> None:
    pairs = zip(graph.body.returned, result_names(graph.main), strict=False)
    owners = [(link, name) for link, name in pairs for _ in leaf_types(link.type)]
    is_training = is_training_step(graph.body.ops)
    for index, rows, agreeing in top_choices(found, truth):
        link, name = owners[index]
        is_named_otherwise = re.search(r"['.][A-Za-z]", name)
        if _NAMED_SO.search(name) or (not is_training and not is_named_otherwise and _is_from_a_head(link)):
            report.top_choices.add(result=index, rows=rows, agreeing=agreeing, name=as_text(name))


def _is_from_a_head(link: Link) -> bool:
    """Whether a value is a product's, with at most a bias, a scale or a softmax after it."""
    while (node := link.source).role == "op":
        if node.label in CONTRACTIONS:
            return node.label != "stablehlo.convolution"
        if node.label in _NORMALIZING and node.inputs[1].source.label == "stablehlo.broadcast_in_dim":
            computed = node.inputs[:1]
        elif node.label in _WITH_A_BIAS_OR_A_SCALE:
            computed = [own for own in node.inputs if not _is_repeated(own, node.label == "stablehlo.add")]
        else:
            computed = node.inputs[:1] if node.label in _KEEPING_THE_ORDER else []
        if len(computed) != 1:
            return False
        link = computed[0]
    return False


def _is_repeated(link: Link, may_be_a_vector: bool) -> bool:
    """Whether a value only repeats a scalar, or perhaps a vector, that the model is given."""
    while link.source.label in (*RESHAPING, "stablehlo.convert") and link.source.inputs:
        link = link.source.inputs[0]
    return link.source.is_leaf and (
        may_be_a_vector or element_count(link.type) == 1 or link.source.role == "constant"
    )
