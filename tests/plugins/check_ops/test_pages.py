"""What the pages of the checks show, in a browser."""

import re

import numpy as np
import pytest

from faults import ROW, backend_that, layers, off_by
from stablehlo_translate import check_model, check_ops
from support import main

pytestmark = pytest.mark.slow


@pytest.fixture
def show(browser, tmp_path):
    page = browser.new_page(viewport={"width": 1280, "height": 800})

    def show(check, *arguments, **options):
        show.checked = check(*arguments, output=tmp_path / "report", **options)
        page.goto((tmp_path / "report/report.html").as_uri())
        return page

    yield show
    page.close()


def test_new_failures_come_first_and_the_baseline_links_to_them(show, tmp_path):
    model = layers("abs", "sine", "sine", "tanh")
    check_ops(model, backend=off_by(0.5), output=tmp_path / "old")
    both = backend_that(lambda text, _, result: result * 1.5 if re.search("sine|tanh", text) else result)
    page = show(check_ops, model, backend=both, baseline=tmp_path / "old")
    first, second = page.locator("#failures details > summary").all_inner_texts()
    assert (first.startswith("tanh-"), first.endswith("new"), second.endswith("new")) == (True, True, False)
    page.click("#baseline a")
    assert page.locator(":target").get_attribute("id").startswith("tanh-")
    assert page.locator(":target").is_visible()


@pytest.mark.parametrize(
    ("backend", "words"),
    [
        (off_by(np.nan), "NaN or infinity"),
        (backend_that(lambda *own: own[2], refuses="sine"), "COMPILE_ERROR"),
    ],
)
def test_the_chart_has_a_gap_where_a_layer_has_no_figure(show, backend, words):
    page = show(check_model, layers("abs", "tanh", "sine", "negate", "floor"), backend=backend)
    lines = page.locator("g.isolated polyline").all()
    assert [len(line.get_attribute("points").split()) for line in lines] == [2, 2]
    assert page.locator("path.gap.isolated").text_content() == f"h/2, isolated: {words}"


@pytest.mark.parametrize("check", [check_ops, check_model])
def test_what_the_page_says_to_run_does_run_with_a_backend_from_python(
    show, check, tmp_path, monkeypatch, capsys
):
    page = show(check, layers("abs", "sine"), backend=off_by(0.5), atol=1e-3)
    code = page.locator("h4:has-text('Reproduce') + pre").inner_text()
    monkeypatch.chdir(tmp_path / "report")
    exec(code, {"backend": off_by(0.5)})
    assert "MISMATCH" in capsys.readouterr().out
    exec(code, {"backend": off_by(0)})
    assert "MISMATCH" not in capsys.readouterr().out


def test_the_culprit_has_its_worst_elements(show):
    last = backend_that(lambda text, _, result: result + ("sine" in text) * (np.arange(8) == 5))
    page = show(check_model, layers("abs", "sine"), backend=last)
    assert "[5]" in page.locator("#culprit + .group table").first.inner_text()


def test_an_op_blocks_only_the_models_in_which_it_fails(show, tmp_path):
    for name, op in (("gentle", "logistic"), ("harsh", "negate")):
        (tmp_path / f"{name}.mlir").write_text(layers(op, "sine"))
    backend = backend_that(lambda text, given, result: result + ("sine" in text and (given[0] == -3).all()))
    models = [tmp_path / "gentle.mlir", tmp_path / "harsh.mlir"]
    page = show(check_ops, models, [np.full(8, 3, np.float32)], backend=backend)
    assert re.search(r"blocking 1 model\(s\): \S*harsh.mlir$", page.inner_text(".group > p"))


def test_a_convert_is_filed_under_its_input_and_only_passes_are_weak(show):
    body = f"""%y = stablehlo.convert %x : (tensor<8xbf16>) -> {ROW}
  %r = stablehlo.custom_call @mark_tensor(%y) : ({ROW}) -> {ROW}"""
    backend = backend_that(lambda *own: own[2], refuses="convert")
    page = show(check_ops, main(body, "%x: tensor<8xbf16>", ROW), backend=backend)
    types = page.locator("#support thead th").all_inner_texts()[1:]
    cells = page.locator("#support tr:has-text('convert') td").all_inner_texts()
    assert dict(zip(types, cells, strict=True)) == {"bf16": "0 / 1", "f32": ""}
    assert set(page.locator("#counts .tag").all_inner_texts()) == {
        "1 PASSED, 1 of them weak",
        "1 COMPILE_ERROR",
    }


def test_each_failing_edge_case_has_figures_and_data_with_the_most_telling_first(show, tmp_path):
    def spoil(text, given, result):
        tiny = (abs(given[0]) < 1e-20) & (given[0] != 0)
        return np.where(np.isfinite(given[0]) & (abs(given[0]) > 1e4), 2, result + 6e-8 * tiny)

    page = show(check_ops, layers("sine"), backend=backend_that(spoil), edge_cases=True)
    (result,) = show.checked.failures
    assert (result.max_abs_error >= 1, "sign of zero" in result.message) == (True, False)
    zeros = page.locator(".also", has_text="sign of zero").first
    for folder in (result.id, zeros.locator("h4 code").first.inner_text()):
        assert all(
            (tmp_path / "report" / folder / f"{name}.npz").is_file()
            for name in ("inputs", "outputs", "found")
        )


def test_at_1280_pixels_the_failures_have_room_and_the_table_keeps_its_header(show):
    ops = [
        "abs",
        "negate",
        "sine",
        "cosine",
        "tanh",
        "exponential",
        "logistic",
        "floor",
        "ceil",
        "sign",
        "cbrt",
    ]
    ops += ["round_nearest_even", "round_nearest_afz", "exponential_minus_one", "tan", "sqrt", "log", "rsqrt"]
    kinds = ["f32", "bf16", "f16", "f64", "f8E4M3FN", "f8E5M2"]
    models = [layers(*ops).replace("f32", kind) for kind in kinds]
    page = show(check_ops, models, backend=off_by(0.5))
    assert page.locator("#failures").bounding_box()["width"] >= 700
    page.set_viewport_size({"width": 1280, "height": 400})
    table = page.locator("#support .tall").first
    assert table.evaluate("own => (own.scrollTop = 1000, own.scrollTop)") > 50
    assert abs(table.locator("thead th").nth(1).bounding_box()["y"] - table.bounding_box()["y"]) < 3
