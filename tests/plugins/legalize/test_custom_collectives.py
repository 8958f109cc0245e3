"""Collectives that are written as custom calls, and unreduced axes. numpy is the judge."""

import json

import numpy as np
import pytest

from stablehlo_translate import TranslateError, run_program, translate

X = np.float32([[-1, -5], [-3, -2], [7, 4], [0, 9]])
_BY_ROWS = '<@mesh, [{"x"}, {}]>'


def on_two_devices(body, part="2x2", whole="4x2", out=_BY_ROWS):
    return f"""module attributes {{mhlo.num_partitions = 2 : i32}} {{
  sdy.mesh @mesh = <["x"=2]>
  func.func private @add(%a: tensor<f32>, %b: tensor<f32>) -> tensor<f32> {{
    %0 = stablehlo.add %a, %b : tensor<f32>
    return %0 : tensor<f32>
  }}
  func.func @main(%x: tensor<4x2xf32>) -> tensor<{whole}xf32> {{
    %0 = sdy.manual_computation(%x) in_shardings=[{_BY_ROWS}] out_shardings=[{out}] manual_axes={{"x"}} (%a: tensor<2x2xf32>) {{
      {body}
      sdy.return %r : tensor<{part}xf32>
    }} : (tensor<4x2xf32>) -> tensor<{whole}xf32>
    return %0 : tensor<{whole}xf32>
  }}
}}"""


def on_one_device(text, *inputs):
    plain = translate(text, "legalize", drop_shardings=True).text
    assert "custom_call" not in plain
    return run_program(plain, list(inputs), backend="spec")[0]


_GLOBAL = {"replica_groups": [[0, 1]], "use_global_device_ids": True}
_SPLIT = {"replica_groups": [[0, 1]], "split_dimension": 1, "concat_dimension": 0, "split_count": 2}


@pytest.mark.parametrize(
    ("kind", "settings", "expected"),
    [
        ("all-reduce", _GLOBAL, np.tile(X[:2] + X[2:], (2, 1))),
        ("reduce-scatter", _GLOBAL | {"scatter_dimension": 0}, X[:2] + X[2:]),
        ("all-gather", _GLOBAL | {"all_gather_dimension": 0}, np.tile(X, (2, 1))),
        ("all-to-all", _SPLIT, X.T.reshape(8, 1)),
        ("collective-permute", {"permutation": [[0, 1], [1, 0]]}, np.roll(X, 2, 0)),
    ],
)
def test_asynchronous_calls(kind, settings, expected):
    rows, columns = expected.shape
    part, config = f"{rows // 2}x{columns}", json.dumps(json.dumps(settings | {"channel_id": 1}))
    reducer = "called_computations = [@add], " if "reduce" in kind else ""
    body = f"""%s = stablehlo.custom_call @"{kind}-start"(%a) {{{reducer}mhlo.frontend_attributes = {{async_collective_config = {config}}}}} : (tensor<2x2xf32>) -> tensor<{part}xf32>
      %r = stablehlo.custom_call @"{kind}-done"(%s) : (tensor<{part}xf32>) -> tensor<{part}xf32>"""
    np.testing.assert_array_equal(on_one_device(on_two_devices(body, part, f"{rows}x{columns}"), X), expected)


@pytest.mark.parametrize(
    "call",
    [
        "@acme_nccl_sum(%a)",
        '@acme(%a) {backend_config = "replica_groups={{0,1}}"}',
        '@"all-reduce-start"(%a)',
    ],
)
def test_other_talk_between_devices_is_refused(call):
    text = on_two_devices(f"%r = stablehlo.custom_call {call} : (tensor<2x2xf32>) -> tensor<2x2xf32>")
    with pytest.raises(TranslateError, match=r"talks between devices|cannot read the async"):
        translate(text, "legalize", drop_shardings=True)


@pytest.mark.parametrize(("word", "function"), [("", np.add), ("max", np.maximum), ("min", np.minimum)])
def test_an_unreduced_axis_takes_its_own_reduction(word, function):
    out = f'<@mesh, [{{}}, {{}}], unreduced={word}{{"x"}}>'
    text = on_two_devices("%r = stablehlo.negate %a : tensor<2x2xf32>", "2x2", "2x2", out)
    from jaxlib.mlir._mlir_libs import _sdy

    if word and not hasattr(_sdy.TensorShardingAttr, "reduction_op"):
        pytest.skip("this Shardy knows only sums")
    np.testing.assert_array_equal(on_one_device(text, X), function(-X[:2], -X[2:]))


@pytest.mark.parametrize("backend", ["spec", pytest.param("xla", marks=pytest.mark.slow)])
def test_ragged_all_to_all(backend):
    random, devices, slices = np.random.default_rng(0), 2, 4
    operand, output = random.normal(size=(devices, 9, 3)).astype("f4"), np.full((devices, 12, 3), -1, "f4")
    starts, sizes = random.integers(0, 6, (devices, slices)), random.integers(0, 4, (devices, slices))
    targets = np.array([[0, 3, 9, 6], [9, 6, 0, 3]])
    expected = output.copy()
    for sender, index in np.ndindex(devices, slices):
        start, size, target = (table[sender, index] for table in (starts, sizes, targets))
        expected[index // 2, target : target + size] = operand[sender, start : start + size]
    received = sizes.reshape(2, 2, 2).transpose(1, 0, 2)
    whole, part = (
        [f"tensor<{9 * n}x3xf32>", f"tensor<{12 * n}x3xf32>", *[f"tensor<{4 * n}xi32>"] * 4] for n in (2, 1)
    )

    def listed(letter, types=None):
        return ", ".join(f"%{letter}{n}" + (f": {types[n]}" if types else "") for n in range(6))

    shardings = ", ".join([_BY_ROWS] * 2 + ['<@mesh, [{"x"}]>'] * 4)
    text = f"""module attributes {{mhlo.num_partitions = 2 : i32}} {{
  sdy.mesh @mesh = <["x"=2]>
  func.func @main({listed("x", whole)}) -> {whole[1]} {{
    %0 = sdy.manual_computation({listed("x")}) in_shardings=[{shardings}] out_shardings=[{_BY_ROWS}] manual_axes={{"x"}} ({listed("a", part)}) {{
      %r = stablehlo.custom_call @ragged_all_to_all({listed("a")}) {{api_version = 4 : i32, backend_config = {{channel_id = 1 : i64, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}}}} : ({", ".join(part)}) -> {part[1]}
      sdy.return %r : {part[1]}
    }} : ({", ".join(whole)}) -> {whole[1]}
    return %0 : {whole[1]}
  }}
}}"""
    tables = [table.ravel().astype("i4") for table in (starts, sizes, targets, received)]
    (found,) = run_program(text, [operand.reshape(-1, 3), output.reshape(-1, 3), *tables], backend=backend)
    np.testing.assert_array_equal(found, expected.reshape(-1, 3))
