"""Assembles one offline page from the installed Model Explorer and our graphs."""

import base64
import html
import math
import re
from collections import Counter
from collections.abc import Sequence
from importlib import metadata, resources
from pathlib import Path
from typing import get_args

from stablehlo_translate import TranslateError, install_command
from stablehlo_translate.program.dataflow import Scope

from .colours import BY_MARK, Colouring, legend_of, verdict_colour
from .explorer import Json, collection_of, namespace_of, to_json
from .model import Drawing, Graph

_DISTRIBUTION = "ai-edge-model-explorer"
_MOST_BOXES_AT_FIRST = 16
_MOST_CHANGES_LISTED = 1000
_CHANGES = "changes"
_MEDIA_TYPES = {".png": "image/png", ".svg": "image/svg+xml", ".woff2": "font/woff2"}
_REWIRING = {
    r"new URLSearchParams\(document\.location\.search\)": "offline.query()",
    r'new URL\("worker-\w+\.js",import\.meta\.url\)': "offline.workerUrl",
    r"(?<=\.TextureLoader\(\)\.load\()(\w+)": r"offline.images[\1]",
    # On entering another graph it would show the first colouring, whichever was chosen.
    r"(RunId\((this\.appService\.panes\(\)\[\w+\]\.id),)(\w+)\[0\]\.runId": (
        r"\1offline.sameRun(\3,this.appService.getSelectedNodeDataProviderRunId(\2))"
    ),
    r"(setSelectedNodeDataProviderRunId\(\w+,(\w+)\)\{)": r"\1offline.onRun(\2);",
    r"(\w+\[(\w+)\]=\{runId:\2,runName:(\w+),)": r"offline.runNames[\2]=\3,\1",
    r"this\.workerService=\w+,this\.init\(\)(?=\}addGraphCollections)": r"\g<0>,offline.onApp(this)",
    # A graph that would be too small to read opens at its top instead. The space bar still fits all of it.
    r"(zoomFitGraph\((\w)=\.9,(\w)=200\)\{.*?\},\2,\3)\)": r"\1,!1,!0,arguments.length>0)",
    r"(?<=convertZFromScreenToScene\()20(?=\)/30;)": "30",
}
"""What the app takes from its server other than by `fetch`, and where page.js has it instead."""


def to_page(steps: Sequence[Drawing], colouring: Colouring) -> str:
    collection = collection_of(steps, colouring)
    try:
        app = Path(str(metadata.distribution(_DISTRIBUTION).locate_file("model_explorer/web_app")))
        parts = _app_parts(app)
        files = {f"static_files/{path.name}": _text(path) for path in app.glob("static_files/*.json")}
        images = {f"static_files/{path.name}": _data_url(path) for path in app.glob("static_files/*.png")}
        worker = _text(_only(app, "worker-*.js"))
    except (OSError, LookupError, metadata.PackageNotFoundError) as error:
        message = f"cannot make a page from the installed version of {_DISTRIBUTION}: {error}"
        raise TranslateError(message, hint=install_command("viewer")) from None
    drawn = [box for step in steps for graph in step.graphs for box in graph.boxes]
    data = {
        "collection": collection,
        "panes": [_pane(step, 1 / len(steps[:2])) | {"selected": step is steps[0]} for step in steps[:2]],
        "overlays": _overlays(steps, colouring),
        "legends": {name: legend_of(steps, name) for name in get_args(Colouring)}
        | {_CHANGES: legend_of(steps, colouring)},
        "stepOf": {
            step.graph_id(own.function): index for index, step in enumerate(steps) for own in step.graphs
        },
        "differences": _differences(steps) if steps[1:] else None,
        "hasUnicode": not all(box.label.isascii() and namespace_of(box.scope).isascii() for box in drawn),
        "files": files,
        "images": images,
        "worker": worker,
    }
    own = resources.files(__package__)
    parts["title"] = html.escape(collection["label"].encode(errors="replace").decode())
    parts["data"] = to_json(data).replace("<", r"\u003c")
    parts["shim"] = "".join(own.joinpath(name).read_text("utf-8") for name in ("page.js", "panes.js"))
    parts["layout"] = own.joinpath("page.css").read_text("utf-8")
    # In one pass, so that a name which looks like a slot is never taken for one.
    return re.sub(r"\{\{(\w+)\}\}", lambda slot: parts[slot[1]], own.joinpath("page.html").read_text("utf-8"))


def _app_parts(app: Path) -> dict[str, str]:
    main = _text(_only(app, "main-*.js"))
    for pattern, replacement in _REWIRING.items():
        main, count = re.subn(pattern, replacement, main)
        if not count:
            raise LookupError("its web app is not built as we expect")
    styles = re.sub(
        r"url\(/(static_files/[^)]+)\)",
        lambda found: f"url({_data_url(app / found[1])})",
        _text(_only(app, "styles-*.css")),
    )
    return {
        "notice": _text(app / "index.html").partition("-->")[0].partition("<!--")[2].strip(),
        "version": metadata.version(_DISTRIBUTION),
        "icon": _data_url(app / "static_files/favicon.svg"),
        "styles": styles,
        "polyfills": _inline(_text(_only(app, "polyfills-*.js"))),
        "main": _inline(main),
    }


def _pane(step: Drawing, width: float) -> Json:
    graph = step.graphs[0]
    opened = namespace_of(_first_open_scope(graph))
    return {
        "selectedGraphId": step.graph_id(graph.function),
        "selectedCollectionLabel": "",
        "selectedNodeId": "",
        "deepestExpandedGroupNodeIds": [f"{opened}___group___"] if opened else [],
        "widthFraction": width,
    }


def _differences(steps: Sequence[Drawing]) -> Json:
    """The list of changes. Each has the graph and the node to show in the left and in the right pane."""
    graphs = {box: step.graph_id(own.function) for step in steps for own in step.graphs for box in own.boxes}
    drawn = [(step, own) for step in steps for own in step.differences if (own.after or own.before) in graphs]
    listed = []
    for step, (mark, text, before, after, earlier) in drawn[:_MOST_CHANGES_LISTED]:
        box = after or before
        assert box is not None
        sides = [
            [graphs[own], own.id] if own in graphs and own else [side.graph_id(side.graphs[0].function), ""]
            for own, side in ((before, earlier), (after, step))
        ]
        title = f"{box.label} {box.op_id}" if box.role in ("op", "constant") else box.label
        place = (
            graphs[box]
            if steps[2:]
            else graphs[box].removeprefix((step if after else earlier).title).lstrip()
        )
        detail = "; ".join(filter(None, [text, box.node.place.name]))
        listed.append(
            {
                "mark": mark,
                "colour": BY_MARK[mark],
                "title": f"{title} in {place}",
                "detail": detail,
                "sides": sides,
            }
        )
    return {"listed": listed, "count": len(drawn)}


def _first_open_scope(graph: Graph) -> Scope:
    """The scope to show open: the group with most of the function, and so on down, while boxes stay few."""
    scope: Scope = ()
    boxes, shown = graph.boxes, 0
    while True:
        depth = len(scope)
        sizes = Counter(box.scope[depth] for box in boxes if len(box.scope) > depth)
        shown += len(sizes) + len(boxes) - sizes.total()
        if shown > _MOST_BOXES_AT_FIRST:
            return scope[:-1]
        if not sizes or 2 * sizes.most_common(1)[0][1] <= len(graph.boxes):
            return scope
        scope += (sizes.most_common(1)[0][0],)
        boxes = [box for box in boxes if box.scope[: depth + 1] == scope]


def _overlays(steps: Sequence[Drawing], chosen: Colouring) -> dict[str, Json]:
    """The viewer's "node data", by name and then by graph. It shows the last one first."""
    overlays: dict[str, Json] = {}
    for colouring in sorted(get_args(Colouring), key=lambda name: name == chosen):
        for step in steps:
            for graph in step.graphs:
                if results := _results(graph, colouring):
                    overlays.setdefault(colouring, {})[step.graph_id(graph.function)] = _node_data(
                        results, colouring
                    )
    for step in steps:
        for graph in step.graphs:
            marked = {
                box.id: {"value": box.mark, "bgColor": BY_MARK[box.mark]} for box in graph.boxes if box.mark
            }
            if marked:
                overlays.setdefault(_CHANGES, {})[step.graph_id(graph.function)] = _node_data(
                    marked, _CHANGES
                )
    return overlays


def _node_data(results: Json, name: str) -> Json:
    """The viewer's tables add values up, which makes sense only for the shares of single ops."""
    adds_up = name in ("time", "flops") and all(isinstance(own["value"], float) for own in results.values())
    return {"results": results, "hideInAggregatedStatsTable": True, "hideInChildrenStatsTable": not adds_up}


def _results(graph: Graph, colouring: Colouring) -> Json:
    results = {}
    for box in graph.boxes:
        value = box.verdict and getattr(box.verdict, colouring)
        if box.verdict and value not in (None, ""):
            if box.verdict.step and colouring in ("time", "flops"):
                # As text, which the viewer's tables do not add up.
                value = f"its layer has {value:.1%}"
            shown = str(value) if isinstance(value, float) and not math.isfinite(value) else value
            results[box.id] = {"value": shown, "bgColor": verdict_colour(box.verdict, colouring)}
    return results


def _only(folder: Path, pattern: str) -> Path:
    found = list(folder.glob(pattern))
    if len(found) != 1:
        raise LookupError(f"its web app has {len(found)} files like {pattern}")
    return found[0]


def _text(path: Path) -> str:
    return path.read_text("utf-8")


def _data_url(path: Path) -> str:
    return f"data:{_MEDIA_TYPES[path.suffix]};base64,{base64.b64encode(path.read_bytes()).decode()}"


def _inline(script: str) -> str:
    """Escape what would end a script element. Minified code has it only in strings and patterns."""
    return re.sub(r"<(?=/script|!--)", r"\\x3C", script, flags=re.IGNORECASE)
