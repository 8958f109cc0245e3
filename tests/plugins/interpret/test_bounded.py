"""Values of bounded size have their true size wherever a user sees them."""

import numpy as np
import pytest

from stablehlo_translate import TranslateError, check_model, check_ops, run_program
from stablehlo_translate.schemas import report_pb2

BOUNDED = "tensor<?x?xf32, #stablehlo.bounds<3, 4>>"
PROGRAM = f"""func.func @main(%x: {BOUNDED}) -> ({BOUNDED}, tensor<f32>) {{
  %y = stablehlo.multiply %x, %x : {BOUNDED}
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%y init: %zero) applies stablehlo.add across dimensions = [0, 1] : ({BOUNDED}, tensor<f32>) -> tensor<f32>
  return %y, %sum : {BOUNDED}, tensor<f32>
}}"""
X = np.float32([[1, 2], [3, 4]])


@pytest.mark.parametrize("backend", ["spec", "xla"])
@pytest.mark.parametrize("x", [X, X[:1], np.ones((3, 4), "f4")], ids=["2x2", "1x2", "full"])
def test_results_have_their_true_size(backend, x):
    squares, total = run_program(PROGRAM, [x], backend=backend)
    assert (squares.tolist(), total) == ((x * x).tolist(), (x * x).sum())


def test_an_input_beyond_the_bounds_is_refused():
    with pytest.raises(TranslateError, match=r"bounds<3, 4>.*shape \(4, 2\)"):
        run_program(PROGRAM, [np.ones((4, 2), "f4")])


@pytest.mark.slow
def test_both_checks_pass_on_xla():
    assert {result.status for result in check_ops(PROGRAM, inputs=[X]).report.results} == {report_pb2.PASSED}
    assert {step.status for step in check_model(PROGRAM, inputs=[X], by="op").report.steps} == {
        report_pb2.PASSED
    }
