import numpy as np
import pytest

from stablehlo_translate import TranslateError, load, translate
from stablehlo_translate.ir import entry_function
from stablehlo_translate.tensors import generate_inputs
from support import (
    CORPUS,
    MODELS_WITH_DATA,
    NEGATE,
    arrays,
    assert_close,
    cli,
    f32,
    main,
    model_data,
    needs_corpus,
)

engines = pytest.mark.parametrize("engine", ["reference", "xla"])


def matmul(size):
    type_ = f"tensor<{size}x{size}xf32>"
    return main(
        f"%r = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : ({type_}, {type_}) -> {type_}",
        f"%a: {type_}, %b: {type_}",
        type_,
    )


@engines
@pytest.mark.parametrize(
    ("literal", "type_", "printed"),
    [
        ("1.5", "tensor<f32>", "{1.500000e+00}"),
        ("(1.0, 0x7F800000)", "tensor<complex<f32>>", "{[1.000000e+00, 0x7F800000]}"),
        (
            "[[9007199254740993], [-1]]",
            "tensor<2x1xi64>",
            "{\n  [\n    [9007199254740993],\n    [-1]\n  ]\n}",
        ),
        ("[1.0000000000000002, -0.0]", "tensor<2xf64>", "{\n  [1.0000000000000002, -0.000000e+00]\n}"),
        ("[-8, 7]", "tensor<2xi4>", "{\n  [-8, 7]\n}"),
        ("[0.5, 448.0]", "tensor<2xf8E4M3FN>", "{\n  [5.000000e-01, 4.480000e+02]\n}"),
        ("true", "tensor<101xi1>", "{\n  [" + ", ".join(["true"] * 101) + "]\n}"),
        ("", "tensor<0xf32>", "{\n  []\n}"),
    ],
)
def test_values_keep_their_type_and_print_as_upstreams(engine, literal, type_, printed):
    program = main(f"%r = stablehlo.optimization_barrier %x : {type_}", f"%x: {type_}", type_)
    assert (
        translate(program, "interpret", engine=engine, args=f"[dense<{literal}> : {type_}]").text
        == f"{type_} {printed}\n"
    )


@engines
def test_tuples_and_tokens(engine):
    type_ = "tuple<tensor<i32>, tuple<!stablehlo.token>>"
    body = f"%u = stablehlo.tuple %t : tuple<!stablehlo.token>\n  %r = stablehlo.tuple %x, %u : {type_}"
    result = translate(
        main(body, "%t: !stablehlo.token, %x: tensor<i32>", type_),
        "interpret",
        engine=engine,
        args="[dense<7> : tensor<i32>]",
    )
    assert (
        result.text == f"{type_} (\ntensor<i32> {{7}},\ntuple<!stablehlo.token> (\n!stablehlo.token\n)\n)\n"
    )


@engines
def test_blobs_chlo_and_dynamic_shapes(engine, tmp_path):
    body = "%w = stablehlo.constant dense_resource<w> : tensor<f32>\n  %r = chlo.broadcast_multiply %x, %w : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>"
    blob = '{-# dialect_resources: { builtin: { w: "0x0400000000004040" } } #-}'
    np.save(tmp_path / "x.npy", f32(1, 2, 3))
    translate(
        main(body, "%x: tensor<?xf32>", "tensor<?xf32>") + blob,
        "interpret",
        engine=engine,
        inputs=tmp_path / "x.npy",
        outputs=tmp_path / "out",
    )
    assert dict(np.load(tmp_path / "out"))["result0"].tolist() == [3, 6, 9]


def test_auto_says_when_it_takes_the_evaluator():
    assert translate(matmul(8), "interpret", seed=0).diagnostics == ()
    assert "running on the spec engine" in translate(matmul(96), "interpret", seed=0).diagnostics[0].message


def test_auto_does_not_sum_in_bf16_step_by_step():
    body = "%r = stablehlo.dot_general %x, %x, contracting_dims = [0] x [0] : (tensor<1024xbf16>, tensor<1024xbf16>) -> tensor<bf16>"
    program = main(body, "%x: tensor<1024xbf16>", "tensor<bf16>")
    assert (
        translate(program, "interpret", args="[dense<1.0> : tensor<1024xbf16>]").text
        == "tensor<bf16> {1.024000e+03}\n"
    )


def test_debug_prints_are_skipped_and_other_callbacks_refused():
    call = "stablehlo.custom_call @xla_ffi_python_cpu_callback(%x) {has_side_effect = true} : (tensor<2xf32>) -> "
    result = translate(
        main(f"{call}()\n  %r = stablehlo.abs %x : tensor<2xf32>"),
        "interpret",
        args="[dense<-1.0> : tensor<2xf32>]",
    )
    assert ("[1.000000e+00, 1.000000e+00]" in result.text, result.diagnostics[0].severity) == (
        True,
        "warning",
    )
    with pytest.raises(TranslateError, match="calls back into the Python process"):
        translate(main(f"%r = {call}tensor<2xf32>"), "interpret", seed=0)


@pytest.mark.slow
def test_gspmd_shardings():
    body = """%s = stablehlo.custom_call @Sharding(%x) {mhlo.sharding = "{devices=[2]<=[2]}"} : (tensor<2xf32>) -> tensor<2xf32>
  %r = stablehlo.negate %s : tensor<2xf32>"""
    program = f"module attributes {{mhlo.num_partitions = 2 : i32}} {{ {main(body)} }}"
    assert (
        "[-1.000000e+00, -2.000000e+00]"
        in cli("--interpret", "--args=[dense<[1.0, 2.0]> : tensor<2xf32>]", stdin=program).out
    )


def test_the_entry_function():
    two = NEGATE.replace("@main", "@a") + NEGATE.replace("@main", "@b").replace("negate", "abs")
    assert (
        translate(
            two, "interpret", entry="@b", args="[dense<-1.0> : tensor<2xf32>]", interpreter_print_dense=True
        ).text
        == "dense<1.000000e+00> : tensor<2xf32>\n"
    )
    with pytest.raises(TranslateError, match="must have entry func with name main; found @a, @b"):
        translate(two, "interpret")


def test_probes_and_prints(tmp_path):
    body = '%c = stablehlo.constant dense<[true, false]> : tensor<2xi1>\n  interpreter.print %c : tensor<2xi1>\n  %r = interpreter.probe %c, probe_id = "p" : tensor<2xi1>'
    folder = tmp_path / "new/probes"
    for _ in range(2):
        result = translate(main(body, "", "tensor<2xi1>"), "interpret", probe_output_dir=folder)
    assert result.printed == "%c = tensor<2xi1> {\n  [true, false]\n}\n"
    assert (folder / "index.csv").read_text() == f"p,tensor<2xi1>,{folder}/probe1.npy\n"
    assert np.load(folder / "probe1.npy").tobytes() == b"\1\0"


def test_generated_indices_are_in_range_through_calls_and_weights_are_scaled():
    lookup = """
func.func private @lookup(%table: tensor<5x400xf32>, %i: tensor<200xi32>) -> tensor<200x400xf32> {
  %c = stablehlo.reshape %i : (tensor<200xi32>) -> tensor<200x1xi32>
  %r = "stablehlo.gather"(%table, %c) {dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 400>} : (tensor<5x400xf32>, tensor<200x1xi32>) -> tensor<200x400xf32>
  return %r : tensor<200x400xf32>
}"""
    body = """%e = call @lookup(%table, %ids) : (tensor<5x400xf32>, tensor<200xi32>) -> tensor<200x400xf32>
  %root = stablehlo.rsqrt %variance : tensor<99xf32>
  %r = stablehlo.dot_general %e, %w, contracting_dims = [1] x [0] : (tensor<200x400xf32>, tensor<400x9xf32>) -> tensor<200x9xf32>"""
    module = load(
        main(
            body,
            "%table: tensor<5x400xf32>, %ids: tensor<200xi32>, %w: tensor<400x9xf32>, %variance: tensor<99xf32>",
            "tensor<200x9xf32>",
        )
        + lookup
    ).module
    table, ids, weight, variance = generate_inputs(module, entry_function(module), 1)
    assert set(ids) == {0, 1, 2, 3, 4}
    assert (table.std(), weight.std()) == (pytest.approx(1, rel=0.1), pytest.approx(0.05, rel=0.1))
    assert variance.min() > 0
    assert np.array_equal(ids, generate_inputs(module, entry_function(module), 1)[1])


@pytest.mark.slow
@engines
def test_a_loop_that_never_ends(engine):
    body = """%t = stablehlo.constant dense<true> : tensor<i1>
  %r = stablehlo.while(%v = %x) : tensor<2xf32>
  cond {
    stablehlo.return %t : tensor<i1>
  } do {
    %n = stablehlo.negate %v : tensor<2xf32>
    stablehlo.return %n : tensor<2xf32>
  }"""
    done = cli("--interpret", f"--engine={engine}", "--seed=0", "--timeout=3", stdin=main(body))
    assert (done.returncode, "timed out after 3 s" in done.err) == (1, True)


@pytest.mark.slow
def test_a_division_by_zero_in_a_reducer_is_located_too():
    body = """%z = stablehlo.constant dense<0> : tensor<i32>
  %x = stablehlo.constant dense<0> : tensor<2xi32>
  %r = stablehlo.reduce(%x init: %z) across dimensions = [0] : (tensor<2xi32>, tensor<i32>) -> tensor<i32>
  reducer(%a: tensor<i32>, %b: tensor<i32>) {
    %q = stablehlo.divide %a, %b : tensor<i32>
    stablehlo.return %q : tensor<i32>
  }"""
    done = cli("--interpret", stdin=main(body, "", "tensor<i32>"))
    assert done.err.startswith("<stdin>:6:10: warning: division by zero cannot be detected here")
    # Older engines die of it, and newer ones give -1.
    assert (done.returncode == 1) == ("<stdin>:6:10: error: the engine crashed (SIGFPE)" in done.err)


@needs_corpus
@pytest.mark.parametrize(
    ("name", "engine"),
    [
        *((name, "xla") for name in MODELS_WITH_DATA),
        *(
            (name, "reference")
            for name in ("control_flow", "tiny_autoencoder", "sharded_sdy", "torch_mlir_autoencoder")
        ),
    ],
)
def test_models_give_their_frameworks_results(name, engine, tmp_path):
    translate(
        CORPUS / f"models/{name}.mlir",
        "interpret",
        engine=engine,
        inputs=CORPUS / f"models/{name}.inputs.npz",
        outputs=tmp_path / "out.npz",
    )
    assert_close(arrays(tmp_path / "out.npz"), model_data(name)[1])


@needs_corpus
@pytest.mark.parametrize("name", ["resnet50", "gpt2_small", "train_step_gpt2_adam"])
def test_deep_networks_stay_finite_on_generated_inputs(name, tmp_path):
    translate(CORPUS / f"models/{name}.mlir", "interpret", seed=0, outputs=tmp_path / "out.npz")
    results = arrays(tmp_path / "out.npz")
    assert all(np.isfinite(each).all() for each in results)
    assert max(each.std() for each in results) > 1e-3
