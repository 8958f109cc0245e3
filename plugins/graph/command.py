"""The `--graph` translation."""

from importlib.util import find_spec

from stablehlo_translate import (
    Program,
    ProgramsCall,
    ScopeOptions,
    TranslateError,
    UsageError,
    install_command,
    paused_collector,
)

from . import GraphOptions
from .boxes import step_of
from .colours import Colouring
from .dot import to_dot, to_svg
from .explorer import collection_of, to_json
from .groups import add_stand_ins, limit_children
from .model import Drawing
from .page import to_page
from .selection import select
from .steps import link_steps

_FORMATS = {
    "": "json",
    ".json": "json",
    ".html": "html",
    ".htm": "html",
    ".dot": "dot",
    ".gv": "dot",
    ".svg": "svg",
}
_MODULES_NEEDED = {"html": "model_explorer", "svg": "pygraphviz"}


def run(call: ProgramsCall) -> bytes | str:
    format_ = _format(call)
    with paused_collector():
        steps, colouring = _steps(call)
        if format_ == "json":
            return to_json(collection_of(steps, colouring)) + "\n"
        writers = {"html": to_page, "dot": to_dot}
        return writers.get(format_, to_svg)(steps, colouring)


def _format(call: ProgramsCall) -> str:
    suffix = call.output.suffix if call.output else ""
    format_ = call.options(GraphOptions).graph_format or _FORMATS.get(suffix.lower())
    if format_ is None:
        raise UsageError(f"no graph format ends in '{suffix}': pass --graph-format=json|html|dot|svg")
    if format_ in _MODULES_NEEDED and find_spec(_MODULES_NEEDED[format_]) is None:
        raise TranslateError(f"a graph as {format_} needs the 'viewer' extra: {install_command('viewer')}")
    return format_


def _steps(call: ProgramsCall) -> tuple[list[Drawing], Colouring]:
    path, colouring = call.options(GraphOptions).graph_overlay, call.options(GraphOptions).graph_color
    if path:
        # Protobuf is slow to import, and only a report needs it.
        from stablehlo_translate.schemas import read_report

        from .overlay import colouring_for, mark_ops

        report = read_report(path)
        colouring = colouring_for(report, colouring if "graph_color" in call.options.given else None)
    are_several = len(call.sources) > 1
    scope = call.options(ScopeOptions).scope or call.options(GraphOptions).graph_scope

    def drawn(program: Program) -> Drawing:
        step = step_of(program, scope, is_compared=are_several or bool(program.part))
        if colouring == "flops" and not path:
            from .flops import mark_flops

            mark_flops(call, program, step)
        return step

    steps = call.each(drawn)
    for warning in link_steps(steps):
        call.report(warning, "warning")
    if path or colouring == "flops":
        # The colours are the overlay's. The ops' attributes still tell what changed.
        for box in (box for step in steps for graph in step.graphs for box in graph.boxes):
            box.mark = ""
    if path and (warning := mark_ops(steps, report)):
        call.report(f"{warning} {path}", "warning")
    steps = select(call, steps)
    for step in steps:
        for graph in step.graphs:
            add_stand_ins(graph)
            limit_children(graph)
    return steps, colouring
