"""On which values an op is run, and what the report claims of that."""

import html
import json
import re
import shlex
import sys

import numpy as np
import pytest

from stablehlo_translate import load, translate
from stablehlo_translate.ir import entry_function
from stablehlo_translate.schemas import read_report, report_pb2
from stablehlo_translate.tensors import generate_inputs
from support import arrays, cli, f32, main

T = "tensor<4xf32>"
SCALES = [1, 2, 1e6, 3, 1e-6, 2, np.inf]

SINES = """
    import os
    import numpy as np

    def compile(compilation):
        with open(os.environ["CALLS"], "a") as calls:
            print("compiled", dict(compilation.options), file=calls)

        def execute(arrays):
            if compilation.variant == "fragile" and np.isnan(arrays[0]).any():
                os.abort()
            return [np.where(np.abs(arrays[0]) > 1e5, 0 * arrays[0], np.sin(arrays[0]))]
        return execute

    @hookimpl
    def register_backends():
        return [Backend("sines", "", compile)]
"""


@pytest.fixture
def check_sines(install, tmp_path):
    """Checks a model that takes the sine of its input at several scales, on a backend that fails on large angles."""
    env = {**install(SINES), "CALLS": str(tmp_path / "calls")}
    lines = [f'%s{n} = stablehlo.sine %x{n} : {T} loc("layer{n}/sin")' for n in range(len(SCALES))]
    signature, results = (
        ", ".join(form.format(n) for n in range(len(SCALES))) for form in ("%x{}: " + T, "%s{}")
    )
    types = ", ".join([T] * len(SCALES))
    (tmp_path / "m.mlir").write_text(
        main("\n  ".join([*lines, f"return {results} : {types}"]), signature, types)
    )
    np.savez(tmp_path / "x.npz", *(f32(0.1, 0.2, -0.3, 0.4) * np.float32(scale) for scale in SCALES))

    def check(*flags):
        check.done = cli(
            "--check-ops",
            "m.mlir",
            "--inputs=x.npz",
            "--backend=sines",
            *flags,
            "-o",
            "r",
            env=env,
            cwd=tmp_path,
        )
        return read_report(tmp_path / "r").results[0]

    return check


def statuses(result):
    return "".join(report_pb2.Status.Name(occurrence.status)[0] for occurrence in result.occurrences)


@pytest.mark.slow
def test_the_first_and_the_most_extreme_occurrences_are_run(check_sines, tmp_path):
    result = check_sines()
    assert (statuses(result), result.failed_occurrence, result.message.endswith("at layer2/sin")) == (
        "PNMNPNP",
        2,
        True,
    )
    assert (
        "ran 4 of 7 occurrence(s) on their values in a run of the model; no edge cases"
        in check_sines.done.out
    )
    assert (tmp_path / "calls").read_text().count("compiled") == 1
    inputs, outputs, found = (
        arrays(tmp_path / "r" / result.id / f"{name}.npz")[0] for name in ("inputs", "outputs", "found")
    )
    assert np.array_equal(inputs, f32(0.1, 0.2, -0.3, 0.4) * np.float32(1e6))
    assert np.array_equal(outputs, np.sin(inputs.astype(np.float64)).astype(np.float32))
    assert found[1:].tolist() == [0, 0, 0]

    (graph,) = json.loads(translate(tmp_path / "m.mlir", "graph", graph_overlay=tmp_path / "r").data)[
        "graphs"
    ]
    shown = [
        attribute["value"]
        for node in graph["nodes"]
        for attribute in node["attrs"]
        if attribute["key"] == "check status"
    ]
    assert shown[:3] == ["PASSED", "not run here; fails elsewhere", "MISMATCH"]

    assert check_sines("--resume") == result
    assert (
        arrays(tmp_path / "r" / result.id / "found.npz")[0].tolist(),
        "1 of 1" in check_sines.done.err,
    ) == (found.tolist(), True)


@pytest.mark.slow
@pytest.mark.parametrize(("which", "expected"), [("first", "PNNNNNN"), ("all", "PPMPPPP")])
def test_the_choice_of_occurrences(check_sines, which, expected):
    assert statuses(check_sines(f"--occurrences={which}")) == expected


@pytest.mark.slow
def test_a_crash_in_one_class_leaves_the_others_their_verdicts(check_sines):
    result = check_sines("--occurrences=first", "--backend=sines:fragile", "--edge-cases=nan,tiny,huge")
    assert (result.status, list(result.failed_edge_cases), statuses(result)) == (
        report_pb2.CRASHED,
        ["nan", "huge"],
        "PNNNNNN",
    )


@pytest.mark.slow
def test_options_reach_the_backend(check_sines, tmp_path):
    check_sines("--backend-option=target=a=b", "--backend-option=level=2")
    assert (tmp_path / "calls").read_text() == "compiled {'target': 'a=b', 'level': '2'}\n"


@pytest.mark.slow
def test_options_reach_xla(negate, tmp_path):
    done = cli("--check-ops", negate, "--backend-option=xla_nonsense=true", "-o", tmp_path / "r")
    assert "No such compile option: 'xla_nonsense'" in done.out


@pytest.mark.slow
def test_a_command_takes_options_and_reruns_from_a_moved_report(negate, tmp_path):
    (tmp_path / "run.py").write_text("import sys; sys.exit(sys.argv[2:] != ['a=1 2'] or 'as expected')")
    command = f"--backend-command={shlex.quote(sys.executable)} run.py {{module}} {{options}}"
    cli("--check-ops", negate, command, "--backend-option=a=1 2", "-o", "r", cwd=tmp_path)
    page = ((tmp_path / "r").rename(tmp_path / "moved") / "report.html").read_text()
    assert "only compiled" in page
    words = shlex.split(html.unescape(re.search(r"<pre>translate (.*)</pre>", page)[1]))
    assert "as expected" in cli(*words, cwd=tmp_path / "moved").out


@pytest.mark.slow
def test_another_reference(negate, tmp_path):
    assert "is also the reference" in cli("--check-ops", negate, "--backend=spec", "-o", tmp_path / "r").err
    done = cli("--check-ops", negate, "--reference=reference", "-o", tmp_path / "r")
    assert (done.err, read_report(tmp_path / "r").reference) == ("", "reference")
    (tmp_path / "echo.py").write_text("import shutil, sys; shutil.copy(*sys.argv[2:])")
    echo = f"--reference=command:{sys.executable} echo.py {{module}} {{inputs}} {{outputs}}"
    assert "no one is blamed" in cli("--check-ops", negate, echo, "-o", "r", cwd=tmp_path).out


@pytest.mark.slow
def test_data_that_proves_nothing_is_replaced_or_marked(tmp_path):
    body = f"""%zero = stablehlo.constant dense<0.0> : {T}
  %flat = stablehlo.minimum %x, %zero : {T}
  %none = stablehlo.subtract %flat, %flat : {T}
  %r = stablehlo.tanh %none : {T}"""
    np.save(tmp_path / "x.npy", f32(1, 2, 3, 4))
    done = cli(
        "--check-ops",
        f"--inputs={tmp_path}/x.npy",
        "--backend=reference",
        "-o",
        tmp_path / "r",
        stdin=main(body, f"%x: {T}", T),
    )
    minimum, subtract, tanh = read_report(tmp_path / "r").results
    assert [(len(result.runs), result.weakness) for result in (minimum, tanh)] == [(2, "")] * 2
    assert (subtract.weakness, f"weak: {subtract.id}" in done.out) == (
        "its expected results are all the same",
        True,
    )


def generated(body, arguments, result):
    module = load(main(body, arguments, result)).module
    return generate_inputs(module, entry_function(module), 0)


def test_generated_inputs_honour_preconditions():
    square = "tensor<2x9x9xf32>"
    (matrices,) = generated(f"%r = stablehlo.cholesky %x, lower = true : {square}", f"%x: {square}", square)
    assert np.array_equal(matrices, matrices.swapaxes(1, 2))
    assert (np.linalg.eigvalsh(matrices) > 0).all()
    _, shape = generated(
        "%r = stablehlo.dynamic_reshape %x, %s : (tensor<6xf32>, tensor<2xi32>) -> tensor<3x2xf32>",
        "%x: tensor<6xf32>, %s: tensor<2xi32>",
        "tensor<3x2xf32>",
    )
    assert shape.tolist() == [3, 2]


@pytest.mark.slow
@pytest.mark.parametrize("columns", [1, 2])
def test_generated_indices_are_unique_and_sorted_where_jax_promises_it(columns):
    import jax

    def update(table, values, *indices):
        return table.at[indices].set(values, unique_indices=True, indices_are_sorted=True)

    shapes = [
        np.zeros([20] * columns, np.float32),
        np.zeros(16, np.float32),
        *[np.zeros(16, np.int32)] * columns,
    ]
    module = load(jax.jit(update).lower(*shapes).as_text()).module
    vectors = list(
        zip(
            *(column.tolist() for column in generate_inputs(module, entry_function(module), 0)[2:]),
            strict=True,
        )
    )
    assert (vectors, max(map(max, vectors)) < 20) == (sorted(set(vectors)), True)
