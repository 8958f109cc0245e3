"""PJRT plugins, LiteRT, and backends in other environments. Each test uses the real package, or is skipped.

`TRANSLATE_RELEASES` names a folder of environments, as `.ci/run` makes it.
"""

import hashlib
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from stablehlo_translate import (
    Backend,
    BackendSettings,
    Registry,
    TranslateError,
    UsageError,
    check_model,
    check_ops,
    hookimpl,
    load,
    run_program,
    translate,
)
from stablehlo_translate.execution import ProcessFailedError, find_backend
from stablehlo_translate.schemas import read_report, report_pb2
from support import CORPUS, NEGATE, ROOT, assert_close, f32, main, model_data, needs_corpus

pytestmark = pytest.mark.slow

MLP = ROOT / "docs/examples/mlp.mlir"
QUICK = {"rounds": 1, "round_time": 0, "by": "model"}


@pytest.fixture
def plugin():
    if (package := find_spec("xla_plugins")) is None:
        pytest.skip("needs xla-cpu-pjrt")
    return next(Path(package.submodule_search_locations[0]).rglob("xla_cpu_pjrt.so"))


def test_a_pjrt_plugin_is_checked_and_recorded(plugin):
    two = f"module attributes {{mhlo.num_replicas = 2 : i32}} {{ {NEGATE} }}"
    checked = check_model(two, backend=f"pjrt:{plugin}", backend_option={"client.cpu_device_count": 2})
    assert (checked.passed, checked.report.devices) == (True, 2)
    versions = checked.report.versions
    assert (versions["backend library"], versions["backend platform"]) == (str(plugin), "cpu")
    assert versions["backend sha256"] == hashlib.sha256(plugin.read_bytes()).hexdigest()
    # It is older than our StableHLO, and so reads only an artifact of its own version.
    assert versions["backend StableHLO"].startswith("1.13.")


def test_a_pjrt_plugin_gets_its_compile_options(plugin):
    (result,) = check_ops(NEGATE, backend=f"pjrt:{plugin}", backend_option={"xla_nonsense": 1}).report.results
    assert (result.status, "xla_nonsense" in result.message) == (report_pb2.COMPILE_ERROR, True)


@pytest.mark.parametrize(
    ("library", "message"),
    [("", "name the plugin's"), ("absent.so", "cannot open the library"), (__file__, "is no PJRT plugin")],
)
def test_a_file_that_is_no_plugin(library, message):
    with pytest.raises(TranslateError, match=message):
        run_program(NEGATE, [f32(1, 2)], backend=f"pjrt:{library}")


def test_litert_tells_its_failures_apart():
    if find_spec("litert_converter") is None:
        with pytest.raises(TranslateError, match="needs the 'litert' extra"):
            run_program(NEGATE, [f32(1, 2)], backend="litert")
        return
    assert check_model(MLP, backend="litert").passed
    sort = """%r = "stablehlo.sort"(%x) ({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1> }) : (tensor<2xf32>) -> tensor<2xf32>"""
    pair = "tensor<2xcomplex<f32>>"
    programs = [main(f"%r = stablehlo.complex %x, %x : {pair}", results=pair), main(sort), NEGATE]
    results = check_ops(programs, backend="litert").report.results
    assert [result.status for result in results] == [
        report_pb2.COMPILE_ERROR,
        report_pb2.RUN_ERROR,
        report_pb2.PASSED,
    ]
    assert results[0].message.startswith("LiteRT cannot convert it")


def test_iree_on_vulkan():
    pytest.importorskip("iree.runtime")
    # Not in this process, where the device's threads would spin through all later tests.
    opening = "import iree.runtime; iree.runtime.get_device('vulkan'); print('opened')"
    if b"opened" not in subprocess.run([sys.executable, "-c", opening], capture_output=True).stdout:
        pytest.skip("needs a Vulkan driver, such as Mesa's")
    assert run_program(NEGATE, [f32(1, 2)], backend="iree:vulkan", isolated=True)[0].tolist() == [-1, -2]


@needs_corpus
@pytest.mark.parametrize(
    ("release", "backend", "package", "wrong"),
    [
        ("0.4.28", "xla", "jaxlib", ["xla_onednn_dot_add"]),
        ("3.9.0", "iree", "iree-base-compiler", ["iree_gather_clamp", "iree_reverse_cumsum"]),
        ("3.10.0", "iree", "iree-base-compiler", ["iree_reverse_cumsum", "iree_slice_reverse"]),
    ],
)
def test_old_releases(release, backend, package, wrong):
    python = Path(os.environ.get("TRANSLATE_RELEASES", "absent"), release, "bin/python")
    if not python.exists():
        pytest.skip(f"needs an environment with {package} {release}")
    options = {"backend": backend, "backend_python": python}
    inputs, expected = model_data("tiny_cnn")
    assert_close(run_program(CORPUS / "models/tiny_cnn.mlir", inputs, **options), expected)
    for name in wrong:
        given = CORPUS / f"miscompiles/{name}.inputs.npz"
        program = CORPUS / f"miscompiles/{name}.mlir"
        report = check_ops(program, inputs=given if given.exists() else None, by="model", **options).report
        assert [result.status for result in report.results] == [report_pb2.MISMATCH]
        assert (report.versions[f"backend {package}"], "iree-base-compiler" in report.versions) == (
            release,
            False,
        )


def test_one_process_serves_many_ops_and_another_follows_a_crash(tmp_path):
    log, python = tmp_path / "log", tmp_path / "python"
    python.write_text(f'#!/bin/sh\necho $$ >> "{log}"\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    assert check_ops(MLP, backend_python=python, jobs=1).passed
    assert len(log.read_text().split()) == 1

    backend = find_backend(Registry(), "xla", BackendSettings(backend_python=str(python)))
    executable = backend.compile(load(NEGATE).module)
    os.kill(int(log.read_text().split()[-1]), 9)
    with pytest.raises(ProcessFailedError, match="SIGKILL"):
        executable([f32(1, 2)])
    assert executable([f32(1, 2)])[0].tolist() == [-1, -2]


@pytest.mark.parametrize(
    ("backend", "python", "message"),
    [("spec", sys.executable, "xla, iree, litert can"), ("xla", "absent/python", "cannot find the Python")],
)
def test_a_python_that_cannot_serve(backend, python, message):
    with pytest.raises(UsageError, match=message):
        check_ops(NEGATE, backend=backend, backend_python=python)


def test_a_benchmark_against_another_python_and_of_a_module_that_donates(tmp_path):
    alias = '{alias = {kind = "must_alias", parameter_index = array<i64>, parameter_number = 0 : i64}, output_index = array<i64>}'
    donating = f"module attributes {{mhlo.input_output_alias = [{alias}]}} {{ {NEGATE} }}"
    run = find_backend(Registry(), "xla").compile(load(donating).module).load([f32(1, 2)])
    assert [np.asarray(run()[0][0]).tolist() for _ in range(2)] == [[-1, -2]] * 2
    translate(NEGATE, "benchmark", against="xla", against_python=sys.executable, output=tmp_path, **QUICK)
    report = read_report(tmp_path)
    assert report.results[0].against.run_seconds > 0
    assert report.versions["against jaxlib"] == report.versions["jaxlib"]


def test_a_device_that_one_process_holds_serves_both_sides(tmp_path):
    owner = tmp_path / "owner"

    def compile_(compilation):
        if not owner.exists():
            owner.write_text(str(os.getpid()))
        if owner.read_text() != str(os.getpid()):
            raise TranslateError("the device is in use")
        (tmp_path / f"level-{compilation.options['level']}").touch()
        return find_backend(Registry(), "spec").compile(compilation.module)

    class Plugin:
        @hookimpl
        def register_backends(self):
            return [Backend("acme", "", compile_)]

    options = {"backend": "acme", "against": "acme", "backend_option": "level=1", "against_option": "level=2"}
    translate(NEGATE, "benchmark", output=tmp_path / "r", registry=Registry([Plugin()]), **options, **QUICK)
    assert read_report(tmp_path / "r").results[0].against.status == report_pb2.PASSED
    assert sorted(path.name for path in tmp_path.glob("level-*")) == ["level-1", "level-2"]


def test_a_command_gets_an_artifact_of_the_version_that_it_asks_for(tmp_path):
    assert check_ops(NEGATE, backend_command=f"cp {{module:1.2.0}} {tmp_path}/copy").passed
    assert b"StableHLO_v1.2.0" in (tmp_path / "copy").read_bytes()
    too_new = main("%r = stablehlo.negate %x : tensor<2xf8E3M4>", "%x: tensor<2xf8E3M4>", "tensor<2xf8E3M4>")
    (result,) = check_ops(too_new, backend_command="true {module:1.2.0}").report.results
    assert "needs StableHLO 1.7.0" in result.message


def test_the_compilers_memory_figures_and_its_optimized_program(tmp_path):
    for _ in range(2):
        checked = check_ops(NEGATE, compile_only=True, keep_optimized=True, output=tmp_path)
    (result,) = checked.report.results
    assert (result.compiler_memory["arguments"], result.compiler_memory["results"]) == (8, 8)
    assert "is_scheduled=true" in (tmp_path / result.optimized_file).read_text()
    assert "arguments 8 bytes" in checked.summary
