"""Colours a drawing by the flops that `--inspect --cost` counts, with no run."""

from stablehlo_translate import Call, Program
from stablehlo_translate.ir import copy_module, entry_function, error_at, walk
from stablehlo_translate.ir.editing.passes import convert_to_stablehlo
from stablehlo_translate.lowering import is_static
from stablehlo_translate.program.cost.counter import CostCounter
from stablehlo_translate.program.graph import ProgramGraph
from stablehlo_translate.program.pieces import divide, op_fields
from stablehlo_translate.schemas import report_pb2

from .model import Drawing
from .placing import OpResult, place
from .shares import Shares


def mark_flops(call: Call, program: Program, step: Drawing) -> None:
    module = copy_module(program.module)
    convert_to_stablehlo(module, {op.name.partition(".")[0] for op in walk(module.operation)})
    if not is_static(main := entry_function(module)):
        hint = "put --legalize with --shapes before --graph"
        raise error_at(main, "the flops depend on the shapes, which are dynamic", hint=hint)
    graph = ProgramGraph(module, [main]).unrolled
    costs, report, findings = CostCounter(module).of_graph(graph), report_pb2.Report(), list[OpResult]()
    for layer, nodes in divide(graph, "layer"):
        for node in nodes:
            result = report.results.add(id=str(len(findings)), flops=costs[node].total.flops)
            occurrence = result.occurrences.add(count=1, layer=layer)
            findings.append(OpResult(report_pb2.Op(**op_fields(node)), occurrence, result))
    Shares(report, is_timed=False).mark(step, place(step, findings, was_checked=True), findings)
    if gaps := [gap for cost in costs.values() for gap in cost.gaps]:
        call.report(
            f"the flops have {len(set(gaps))} gap(s), as at {gaps[0].location}: {gaps[0].reason}", "warning"
        )
