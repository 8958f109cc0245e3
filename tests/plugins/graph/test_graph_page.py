"""The offline page, in headless Chromium."""

import json

import pytest

from stablehlo_translate import translate
from support import CORPUS, NEGATE, needs_corpus

pytest.importorskip("model_explorer", reason="Model Explorer is not installed")

# The viewer draws on a canvas, and keeps this handle for its own tests.
PANE = "window.me_test?.renderers[{}]"


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page from a file. Afterwards, it must have asked for nothing and raised nothing."""
    page = browser.new_page(viewport={"width": 1800, "height": 900})
    page.set_default_timeout(90_000)
    troubles = []
    page.on("pageerror", lambda error: troubles.append(error))
    # A request that the page's policy blocks shows up here.
    page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    def show(inputs, name="graph.html", size=None, translation="graph", **options):
        if size:
            page.set_viewport_size({"width": size[0], "height": size[1]})
        translate(inputs, translation, output=tmp_path / name, **options)
        page.goto((tmp_path / name).as_uri())
        until(page, f"{PANE.format(0)}?.nodesToRender?.length > 0")
        return page

    yield show
    page.close()
    assert troubles == []
    assert [url.partition(":")[0] for url in requests if not url.startswith(("data:", "blob:"))] == ["file"]


def until(page, condition):
    for _ in range(900):
        if page.evaluate(condition):
            return
        page.wait_for_timeout(100)
    pytest.fail(f"never true: {condition}")


def find(page, label, pattern=None):
    """Search as a user would, select the op, and give the text of the side panel."""
    search = page.get_by_placeholder("Search nodes").first
    search.click()
    search.fill(pattern or label)
    page.locator("search-bar .node-label", has_text=label).first.click(modifiers=["Alt"])
    panel = page.locator("info-panel").first
    panel.get_by_text("source location").wait_for()
    return panel.inner_text()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["index.html", "a é #1 100%.html"])
def test_the_page_finds_an_op_offline(show, chain, name):
    page = show(chain([("abs", '"net/a/abs"'), ("tanh", '"net/b/tanh"("net.py":7:3)')]), name)
    panel = find(page, "stablehlo.tanh")
    assert "net/b/tanh (net.py:7:3)" in panel
    assert "2 x f32" in panel


def test_the_page_carries_the_licence():
    assert "Apache License, Version 2.0" in translate(NEGATE, "graph", graph_format="html").text[:2000]


@pytest.mark.slow
def test_names_stay_text(show, hostile, tmp_path):
    name, program = hostile
    path = tmp_path / "<b>&amp;{{main}}.mlir"
    path.write_text(program, "utf-8")
    page = show(path)
    assert page.title() == path.name
    # The viewer itself drops double quotes from attributes.
    assert name.replace('"', "") in find(page, "stablehlo.abs")
    assert page.evaluate("window.pwned") is None


@pytest.mark.slow
def test_the_second_pane_follows_the_first(show, chain):
    before = chain([("abs", '"a.py":1:1'), ("tanh", '"a.py":2:1')])
    after = translate(chain([("tanh", '"a.py":2:1')]), "serialize").data
    page = show([before, after])
    left, right = PANE.format(0), PANE.format(1)
    until(page, f"{right}?.nodesToRender?.length > 0")
    tanh = f"{left}.curModelGraph.nodes.find(node => node.label == 'stablehlo.tanh').id"
    box = page.locator("webgl-renderer").first.bounding_box()
    panel = page.locator("info-panel").last
    # The picture may still be moving into place.
    for _ in range(30):
        offset = page.evaluate(f"{left}.getNodeTitleScreenPositionRelativeToCenter({tanh})")
        x, y = box["x"] + box["width"] / 2 + offset["x"], box["y"] + box["height"] / 2 + offset["y"]
        page.mouse.move(x, y)
        page.mouse.click(x, y + 3)
        page.wait_for_timeout(700)
        if "a.py:2:1" in panel.inner_text():
            break
    assert "a.py:2:1" in panel.inner_text()
    assert "vhlo.tanh_v" in panel.inner_text()


@pytest.mark.slow
def test_the_overlay_gives_the_viewer_status_and_error(show, chain, tmp_path):
    occurrence = {"model": "<string>", "function": "main", "op_id": "%0", "location": "net/a/abs"}
    result = {
        "op_name": "stablehlo.abs",
        "status": "MISMATCH",
        "max_abs_error": 0.25,
        "occurrences": [occurrence],
    }
    (tmp_path / "report.json").write_text(json.dumps({"format_version": 1, "results": [result]}))
    page = show(chain([("abs", '"net/a/abs"')]), graph_overlay=tmp_path)
    runs = f"Object.values({PANE.format(0)}.nodeDataProviderExtensionService.runs())"
    until(page, f"{runs}.filter(run => run.done).length == 2")
    shown = page.evaluate(f"{runs}.map(run => [run.runName, Object.values(run.results.main)[0].value])")
    assert dict(shown) == {"status": "MISMATCH", "error": 0.25}


@needs_corpus
def test_the_llama_opens_as_a_few_boxes_and_an_op_can_be_reached(show):
    page = show(CORPUS / "models/llama70b_flax_bf16.mlir")
    labels = page.evaluate(f"{PANE.format(0)}.nodesToRender.map(each => each.node.label)")
    assert {"embed_tokens", "layers", "lm_head"} <= set(labels)
    assert len(labels) < 20
    name = "layers/40/mlp/down_proj/dot_general"
    assert name in find(page, "stablehlo.dot_general", name)


@pytest.mark.slow
def test_following_a_call_keeps_the_colouring_and_its_legend(show, tmp_path):
    program = """func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = call @inner(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
func.func private @inner(%x: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.abs %x : tensor<f32> loc("abs")
  return %0 : tensor<f32>
}"""
    occurrence = {"model": "<string>", "function": "inner", "op_id": "%0", "location": "abs"}
    result = {
        "op_name": "stablehlo.abs",
        "status": "MISMATCH",
        "max_abs_error": 1e-9,
        "occurrences": [occurrence],
    }
    (tmp_path / "report.json").write_text(json.dumps({"format_version": 1, "results": [result]}))
    page, pane = show(program, graph_overlay=tmp_path), PANE.format(0)
    chosen = f"{pane}.nodeDataProviderExtensionService.getSelectedRunForModelGraph({pane}.paneId, {pane}.curModelGraph)?.runName"
    until(page, f"{chosen} == 'status'")
    page.evaluate(f"{pane}.openSubgraph('inner')")
    until(
        page,
        f"{pane}?.curModelGraph?.id == 'inner' || Object.values(window.me_test.renderers).some(own => own.curModelGraph.id == 'inner')",
    )
    page.wait_for_timeout(1000)
    assert page.locator("#legend span").all_inner_texts() == ["MISMATCH", "fails in the callee"]
    assert page.evaluate(chosen) == "status"


@pytest.mark.slow
def test_the_page_explains_the_colours_of_changes(show, chain):
    page = show([chain(["abs", "tanh"]), chain(["tanh", "sine"])])
    page.locator("#legend").get_by_text("removed").wait_for()
    assert page.locator("#legend").inner_text().split() == ["added", "removed"]
    assert "in step 2." in find(page, "stablehlo.abs")


def with_callee(op):
    return f"""func.func @main(%x: tensor<f32>) -> tensor<f32> {{
  %0 = stablehlo.tanh %x : tensor<f32> loc("net/a/tanh")
  %1 = call @relu(%0) : (tensor<f32>) -> tensor<f32> loc("net/b/relu")
  %2 = stablehlo.sine %1 : tensor<f32> loc("net/c/sine")
  return %2 : tensor<f32>
}}
func.func private @relu(%x: tensor<f32>) -> tensor<f32> {{
  %0 = stablehlo.{op} %x, %x : tensor<f32> loc("choose")
  return %0 : tensor<f32>
}}"""


PAIR = [with_callee("maximum"), with_callee("minimum")]


def until_panels(page, *words):
    for index, word in enumerate(words):
        until(
            page, f"document.querySelectorAll('info-panel')[{index}].innerText.includes({json.dumps(word)})"
        )


@pytest.mark.slow
@pytest.mark.parametrize("translation", ["graph", "diff"])
def test_a_change_in_a_callee_is_listed_and_its_link_leads_both_panes_there(show, translation):
    page = show(PAIR, translation=translation)
    until(page, f"{PANE.format(1)}?.nodesToRender?.length > 0")
    assert page.inner_text("#changes summary") == "1 change(s)"
    page.click("#changes a")
    until_panels(page, "stablehlo.maximum", "stablehlo.minimum")


@pytest.mark.slow
def test_the_other_pane_follows_a_search_and_a_call(show):
    page = show(PAIR)
    until(page, f"{PANE.format(1)}?.nodesToRender?.length > 0")
    find(page, "stablehlo.sine")
    until_panels(page, "net/c/sine", "net/c/sine")
    callee = page.evaluate(f"{PANE.format(0)}.curModelGraph.id").replace("@main", "@relu")
    page.evaluate(f"{PANE.format(0)}.openSubgraph({json.dumps(callee)})")
    until(page, f"{PANE.format(1)}?.curModelGraph?.id.endsWith('@relu')")


@pytest.mark.slow
def test_two_drawings_have_room_and_nothing_covers_the_viewers_controls(show):
    page = show(PAIR, size=(1400, 840))
    until(page, f"{PANE.format(1)}?.nodesToRender?.length > 0")
    page.click("#changes a")
    until_panels(page, "stablehlo.maximum", "stablehlo.minimum")
    footer = page.locator("footer").bounding_box()
    assert footer["y"] + footer["height"] <= 840
    viewer = page.locator("app-root").bounding_box()
    assert viewer["y"] + viewer["height"] <= footer["y"] + 1
    for pane in page.locator("graph-panel").all():
        drawing = pane.locator("webgl-renderer").first.bounding_box()
        search = pane.locator("search-bar").first.bounding_box()
        assert (drawing["width"] > 650, search["y"] + search["height"] <= drawing["y"]) == (True, True)
