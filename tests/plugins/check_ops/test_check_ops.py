import html
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from support import COMMAND, ROOT, cli, main, wait_until


def results(folder):
    return {
        each["op_name"].partition(".")[2]: each
        for each in json.loads((folder / "report.json").read_text())["results"]
    }


def statuses(folder):
    return {name: each["status"] for name, each in results(folder).items()}


def calls(tmp_path):
    return (tmp_path / "calls").read_text().split() if (tmp_path / "calls").exists() else []


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 2])
def test_planted_faults_get_just_those_ops_blamed(faulty, chain, tmp_path, jobs):
    model, report = (
        chain(["negate", "sine", "floor", "cosine", "ceil", "abs", "sign", "tanh", "exponential"]),
        tmp_path / "r",
    )
    done = cli(
        "--check-ops",
        model,
        "--backend=faulty",
        "--timeout=4",
        f"--jobs={jobs}",
        "-o",
        report,
        env=faulty("sine floor ceil abs sign"),
    )
    assert done.returncode == 1
    found = results(report)
    assert {
        name: (each["status"], each["phase"]) for name, each in found.items() if each["status"] != "PASSED"
    } == {
        "sine": ("MISMATCH", "compare"),
        "floor": ("COMPILE_ERROR", "compile"),
        "ceil": ("CRASHED", "compile"),
        "abs": ("TIMEOUT", "run"),
        "sign": ("RUN_ERROR", "run"),
    }
    assert (found["sine"]["max_abs_error"], found["sine"]["pcc"]) == (pytest.approx(1), pytest.approx(1))
    assert (found["ceil"]["stderr"], "noise" in done.out) == ("last words", False)
    assert {path.name for path in report.iterdir() if path.is_dir()} == {
        each["id"] for each in found.values() if each["status"] != "PASSED"
    }
    assert ElementTree.parse(report / "junit.xml").find("testsuite").get("failures") == "5"
    assert len(set(calls(tmp_path))) <= 2 + jobs, "a worker must live until an op kills it"
    assert (tmp_path / "calls.released").exists()


@pytest.mark.slow
def test_the_reproduce_command_and_known_failures(faulty, chain, tmp_path):
    words = ["--check-ops", chain(["sine", "floor", "negate"]), "--backend=faulty", "-o", "my report"]
    cli(*words, env=faulty("sine floor"), cwd=tmp_path)
    command = html.unescape(
        re.search(r"<pre>translate (.*sine-.*)</pre>", (tmp_path / "my report/report.html").read_text())[1]
    )
    for folder in (tmp_path / "my report", shutil.copytree(tmp_path / "my report", tmp_path / "rerun")):
        assert cli(*shlex.split(command), env=faulty("sine"), cwd=folder).returncode == 1
        assert statuses(folder / "rerun") == {"sine": "MISMATCH"}

    shutil.copy(tmp_path / "my report/failures.txt", tmp_path / "known")
    done = cli(*words, "--known-failures=known", env=faulty("sine"), cwd=tmp_path)
    assert (done.returncode, "now fixed, so no longer known failures: floor-" in done.out) == (0, True)
    (tmp_path / "known").write_bytes(b"\xef\xbb\xbffloor # no kernel\r\n")
    assert cli(*words, "--known-failures=known", env=faulty("sine floor"), cwd=tmp_path).returncode == 1
    assert [each["known_failure"] for each in results(tmp_path / "my report").values()] == [
        False,
        True,
        False,
    ]


@pytest.mark.slow
def test_an_interrupted_run_resumes_and_a_rerun_keeps_the_rest(faulty, chain, tmp_path):
    words = [
        "--check-ops",
        chain(["negate", "floor", "abs", "tanh"]),
        "--backend=faulty",
        "-o",
        tmp_path / "r",
    ]
    process = subprocess.Popen([*COMMAND, *words], env=faulty("floor abs"))
    wait_until(lambda: len(calls(tmp_path)) == 3)
    process.send_signal(signal.SIGTERM)
    process.wait(60)
    assert "cannot resume" in cli(*words, "--resume", "--atol=1", env=faulty()).err
    cli(*words, "--resume", env=faulty())
    assert len(calls(tmp_path)) == 5
    assert statuses(tmp_path / "r") == {
        "negate": "PASSED",
        "floor": "COMPILE_ERROR",
        "abs": "PASSED",
        "tanh": "PASSED",
    }
    assert cli(*words, "--resume", "--op=tanh", "--timeout=99", env=faulty()).returncode == 1
    assert cli(*words, "--resume", "--op=floor", env=faulty()).returncode == 0
    assert (len(calls(tmp_path)), list(statuses(tmp_path / "r").values())) == (7, ["PASSED"] * 4)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--with-data"], ["--target=1.0.0"]])
def test_a_bundle_folder(faulty, chain, tmp_path, flags):
    cli("--split", chain(["sine", "negate"]), *flags, "-o", tmp_path / "set")
    cli("--check-ops", tmp_path / "set", "--backend=faulty", "-o", tmp_path / "r", env=faulty("sine"))
    assert statuses(tmp_path / "r") == {"sine": "MISMATCH", "negate": "PASSED"}


@pytest.mark.slow
def test_a_noisy_crash_is_blamed_on_its_phase(faulty, chain, tmp_path):
    cli("--check-ops", chain(["cbrt"]), "--backend=faulty", "-o", tmp_path / "r", env=faulty("cbrt"))
    found = results(tmp_path / "r")["cbrt"]
    assert (found["status"], found["phase"]) == ("CRASHED", "run")


@pytest.mark.slow
@pytest.mark.parametrize("saved_as", ["sorted", "cut short"])
def test_stored_data_is_used_however_the_manifest_was_saved(chain, tmp_path, saved_as):
    folder = tmp_path / "set"
    cli("--split", "--with-data", chain(["negate"] * 99), "-o", folder)
    np.savez(next(folder.glob("*/outputs.npz")), result0=np.zeros(8, np.float32))
    text = json.dumps(json.loads((folder / "manifest.json").read_text()), sort_keys=True, indent=2)
    (folder / "manifest.json").write_text(text if saved_as == "sorted" else text[:100])
    done = cli("--check-ops", folder, "--backend=reference", "-o", tmp_path / "r")
    assert done.returncode == 1
    assert ("1 MISMATCH" if saved_as == "sorted" else "this is not a manifest of ours") in done.out + done.err


@pytest.mark.slow
def test_a_command_is_an_engine_too(negate, tmp_path):
    (tmp_path / "run.py").write_text(SCRIPT)
    engine = (
        f"--engine=command:{shlex.join([sys.executable, str(tmp_path / 'run.py')])} {{module}} {{inputs}}"
    )
    words = ["--interpret", negate, "--args=[dense<[1.0, 2.0]> : tensor<2xf32>]"]
    assert "[-1.000000e+00, -2.000000e+00]" in cli(*words, engine + " {outputs}").out
    assert "gives no results" in cli(*words, engine).err


@pytest.mark.slow
def test_compile_only_runs_nothing(faulty, chain, tmp_path):
    cli(
        "--check-ops",
        chain(["abs", "floor"]),
        "--backend=faulty",
        "--compile-only",
        "-o",
        tmp_path / "r",
        env=faulty("abs floor"),
    )
    assert statuses(tmp_path / "r") == {"abs": "PASSED", "floor": "COMPILE_ERROR"}


@pytest.mark.slow
def test_ops_that_cannot_run_alone_are_skipped(tmp_path):
    body = """%t = stablehlo.after_all : !stablehlo.token
  %o = "stablehlo.outfeed"(%x, %t) : (tensor<2xf32>, !stablehlo.token) -> !stablehlo.token
  %c = "stablehlo.collective_permute"(%x) {source_target_pairs = dense<[[0, 1]]> : tensor<1x2xi64>} : (tensor<2xf32>) -> tensor<2xf32>
  %r = stablehlo.abs %c : tensor<2xf32>"""
    assert cli("--check-ops", "-o", tmp_path, stdin=main(body)).returncode == 0
    assert statuses(tmp_path) == {
        "after_all": "PASSED",
        "outfeed": "SKIPPED",
        "collective_permute": "PASSED",
        "abs": "PASSED",
    }
    assert results(tmp_path)["abs"]["generated_inputs"]


SCRIPT = """
import os, sys, numpy as np
text, x = open(sys.argv[1]).read(), np.load(sys.argv[2])["arg0"]
if "ceil" in text: os.abort()
if "floor" in text: sys.exit("no floor")
if len(sys.argv) > 3 and "sign" not in text: np.savez(sys.argv[3].removeprefix("--out="), result0=-x)
"""


@pytest.mark.slow
def test_a_backend_command(chain, tmp_path):
    folder = tmp_path / "a $(dir); {inputs"
    folder.mkdir()
    (folder / "run.py").write_text(SCRIPT)
    command = (
        f"--backend-command={shlex.join([sys.executable, str(folder / 'run.py')])} {{module}} {{inputs}}"
    )
    words = ["--check-ops", chain(["negate", "sine", "ceil", "floor", "sign"]), "-o", folder / "r"]
    cli(*words, command + " --out={outputs}")
    assert list(statuses(folder / "r").values()) == [
        "PASSED",
        "MISMATCH",
        "CRASHED",
        "RUN_ERROR",
        "RUN_ERROR",
    ]
    assert results(folder / "r")["floor"]["stderr"] == "no floor"
    cli(*words, command)
    assert list(statuses(folder / "r").values()) == ["PASSED", "PASSED", "CRASHED", "RUN_ERROR", "PASSED"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--backend=nope", "unknown backend 'nope'"),
        ("--backend=xla:nope", "cannot see the platform 'nope'"),
        ("--backend-command=nope {module}", "cannot find the program"),
        ("--id=nope", "no bundle has the id"),
        ("--backend-command=true {module} {output}", "did you mean {outputs}"),
    ],
)
def test_what_cannot_work_is_said_once(negate, tmp_path, flag, message):
    done = cli("--check-ops", negate, flag, "-o", tmp_path / "r")
    assert (done.returncode > 0, done.err.count(message), (tmp_path / "r").exists()) == (True, 1, False)


@pytest.mark.slow
def test_the_page_in_chromium(browser, faulty, chain, tmp_path):
    models = chain(["sine", "floor"], "a.mlir"), chain(["floor"], "b.mlir"), ROOT / "docs/examples/mlp.mlir"
    cli("--check-ops", *models, "--backend=faulty", "-o", tmp_path / "r", env=faulty("sine floor"))
    with browser.new_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "r/report.html").as_uri())
        assert "<script>document.title = 'run'</script>" in page.inner_text(".group >> nth=0")
        assert "blocking 2 model(s)" in page.inner_text(".group >> nth=0")
        assert page.locator("script, b, i").count() == 0
        assert page.inner_text("#support tr:has-text('stablehlo.dot_general') td") == "2 / 2"
        page.click("#support tr:has-text('stablehlo.sine') a")
        assert "stablehlo.sine %arg0" in page.inner_text(".group >> nth=1")
        assert page.locator(".group >> nth=1").locator("svg rect").count() == 8
        page.set_viewport_size({"width": 420, "height": 500})
        assert page.locator("#failures").bounding_box()["y"] < page.locator("#support").bounding_box()["y"]
        assert page.evaluate("document.documentElement.scrollWidth") <= 420
        page.click("#support tr:has-text('stablehlo.floor') a")
        assert 0 <= page.locator("summary:has-text('floor-')").bounding_box()["y"] < 250
    assert [os.path.basename(url) for url in requests] == ["report.html"]


@pytest.mark.slow
def test_resuming_redoes_an_op_whose_expected_results_changed(negate, tmp_path):
    cli("--split", "--with-data", negate, "-o", tmp_path / "set")
    words = ["--check-ops", tmp_path / "set", "--backend=reference", "--resume", "-o", tmp_path / "r"]
    cli(*words)
    assert "1 of 1 op(s) are done" in cli(*words).err
    np.savez(next(tmp_path.glob("set/*/outputs.npz")), result0=np.zeros(2, np.float32))
    assert "1 MISMATCH" in cli(*words).out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "message"),
    [("--op=sine", "none matches"), ("--id=x", "no bundle has"), ("--backend=xla:nope", "cannot see")],
)
def test_a_mistake_is_found_before_any_data_is_made(tmp_path, flag, message):
    huge = "tensor<1000000x1000000xf32>"
    done = cli(
        "--check-ops",
        flag,
        "-o",
        tmp_path,
        stdin=main(f"%r = stablehlo.abs %x : {huge}", f"%x: {huge}", huge),
    )
    assert message in done.err


@pytest.mark.slow
def test_the_memory_limit_covers_the_run_that_makes_the_data(tmp_path):
    large = "tensor<32768x32768xf32>"
    program = main(f"%r = stablehlo.abs %x : {large}", f"%x: {large}", large)
    done = cli("--check-ops", "--memory-limit=2", "-o", tmp_path, stdin=program)
    assert (done.returncode, "ran out of memory while running --check-ops" in done.err) == (1, True)


def test_a_model_with_a_call_passes_on_xla(tmp_path):
    """Not marked slow, so that the run on the lowest versions of our dependencies has a whole check."""
    done = cli("--check-ops", ROOT / "docs/examples/mlp.mlir", "-o", tmp_path)
    assert (done.returncode, "8 distinct op(s): 8 PASSED" in done.out) == (0, True)


CLUMSY = """
    def compile(compilation):
        from stablehlo_translate.execution import adapting

        def execute(arrays):
            with adapting("packing the arguments"):
                raise KeyError("float32")
        return execute

    @hookimpl
    def register_backends():
        return [Backend("clumsy", "", compile)]
"""


@pytest.mark.slow
@pytest.mark.parametrize("check", ["--check-ops", "--check-model"])
def test_an_adapter_is_not_the_backend_and_skipping_all_is_no_success(install, chain, tmp_path, check):
    done = cli(check, chain(["abs"]), "--backend=clumsy", "-o", tmp_path / "r", env=install(CLUMSY))
    assert statuses(tmp_path / "r") == {"abs": "SKIPPED"}
    assert done.returncode == 1
    assert "was skipped, so this run shows nothing: the adapter failed, not the backend: packing" in done.err
