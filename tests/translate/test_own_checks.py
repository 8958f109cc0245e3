"""What a stranger needs for a check of their own: no input, a report with its kind, and several devices."""

import json
from xml.etree import ElementTree

import pytest

from stablehlo_translate import Registry, UsageError, load, translate
from stablehlo_translate.execution import find_backend
from support import NEGATE, cli, f32

PLUGIN = """
    import os
    from stablehlo_translate.schemas.report import report_files

    def lint(call):
        from stablehlo_translate.reports import publish_results
        from stablehlo_translate.schemas import report_pb2

        status = lambda name: "MISMATCH" if name in os.environ["BAD"] else "PASSED"
        publish_results(call, [report_pb2.Result(id=name, status=status(name), message="<no>") for name in "ab"])

    @hookimpl
    def register_translations():
        return [
            ToFolder("lint", "", lint, options=[BaselineOptions], own_files=report_files, needs_input=False),
            FromPrograms("count", "", lambda call: str(len(call.sources)), needs_input=False),
        ]
"""


@pytest.mark.slow
def test_a_report_of_a_new_kind_works_with_baseline_and_diff(install, tmp_path):
    env = install(PLUGIN)

    def run(bad, *words):
        return cli(*words, env={**env, "BAD": bad}, cwd=tmp_path)

    assert run("a", "--lint", "-o", "old").returncode == 1
    assert json.loads((tmp_path / "old/report.json").read_text())["kind"] == "lint"
    assert ElementTree.parse(tmp_path / "old/junit.xml").find("testsuite").get("failures") == "1"
    assert run("a", "--lint", "--baseline=old", "-o", "new").returncode == 0
    worse = run("ab", "--lint", "--baseline=old", "-o", "new")
    assert (worse.returncode, "b: PASSED became MISMATCH" in worse.out) == (1, True)
    assert run("", "--diff", "old", "new").returncode == 1
    (tmp_path / "model.mlir").write_text(NEGATE)
    assert "is a report of --lint" in run("", "--check-ops", "model.mlir", "--baseline=old", "-o", "ops").err


def test_no_input_is_not_standard_input(install, negate):
    env = install(PLUGIN)
    assert [cli("--count", *inputs, stdin=NEGATE, env=env).out for inputs in ([], [negate])] == ["0", "1"]
    with pytest.raises(UsageError, match="at least one input"):
        translate([], "serialize")


@pytest.mark.parametrize("kind", ["replicas", "partitions"])
def test_each_device_takes_and_gives_its_own_values(kind):
    channel = (
        ", channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>" if kind == "partitions" else ""
    )
    program = load(f"""module attributes {{mhlo.num_{kind} = 2 : i32}} {{
      func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {{
        %other = "stablehlo.collective_permute"(%x) {{source_target_pairs = dense<[[0, 1], [1, 0]]> : tensor<2x2xi64>{channel}}}
          : (tensor<2xf32>) -> tensor<2xf32>
        %r = stablehlo.subtract %x, %other : tensor<2xf32>
        return %r : tensor<2xf32>
      }}
    }}""")
    executable = find_backend(Registry(), "xla").compile(program.module)
    results = executable.on_each_device([[f32(1, 2)], [f32(10, 30)]])
    assert [own.tolist() for (own,) in results] == [[-9, -28], [9, 28]]
    assert executable([f32(1, 2)])[0].tolist() == [0, 0]
