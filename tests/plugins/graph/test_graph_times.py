import json

import pytest

from stablehlo_translate import UsageError, translate

PROGRAM = """
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = stablehlo.tanh %x : tensor<8xf32> loc("tanh")
  %1 = call @inner(%0) : (tensor<8xf32>) -> tensor<8xf32> loc("first")
  %2 = call @inner(%1) : (tensor<8xf32>) -> tensor<8xf32> loc("second")
  %3 = stablehlo.floor %2 : tensor<8xf32> loc("floor")
  return %3 : tensor<8xf32>
}
func.func private @inner(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = stablehlo.abs %x : tensor<8xf32> loc("abs")
  return %0 : tensor<8xf32>
}
"""
CREAM, RED, GREY = "#fffbe6", "#f26d64", "#dadce0"


@pytest.fixture
def report(tmp_path):
    def result(name, function, op_id, calls, **fields):
        place = {"model": "<string>", "function": function, "op_id": op_id, "location": name, "count": 1}
        places = [place | {"calls": path} for path in calls]
        return {
            "id": name,
            "op_name": f"stablehlo.{name}",
            "status": "PASSED",
            "occurrences": places,
        } | fields

    results = [
        result("tanh", "main", "%0", [[]], run_seconds=0.998, flops=0),
        result("abs", "inner", "%0", [["first"], ["second"]], run_seconds=0.001, flops=8),
        result("floor", "main", "%3", [[]], status="CRASHED", message="it died"),
    ]
    fields = {"format_version": 1, "benchmark": {"by": "op"}, "results": results}
    (tmp_path / "report.json").write_text(json.dumps(fields))
    return tmp_path


def fills(graph):
    return [node["style"]["backgroundColor"] for node in graph.nodes if "benchmark bundle" in node["attrs"]]


def test_a_benchmark_colours_by_time_or_by_flops(draw, report):
    main, inner = draw(PROGRAM, graph_overlay=report)
    assert fills(main) == [RED, CREAM, CREAM, GREY]
    assert main.one("stablehlo.tanh")["attrs"]["benchmark time"] == "998 ms, 99.80% of the sum"
    assert inner.one("stablehlo.abs")["attrs"]["benchmark time"] == "2 ms, 0.20% of the sum"
    assert main.one("stablehlo.floor")["attrs"]["benchmark status"] == "CRASHED"
    assert fills(draw(PROGRAM, graph_overlay=report, graph_color="flops")[0]) == [CREAM, RED, RED, GREY]


def test_the_legend_explains_the_shares_and_nothing_says_passed(report):
    assert (
        "up to 0.1% of the time" in translate(PROGRAM, "graph", graph_overlay=report, graph_format="dot").text
    )
    by_status = translate(
        PROGRAM, "graph", graph_overlay=report, graph_format="dot", graph_color="status"
    ).text
    assert ("timed" in by_status, "PASSED" in by_status) == (True, False)


def test_a_colouring_that_the_report_lacks_is_refused(report):
    with pytest.raises(UsageError, match="one of time, flops, status"):
        translate(PROGRAM, "graph", graph_overlay=report, graph_color="error")


@pytest.mark.slow
@pytest.mark.parametrize("by", ["op", "layer"])
def test_the_overlay_of_a_real_benchmark(draw, tmp_path, by):
    (model := tmp_path / "model.mlir").write_text(PROGRAM)
    translate(model, "benchmark", backend="reference", by=by, rounds=1, output=tmp_path / "report")
    main, inner = draw(model, graph_overlay=tmp_path / "report")
    key = "benchmark flops" if by == "op" else "benchmark layer's flops"
    shares = [node["attrs"][key] for node in (main.one("stablehlo.tanh"), inner.one("stablehlo.abs"))]
    assert shares == (
        ["8 flop, 25.00% of the sum", "16 flop, 50.00% of the sum"]
        if by == "op"
        else ["32 flop, 100.00% of the sum"] * 2
    )
