"""No test here asserts how fast something is, only that a sleep takes at least as long as it says."""

import csv
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

from stablehlo_translate import UsageError, translate
from stablehlo_translate.plugins.benchmark.spreadsheet import as_cell
from stablehlo_translate.schemas import read_report, report_pb2
from support import ROOT, cli, main

QUICK = ("--rounds=3", "--round-time=0")
ROW = "tensor<8xf32>"

SLOWED = """
    import os, time

    def log(*words):
        with open(os.environ["LOG"], "a") as stream:
            print(*words, file=stream)

    def compile(compilation):
        '''Computes nothing. The option `cosine=0.1` makes each cosine take that long.'''
        text, options = str(compilation.module), compilation.options
        assert compilation.is_timed
        if f"stablehlo.{options.get('refuses')} " in text:
            raise ValueError("<b>no kernel</b>")
        seconds = sum(text.count(f"stablehlo.{op} ") * float(options.get(op, 0)) for op in ("cosine", "tanh"))
        is_cosine = "stablehlo.cosine " in text and "stablehlo.tanh " not in text
        time.sleep(0.5 if is_cosine else 0)

        def load(arrays):
            if f"stablehlo.{options.get('crashes')} " in text:
                os.abort()
            if is_cosine:
                log(compilation.variant, arrays[0][0])
                time.sleep(0.3)
            if arrays[0].shape == (16, 16) and "stalls" in options:
                return lambda: time.sleep(0.01)
            # The probes of the peaks must not look free, or they would grow to gigabytes.
            return lambda: time.sleep(seconds + (0.1 if arrays[0].size > 1000 else 0))

        def execute(arrays):
            load(arrays)()
            return []

        return execute if compilation.variant == "host" else DeviceExecutable(execute, load)

    @hookimpl
    def register_backends():
        return [Backend("slowed", "", compile)]
"""


def chain(*names):
    lines = [
        f'%{n + 1} = stablehlo.{name} %{n} : {ROW} loc("block{n // 2}/<i>{name}")'
        for n, name in enumerate(names)
    ]
    return main("\n  ".join([*lines, f"return %{len(lines)} : {ROW}"]), f"%0: {ROW}", ROW)


@pytest.fixture
def benchmark(install, tmp_path):
    """Runs the command on the slowed backend, and gives its outcome with the report."""
    env = {**install(SLOWED), "LOG": str(tmp_path / "log")}

    def benchmark(program, *flags, output="report", backend="slowed"):
        (tmp_path / "model.mlir").write_text(program)
        done = cli(
            "--benchmark",
            "model.mlir",
            f"--backend={backend}",
            *QUICK,
            *flags,
            "-o",
            output,
            env=env,
            cwd=tmp_path,
        )
        assert (tmp_path / output).exists(), done.err
        return done, read_report(tmp_path / output)

    return benchmark


def by_kind(report):
    return {result.op_name.removeprefix("stablehlo."): result for result in report.results}


@pytest.mark.slow
def test_an_op_that_was_slowed_is_ranked_first(benchmark, tmp_path):
    done, report = benchmark(chain("tanh", "cosine", "abs", "cosine"), "--backend-option=cosine=0.05")
    assert done.returncode == 0, done.err
    first = report.results[0]
    assert (first.op_name, first.count, first.flops, first.bytes) == ("stablehlo.cosine", 2, 8, 64)
    assert "cosine in block0 and 1 more: 8xf32 -> 8xf32" in done.out.splitlines()[2]
    # Neither the 0.5 s of compiling nor the 0.3 s of loading is in the run time.
    assert 0.05 <= first.run_seconds < 0.3
    assert first.compile_seconds >= 0.5
    assert (len(first.round_seconds), first.timed_runs >= 3) == (3, True)
    assert first.share == pytest.approx(2 * first.run_seconds / report.benchmark.total_seconds)
    assert sum(result.share for result in report.results) == pytest.approx(1)
    assert (first.flops_per_second, first.bytes_per_second) == (8 / first.run_seconds, 64 / first.run_seconds)
    (whole,) = report.benchmark.models
    assert (whole.run_seconds >= 0.1, whole.flops) == (True, 32)
    assert whole.sum_seconds == pytest.approx(report.benchmark.total_seconds)
    assert [(layer.name, layer.seconds >= 0.05) for layer in report.benchmark.layers] == [
        ("block0", True),
        ("block1", True),
    ]

    page = (tmp_path / "report/report.html").read_text()
    assert "block0/&lt;i&gt;cosine" in page
    assert "PASSED<" not in page
    assert "PASSED" not in done.out
    roofline = ElementTree.fromstring(page[page.index("<svg") : page.index("</svg>") + 6])
    assert len(roofline.findall("circle")) == 3
    with (tmp_path / "report/results.csv").open(encoding="utf-8-sig") as stream:
        row = next(csv.DictReader(stream))
    assert (row["id"], row["status"], float(row["run_seconds"])) == (first.id, "TIMED", first.run_seconds)
    stored = json.loads((tmp_path / "report/report.json").read_text())["results"][0]
    assert all(
        type(stored[key]) is float for key in ("run_seconds", "compile_seconds", "flops", "bytes", "share")
    )


@pytest.mark.slow
def test_against_ranks_by_the_time_to_be_won_and_takes_turns(benchmark, tmp_path):
    """The tanh takes longest, but the other backend is no better at it."""
    flags = ("--backend-option=cosine=0.05", "--backend-option=tanh=0.1", "--against-option=tanh=0.1")
    _, report = benchmark(chain("tanh", "cosine"), *flags, "--against=slowed:b", backend="slowed:a")
    cosine, tanh = report.results
    assert (cosine.op_name, cosine.share < tanh.share) == ("stablehlo.cosine", True)
    assert cosine.seconds_to_win > 0.03
    turns = [line.split() for line in (tmp_path / "log").read_text().splitlines()]
    assert "".join(name for name, _ in turns) == "abbaab"
    assert len({data for _, data in turns}) == 1


@pytest.mark.slow
def test_a_small_probe_that_stalls_does_not_set_the_peak(benchmark):
    _, report = benchmark(chain("abs"), "--backend-option=stalls=yes")
    assert report.benchmark.backends[0].peak_flops > 2 * 16**3 / 0.01


@pytest.mark.slow
def test_what_fails_is_named_and_the_rest_is_timed(benchmark, tmp_path):
    flags = ("--backend-option=refuses=abs", "--backend-option=crashes=floor", "--against=slowed:host")
    done, report = benchmark(chain("abs", "floor", "tanh"), *flags)
    results = by_kind(report)
    assert (done.returncode, results["abs"].status, results["floor"].status) == (
        1,
        report_pb2.COMPILE_ERROR,
        report_pb2.CRASHED,
    )
    assert not results["abs"].HasField("run_seconds")
    assert results["abs"].against.HasField("run_seconds")
    assert results["tanh"].share == 1
    assert done.out.count("without 2 untimed") == 1
    assert "slowed:host: times include passing the arguments" in done.out
    assert "&lt;b&gt;no kernel" in (tmp_path / "report/report.html").read_text()


@pytest.mark.slow
def test_a_baseline_catches_an_op_that_became_slower(benchmark, tmp_path):
    program, only = chain("abs", "tanh"), "--op=tanh"
    benchmark(program, only, output="fast")
    done, report = benchmark(program, only, "--backend-option=tanh=0.1", "--baseline=fast", output="slow")
    assert (done.returncode, [change.kind for change in report.baseline.changes]) == (
        1,
        [report_pb2.Change.SLOWER],
    )
    assert not report.benchmark.models
    assert "times slower" in (tmp_path / "slow/report.html").read_text()
    assert benchmark(program, only, "--baseline=slow", output="fast")[0].returncode == 0
    resumed = cli("--check-ops", "model.mlir", "--resume", only, "-o", "fast", cwd=tmp_path)
    assert "cannot resume: 'fast' is a report of --benchmark" in resumed.err


@pytest.mark.slow
def test_layers_the_model_and_its_own_inputs(benchmark, tmp_path):
    program = chain("abs", "tanh", "abs", "tanh", "cosine", "abs")
    _, report = benchmark(program, "--by=layer", "--backend-option=cosine=0.05")
    assert [(result.occurrences[0].location, result.count) for result in report.results] == [
        ("block2", 1),
        ("block0", 2),
    ]
    (whole,) = benchmark(program, "--by=model")[1].results
    assert (whole.op_name, whole.share, whole.flops) == ("model", 1, 48)

    (tmp_path / "log").unlink()
    np.save(tmp_path / "x.npy", np.full(8, -7, np.float32))
    benchmark(chain("abs", "cosine"), "--inputs=x.npy", "--op=cosine")
    assert set((tmp_path / "log").read_text().split()) == {"7.0"}


@pytest.mark.slow
@pytest.mark.parametrize(("limit", "counts"), [("%ten", (0, 10, 11)), ("%n", (1, 0, 0))])
def test_a_loop_counts_whole_or_by_its_ops(benchmark, limit, counts):
    program = main(
        f"""%zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %ten = stablehlo.constant dense<10> : tensor<i32>
  %w:2 = stablehlo.while(%i = %zero, %y = %x) : tensor<i32>, {ROW}
  cond {{
    %go = stablehlo.compare LT, %i, {limit} : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  }} do {{
    %next = stablehlo.add %i, %one : tensor<i32>
    %z = stablehlo.tanh %y : {ROW}
    stablehlo.return %next, %z : tensor<i32>, {ROW}
  }}
  return %w#1 : {ROW}""",
        f"%x: {ROW}, %n: tensor<i32>",
        ROW,
    )
    results = by_kind(benchmark(program)[1])
    assert tuple(results[name].count for name in ("while", "tanh", "compare")) == counts
    assert results["while"].HasField("flops") == (limit == "%ten")


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["xla", "iree", "reference"])
def test_the_built_in_backends(tmp_path, backend):
    if backend == "iree":
        pytest.importorskip("iree.compiler")
    translate(chain("tanh"), "benchmark", backend=backend, rounds=1, output=tmp_path / "report")
    report = read_report(tmp_path / "report")
    (found,), (result,) = report.benchmark.backends, report.results
    assert bool(found.includes) == (backend == "reference")
    assert min(found.peak_flops, found.peak_bytes, found.call_seconds, result.compile_seconds) > 0
    # Its folder is a bundle set too.
    translate(tmp_path / "report", "benchmark", backend="reference", rounds=1, output=tmp_path / "again")
    assert [again.id for again in read_report(tmp_path / "again").results] == [result.id]


@pytest.mark.slow
def test_a_command_says_what_its_time_includes(tmp_path, negate):
    shutil.copy(ROOT / "tests/released/inputs/echo.sh", tmp_path)
    command = "--backend-command=sh echo.sh {module} {inputs} {outputs}"
    done = cli("--benchmark", negate, command, *QUICK, "-o", "report", cwd=tmp_path)
    assert (done.returncode, "times include starting a process, compiling" in done.out) == (0, True)
    assert not read_report(tmp_path / "report").results[0].HasField("compile_seconds")
    assert "No peaks could be measured" in (tmp_path / "report/report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rounds": 0}, "--rounds lies between"),
        ({"round_time": float("nan")}, "--round-time lies between"),
        ({"jobs": 2}, "slow each other"),
        ({"compile_only": True}, "does not apply"),
        ({"against": "acme"}, "unknown backend 'acme'"),
        ({"against_option": "a=b"}, "needs --against"),
        ({"backend_command": "true {module}"}, "runs nothing"),
    ],
)
def test_flags_that_cannot_work(tmp_path, negate, options, message):
    with pytest.raises(UsageError, match=message):
        translate(negate, "benchmark", output=tmp_path / "report", **options)


def test_names_stay_text_in_a_spreadsheet():
    risky = [
        "=1+1",
        "+a",
        "-a",
        "@SUM(A1)",
        " =a",
        "\t=a",
        "3/4",
        "1e5",
        "007",
        "TRUE",
        "Sept2",
        "'a",
        "\uff1d1",
    ]
    assert list(map(as_cell, risky)) == [f"'{name}" for name in risky]
    plain = ["", "h/3/attn", "/models/a.mlir", "../a.mlir", "decoder", "größe", "_a", "true_branch"]
    assert list(map(as_cell, plain)) == plain
