import json
import os
import shutil

import ml_dtypes
import numpy as np
import pytest
from safetensors import deserialize
from safetensors.numpy import load_file, save_file

from stablehlo_translate import TranslateError, UsageError, load, translate
from stablehlo_translate.ir import CONSTANTS, raw_bytes, walk
from support import CORPUS, NEGATE, arrays, cli, download, f32, main, needs_corpus

T = "tensor<2xf32>"
GAIN, BIAS, X = f32(2, 3), f32(10, 20), f32(1, 2)
BODY = f"%m = stablehlo.multiply %x, %gain : {T}\n  %r = stablehlo.add %m, %bias : {T}"


def model(gain="params['fc'][0]['gain']", bias="params['fc'][0]['bias']"):
    return main(BODY, f'%gain: {T} loc("{gain}"), %bias: {T} loc("{bias}"), %x: {T} loc("x")')


ELIDED = main(
    f"%gain = stablehlo.constant dense_resource<fc.0.gain> : {T}\n"
    f'  %bias = stablehlo.constant dense_resource<__elided__> : {T} loc("fc.0.bias")\n  {BODY}'
)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_file({"fc.0.gain": GAIN, "fc.0.bias": BIAS}, "w.safetensors")
    np.save("x.npy", X)


def run(program, *stages, weights="w.safetensors", **options):
    result = translate(
        program, *stages, "interpret", weights=weights, **{"inputs": "x.npy", **options}, outputs="out.npz"
    )
    return arrays("out.npz")[0].tolist(), [diagnostic.message for diagnostic in result.diagnostics]


@pytest.mark.parametrize("stages", [[], ["legalize"], ["bind-weights"], ["bind-weights", "serialize"]])
@pytest.mark.parametrize(
    "program",
    [
        model(),
        model("states['fc.0.gain']", "states['fc.0.bias']"),
        model("fc/0/gain", "self.fc.0.bias"),
        ELIDED,
    ],
)
def test_names_bind_as_people_write_them(program, stages):
    assert run(program, *stages) == ([12, 26], [])


def test_each_form_of_checkpoint():
    os.mkdir("shards")
    save_file({"fc.0.gain": GAIN.astype(ml_dtypes.bfloat16)}, "shards/1.safetensors")
    save_file({"fc.0.bias": BIAS, "none": f32()}, "shards/2.safetensors")
    np.savez("w.npz", **{"fc/0/gain": GAIN, "params['fc'][0]['bias']": BIAS})
    np.savez("flat.npz", arg1=BIAS, arg0=GAIN)
    for weights in ("shards", "shards/2.safetensors,shards/1.safetensors", "w.npz", "flat.npz"):
        assert run(model(), weights=weights)[0] == [12, 26]
    shutil.copy("w.safetensors", "shards/consolidated.safetensors")
    index = {"weight_map": {"fc.0.gain": "1.safetensors", "fc.0.bias": "2.safetensors"}}
    with open("shards/model.safetensors.index.json", "w", encoding="utf-8-sig") as stream:
        json.dump(index, stream)
    for weights in ("shards", "shards/model.safetensors.index.json"):
        assert run(model(), weights=weights) == ([12, 26], [])
    os.remove("shards/2.safetensors")
    with pytest.raises(TranslateError, match=r"2.safetensors: error: cannot read these tensors"):
        run(model(), weights="shards")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"GGUF\0\0\0\0", "not an .npy, .npz or .safetensors file"),
        (None, "cannot read these tensors"),
    ],
)
def test_a_file_that_is_no_checkpoint(tmp_path, content, message):
    path = tmp_path / "w.safetensors"
    path.write_bytes(path.read_bytes()[:-3] if content is None else content)
    with pytest.raises(TranslateError, match=message):
        run(model())


def test_extra_tensors_get_one_note_in_a_chain():
    np.savez("more.npz", **{"lm_head.weight": X, "bias": X})
    assert run(model(), "legalize", "bind-weights", weights="w.safetensors,more.npz") == (
        [12, 26],
        ["2 tensor(s) of --weights are not used: lm_head.weight, bias"],
    )


def test_a_bound_weight_does_not_fill_a_lookalike_later_in_the_chain():
    program = model().replace('loc("x")', """loc("state['mu']['fc'][0]['gain']")""")
    assert run(program) == run(program, "bind-weights") == ([12, 26], [])


@pytest.mark.parametrize(
    ("program", "tensors", "message"),
    [
        (
            model("a['w']", "b['w']"),
            {"w": X},
            r"'w' in 'bad.npz' is ambiguous: it fits argument 0 \('a\['w'\]'\), argument 1",
        ),
        (
            model(),
            {"fc.0.gain": f32(1), "fc.1.gain": X, "fc.0.bias": X},
            r"(?s)must be tensor<2xf32>.*shape \(1,\).*right shape are 'fc.1.gain'",
        ),
        (model(), {"fc.0.gain": X, "fc.0.biases": X}, r"(?s)not given:.*x"),
        (
            model(),
            {"module.fc.0.gain": X},
            r"(?s)no tensor of --weights names.*'module.fc.0.gain'.*--weight-names",
        ),
        (
            model(bias="params['fc'][0]['norm']['bias']"),
            {"fc.0.gain": X, "norm.bias": X, "x": X},
            "not given",
        ),
        (ELIDED, {"fc.0.gain": X, "fc.0.biases": X}, r"(?s)'fc.0.bias' .* lacks its data.*are 'fc.0.biases'"),
    ],
)
def test_what_cannot_be_bound_shows_both_sides(program, tensors, message):
    np.savez("bad.npz", **tensors)
    with pytest.raises(TranslateError, match=message):
        run(program, weights="bad.npz", inputs=())


def test_weight_names(tmp_path):
    rules = "# Tied.\r\nfc.*.gain -> layer_*.kernel\r\n\r\nfc.0.gain -> head  # the same\r\ngone -> x\r\n"
    (tmp_path / "names").write_bytes(b"\xef\xbb\xbf" + rules.encode())
    values, notes = run(model("p['layer_0']['kernel']", "p['head']"), weight_names="names")
    assert (values, notes[0]) == ([4, 9], "this matches no tensor of --weights")
    (tmp_path / "names").write_text("\na = b")
    with pytest.raises(TranslateError, match="names:2:1: error: expected 'NAME IN THE CHECKPOINT -> "):
        run(model(), weight_names="names")


def test_serializing_fills_missing_constants():
    assert run(translate(ELIDED, "serialize", weights="w.safetensors").data, weights=())[0] == [12, 26]


@pytest.mark.parametrize("stage", ["serialize", "legalize"])
def test_names_can_outlive_locations(stage):
    options = {"strip_debuginfo": True} if stage == "serialize" else {}
    with pytest.raises(TranslateError, match="the program has no names"):
        run(translate(model(), stage, **options).data)
    kept = translate(model(), stage, keep_argument_names=True, **options).data
    assert run(kept)[0] == [12, 26]
    entry = json.loads(translate(kept, "inspect", json=True).text)["entry"]
    assert entry["argument_names"] == ["params['fc'][0]['gain']", "params['fc'][0]['bias']", "x"]


def test_weights_serve_a_polymorphic_program():
    program = main(
        f'%r = "stablehlo.dot"(%x, %w) : (tensor<?x2xf32>, {T}) -> tensor<?xf32>',
        f'%x: tensor<?x2xf32> loc("x"), %w: {T} loc("fc.0.gain")',
        "tensor<?xf32>",
    )
    np.save("x.npy", X[None])
    assert run(program)[0] == run(program, shapes="1x2")[0] == [8]


def constants(program):
    module = load(program).module
    return sorted(
        (str(op.result.type), bytes(raw_bytes(op.attributes["value"])))
        for op in walk(module.operation)
        if op.name in CONSTANTS
    )


BITS = {
    "i1": 1,
    "i4": 4,
    "ui2": 2,
    "f4E2M1FN": 4,
    "f8E4M3FN": 8,
    "f8E3M4": 8,
    "bf16": 16,
    "f32": 32,
    "ui64": 64,
    "complex<f32>": 64,
}


@pytest.mark.parametrize("stages", [[], ["serialize"]])
@pytest.mark.parametrize("element", [*BITS, "!quant.uniform<u8:f32, 0.5:3>"])
def test_extracting_and_binding_keep_every_bit(element, stages):
    bits, type_ = BITS.get(element, 8), f"tensor<4x8x{element}>"
    data = np.random.default_rng(0).integers(0, 2 ** min(bits, 8), 32 * max(bits // 8, 1), np.uint8)
    literal = (
        str(data.astype(bool).reshape(4, 8).tolist()).lower() if bits == 1 else f'"0x{data.tobytes().hex()}"'
    )
    stored = "tensor<4x8xi8>" if "quant" in element else type_
    program = (
        f'func.func private @get() -> {type_} {{\n  %c = "stablehlo.constant"() {{value = dense<{literal}> : {stored}}} : () -> {type_}\n  return %c : {type_}\n}}\n'
        + main(f"%r = call @get() : () -> {type_}", "", type_)
    )
    options = {"strip_debuginfo": True} if stages else {}
    small = translate(program, "extract-weights=out.safetensors", *stages, **options).data
    with open("out.safetensors", "rb") as stream:
        assert [(name, bytes(tensor["data"])) for name, tensor in deserialize(stream.read())] == [
            ("weight", data.tobytes())
        ]
    assert constants(small) == []
    assert constants(translate(small, "bind-weights", weights="out.safetensors").data) == constants(program)


BLOBS = (
    main(
        f"%gain = stablehlo.constant dense_resource<x> : {T}\n  %bias = stablehlo.constant dense_resource<fc.bias> : {T}\n  {BODY}",
        f'%x: {T} loc("x")',
    )
    + f'{{-# dialect_resources: {{ builtin: {{ x: "0x04000000{GAIN.tobytes().hex()}", fc.bias: "0x04000000{BIAS.tobytes().hex()}" }} }} #-}}'
)


def test_blobs_keep_their_names_and_are_never_lost(tmp_path):
    (tmp_path / "m.mlir").write_text(BLOBS)
    translate("m.mlir", "extract-weights=w.safetensors", output="m.mlir")
    with pytest.raises(TranslateError, match="holds weights that the program takes"):
        translate("m.mlir", "extract-weights=w.safetensors", output="m.mlir")
    with pytest.raises(UsageError, match="would destroy the input"):
        translate("m.mlir", "extract-weights=m.mlir")
    assert {name: array.tolist() for name, array in load_file("w.safetensors").items()} == {
        "x_1": [2, 3],
        "fc.bias": [10, 20],
    }
    assert run("m.mlir") == ([12, 26], [])


@pytest.mark.slow
def test_a_bundle_holds_the_checkpoints_values(tmp_path):
    translate(model(), "split", with_data=True, weights="w.safetensors", inputs="x.npy", output="set")
    assert arrays(next(tmp_path.glob("set/add-*/outputs.npz")))[0].tolist() == [12, 26]


@pytest.mark.slow
@pytest.mark.parametrize(
    "words", [["--interpret", "--engine=xla", "--outputs=out.npz"], ["--check-ops", "-o", "report"]]
)
def test_weights_larger_than_the_memory_limit(words):
    """64 weights of 32 MiB, all converted before the first is used."""
    count, narrow, wide = 64, "tensor<4096x4096xf16>", "tensor<4096x4096xf32>"
    row = "tensor<1x4096xf32>"
    lines = [f"%c{n} = stablehlo.convert %w{n} : ({narrow}) -> {wide}" for n in range(count)]
    lines += (f"%x{n + 1} = stablehlo.dot %x{n}, %c{n} : ({row}, {wide}) -> {row}" for n in range(count))
    arguments = ", ".join([f"%x0: {row}", *(f'%w{n}: {narrow} loc("w{n}")' for n in range(count))])
    save_file({"w": np.roll(np.eye(4096, dtype=np.float16), 1, axis=1)}, "w.safetensors")
    with open("names", "w") as stream:
        stream.writelines(f"w -> w{n}\n" for n in range(count))
    np.save("x.npy", x := np.arange(4096, dtype=np.float32)[None])
    program = main("\n  ".join([*lines, f"%r = stablehlo.negate %x{count} : {row}"]), arguments, row)
    flags = ["--weights=w.safetensors", "--weight-names=names", "--inputs=x.npy", "--memory-limit=1.75"]
    done = cli(*words, *flags, stdin=program)
    assert done.returncode == 0, done.err
    if "--check-ops" in words:
        assert "3 distinct op(s): 3 PASSED" in done.out
    else:
        assert np.array_equal(arrays("out.npz")[0], -np.roll(x, count))


@needs_corpus
@pytest.mark.parametrize(
    ("name", "repository", "tolerance"),
    [
        ("distilgpt2", "distilbert/distilgpt2", 5e-4),
        ("smollm2_torchax", "HuggingFaceTB/SmolLM2-135M-Instruct", 0.5),
    ],
)
def test_a_downloaded_checkpoint_gives_pytorchs_logits(name, repository, tolerance):
    stem = CORPUS / "pretrained" / name
    done = cli(
        "--interpret",
        f"{stem}.jaxexport",
        f"--weights={download(repository)}",
        f"--inputs={stem}.inputs.npz",
        "--outputs=out.npz",
    )
    assert done.returncode == 0, done.err
    (found,), (expected,) = arrays("out.npz"), arrays(f"{stem}.outputs.npz")
    assert (np.abs(found - expected).max() < tolerance, found.argmax()) == (True, expected.argmax())


def test_a_shard_is_an_input_too():
    os.mkdir("shards")
    shutil.copy("w.safetensors", "shards")
    with pytest.raises(UsageError, match="would destroy the input"):
        translate(model(), "bind-weights", weights="shards", output="shards/w.safetensors")


@pytest.mark.parametrize("values", [np.arange(20_000, dtype=np.float32), np.zeros(20_000, np.float32)])
def test_a_large_missing_constant_is_filled_from_its_place_in_the_file(values):
    type_ = "tensor<20000xf32>"
    save_file({"a": X, "w": values}, "w.safetensors")
    missing, whole = (
        main(
            f"%w = stablehlo.constant {value} : {type_}\n  %r = stablehlo.add %x, %w : {type_}",
            f"%x: {type_}",
            type_,
        )
        for value in ("dense_resource<w>", f'dense<"0x{values.tobytes().hex()}">')
    )
    filled = translate(missing, "serialize", weights="w.safetensors", strip_debuginfo=True)
    assert filled.data == translate(whole, "serialize", strip_debuginfo=True).data


def test_serializing_says_that_arguments_stay():
    assert "stay arguments" in translate(model(), "serialize", weights="w.safetensors").diagnostics[0].message


@pytest.mark.parametrize("name", ["index.json", "INDEX.JSON"])
@pytest.mark.parametrize("content", ["[]", "3", '{"weight_map": {"w": 1}}'])
def test_json_that_is_no_index_is_called_so(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(TranslateError, match="not a checkpoint's index"):
        translate(NEGATE, "interpret", weights=tmp_path / name)


@pytest.mark.slow
@pytest.mark.parametrize("type_", ["f64", "bf16"])
def test_a_signalling_nan_converts_quietly(tmp_path, type_):
    np.save(tmp_path / "x.npy", np.uint32([0x7F800001, 0]).view("f4"))
    text = main(f"%c = stablehlo.constant dense<[0x7F800001, 1.0]> : {T}\n  %r = stablehlo.add %x, %c : {T}")
    done = cli(f"--convert-types=f32:{type_}", "--interpret", "--inputs=x.npy", stdin=text, cwd=tmp_path)
    assert (done.returncode, "Warning" in done.err) == (0, False)
