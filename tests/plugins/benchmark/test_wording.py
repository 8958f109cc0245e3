"""What a benchmark says of two backends, on reports with made-up times."""

from pathlib import Path

import pytest

from stablehlo_translate.plugins.benchmark.names import Names
from stablehlo_translate.plugins.benchmark.summary import summary
from stablehlo_translate.plugins.benchmark.wording import gain_of
from stablehlo_translate.schemas import report_pb2


def timed(own, other, spreads=(0, 0), **fields):
    against = {"run_seconds": other, "spread_seconds": spreads[1]}
    return {"run_seconds": own, "spread_seconds": spreads[0], "against": against, "count": 1} | fields


def report_of(*results, **benchmark):
    backends = [{"name": "acme"}, {"name": "xla"}]
    return report_pb2.Report(results=results, benchmark={"by": "op", "backends": backends} | benchmark)


def test_the_ratio_of_each_op_and_of_the_whole():
    whole = timed(3.0, 2.0, op_name="model", occurrences=[{"model": "models/net.mlir"}])
    text = summary(report_of(timed(0.5, 0.125, op_name="stablehlo.add"), models=[whole]), Path("r"))
    assert "4.00x" in text.splitlines()[2]
    assert "net.mlir takes 1.50x as long on acme as on xla" in text


@pytest.mark.parametrize(("spreads", "name"), [((0.9, 0), "acme"), ((0, 0.9), "xla")])
def test_the_noise_of_either_backend_gets_a_warning(spreads, name):
    lines = summary(report_of(timed(1.0, 1.0, spreads, op_name="stablehlo.add")), Path("r")).splitlines()
    (warning,) = (line for line in lines if "may be busy" in line)
    assert f"on {name} varies" in warning


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (timed(2.0, 1.0, seconds_to_win=1.0), "1 s"),
        (timed(1.0, 2.0, seconds_to_win=0), "faster already"),
        (timed(1.1, 1.0, (0.5, 0.5), seconds_to_win=0), "within noise"),
        (timed(2.0, 1.0, seconds_to_win=0, count=0), "not in the sum"),
        ({"run_seconds": 1.0, "against": {"status": "COMPILE_ERROR"}}, "not timed there"),
    ],
)
def test_no_gain_is_left_blank(fields, words):
    assert gain_of(report_pb2.Result(**fields)) == words


def test_rows_and_layers_have_names_that_differ():
    def dot(id_, location, layer):
        return {
            "id": id_,
            "op_name": "stablehlo.dot_general",
            "occurrences": [{"location": location, "layer": layer}],
        }

    report = report_of(
        dot("dot-1111", "net/h/0/q/dot_general", "net/h/0"),
        dot("dot-2222", "net/h/0/k/dot_general", "net/h/0"),
        dot("dot-3333", "net/h/0/k/dot_general", "net/h/0"),
        {
            "id": "add-4444",
            "op_name": "stablehlo.add",
            "occurrences": [{"location": "net/add", "layer": "net"}],
        },
        layers=[{"name": "net/h/0"}, {"name": "net"}],
    )
    names = Names(report)
    assert len({names.of_result(result) for result in report.results}) == 4
    assert names.of_layer("net") == "net (add)"
