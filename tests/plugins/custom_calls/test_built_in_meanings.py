import json

import jax
import ml_dtypes
import numpy as np
import pytest
from jax import lax

from stablehlo_translate import run_program, translate
from support import assert_close, f32, interpreted, main, run_on_xla

RANDOM = np.random.default_rng(0)
A, B, C, BIAS = (RANDOM.standard_normal(shape, np.float32) for shape in ((3, 4), (4, 3), (3, 3), (3,)))


def shape_of(array):
    names = {"float32": "f32", "int32": "s32", "float8_e4m3fn": "f8e4m3fn", "float8_e8m0fnu": "f8e8m0fnu"}
    return f"{names[array.dtype.name]}[{','.join(map(str, array.shape))}]"


def hlo(call, result, *inputs, computations=""):
    """A module of one custom call on these arrays."""
    lines = [f"  p{i} = {shape_of(x)} parameter({i})" for i, x in enumerate(inputs)]
    operands = ", ".join(f"p{i}" for i in range(len(inputs)))
    body = "\n".join([*lines, f"  ROOT r = {result} custom-call({operands}), {call}"])
    return f"HloModule m\n{computations}\nENTRY e {{\n{body}\n}}\n"


def lowered(program):
    text = translate(program, "legalize", lower_custom_calls=True).text
    assert "custom_call" not in text
    return text


def matmul(result, *inputs, target="__cublas$lt$matmul", **config):
    axes = {"lhs_contracting_dimensions": ["1"], "rhs_contracting_dimensions": ["0"]}
    config = {"gemm_backend_config": {"alpha_real": 1, "dot_dimension_numbers": axes, **config}}
    return hlo(f'custom_call_target="{target}", backend_config={json.dumps(config)}', result, *inputs)


@pytest.mark.parametrize(
    ("config", "more", "expected"),
    [
        ({"target": "__cublas$gemm", "alpha_real": 2, "beta": 0.5}, [C], lambda: 2 * A @ B + C / 2),
        ({"epilogue": "RELU"}, [], lambda: np.maximum(A @ B, 0)),
        ({"epilogue": "BIAS"}, [BIAS], lambda: A @ B + BIAS),
        ({"epilogue": "BIAS_GELU", "beta": 1}, [C, BIAS], lambda: jax.nn.gelu(A @ B + C + BIAS)),
        ({"epilogue": "SILU"}, [], lambda: jax.nn.silu(A @ B)),
    ],
)
def test_a_matmul_has_its_epilogue(config, more, expected):
    program = matmul("(f32[3,3], s8[16])", A, B, *more, **config)
    assert_close(interpreted(program, "reference", A, B, *more)[:1], [expected()], 1e-5)


def test_aux_is_the_value_before_the_activation():
    program = matmul("(f32[3,3], f32[3,3], s8[8])", A, B, BIAS, epilogue="BIAS_GELU_AUX")
    before = A @ B + BIAS
    assert_close(interpreted(program, "reference", A, B, BIAS)[:2], [jax.nn.gelu(before), before], 1e-5)


@pytest.mark.parametrize("result", ["f32[3,3]{0,1}", "(f32[3,3]{0,1}, s8[8]{0})"])
def test_the_bias_of_a_column_major_result_lies_along_its_rows(result):
    program = matmul(result, A, B, BIAS, epilogue="BIAS")
    assert_close(interpreted(program, "reference", A, B, BIAS)[:1], [A @ B + BIAS[:, None]], 1e-5)


def test_an_old_batched_gemm_in_camel_case():
    left, right = RANDOM.standard_normal((2, 2, 3, 4), np.float32)
    axes = {
        f"{side}{kind}Dimensions": [axis]
        for side in ("lhs", "rhs")
        for kind, axis in (("Batch", "0"), ("Contracting", "2"))
    }
    config = json.dumps(json.dumps({"alphaReal": 1, "dotDimensionNumbers": axes}))
    program = hlo(f'custom_call_target="__cublas$gemm", backend_config={config}', "f32[2,3,3]", left, right)
    assert_close(
        interpreted(program, "reference", left, right), [np.einsum("bik,bjk->bij", left, right)], 1e-5
    )


def test_an_unknown_epilogue_is_left_and_listed():
    result = translate(matmul("f32[3,3]", A, B, epilogue="DRELU"), "legalize", lower_custom_calls=True)
    assert "custom_call" in result.text
    assert "'__cublas$lt$matmul' is left" in result.diagnostics[-1].message


@pytest.mark.parametrize(
    ("mode", "activation"),
    [
        ("kNone", lambda x: x),
        ("kRelu", jax.nn.relu),
        ("2", jax.nn.relu),
        ("kElu", jax.nn.elu),
        ("kRelu6", jax.nn.relu6),
        ("kLeakyRelu", lambda x: jax.nn.leaky_relu(x, 0.25)),
    ],
)
def test_a_fused_convolution(mode, activation):
    shapes = (1, 4, 6, 5), (6, 2, 3, 2), (6,), (1, 6, 3, 3)
    x, kernel, bias, side = inputs = [RANDOM.standard_normal(shape, np.float32) for shape in shapes]
    config = {
        "activation_mode": mode,
        "conv_result_scale": 2,
        "side_input_scale": 0.5,
        "leakyrelu_alpha": 0.25,
    }
    call = (
        "window={size=3x2 stride=2x1 pad=1_0x0_0 rhs_dilate=1x2}, dim_labels=bf01_oi01->bf01, feature_group_count=2, "
        f'custom_call_target="__cudnn$convBiasActivationForward", backend_config={json.dumps({"cudnn_conv_backend_config": config})}'
    )
    plain = lax.conv_general_dilated(x, kernel, (2, 1), ((1, 0), (0, 0)), None, (1, 2), feature_group_count=2)
    found = interpreted(hlo(call, "(f32[1,6,3,3], u8[0])", *inputs), "reference", *inputs)
    assert_close(found[:1], [activation(2 * plain + side / 2 + bias[:, None, None])], 1e-5)


def test_a_plain_convolution():
    x, kernel = (RANDOM.standard_normal(shape, np.float32) for shape in ((2, 5, 3), (4, 2, 3)))
    call = 'window={size=2}, dim_labels=b0f_o0i->b0f, custom_call_target="__cudnn$convForward"'
    expected = lax.conv_general_dilated(x, kernel, (1,), "VALID", dimension_numbers=("NHC", "OHI", "NHC"))
    found = interpreted(hlo(call, "(f32[2,4,4], u8[64])", x, kernel), "reference", x, kernel)
    assert_close(found[:1], [expected], 1e-5)


@pytest.mark.parametrize("has_comparator", [False, True])
def test_top_k_keeps_the_first_of_equals(has_comparator):
    x = f32([1, 5, 5, 2], [0, 0, 7, -1])
    comparator = """greater {
      a = f32[] parameter(0)
      b = f32[] parameter(1)
      i = s32[] parameter(2)
      j = s32[] parameter(3)
      ROOT c = pred[] compare(a, b), direction=GT
    }"""
    call = 'custom_call_target="TopK"' + ", to_apply=greater" * has_comparator
    program = hlo(call, "(f32[2,2], s32[2,2])", x, computations=comparator * has_comparator)
    assert_close(run_on_xla(lowered(program), x), lax.top_k(x, 2), 0)


@pytest.mark.parametrize("marker", ["mark_tensor", "Sharding", '"AwsNeuronModuleMarkerStart-Forward"'])
def test_a_marker_is_an_identity(marker):
    program = main(f"%r = stablehlo.custom_call @{marker}(%x) : (tensor<2xf32>) -> tensor<2xf32>")
    assert_close(interpreted(program, "reference", f32(1, 2)), [f32(1, 2)], 0)


def test_a_sharding_over_devices_is_not_lowered():
    attribute = '{mhlo.sharding = "{devices=[2]<=[2]}"}'
    program = main(f"%r = stablehlo.custom_call @Sharding(%x) {attribute} : (tensor<2xf32>) -> tensor<2xf32>")
    assert "devices=[2]" in translate(program, "legalize", lower_custom_calls=True).text


def fp8(array):
    return array.astype(ml_dtypes.float8_e4m3fn)


@pytest.mark.parametrize("is_old", [False, True])
def test_an_fp8_matmul_scales_its_operands_and_saturates_its_result(is_old):
    """Older dumps also have a scale for c."""
    scales = list(map(np.float32, [2, 0.25, *[1] * is_old, 512]))
    inputs = [fp8(A), fp8(B), C, *(scales if is_old else scales[:2]), BIAS, *([] if is_old else scales[2:])]
    config = {"beta": 1, "epilogue": "BIAS", "damax_output": True, "target": "__cublas$lt$matmul$f8"}
    found = run_program(matmul("(f8e4m3fn[3,3], f32[], s8[8])", *inputs, **config), inputs, engine="spec")
    exact = fp8(A).astype(np.float32) @ fp8(B).astype(np.float32) / 2 + C + BIAS
    assert abs(exact).max() * 512 > 448
    assert_close(found[:2], [fp8(np.clip(exact * 512, -448, 448)), abs(exact).max()], 1e-5)


@pytest.mark.parametrize("is_hlo_op", [False, True])
def test_a_block_scaled_dot(is_hlo_op):
    left, right = (fp8(RANDOM.standard_normal((2, rows, 64))) for rows in (3, 5))
    scales = [
        np.exp2(RANDOM.integers(-3, 4, (2, rows, 2))).astype(ml_dtypes.float8_e8m0fnu) for rows in (3, 5)
    ]
    wide = [
        own.astype(float) * np.repeat(scale.astype(float), 32, -1)
        for own, scale in zip((left, right), scales, strict=True)
    ]
    program = hlo('custom_call_target="__op$block_scaled_dot"', "f32[2,3,5]", left, right, *scales)
    if is_hlo_op:
        axes = "lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={2}"
        program = program.replace("custom-call", "scaled-dot").replace(
            'custom_call_target="__op$block_scaled_dot"', axes
        )
    found = run_program(program, [left, right, *scales], engine="spec")
    assert_close(found, [np.einsum("bik,bjk->bij", *wide)], 1e-5)


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("reversal", ["0x0", "1x0"])
def test_the_gradients_of_a_convolution(groups, reversal):
    def forward(x, kernel):
        kernel = kernel[::-1] if reversal == "1x0" else kernel
        axes = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(x, kernel, (2, 1), ((1, 0), (2, 1)), None, (1, 2), axes, groups)

    x, kernel = (
        RANDOM.standard_normal(shape, np.float32) for shape in ((2, 7, 5, 4), (3, 2, 4 // groups, 6))
    )
    result, pullback = jax.vjp(forward, x, kernel)
    gradient = RANDOM.standard_normal(result.shape, np.float32)
    window = f"window={{size=3x2 stride=2x1 pad=1_0x2_1 rhs_dilate=1x2 rhs_reversal={reversal}}}"
    call = f"{window}, dim_labels=b01f_01io->b01f, feature_group_count={groups}, custom_call_target="
    for target, inputs, wanted in zip(
        ("Input", "Filter"), ((gradient, kernel), (x, gradient)), pullback(gradient), strict=True
    ):
        program = hlo(f'{call}"__cudnn$convBackward{target}"', f"({shape_of(wanted)}, u8[0])", *inputs)
        assert_close(run_program(program, list(inputs), engine="spec")[:1], [wanted], 1e-5)


@pytest.mark.parametrize(
    ("config", "order"), [("{}", [3, 1, 2, 0, 4]), ('{"descending":true}', [0, 4, 1, 2, 3])]
)
def test_cubs_sort_is_stable_and_takes_the_zeros_as_equal(config, order):
    keys, values = f32([2, 0, -0.0, -1, 2]), np.arange(5, dtype=np.int32)[None]
    call = f'custom_call_target="__cub$DeviceRadixSort", backend_config={config}'
    found = run_on_xla(lowered(hlo(call, "(f32[1,5], s32[1,5], u8[8])", keys, values)), keys, values)
    assert_close(found[:2], [keys[:, order], [order]], 0)
