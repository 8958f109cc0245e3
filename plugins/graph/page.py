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
_MOST_BOXES_AT_FIRST = 24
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
        "hasUnicode": not all(box.label.isascii() and namespace_of(box.scope).isascii() for box in drawn),
        "files": files,
        "images": images,
        "worker": worker,
    }
    own = resources.files(__package__)
    parts["title"] = html.escape(collection["label"].encode(errors="replace").decode())
    parts["data"] = to_json(data).replace("<", r"\u003c")
    parts["shim"] = own.joinpath("page.js").read_text("utf-8")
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
                    overlays.setdefault(colouring, {})[step.graph_id(graph.function)] = {"results": results}
    for step in steps:
        for graph in step.graphs:
            marked = {
                box.id: {"value": box.mark, "bgColor": BY_MARK[box.mark]} for box in graph.boxes if box.mark
            }
            if marked:
                overlays.setdefault(_CHANGES, {})[step.graph_id(graph.function)] = {"results": marked}
    return overlays


def _results(graph: Graph, colouring: Colouring) -> Json:
    results = {}
    for box in graph.boxes:
        value = box.verdict and getattr(box.verdict, colouring)
        if box.verdict and value is not None:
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
