"""Upstream's own tests. docs/interpret.md lists the exceptions."""

import os
import re

import pytest

from run_lines import run_lines
from stablehlo_translate import Registry, translate
from support import CORPUS, cli, corpus, needs_corpus

REGISTRY = Registry()


def is_too_new(path):
    from jaxlib.mlir._mlir_libs import _stablehlo

    is_old = _stablehlo.get_current_version().startswith("1.17.")
    return is_old and path.stem in ("collective_reduce", "collective_broadcast")


@pytest.mark.parametrize("path", corpus("stablehlo/interpret/*.mlir") + corpus("stablehlo/quantized/*.mlir"))
def test_the_interpreters_suite(path, tmp_path):
    text = path.read_text()
    if is_too_new(path):
        pytest.skip("it is newer than this engine")
    chunks = text.split("// -----")
    # With too few cores, processes that wait for each other time out.
    fitting = [
        chunk
        for chunk in chunks
        if processes(chunk) <= len(os.sched_getaffinity(0)) or "channel_handle" not in chunk
    ]
    if not fitting:
        pytest.skip("it needs more cores")
    if re.search("// RUN: .*(stablehlo-opt|xargs)", text) or fitting != chunks:
        text = f"// RUN: translate --interpret --split-input-file --probe-output-dir=%t %s\n{'// -----'.join(fitting).replace('// RUN', '//')}"
    (tmp_path / path.name).write_text(text)
    # That line expects a typo of upstream's.
    assert run_lines(tmp_path / path.name, tmp_path, lambda line: "NOT-ARRAY" not in line) > 0


def processes(chunk):
    programs = re.search(r"programs\s*=\s*(\[\s*\[.*?\]\s*\])", chunk, re.DOTALL)
    return programs[1].count("@") if programs else 0


@pytest.mark.parametrize("path", corpus("stablehlo/interpret/*.mlir") + corpus("stablehlo/quantized/*.mlir"))
def test_the_interpreters_suite_on_the_evaluator(path, tmp_path):
    if is_too_new(path) or path.stem == "api_input_arguments":
        pytest.skip("it is newer than this engine, or is about the command's flags")
    translate(
        path,
        "interpret",
        engine="spec",
        split_input_file="// -----",
        probe_output_dir=tmp_path,
        registry=REGISTRY,
    )


@needs_corpus
@pytest.mark.parametrize("engine", ["auto", "spec"])
def test_the_programs_exported_from_jax(tmp_path, engine):
    enabled = [
        path
        for path in (CORPUS / "stablehlo/testdata").iterdir()
        if re.search("// RUN: .*--interpret", path.read_text())
    ]
    done = cli("--interpret", f"--engine={engine}", *enabled, "-o", tmp_path)
    assert done.returncode == 0, done.err
    assert len(os.listdir(tmp_path)) == len(enabled) > 500
