"""The evaluator, against numpy. Upstream's suites and the random programs try it too."""

import math
import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import chlo, stablehlo

from stablehlo_translate import Registry, TranslateError, load, run_program, translate
from stablehlo_translate.evaluator.definitions import DEFINITIONS
from stablehlo_translate.evaluator.evaluation import WIDE, Evaluator
from support import f32, i32, main

REGISTRY = Registry()
RANDOM = np.random.default_rng(0)


def on_spec(program, *inputs, backend="spec", **options):
    return run_program(program, list(inputs), backend=backend, registry=REGISTRY, **options)


def exported(function, *inputs):
    return jax.jit(function).trace(*inputs).lower(lowering_platforms=("tpu",)).as_text()


def test_every_op_of_the_two_dialects_is_defined():
    names = {
        kind.OPERATION_NAME
        for dialect in (stablehlo, chlo)
        for kind in vars(dialect).values()
        if isinstance(kind, type) and issubclass(kind, ir.OpView) and hasattr(kind, "OPERATION_NAME")
    }
    assert len(names) > 150
    # The first ends a block. The others are written out as plain ops before a run.
    others = ("return", "uniform_quantize", "uniform_dequantize", "torch_index_select")
    assert names - set(DEFINITIONS) == {f"stablehlo.{name}" for name in others}


def test_own_types_round_after_each_op_and_wide_ones_round_once():
    kind = "tensor<1xf32>"
    text = main(
        f"%s = stablehlo.add %x, %y : {kind}\n  %r = stablehlo.subtract %s, %x : {kind}",
        f"%x: {kind}, %y: {kind}",
        kind,
    )
    assert on_spec(text, f32(1e8), f32(1)) == [0]
    assert on_spec(text, f32(1e8), f32(1), backend="spec:wide") == [1]


@pytest.mark.skipif(np.finfo(np.longdouble).nmant <= 52, reason="this platform has nothing wider than f64")
def test_an_f64_program_is_widened_too():
    kind = "tensor<1xf64>"
    text = main(
        f"%s = stablehlo.add %x, %y : {kind}\n  %r = stablehlo.subtract %s, %x : {kind}",
        f"%x: {kind}, %y: {kind}",
        kind,
    )
    inputs = np.array([2.0**55]), np.array([1.0])
    assert (on_spec(text, *inputs), on_spec(text, *inputs, backend="spec:wide")) == ([0], [1])


@pytest.mark.parametrize(
    ("name", "function", "values"),
    [
        ("erf", math.erf, [-3, -0.1, 0, 2]),
        ("erfc", math.erfc, [-3, 0.1, 5]),
        ("lgamma", math.lgamma, [-2.5, 0.5, 1.0001, 30]),
        ("cosh", math.cosh, [-9.2, 0, 80]),
        ("asinh", math.asinh, [-1e30, 1e-20, 3]),
        ("atanh", math.atanh, [-0.999, 1e-9]),
    ],
)
def test_chlo_functions_are_correctly_rounded(name, function, values):
    kind, given = f"tensor<{len(values)}xf32>", f32(*values)
    (found,) = on_spec(main(f"%r = chlo.{name} %x : {kind} -> {kind}", f"%x: {kind}", kind), given)
    np.testing.assert_array_equal(found, f32(*map(function, given.tolist())))


def test_a_ragged_dot_meets_each_group_with_its_own_matrix():
    lhs, rhs, sizes = (
        RANDOM.standard_normal((7, 5), np.float32),
        RANDOM.standard_normal((3, 5, 2), np.float32),
        i32(2, 0, 4),
    )
    (found,) = on_spec(exported(jax.lax.ragged_dot, lhs, rhs, sizes), lhs, rhs, sizes)
    expected = np.concatenate([lhs[:2] @ rhs[0], lhs[2:6] @ rhs[2], np.zeros((1, 2))])
    np.testing.assert_allclose(found, expected, 1e-5, 1e-6)


@pytest.mark.parametrize("length", [5, 700])
def test_a_reducer_of_several_ops_works_at_any_length(length):
    kind = f"tensor<3x{length}xi32>"
    body = f"""%z = stablehlo.constant dense<0> : tensor<i32>
  %r = stablehlo.reduce(%x init: %z) across dimensions = [1] : ({kind}, tensor<i32>) -> tensor<3xi32>
  reducer(%a: tensor<i32>, %b: tensor<i32>) {{
    %c = stablehlo.abs %a : tensor<i32>
    %d = stablehlo.abs %b : tensor<i32>
    %s = stablehlo.add %c, %d : tensor<i32>
    stablehlo.return %s : tensor<i32>
  }}"""
    given = RANDOM.integers(-99, 99, (3, length), np.int32)
    np.testing.assert_array_equal(
        on_spec(main(body, f"%x: {kind}", "tensor<3xi32>"), given)[0], abs(given).sum(1)
    )


def test_a_sort_by_two_keys_is_stable():
    first, second, rest = RANDOM.integers(0, 3, (3, 50), np.int32)
    text = exported(lambda *own: jax.lax.sort(own, num_keys=2, is_stable=True), first, second, rest)
    np.testing.assert_array_equal(on_spec(text, first, second, rest)[2], rest[np.lexsort([second, first])])


def test_a_dot_rounds_its_operands_as_its_algorithm_says():
    import ml_dtypes

    lhs, rhs = RANDOM.standard_normal((2, 8, 8), np.float32)
    text = exported(lambda a, b: jnp.dot(a, b, precision="BF16_BF16_F32"), lhs, rhs)
    coarse = [own.astype(ml_dtypes.bfloat16).astype(np.float64) for own in (lhs, rhs)]
    np.testing.assert_allclose(on_spec(text, lhs, rhs)[0], coarse[0] @ coarse[1], 1e-5, 1e-6)


def test_a_value_of_bounded_size_has_only_its_own_rows():
    bounded = "tensor<?xf32, #stablehlo.bounds<4>>"
    body = f"""%b = stablehlo.set_dimension_size %x, %n, dim = 0 : (tensor<4xf32>, tensor<i32>) -> {bounded}
  %z = stablehlo.constant dense<0.0> : tensor<f32>
  %r = stablehlo.reduce(%b init: %z) applies stablehlo.add across dimensions = [0] : ({bounded}, tensor<f32>) -> tensor<f32>"""
    text = main(body, "%x: tensor<4xf32>, %n: tensor<i32>", "tensor<f32>")
    assert on_spec(text, f32(1, 2, 40, 80), np.int32(2)) == [3]


def test_quantized_values_are_rounded_and_clamped():
    kind = "tensor<3x!quant.uniform<i8:f32, 0.5:3>>"
    body = f"%q = stablehlo.uniform_quantize %x : (tensor<3xf32>) -> {kind}\n  %r = stablehlo.uniform_dequantize %q : ({kind}) -> tensor<3xf32>"
    (found,) = on_spec(main(body, "%x: tensor<3xf32>", "tensor<3xf32>"), f32(0.3, 1.1, 100))
    np.testing.assert_array_equal(found, [0.5, 1, 62])


def test_each_device_keeps_its_own_values():
    text = """module attributes {mhlo.num_replicas = 2 : i32} {
      func.func @main(%x: tensor<1xf32>) -> tensor<2xf32> {
        %r = "stablehlo.all_gather"(%x) {all_gather_dim = 0, replica_groups = dense<[[1, 0]]> : tensor<1x2xi64>} : (tensor<1xf32>) -> tensor<2xf32>
        return %r : tensor<2xf32>
      }
    }"""
    found = Evaluator(load(text).module).run_on_each_device([[f32(1)], [f32(2)]])
    np.testing.assert_array_equal(found, [[[2, 1]], [[2, 1]]])


def test_a_large_window_takes_no_copy_of_all_its_places():
    image, kernel = np.ones((1, 8, 256, 256), np.float32), np.ones((8, 8, 15, 15), np.float32)

    def function(image, kernel):
        pooled = jax.lax.reduce_window(image, -np.inf, jax.lax.max, (1, 1, 15, 15), (1,) * 4, "SAME")
        return jax.lax.conv(pooled, kernel, (1, 1), "VALID")

    evaluator = Evaluator(load(exported(function, image, kernel)).module)
    tracemalloc.start()
    (found,) = evaluator.run([image, kernel], WIDE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found == 8 * 15 * 15).all()
    assert peak < 15 * 15 * image.nbytes / 8


def test_xla_runs_a_custom_call_that_has_no_meaning(tmp_path):
    given = np.array([[2, 1], [1, 2]], np.float32)
    body = """%v, %r, %i = stablehlo.custom_call @lapack_ssyevd_ffi(%x) {mhlo.backend_config = {mode = 86 : ui8, uplo = 76 : ui8},
    operand_layouts = [dense<[0, 1]> : tensor<2xindex>],
    result_layouts = [dense<[0, 1]> : tensor<2xindex>, dense<0> : tensor<1xindex>, dense<> : tensor<0xindex>]}
    : (tensor<2x2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>, tensor<i32>)"""
    np.testing.assert_allclose(on_spec(main(body, "%x: tensor<2x2xf32>"), given)[0], [1, 3], 1e-6)
    with pytest.raises(TranslateError, match="'acme' has no known meaning, and XLA cannot run it either"):
        on_spec(main("%r = stablehlo.custom_call @acme(%x) : (tensor<2xf32>) -> tensor<2xf32>"), f32(1, 2))


@pytest.mark.slow
def test_xla_takes_over_a_very_long_loop_and_that_is_said():
    text = exported(lambda: jax.lax.fori_loop(0, 3_000_000, lambda i, total: total + i % 3, np.int32(0)))
    done = translate(text, "interpret", engine="spec")
    assert "3000000" in done.text
    assert ["unoptimized XLA ran 'stablehlo.while'" in note.message for note in done.diagnostics] == [True]
