import html
import json
import re
import shutil
from contextlib import chdir, suppress
from pathlib import Path
from xml.etree import ElementTree

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from kernels.layer_faults import Plugin, check_real_model, mark_of
from stablehlo_translate import Registry, TranslateError, check_model, translate
from stablehlo_translate.schemas import read_manifest, read_report, report_pb2
from support import NEGATE, arrays, assert_close, cli, needs_corpus

pytestmark = pytest.mark.slow


def mlp(weights, x):
    with jax.named_scope("mlp"):
        hidden = x @ weights["up"]
        hidden = hidden * jnp.tanh(hidden)
    with jax.named_scope("out"):
        return x + hidden @ weights["down"]


def stacked(params, x):
    for index, weights in enumerate(params["h"]):
        with jax.named_scope(f"h/{index}"):
            x = mlp(weights, x)
    return x


def scanned(params, x):
    return jax.lax.scan(lambda x, weights: (jax.jit(mlp)(weights, x), None), x, params)[0]


@pytest.fixture
def model(tmp_path, monkeypatch):
    """Four layers, with JAX's own results, in the working directory."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    layers = [
        {name: (random.standard_normal((32, 32)) / 8).astype(np.float32) for name in ("up", "down")}
        for _ in range(4)
    ]
    x = random.standard_normal((2, 8, 32)).astype(np.float32)
    (tmp_path / "m.mlir").write_text(jax.jit(stacked).lower({"h": layers}, x).as_text(debug_info=True))
    np.savez(
        "w.npz",
        **{f"h.{index}.{name}": array for index, layer in enumerate(layers) for name, array in layer.items()},
    )
    np.savez("x.npz", x=x)
    np.savez("y.npz", result0=stacked({"h": layers}, x))
    return layers, x


DATA = {"weights": "w.npz", "inputs": "x.npz"}


def check(program="m.mlir", fault=None, argument="", marks=(), data=DATA, **options):
    settings = [f"fault={fault}", f"argument={argument}", f"marks={' '.join(map(mark_of, marks))}"]
    backend = {"backend": "faulty", "backend_option": settings} if fault else {}
    check.failed = True
    with suppress(TranslateError):
        translate(
            program, "check-model", output="r", registry=Registry([Plugin()]), **data, **backend, **options
        )
        check.failed = False
    return read_report(Path("r"))


def statuses(report):
    return "".join(report_pb2.Status.Name(step.status)[0] for step in (*report.steps, report.whole))


def test_a_right_backend_passes(model):
    report = check(expected="y.npz")
    assert ([step.name for step in report.steps], statuses(report), check.failed) == (
        ["h/0", "h/1", "h/2", "h/3"],
        "PPPPP",
        False,
    )
    assert (len(report.results), report.culprit, report.expected.status) == (1, "", report_pb2.PASSED)
    assert 0 < report.steps[3].isolated.relative_error < 1e-6


def test_a_layer_of_low_precision_is_named_down_to_its_op(model, tmp_path):
    layers, x = model
    report = check(fault="precision", argument=7, marks=[layers[2]["up"]])
    assert (statuses(report), report.culprit, list(report.culprit_parts), check.failed) == (
        "PPMPM",
        "h/2",
        ["h/2/mlp"],
        True,
    )
    assert [op.op_name for op in report.culprit_ops] == ["stablehlo.dot_general"]
    assert report.steps[3].accumulated.relative_error > 100 * report.steps[3].isolated.relative_error
    assert_close(
        arrays(tmp_path / "r" / report.culprit_bundle / "inputs.npz"),
        [stacked({"h": layers[:2]}, x), layers[2]["up"]],
    )
    assert ElementTree.parse("r/junit.xml").find("testsuite").get("failures") == "2"

    (graph,) = json.loads(translate("m.mlir", "graph", graph_overlay="r").data)["graphs"]
    shown = {
        (node["namespace"], attribute["value"])
        for node in graph["nodes"]
        for attribute in node["attrs"]
        if attribute["key"] == "check status"
    }
    assert {("h/2/mlp", "culprit"), ("h/2/out", "MISMATCH"), ("h/3/out", "PASSED")} <= shown

    code = html.unescape(
        re.search(
            r"<pre>(from stablehlo_translate .*?)</pre>", (tmp_path / "r/report.html").read_text(), re.DOTALL
        )[1]
    )
    with chdir(shutil.move("r", "moved")):
        exec(re.sub(r"backend_option=\[.*?\], ", "", code), {"backend": "xla"})
        assert read_report(Path("rerun")).results[0].status == report_pb2.PASSED

    assert statuses(check(fault="precision", argument=7, marks=[layers[2]["up"]], pcc=0.99)) == "PPPPP"
    assert (
        statuses(check(fault="precision", argument=7, marks=[layers[2]["up"]], dot_precision="bf16"))
        == "PPPPP"
    )


def test_ops_that_fail_only_together(model):
    report = check(fault="fused", argument="tanh")
    assert (report.culprit, [op.op_name for op in report.culprit_ops]) == (
        "h/0",
        ["stablehlo.tanh", "stablehlo.multiply"],
    )
    settings = ["fault=fused", "argument=tanh"]
    printed = translate(
        "r",
        "reduce",
        output="small",
        backend="faulty",
        backend_option=settings,
        registry=Registry([Plugin()]),
    ).printed
    assert "h/0/mlp/tanh" in printed
    assert "h/0/mlp/tanh" in Path("small/module.mlir").read_text()


def test_a_fault_across_two_layers(model):
    layers, _ = model
    report = check(fault="precision", argument=7, marks=[layers[1]["down"], layers[2]["up"]])
    assert (statuses(report), report.culprit, list(report.culprit_steps)) == ("PPPPM", "h/1", ["h/1", "h/2"])


def test_a_bad_export_is_told_from_a_bad_backend(model):
    np.savez("y.npz", result0=arrays("y.npz")[0] * np.float32(1.01))
    report = check(expected="y.npz")
    assert (statuses(report), report.expected.status, check.failed) == ("PPPPP", report_pb2.MISMATCH, True)
    with pytest.raises(TranslateError, match="the export, the weights or the inputs are at fault"):
        translate("m.mlir", "interpret", expected="y.npz", **DATA)
    assert (
        "agree"
        in translate("m.mlir", "interpret", expected="y.npz", rtol=0.02, atol=1e-4, **DATA)
        .diagnostics[-1]
        .message
    )


def test_each_iteration_of_a_scan_is_a_step(model):
    layers, x = model
    params = jax.tree.map(lambda *leaves: np.stack(leaves), *layers)
    params["down"][2] *= 1e4
    np.savez("w.npz", **params)
    report = check(
        jax.jit(scanned).lower(params, x).as_text(debug_info=True), fault="overflow", argument=1000
    )
    assert ([step.name for step in report.steps][-2:], report.culprit) == (
        ["iteration 2", "iteration 3"],
        "iteration 2",
    )
    assert (report.first_not_finite_on_backend, report.first_not_finite_on_reference) == ("iteration 2", "")


def test_a_step_that_crashes_takes_the_references_values(faulty, chain, tmp_path):
    done = cli(
        "--check-model",
        chain(["negate", "ceil", "floor", "sine"]),
        "--by=op",
        "--backend=faulty",
        "-o",
        tmp_path / "r",
        env=faulty("ceil floor"),
    )
    report = read_report(tmp_path / "r")
    assert (
        done.returncode,
        statuses(report),
        report.culprit[-7:],
        report.steps[3].HasField("accumulated"),
    ) == (
        1,
        "PCCPC",
        "ceil %1",
        True,
    )


def test_reduce_reaches_into_a_loop(model):
    layers, x = model
    program = jax.jit(
        lambda weights, x: jax.lax.while_loop(lambda x: x.sum() < 50, lambda x: jnp.abs(mlp(weights, x)), x)
    ).lower(layers[0], x * 0.01)
    np.savez("x.npz", layers[0]["down"], layers[0]["up"], x * 0.1)
    settings = ["fault=fused", "argument=tanh"]
    translate(
        program.as_text(),
        "reduce",
        inputs="x.npz",
        output="small",
        backend="faulty",
        backend_option=settings,
        registry=Registry([Plugin()]),
    )
    assert re.findall(r"= stablehlo\.(\w+)", Path("small/module.mlir").read_text()) == ["tanh", "multiply"]


def test_a_scope_is_extracted_with_its_weights_names(model):
    layers, x = model
    translate(
        "m.mlir", "extract", "interpret", scope="h/2", weights="w.npz", inputs="x.npz", outputs="out.npz"
    )
    assert_close(arrays("out.npz"), [mlp(layers[2], x)])
    translate(
        "m.mlir",
        "extract",
        "interpret",
        from_="h/1/mlp/dot_general",
        to="h/2/out/add",
        weights="w.npz",
        inputs="x.npz",
        outputs="out.npz",
    )
    assert_close(arrays("out.npz"), [stacked({"h": layers[1:3]}, x)])
    assert cli("--extract", "--from=%1", "--to=%2", "m.mlir").out.count("= stablehlo.") == 2
    with pytest.raises(TranslateError, match=r"(?s)no scope 'h/2/mpl'.*h/2/mlp"):
        translate("m.mlir", "extract", scope="h/2/mpl")


def test_layers_are_listed_split_and_checked(model):
    assert [
        line.split()[0] for line in translate("m.mlir", "list-layers", depth=1).text.splitlines()[1:3]
    ] == ["h/0/mlp", "h/0/out"]
    translate("m.mlir", "split", by="layer", output="set")
    (bundle,) = read_manifest(Path("set")).bundles
    assert [occurrence.location for occurrence in bundle.occurrences] == ["h/0", "h/1", "h/2", "h/3"]
    translate("m.mlir", "split", scope="h/1/mlp", output="set")
    assert [bundle.op_name.partition(".")[2] for bundle in read_manifest(Path("set")).bundles] == [
        "dot_general",
        "tanh",
        "multiply",
    ]
    faulty = {
        "backend": "faulty",
        "backend_option": ["fault=fused", "argument=tanh"],
        "registry": Registry([Plugin()]),
        "output": "r",
    }
    translate("m.mlir", "check-ops", **faulty, **DATA)
    for by in ("layer", "model"):
        with pytest.raises(TranslateError, match="1 op"):
            translate("m.mlir", "check-ops", by=by, **faulty, **DATA)


def test_the_overlay_follows_a_pass_and_owns_up_to_what_it_loses(faulty, chain, tmp_path):
    program = chain(["negate", "negate", "sine", "floor"])
    cli("--check-ops", program, "--backend-command=false {module}", "-o", tmp_path / "r")
    result = translate(program, "canonicalize", "graph", graph_overlay=tmp_path / "r")
    assert result.text.count('"value":"COMPILE_ERROR"') == 2
    assert "2 failure(s), such as stablehlo.negate" in result.diagnostics[0].message


@needs_corpus
def test_a_fault_in_a_real_model_is_named_by_layer(tmp_path):
    """tests/benchmarks/bench_check_model.py plants all four kinds, in both models."""
    report, layers = check_real_model("distilgpt2", "precision", tmp_path)
    assert list(report.culprit_steps) == layers


def normed(x):
    for number in range(2):
        with jax.named_scope(f"layers/{number}"):
            x = 300 * x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True))
    return x


@pytest.mark.slow
@pytest.mark.parametrize(("pair", "selection"), [("f32:f16", {}), ("f32:f8E4M3FN", {"op": "multiply"})])
def test_a_model_that_its_types_ruin_is_neither_passed_nor_blamed_on_the_backend(pair, selection):
    x = np.random.default_rng(0).standard_normal((4, 8), np.float32)
    text = jax.jit(normed).lower(x).as_text(debug_info=True)
    narrow = translate(
        text, f"convert-types={pair}", keep_signature=True, mlir_print_debuginfo=True, **selection
    ).text
    checked = check_model(narrow, x, expected=normed(x))
    assert (checked.passed, checked.report.is_ruined, checked.report.culprit) == (False, True, "")
    assert re.search(r"layers/1 +SKIPPED", checked.summary)
    assert re.search(r"by (1.0e\+00|NaN/inf) from the backend", checked.summary)


@pytest.mark.slow
def test_expected_results_of_a_coarser_type_do_not_blame_the_export():
    x = np.random.default_rng(0).standard_normal((4, 8), np.float32)
    coarse = np.asarray(normed(x.astype(jnp.bfloat16)), np.float32)
    assert "computed in bf16" in check_model(jax.jit(normed).lower(x), x, expected=coarse).summary


@pytest.mark.slow
def test_several_programs_are_refused_before_any_is_checked(tmp_path):
    with pytest.raises(TranslateError, match="--dump"):
        check_model(f"module {{\n{NEGATE}}}\n" * 2, output=tmp_path / "report")
    assert not (tmp_path / "report").exists()
