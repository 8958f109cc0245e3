"""XLA's own lit tests, and real models."""

import re
import shlex
import subprocess
import sys

import numpy as np
import pytest

from stablehlo_translate import TranslateError, load, translate
from support import (
    CORPUS,
    MODELS_WITH_DATA,
    assert_close,
    cli,
    corpus,
    f32,
    model_data,
    needs_corpus,
    run_on_xla,
)

STATIC_MODELS = [name for name in MODELS_WITH_DATA if name not in ("shape_poly", "sharded_sdy")]


@pytest.mark.parametrize("path", corpus("xla/*.[mh]l*"))
def test_run_lines(path, tmp_path):
    lines = re.findall(r"// RUN: (.*)", path.read_text())
    assert lines
    for line in lines:
        command, check = (shlex.split(half) for half in line.split(" | "))
        files = {"%s": path, "%s.bc": tmp_path / "input.bc"}
        if "%s.bc" in command:
            translate(path, "serialize", target="1.0.0", strip_debuginfo=True, output=files["%s.bc"])
        should_fail = command[0] == "not"
        done = cli(*(files.get(each, each) for each in command[1 + should_fail :] if each != "2>&1"))
        assert done.returncode == should_fail, done.err
        checked = subprocess.run(
            [sys.executable, "-m", "filecheck", *(files.get(each, each) for each in check[1:])],
            input=done.out + done.err * ("2>&1" in command),
            capture_output=True,
            text=True,
        )
        assert checked.returncode == 0, f"{line}\n{checked.stdout}{checked.stderr}"


@needs_corpus
@pytest.mark.parametrize("flag", ["print_large_constants", "emit_proto", "emit_binary_proto"])
@pytest.mark.parametrize("name", STATIC_MODELS)
def test_round_trip(name, flag):
    inputs, expected = model_data(name)
    exported = translate(CORPUS / f"models/{name}.mlir", "mlir-to-hlo", **{flag: True})
    assert_close(run_on_xla(load(exported.data, "hlo-to-mlir", "legalize"), *inputs), expected)


@needs_corpus
@pytest.mark.parametrize(
    ("name", "options"), [("shape_poly", {"shapes": "3x7"}), ("sharded_sdy", {"drop_shardings": True})]
)
def test_round_trip_when_made_static_and_for_one_device(name, options):
    inputs, expected = model_data(name)
    exported = translate(CORPUS / f"models/{name}.mlir", "mlir-to-hlo", emit_binary_proto=True, **options)
    assert_close(run_on_xla(load(exported.data, "legalize"), *inputs), expected)


@pytest.mark.parametrize("path", corpus("models/xla_dump/*.pb"))
def test_dumped_protos_give_the_models_results(path, tmp_path):
    inputs, expected = model_data("tiny_cnn")
    assert_close(run_on_xla(load(path, "hlo-to-mlir", "legalize"), *inputs), expected)
    translate(path, "split", output=tmp_path / "ops")
    assert len(list(tmp_path.glob("ops/convolution-*"))) == 2


@pytest.mark.parametrize("path", corpus("models/xla_dump/*.pb"))
def test_dumps_export_again_with_their_layouts(path):
    inputs, expected = model_data("tiny_cnn")
    exported = translate(path, "mlir-to-hlo", with_layouts=True, emit_binary_proto=True)
    assert_close(run_on_xla(load(exported.data, "legalize"), *inputs), expected)


@pytest.mark.parametrize("path", corpus("**/xla_dump/*before*.txt"))
def test_dumped_text_points_at_its_proto(path):
    with pytest.raises(TranslateError, match=re.escape(path.stem + ".hlo.pb")):
        translate(path, "hlo-to-mlir")


@pytest.mark.parametrize("path", corpus("cases/xla_dump/*.pb"))
def test_small_dumps(path):
    form = (
        "HloSnapshot" if "snapshot" in path.name else "HloModuleProto" if "bare" in path.name else "HloProto"
    )
    assert load(path).form == form
    assert_close(run_on_xla(load(path, "legalize"), np.ones(12, np.float32)), [np.arange(1, 13)])


@needs_corpus
def test_the_bitcast_that_is_a_transpose():
    program = load(CORPUS / "cases/optimized_bitcast_fusion.hlo", "legalize")
    assert_close(run_on_xla(program, f32([1, 2, 3], [4, 5, 6])), [f32([-1, -4], [-2, -5], [-3, -6])])
