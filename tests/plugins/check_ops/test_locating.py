"""Faults in loops, in training, on other devices, between two programs and in passes are all found.

The backends are our evaluator with a fault planted, so they compile in no time.
"""

import re
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from stablehlo_translate import (
    Backend,
    DeviceExecutable,
    Registry,
    TranslateError,
    check_model,
    check_ops,
    hookimpl,
    translate,
)
from stablehlo_translate.execution import find_backend
from stablehlo_translate.ir import Builder, shape_of, walk
from stablehlo_translate.schemas import report_pb2
from support import arrays, corpus, main

pytestmark = pytest.mark.slow

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return (RANDOM.standard_normal(shape) / 3).astype("f4")


def exported(function, *arguments):
    return jax.jit(function).lower(*arguments).as_text(debug_info=True)


def on_spec(compilation):
    return find_backend(Registry(), "spec").compile(compilation.module)


def doubling(name, where=lambda op: True, value=None):
    """A backend that doubles the first operand of some ops, or only its elements that are `value`."""

    def compile_(compilation):
        for op in [
            op for op in walk(compilation.module.operation) if op.name == f"stablehlo.{name}" and where(op)
        ]:
            build, old = Builder(op), op.operands[0]
            new = build.op("add", old, old)
            if value is not None:
                new = build.op("select", build.compare(old, "EQ", build.full(value, old.type)), new, old)
            op.operands[0] = new
        return on_spec(compilation)

    return compile_


def with_backend(compile_, **fields):
    class Plugin:
        @hookimpl
        def register_backends(self):
            return [Backend("acme", "", compile_, **fields)]

    return {"backend": "acme", "registry": Registry([Plugin()])}


def op_names(report):
    return [op.op_name.removeprefix("stablehlo.") for op in report.culprit_ops]


def scanned(weights, x):
    return jax.lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, weights)[0]


def refusing_loops(compilation):
    if any(op.name == "stablehlo.while" for op in walk(compilation.module.operation)):
        raise TranslateError("no loops")
    return on_spec(compilation)


@pytest.mark.parametrize(
    "backend",
    [refusing_loops, doubling("tanh", lambda op: "while" in str(op.parent.parent))],
    ids=["refused", "wrong"],
)
def test_a_fault_of_the_loop_itself(backend, tmp_path):
    report = check_model(
        exported(scanned, normal(3, 8, 8), normal(2, 8)), backend=backend, output=tmp_path
    ).report
    assert (op_names(report), report.culprit_is_loop_itself) == (["while"], True)
    assert [step.status == report_pb2.PASSED for step in report.steps][-3:] == [True, True, False]
    assert "stablehlo.while" in (tmp_path / report.culprit_bundle / "module.mlir").read_text()


def decoding(weights, x, count):
    def step(state):
        number, x = state

        def layer(x, pair):
            with jax.named_scope("position"):
                phase = jnp.cos((10 * number + pair[1]).astype("f4"))
            with jax.named_scope("mlp"):
                return jnp.tanh(x @ pair[0]) + phase, None

        return number + 1, jax.lax.scan(layer, x, (weights, jnp.arange(3)))[0]

    with jax.named_scope("decode"):
        return jax.lax.while_loop(lambda state: state[0] < count, step, (0, x))[1]


def test_the_iteration_of_each_loop_is_named():
    inputs = [normal(3, 8, 8), normal(2, 8), np.int32(5)]
    checked = check_model(exported(decoding, *inputs), inputs, backend=doubling("cosine", value=32))
    assert re.findall(r"iteration (\d+)", checked.report.culprit_parts[-1]) == ["3", "2"]
    assert checked.report.culprit_parts[-1].endswith("position")
    assert op_names(checked.report) == ["cosine"]


def summing(count):
    def step(state):
        return state[0] + 1, state[1] + jnp.cos(state[0].astype("f4"))

    return jax.lax.while_loop(lambda state: state[0] < count, step, (0, 0.0))[1]


def test_a_long_loop_is_bisected():
    checked = check_model(
        exported(summing, np.int32(1)), [np.int32(200)], backend=doubling("cosine", value=151)
    )
    assert (checked.report.culprit_parts[-1].rpartition("/")[2], op_names(checked.report)) == (
        "iteration 151",
        ["cosine"],
    )


def test_check_ops_takes_later_iterations():
    checked = check_ops(
        exported(summing, np.int32(1)), inputs=[np.int32(9)], backend=doubling("cosine", value=8), op="cosine"
    )
    (result,) = checked.report.results
    assert (result.status, result.message.endswith("in iteration 8")) == (report_pb2.MISMATCH, True)
    assert "ran 1 of 1 occurrence(s)" in checked.summary


def train_step(params, moments, x):
    def loss_of(params):
        hidden = x
        for index, layer in enumerate(params["layers"]):
            with jax.named_scope(f"layers/{index}"):
                hidden = jnp.sin(hidden @ layer["w"])
        return (hidden**2).mean()

    loss, gradients = jax.value_and_grad(loss_of)(params)
    moments = jax.tree.map(lambda moment, gradient: 0.9 * moment + gradient**2, moments, gradients)
    params = jax.tree.map(
        lambda w, gradient, moment: w - gradient / jnp.sqrt(moment + 1e-3), params, gradients, moments
    )
    return {"params": params, "moments": moments, "loss": loss}


def test_a_training_step_has_its_owners_names():
    params = {"layers": [{"w": normal(16, 16)}, {"w": normal(16, 32)}]}
    inputs = [params, jax.tree.map(np.abs, params), normal(4, 16)]
    backend = doubling("sqrt", lambda op: shape_of(op.result.type) == (16, 32))
    checked = check_model(exported(train_step, *inputs), jax.tree.leaves(inputs), backend=backend)
    assert [step.name for step in checked.report.steps] == [
        *(
            "forward/layers/0",
            "forward/layers/1",
            "forward/loss",
            "backward/loss",
            "backward/layers/1",
            "backward/layers/0",
        ),
        *("update/layers/0/w", "update/layers/1/w"),
    ]
    step = checked.report.steps[-1]
    assert (checked.report.culprit, list(checked.report.top_choices)) == (step.name, [])
    assert f"error is {step.isolated.relative_error:.2g}, " in step.message
    assert "(result['params']['layers'][1]['w'])" in checked.report.whole.message


T = "tensor<4xf32>"
REPLICAS = f"""module attributes {{mhlo.num_replicas = 2 : i32}} {{
func.func @main(%x: {T}) -> {T} {{
  %n = stablehlo.negate %x : {T} loc("first/neg")
  %r = "stablehlo.all_reduce"(%n) ({{ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %s = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %s : tensor<f32> }}) {{replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}} : ({T}) -> {T} loc("second/psum")
  return %r : {T}
}}}}"""


def on_two_devices(fault):
    def compile_(compilation):
        has_collective = "all_reduce" in str(compilation.module)
        right = on_spec(compilation)

        def on_each_device(arguments):
            if fault == "doubles its own value" and has_collective:
                return [right(own) for own in arguments]
            results = right.on_each_device(arguments)
            return (
                [results[0], [2 * array for array in results[1]]]
                if fault == "second" and has_collective
                else results
            )

        return DeviceExecutable(right, None, on_each_device)

    return with_backend(compile_, devices=2)


@pytest.mark.parametrize("fault", ["none", "doubles its own value", "second"])
def test_each_device_has_its_own_values(fault, tmp_path):
    checked = check_model(REPLICAS, output=tmp_path, **on_two_devices(fault))
    assert op_names(checked.report) == ([] if fault == "none" else ["all_reduce"])
    assert check_ops(REPLICAS, **on_two_devices(fault)).passed == (fault == "none")
    if fault != "none":
        bundle = tmp_path / checked.report.culprit_bundle
        ((given,), (sums,)) = arrays(bundle / "inputs.npz"), arrays(bundle / "outputs.npz")
        np.testing.assert_allclose(sums, [given.sum(0)] * 2, rtol=1e-6)
        again = check_model(
            bundle / "module.mlir", bundle / "inputs.npz", by="model", **on_two_devices(fault)
        )
        assert again.report.whole.status == report_pb2.MISMATCH


def test_too_few_devices_are_refused():
    with pytest.raises(TranslateError, match="needs 2 devices, and the backend has 1"):
        check_model(REPLICAS, backend=on_spec)


@pytest.mark.parametrize("model", corpus("models/sharded_sdy.mlir"))
def test_a_collective_within_a_sharded_model_is_named(model):
    def compile_(compilation):
        for op in [
            op for op in walk(compilation.module.operation) if op.name == "stablehlo.collective_permute"
        ]:
            op.result.replace_all_uses_with(op.operands[0])
        return on_spec(compilation)

    assert check_model(model).passed
    report = check_model(model, **with_backend(compile_, devices=8)).report
    assert (op_names(report), report.devices) == (["collective_permute"], 8)


def layered(params, x):
    for index, weights in enumerate(params):
        with jax.named_scope(f"h/{index}"):
            x = x + jnp.tanh(x @ weights)
    return x


LAYERED = [[normal(16, 16) for _ in range(4)], normal(4, 16)]


def test_two_programs():
    before = exported(layered, *LAYERED)
    assert check_model([before, translate(before, "canonicalize").text]).passed
    after = translate(before, "convert-types=f32:bf16", scope="h/2", mlir_print_debuginfo=True).text
    report = check_model([before, after]).report
    assert (report.culprit, op_names(report)) == ("h/2", ["dot_general"])
    assert [step.status == report_pb2.PASSED for step in report.steps] == [True, True, False, True]
    assert check_model([before, translate(before, "convert-types=f32:bf16").text], pcc=0.99).passed


def test_work_that_moves_to_another_layer_is_no_change():
    def scaled(first, second):
        def model(params, x):
            with jax.named_scope("h/0"):
                x = x @ params[0] * first
            with jax.named_scope("h/1"):
                return (x * second) @ params[1]

        return exported(model, LAYERED[0][:2], LAYERED[1])

    checked = check_model([scaled(4.0, 0.5), scaled(0.5, 4.0)])
    assert (checked.passed, checked.report.culprit) == (True, "")


def test_where_nothing_pairs_the_results_are_compared():
    twice, negated = (main(f"%r = stablehlo.{op} : tensor<2xf32>") for op in ("add %x, %x", "negate %x"))
    checked = check_model([twice, negated])
    assert not checked.passed
    assert "only their results were compared" in checked.summary


@pytest.mark.parametrize(
    ("is_cured", "names", "together"),
    [
        (lambda off: "fuse" in off, ["fuse"], False),
        (lambda off: {"fold", "fuse"} <= off and "layout" not in off, [], False),
        (lambda off: {"fold", "fuse"} <= off, ["fold", "fuse"], True),
    ],
)
def test_the_pass_is_named_even_if_another_crashes(is_cured, names, together):
    def compile_(compilation):
        if (off := set(compilation.options.get("off", "").split(","))) == {"layout"}:
            __import__("os").abort()
        return (on_spec if is_cured(off) else doubling("negate"))(compilation)

    backend = with_backend(
        compile_, passes=lambda _: {name: {"off": name} for name in ("layout", "fold", "fuse")}
    )
    checked = check_model(main("%r = stablehlo.negate %x : tensor<2xf32>"), **backend)
    assert (list(checked.report.culprit_passes), checked.report.culprit_passes_only_together) == (
        names,
        together,
    )
    assert ("goes away without the pass" in checked.summary) == bool(names)


@pytest.mark.parametrize("model", corpus("miscompiles/xla_crop_into_window.mlir"))
@pytest.mark.skipif(jax.__version__ != "0.10.2", reason="later releases have mended it")
def test_a_bug_report_of_a_real_fault(model, tmp_path):
    printed = translate(model, "reduce", inputs=model.with_suffix(".inputs.npz"), output=tmp_path).printed
    assert "without the pass `algsimp`" in printed
    assert all(
        text in (tmp_path / "issue.md").read_text() for text in ("algsimp", "jaxlib 0.10.2", "reduce_window")
    )
    assert "translate" not in (tmp_path / "reproduce.py").read_text()
    shown = subprocess.run(
        [sys.executable, "reproduce.py"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    expected, found = shown.stdout.removeprefix("expected").split("found")
    assert expected != found


def test_reduce_keeps_only_the_size_that_the_failure_needs(tmp_path):
    backend = doubling("dot_general", lambda op: shape_of(op.operands[0].type)[1] > 40)
    program = exported(lambda x, w: jnp.tanh(x @ w + 1).T, normal(64, 64), normal(64, 64))
    said = translate(program, "reduce", output=tmp_path, **with_backend(backend)).diagnostics
    left, right = arrays(tmp_path / "inputs.npz")
    assert (left.shape, right.shape) == ((1, 41), (41, 1))
    assert set(left.flat) | set(right.flat) <= {0, 1}
    counts = [int(count) for note in said for count in re.findall(r"(\d+) op", note.message)]
    assert counts == sorted(counts, reverse=True)


def test_a_stopped_check_has_stored_its_steps_and_resumes(tmp_path):
    log, folder = tmp_path / "log", tmp_path / "report"

    def backend(stops_at):
        def compile_(compilation):
            right = on_spec(compilation)

            def execute(arguments):
                with log.open("a") as stream:
                    stream.write(f"{arguments[-1].flat[0]!s}\n")
                if arguments[-1].flat[0] == stops_at:
                    raise OSError(28, "No space left on device")
                return right(arguments)

            return execute

        return with_backend(compile_)

    program, inputs = exported(layered, *LAYERED), jax.tree.leaves(LAYERED)
    with pytest.raises(TranslateError, match="No space"):
        check_model(program, inputs, output=folder, **backend(inputs[2].flat[0]))
    assert (folder / "progress.jsonl").read_text().count('"name": "h/') == 2
    log.unlink()
    resumed = check_model(program, inputs, output=folder, resume=True, **backend(None)).report
    ran = set(log.read_text().split())
    assert [str(weights.flat[0]) in ran for weights in inputs[:4]] == [False, False, True, True]
    assert not list(folder.glob("progress*"))
    assert resumed.steps == check_model(program, inputs, **backend(None)).report.steps
