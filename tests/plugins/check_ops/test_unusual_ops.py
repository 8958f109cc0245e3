"""Valid programs with an op that needs care. One that cannot be handled costs only itself."""

import inspect
import json

import jax
import numpy as np
import pytest

from faults import off_by
from stablehlo_translate import check_model, check_ops, run_program, translate
from stablehlo_translate.schemas import report_pb2
from support import assert_close, f32, main

T, BUFFER = "tensor<2xf32>", "memref<2xf32>"


def in_a_loop(type_, body):
    """Three iterations, from `%start` to `%loop#1`. The body takes `%v` and gives `%w`."""
    return f"""%zero = stablehlo.constant dense<0> : tensor<i32>
  %loop:2 = stablehlo.while(%i = %zero, %v = %start) : tensor<i32>, {type_} cond {{
    %n = stablehlo.constant dense<3> : tensor<i32>
    %c = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %c : tensor<i1>
  }} do {{
    %one = stablehlo.constant dense<1> : tensor<i32>
    %j = stablehlo.add %i, %one : tensor<i32>
    {body}
    stablehlo.return %j, %w : tensor<i32>, {type_}
  }}"""


def pin(value):
    return f"stablehlo.custom_call @Pin({value}) {{api_version = 4 : i32}} : ({T}) -> {BUFFER}"


def unpin(value):
    return f"stablehlo.custom_call @Unpin({value}) {{api_version = 4 : i32}} : ({BUFFER}) -> {T}"


DOUBLED_IN_A_BUFFER = f"%t = {unpin('%v')}\n%d = stablehlo.add %t, %t : {T}\n%w = {pin('%d')}"
OFFLOADED = f"""%h = stablehlo.custom_call @annotate_device_placement(%v) {{has_side_effect = true}} : ({T}) -> {T}
    %w = stablehlo.add %h, %h : {T}"""
TIMES_EIGHT = {
    "buffers": main(
        f"%start = {pin('%x')}\n{in_a_loop(BUFFER, DOUBLED_IN_A_BUFFER)}\n%r = {unpin('%loop#1')}"
    ),
    "offloading": main(
        f"%start = stablehlo.abs %x : {T}\n{in_a_loop(T, OFFLOADED)}\n%r = stablehlo.abs %loop#1 : {T}"
    ),
}


def statuses(checked):
    report = checked.report
    entries = [*report.steps, report.whole] if report.steps else report.results
    return [report_pb2.Status.Name(entry.status) for entry in entries]


@pytest.mark.parametrize("engine", ["spec", "xla", "reference"])
@pytest.mark.parametrize("name", TIMES_EIGHT)
def test_it_runs(name, engine):
    assert_close(run_program(TIMES_EIGHT[name], [f32(1, 2)], engine=engine), [[8, 16]], 0)


@pytest.mark.slow
@pytest.mark.parametrize("check", [check_ops, check_model])
@pytest.mark.parametrize("name", TIMES_EIGHT)
def test_both_checks_pass(name, check):
    assert set(statuses(check(TIMES_EIGHT[name], backend="xla", jobs=1))) == {"PASSED"}


@pytest.mark.each_jaxlib
@pytest.mark.skipif(
    "pin" not in inspect.signature(jax.new_ref).parameters, reason="this JAX cannot pin a ref"
)
def test_a_pinned_ref_of_jax():
    def add_one(x):
        ref = jax.new_ref(x, pin=True)
        return jax.freeze(ref) + 1

    text = jax.jit(add_one).lower(f32(1, 2)).as_text()
    assert "@Pin" in text
    assert_close(run_program(text, [f32(1, 2)]), [[2, 3]], 0)


@pytest.mark.slow
def test_an_approximate_top_k_for_a_tpu_runs_and_passes_on_a_cpu():
    x = np.random.default_rng(0).standard_normal((2, 2048), np.float32)
    text = jax.jit(lambda x: jax.lax.approx_max_k(x, 5)).trace(x).lower(lowering_platforms=("tpu",)).as_text()
    assert_close(run_program(text, [x], engine="xla")[:1], [-np.sort(-x)[:, :5]], 0)
    assert set(statuses(check_model(text, [x], backend="xla"))) == {"PASSED"}


@pytest.mark.slow
def test_an_op_that_gives_nothing_and_cannot_run_leaves_the_rest_to_be_judged():
    body = f"""%y = stablehlo.abs %x : {T}
  stablehlo.custom_call @acme.log(%y) {{has_side_effect = true}} : ({T}) -> ()
  %r = stablehlo.sine %y : {T}"""
    checked = check_model(main(body), backend=off_by(0))
    assert (checked.passed, statuses(checked)) == (True, ["PASSED", "SKIPPED", "PASSED", "NOT_RUN"])
    assert [(own.severity, own.line) for own in checked.diagnostics if own.line] == [("warning", 3)]
    assert [op.op_name for op in check_model(main(body), backend=off_by(1)).report.culprit_ops] == [
        "stablehlo.sine"
    ]


@pytest.mark.slow
def test_the_steps_after_an_unknown_call_are_judged_but_the_model_is_not():
    body = f"""%y = stablehlo.custom_call @acme.kernel(%x) : ({T}) -> {T}
  %r = stablehlo.sine %y : {T}"""
    checked = check_model(main(body), backend=off_by(0))
    assert (checked.passed, statuses(checked)) == (False, ["SKIPPED", "PASSED", "SKIPPED"])
    (error,) = (own for own in checked.diagnostics if own.severity == "error")
    assert (error.line, "--custom-call=NAME" in error.hint) == (2, True)


@pytest.mark.parametrize(("manual", "size"), [("", 4), ('"a"', 2)])
def test_a_shardy_collective_in_a_manual_computation_gets_its_bundle(tmp_path, manual, size):
    part = f"tensor<{size}x2xf32>"
    body = f"""%r = sdy.manual_computation(%x) in_shardings=[<@m, [{{"a"}}, {{"b"}}]>] out_shardings=[<@m, [{{"a"}}, {{}}]>]
      manual_axes={{{manual}}} (%p: {part}) {{
    %g = sdy.all_gather [{{}}, {{"b"}}] %p out_sharding=<@m, [{{{"" if manual else '"a"'}}}, {{}}]> : {part}
    sdy.return %g : {part}
  }} : (tensor<4x2xf32>) -> tensor<4x2xf32>"""
    program = 'sdy.mesh @m = <["a"=2, "b"=2]>\n' + main(body, "%x: tensor<4x2xf32>", "tensor<4x2xf32>")
    translate(program, "split", output=tmp_path / "out")
    names = [own["op_name"] for own in json.loads((tmp_path / "out/manifest.json").read_text())["bundles"]]
    assert sorted(names) == ["sdy.all_gather", "sdy.manual_computation"]
