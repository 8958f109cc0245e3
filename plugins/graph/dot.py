"""Writes Graphviz's DOT, and has Graphviz draw it."""

import html
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from stablehlo_translate import TranslateError
from stablehlo_translate.ir import shorten
from stablehlo_translate.program.dataflow import Scope
from stablehlo_translate.program.scopes.names import common_prefix

from .colours import BY_MARK, Colouring, borders_of, fill_of, legend_of
from .model import Box, Drawing, Graph
from .totals import totals_of

MOST_SVG_NODES = 500
_MOST_SVG_EDGES = 2000
_MOST_DETAILS = 4
_LINE_LENGTH = 56
_LONGEST_STRING = 2500
"""The most characters in a label.

Graphviz refuses a string of 16 KiB, and a character may take five bytes.
"""
_UNINFORMATIVE = ("", "[]", "none", "[DEFAULT, DEFAULT]")
_ONLY_IN_TOOLTIPS = (
    "check bundle",
    "check max_rel_error",
    "check pcc",
    "benchmark bundle",
    "benchmark against",
    "benchmark layer's against",
    *BY_MARK,
)
_NOT_XML = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")

_HEADER = """\
digraph program {
newrank=true; ranksep=0.3; nodesep=0.25; labeljust=l; tooltip=" ";
fontname=Helvetica; fontsize=11;
node [shape=box, style="rounded,filled", fillcolor=white, color="#5f6368", fontname=Helvetica, fontsize=10];
edge [color="#5f6368", arrowsize=0.6, fontname=Helvetica, fontsize=8];"""


def to_dot(steps: Sequence[Drawing], colouring: Colouring) -> str:
    lines = [_HEADER]
    for number, step in enumerate(steps):
        prefixes = {graph.function: f"s{number}f{index}" for index, graph in enumerate(step.graphs)}
        for graph in step.graphs:
            title = f"{step.title} @{graph.function}".lstrip()
            lines += _function(graph, title, prefixes, colouring)
        # Outside the clusters, since a node belongs to each cluster that mentions it.
        for graph in step.graphs:
            lines += _edges(graph, prefixes[graph.function])
    return "\n".join([*lines, *_legend(steps, colouring), "}\n"])


def _legend(steps: Sequence[Drawing], colouring: Colouring) -> Iterator[str]:
    if entries := legend_of(steps, colouring):
        rows = "".join(
            f'<tr><td bgcolor="{colour}">{html.escape(meaning)}</td></tr>' for meaning, colour in entries
        )
        table = f'<table border="0" cellborder="1" cellpadding="4">{rows}</table>'
        yield f'legend [shape=plain, style="", label=<{table}>]'


def to_svg(steps: Sequence[Drawing], colouring: Colouring) -> bytes:
    import pygraphviz

    boxes = [box for step in steps for graph in step.graphs for box in graph.boxes]
    edges = sum(len(box.inputs) for box in boxes)
    if len(boxes) > MOST_SVG_NODES or edges > _MOST_SVG_EDGES:
        raise TranslateError(
            f"a picture of {len(boxes):,} nodes and {edges:,} edges is too big to read; "
            f"the limit for SVG is {MOST_SVG_NODES} nodes and {_MOST_SVG_EDGES:,} edges",
            hint="draw a part with --graph-function=NAME, --graph-scope=PATH or --graph-around=OP, "
            "or all of it with --graph-format=html",
        )
    with _without_font_warnings():
        svg: bytes = pygraphviz.AGraph(string=to_dot(steps, colouring)).draw(format="svg", prog="dot")
    return svg


@contextmanager
def _without_font_warnings() -> Iterator[None]:
    """Hide the pointless complaints of the fontconfig in pygraphviz's wheel about newer systems' settings."""
    with tempfile.TemporaryFile() as caught, open(os.dup(2), "wb") as stderr:
        os.dup2(caught.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
            caught.seek(0)
            stderr.writelines(line for line in caught if not line.startswith(b"Fontconfig warning"))


def _function(graph: Graph, title: str, prefixes: dict[str, str], colouring: Colouring) -> Iterator[str]:
    prefix = prefixes[graph.function]
    yield f'subgraph cluster_{prefix} {{ id={prefix}; label={_quoted(title)}; style=rounded; color="#5f6368";'
    borders, totals = borders_of(graph), totals_of(graph)
    opened: Scope = ()
    for index, box in enumerate(sorted(graph.boxes, key=lambda box: box.scope)):
        kept = len(common_prefix((opened, box.scope)))
        yield from "}" * (len(opened) - kept)
        for depth in range(kept, len(box.scope)):
            border = borders.get(box.scope[: depth + 1], "#bdc1c6")
            figures = (f"{name}: {text}" for name, text in totals.get(box.scope[: depth + 1], {}).items())
            label = _quoted("    ".join([box.scope[depth], *figures]))
            yield (
                f"subgraph cluster_{prefix}_{index}_{depth} {{ label={label}; "
                f'style="rounded,filled"; color="{border}"; fillcolor="{("#f6f8fc", "white")[depth % 2]}";'
            )
        opened = box.scope
        yield f"{_name(prefix, box)} [{_looks(box, prefixes, colouring)}];"
    yield from "}" * (len(opened) + 1)


def _looks(box: Box, prefixes: dict[str, str], colouring: Colouring) -> str:
    attributes = [f"{key}: {text}" for key, text in box.attributes.items()]
    details = [f"{key}: {text}" for key, text in box.attributes.items() if _is_telling(key, text)]
    details.sort(
        key=lambda line: not re.match(r"check |benchmark |flops:|value:|callee:|[\w. ]*sharding", line)
    )
    shown = [*details[:_MOST_DETAILS], *box.outputs[:_MOST_DETAILS]]
    name = f"{box.op_id} = " if box.outputs and box.role in ("op", "constant") else ""
    label = [name + box.label, *(shorten(_compact(line), _LINE_LENGTH) for line in shown)]
    operands = ", ".join(arrow.source.outputs[arrow.output] for arrow in box.inputs if not arrow.tag)
    tooltip = [label[0], box.node.place.text, f"({operands}) -> ({', '.join(box.outputs)})", *attributes]
    # Graphviz resolves the escapes of a tooltip twice.
    tip = "\n".join(tooltip).replace("\\", "\\\\")
    looks = [f"label={_quoted(*label)}", f"tooltip={_quoted(tip)}"]
    if fill := fill_of(box, colouring):
        looks.append(f'fillcolor="{fill}"')
    if box.role == "stand-in":
        looks.append('style="rounded,filled,dashed"')
    if drawn := [prefixes[callee] for callee in box.callees if callee in prefixes]:
        looks.append(f'href="#{drawn[0]}", peripheries=2')
    return ", ".join(looks)


def _is_telling(key: str, text: str) -> bool:
    return text not in _UNINFORMATIVE and key not in _ONLY_IN_TOOLTIPS


def _compact(line: str) -> str:
    line = re.sub(r"#\w+\.\w+<(.*)>$", r"\1", line)
    return re.sub(r"^\w*dimension_numbers: |_dimensions", "", line).replace("\n", " ")


def _edges(graph: Graph, prefix: str) -> Iterator[str]:
    for box in graph.boxes:
        for source, output, tag in box.inputs:
            looks = " [style=dashed]" if tag else f' [label="#{output}"]' if len(source.outputs) > 1 else ""
            yield f"{_name(prefix, source)} -> {_name(prefix, box)}{looks};"


def _name(prefix: str, box: Box) -> str:
    return f"{prefix}n{box.id.replace('.', '_')}"


def _quoted(*lines: str) -> str:
    """Escape lines as one DOT string. Even in quotes, Graphviz reads backslashes and HTML entities."""
    text = _NOT_XML.sub("\ufffd", shorten("\n".join(lines), _LONGEST_STRING))
    text = text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;").replace("\n", "\\n")
    return f'"{text}"'
