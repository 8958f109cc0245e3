"""XLA's own cost analysis is the judge of flops. Bytes and peaks are worked out by hand."""

import json
import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from stablehlo_translate import TranslateError, UsageError, load, translate
from stablehlo_translate.ir import CONTRACTIONS, Cutter, walk, working_on
from stablehlo_translate.lowering import inline_calls
from support import CORPUS, _jax, main, needs_corpus

ROW = "tensor<100xf32>"


def cost(program, **options):
    return json.loads(translate(program, "inspect", cost=True, json=True, **options).text)["cost"]


def xla_flops(text):
    from jaxlib import _jax as native

    computation = native.mlir.mlir_module_to_xla_computation(text, use_tuple_args=False, return_tuple=False)
    facts = native.hlo_module_cost_analysis(_jax().devices("cpu")[0].client, computation.get_hlo_module())
    return facts.get("flops", 0) + facts.get("transcendentals", 0)


def traced(function, *shapes):
    jax = _jax()
    return jax.jit(function).lower(*(jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes)).as_text()


def looping(stop="%stop", step=1):
    """Negates a row, and hands a table on unchanged."""
    types = f"tensor<i32>, tensor<i32>, {ROW}, tensor<1000xf32>"
    return main(
        f"""%zero = stablehlo.constant dense<0> : tensor<i32>
  %step = stablehlo.constant dense<{step}> : tensor<i32>
  %stop = stablehlo.constant dense<1000> : tensor<i32>
  %w:4 = stablehlo.while(%i = %zero, %limit = {stop}, %y = %x, %t = %table) : {types}
  cond {{
    %go = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  }} do {{
    %next = stablehlo.add %i, %step : tensor<i32>
    %z = stablehlo.negate %y : {ROW}
    stablehlo.return %next, %limit, %z, %t : {types}
  }} loc("solver")
  return %w#2 : {ROW}""",
        f"%x: {ROW}, %n: tensor<i32>, %table: tensor<1000xf32>",
        ROW,
    )


def flops_by_op(facts):
    return {kind["name"].removeprefix("stablehlo."): kind["flops"] for kind in facts["by_op"]}


def test_bytes_and_the_peak():
    facts = cost(
        main(
            f"""%one = stablehlo.constant dense<1.0> : {ROW}
  %a = stablehlo.add %x, %one : {ROW}
  %b = stablehlo.multiply %a, %a : {ROW}
  %c = stablehlo.add %a, %b : {ROW}
  %r = stablehlo.slice %c [0:2] : ({ROW}) -> tensor<2xf32>""",
            f"%x: {ROW}",
        ),
        by="op",
    )
    assert (facts["flops"], facts["gaps"]) == (300, [])
    assert [layer["bytes"] for layer in facts["by_layer"]] == [804, 800, 1200, 16]
    assert [layer["peak_bytes"] - 404 for layer in facts["by_layer"]] == [400, 800, 1200, 408]
    assert (facts["bytes"], facts["peak_bytes"], facts["resident_bytes"]) == (2820, 1604, 404)


def test_weights_need_no_data_and_narrow_ones_are_packed():
    facts = cost(
        main(
            """%w = stablehlo.constant dense_resource<__elided__> : tensor<1000000x1000000xi4>
  %r = stablehlo.convert %w : (tensor<1000000x1000000xi4>) -> tensor<1000000x1000000xbf16>""",
            "",
            "tensor<1000000x1000000xbf16>",
        )
    )
    assert (facts["resident_bytes"], facts["peak_bytes"]) == (10**12 // 2, 5 * 10**12 // 2)


@pytest.mark.parametrize(("step", "trips"), [(1, 1000), (3, 334), (10, 100)])
def test_a_loop_counts_its_trips(step, trips):
    facts = cost(looping(step=step))
    assert (flops_by_op(facts)["negate"], facts["gaps"]) == (100 * trips, [])
    # The row before and after, and a few scalars, but no second table.
    assert 800 <= facts["peak_bytes"] - facts["resident_bytes"] < 820


def test_a_loop_of_unknown_length_says_so():
    facts = cost(looping(stop="%n"))
    assert flops_by_op(facts)["negate"] == 100
    assert facts["gaps"] == [
        {"reason": "a loop with an unknown number of trips is counted once", "location": "solver"}
    ]
    text = translate(looping(stop="%n"), "inspect", cost=True).text
    assert "102 flop; see the gaps below" in text
    assert "at solver" in text


def test_what_is_unknown_is_named():
    facts = cost(main("%r = stablehlo.custom_call @acme(%x) : (tensor<2xf32>) -> tensor<2xf32>"))
    assert (facts["flops"], facts["bytes"], facts["gaps"][0]["reason"]) == (
        0,
        16,
        "the flops of @acme are unknown",
    )
    recursive = main("%r = call @main(%x) : (tensor<2xf32>) -> tensor<2xf32>")
    assert "recursive" in cost(recursive)["gaps"][0]["reason"]


def test_a_foreign_op_with_an_empty_region():
    program = main('%r = "acme.op"(%x) ({}) : (tensor<2xf32>) -> tensor<2xf32>')
    (gap,) = cost(program, allow_unregistered_dialect=True)["gaps"]
    assert gap["reason"] == "the flops of acme.op are unknown"


def test_dynamic_shapes_need_shapes():
    program = main("%r = stablehlo.abs %x : tensor<?xf32>", "%x: tensor<?xf32>", "tensor<?xf32>")
    with pytest.raises(TranslateError, match="give --shapes"):
        cost(program)
    assert cost(program, shapes="7")["flops"] == 7
    with pytest.raises(UsageError, match="--cost"):
        translate(program, "inspect", depth=1)


def test_a_program_without_ops():
    program = main("return %x : tensor<2xf32>")
    assert (cost(program)["flops"], cost(program)["peak_bytes"]) == (0, 8)
    assert "0 flop" in translate(program, "inspect", cost=True).text


@pytest.mark.slow
def test_branches_nested_scans_and_composites():
    jax = _jax()
    square = jax.lax.composite(lambda x: x @ x, "acme.square")

    def model(x):
        inner = lambda y, _: (jax.lax.scan(lambda z, _: (square(z), None), y, length=3)[0], None)  # noqa: E731
        x = jax.lax.scan(inner, x, length=500)[0]
        return jax.lax.cond(x[0, 0] > 0, lambda y: y @ y @ y, lambda y: y @ y, x)

    facts = cost(traced(model, (4, 4)))
    assert flops_by_op(facts)["dot_general"] == (1500 + 2) * 2 * 4**3
    assert ["several branches" in gap["reason"] for gap in facts["gaps"]] == [True]


@pytest.mark.slow
def test_other_ops_agree_with_xla():
    jax = _jax()
    lax, ids = jax.lax, np.array([0, 2, 3])
    functions = {
        "elementwise": lambda x: lax.select(x > 0, lax.tanh(x), x * x).astype(np.int32),
        "reduce": lambda x: x.sum(1),
        "pool": lambda x: lax.reduce_window(x, -np.inf, lax.max, (2, 3), (2, 2), "VALID"),
        "batched dot": lambda x: jax.numpy.einsum("bij,bkj->bik", x.reshape(2, 4, 16), x.reshape(2, 4, 16)),
        "scatter": lambda x: lax.scatter_add(
            x, ids[:, None], x[:3], lax.ScatterDimensionNumbers((1,), (0,), (0,))
        ),
        "fft": lambda x: lax.fft(x, lax.FftType.RFFT, (16,)),
        "sort": lambda x: lax.sort(x[:, :5]),
        "pool's gradient": jax.grad(
            lambda x: lax.reduce_window(x, -np.inf, lax.max, (2, 2), (2, 2), "VALID").sum()
        ),
    }
    texts = {name: traced(function, (8, 16)) for name, function in functions.items()}
    square, wide, tall = "tensor<2x6x6xf32>", "tensor<2x6x4xf32>", "tensor<2x4x6xf32>"
    for side, type_ in (("true", wide), ("false", tall)):
        texts[f"solve, left_side = {side}"] = main(
            f"""%r = "stablehlo.triangular_solve"(%a, %b) {{left_side = {side}, lower = true, unit_diagonal = false,
            transpose_a = #stablehlo<transpose NO_TRANSPOSE>}} : ({square}, {type_}) -> {type_}""",
            f"%a: {square}, %b: {type_}",
            type_,
        )
    texts["cholesky"] = main(f"%r = stablehlo.cholesky %a : {square}", f"%a: {square}", square)
    assert {name: cost(text)["flops"] for name, text in texts.items()} == {
        name: xla_flops(text) for name, text in texts.items()
    }


@pytest.mark.slow
@settings(max_examples=150)
@given(
    sizes=st.tuples(st.integers(1, 9), st.integers(1, 4)),
    steps=st.tuples(*[st.integers(1, 3)] * 3),
    padding=st.tuples(st.integers(-1, 4), st.integers(-1, 4)),
    groups=st.sampled_from([(1, 1), (2, 1), (1, 2)]),
)
def test_a_convolution_agrees_with_xla(sizes, steps, padding, groups):
    (size, taps), (stride, holes, gaps) = sizes, steps
    assume((size - 1) * holes + 1 + sum(padding) >= (taps - 1) * gaps + 1)

    def convolve(image, kernel):
        return _jax().lax.conv_general_dilated(
            image, kernel, [stride], [padding], [holes], [gaps], None, *groups
        )

    text = traced(convolve, (2, 4, size), (6, 4 // groups[0], taps))
    assert cost(text)["flops"] == xla_flops(text)


@needs_corpus
@pytest.mark.parametrize(
    "name",
    ["resnet50", "bert_base", "gpt2_small", "llama70b_flax_bf16", "llama7b_torchax_bf16", "train_step_gpt2_adam", "tiny_cnn", "torch_mlir_resnet_tiny"],
)  # fmt: skip
def test_the_dots_and_convolutions_of_real_models_agree_with_xla(name):
    path = CORPUS / f"models/{name}.mlir"
    module, texts = load(path).module, []
    with working_on(module):
        inline_calls(module)
        cutter = Cutter(module)
        for op in (op for op in walk(module.operation) if op.name in CONTRACTIONS):
            texts.append(str(cutter.ops([op], list(dict.fromkeys(op.operands)), list(op.results))))
    known = {text: xla_flops(text) for text in set(texts)}
    facts = cost(path)
    ours = sum(kind["flops"] for kind in facts["by_op"] if kind["name"] in CONTRACTIONS)
    # XLA counts in f32.
    assert math.isclose(ours, sum(map(known.get, texts)), rel_tol=1e-7)
    assert ours > 0
    assert sum(layer["flops"] for layer in facts["by_layer"]) == facts["flops"]
    assert facts["gaps"] == []
