"""What the spec leaves open, and what it does not."""

import ml_dtypes
import numpy as np
import pytest

from faults import backend_that
from judging import verdict
from stablehlo_translate import check_model
from support import f32, i32, main


def test_a_product_that_overflows_is_open_and_one_that_fits_is_not():
    body = """%one = stablehlo.constant dense<1> : tensor<i32>
  %r = stablehlo.reduce(%x init: %one) applies stablehlo.multiply across dimensions = [1] : (tensor<2x2xi32>, tensor<i32>) -> tensor<2xi32>"""
    text, given = (
        main(body, "%x: tensor<2x2xi32>", "tensor<2xi32>"),
        np.array([[70_000, 70_000], [3, -4]], np.int32),
    )
    assert [verdict(text, [given], [i32(2**31 - 1, last)]).status for last in (-12, 12)] == [
        "PASSED",
        "MISMATCH",
    ]


def test_a_window_that_is_partly_outside_updates_the_rest():
    body = """%i = stablehlo.constant dense<[2]> : tensor<1xi32>
  %r = "stablehlo.scatter"(%x, %i, %x) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0],
    scatter_dims_to_operand_dims = [0], index_vector_dim = 0>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %s = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %s : tensor<f32>
  }) : (tensor<3xf32>, tensor<1xi32>, tensor<3xf32>) -> tensor<3xf32>"""
    text, given = main(body, "%x: tensor<3xf32>", "tensor<3xf32>"), f32(1, 2, 4)
    assert [verdict(text, [given], [found]).status for found in (f32(1, 2, 5), given)] == [
        "PASSED",
        "MISMATCH",
    ]


@pytest.mark.parametrize(("imaginary", "status"), [(-0.0, "PASSED"), (0.0, "MISMATCH")])
def test_only_a_negative_zero_leaves_the_side_of_a_branch_cut_open(imaginary, status):
    pair = "tensor<2xcomplex<f32>>"
    text = main(f"%r = stablehlo.sqrt %x : {pair}", f"%x: {pair}", pair)
    x = np.complex64([complex(-4, imaginary), 9])
    assert verdict(text, [x], [np.sqrt(x).conj()]).status == status


@pytest.mark.parametrize(("found", "status"), [([6, 2], "PASSED"), ([0, 6], "MISMATCH")])
def test_a_type_without_nan_may_give_anything_for_one(found, status):
    pair = "tensor<2xf4E2M1FN>"
    text = main(f"%r = stablehlo.sqrt %x : {pair}", f"%x: {pair}", pair)
    x, found = (np.array(values, ml_dtypes.float4_e2m1fn) for values in ([-1, 4], found))
    assert verdict(text, [x], [found]).status == status


def test_a_type_without_a_sign_has_no_negative_to_be_held_to():
    pair, x = "tensor<2xf8E8M0FNU>", np.array([1, 4], ml_dtypes.float8_e8m0fnu)
    assert (
        verdict(main(f"%r = stablehlo.negate %x : {pair}", f"%x: {pair}", pair), [x], [x]).status == "SKIPPED"
    )


@pytest.mark.parametrize(("found", "status"), [([255, 2], "PASSED"), ([0, 3], "MISMATCH")])
def test_a_complex_number_beyond_an_integer_type_may_become_anything(found, status):
    pair, bytes_ = "tensor<2xcomplex<f32>>", "tensor<2xui8>"
    text = main(f"%r = stablehlo.convert %x : ({pair}) -> {bytes_}", f"%x: {pair}", bytes_)
    assert verdict(text, [np.complex64([-1.5 + 1j, 2.5])], [np.uint8(found)]).status == status


@pytest.mark.parametrize(("variance", "status"), [(3e-8, "PASSED"), (1e-3, "MISMATCH")])
def test_a_variance_may_lose_a_rounding_of_the_squared_mean(variance, status):
    x, one = "tensor<1x3xf32>", "tensor<1xf32>"
    body = f"""%r:3 = "stablehlo.batch_norm_training"(%x, %s, %s) <{{epsilon = 0.5 : f32, feature_index = 0 : i64}}>
    : ({x}, {one}, {one}) -> ({x}, {one}, {one})
  return %r#0, %r#1, %r#2 : {x}, {one}, {one}"""
    text = main(body, f"%x: {x}, %s: {one}", f"{x}, {one}, {one}")
    assert verdict(text, [f32([1, 1, 1]), f32(1)], [f32([1, 1, 1]), f32(1), f32(variance)]).status == status


@pytest.mark.slow
def test_the_open_sign_of_a_zero_stays_open_through_later_ops():
    """Only the sign of the sum's zero decides which infinity it is."""
    body = """%y = stablehlo.dot_general %x, %x, batching_dims = [0] x [0], contracting_dims = [] x []
    : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>
  %z = stablehlo.cbrt %y : tensor<8xf32>
  %one = stablehlo.constant dense<1.0> : tensor<8xf32>
  %r = stablehlo.divide %one, %z : tensor<8xf32>"""
    backend = backend_that(lambda text, _, result: np.where(np.isinf(result), -result, result))
    assert check_model(main(body, "%x: tensor<8xf32>", "tensor<8xf32>"), backend=backend, edge_cases="zeros")
