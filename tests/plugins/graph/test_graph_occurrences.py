"""Marks and costs that are carried up to calls and closed layers."""

import json
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from faults import backend_that
from stablehlo_translate import check_model, check_ops, translate
from stablehlo_translate.core.units import duration, quantity
from stablehlo_translate.schemas import read_report

pytestmark = pytest.mark.slow

SIZES = (8, 8, 8, 8, 32)


@jax.jit
def silu(x):
    return x * jnp.tanh(x)


def net(weights, x):
    for number, weight in enumerate(weights[:-1]):
        with jax.named_scope(f"h/{number}/proj"):
            x = x @ weight
        with jax.named_scope(f"h/{number}/act"):
            x = silu(x)
    with jax.named_scope("head"):
        return x @ weights[-1]


@pytest.fixture(params=["net.mlir", "net.jaxexport"])
def model(request, tmp_path):
    """The layers share `@silu`. Only the second gives it values over 100."""
    weights = [
        np.eye(8, size, dtype=np.float32) * scale
        for size, scale in zip(SIZES[1:], (1, 1e3, 1e-3, 1), strict=True)
    ]
    x = np.linspace(1, 2, 16, dtype=np.float32).reshape(2, 8)
    path = tmp_path / request.param
    if path.suffix == ".mlir":
        path.write_text(jax.jit(net).lower(weights, x).as_text(debug_info=True))
    else:
        path.write_bytes(jax.export.export(jax.jit(net))(weights, x).serialize())
    return path, [*weights, x]


def bordered(graph):
    patterns = [config["namespaceRegex"] for config in graph.json.get("groupNodeConfigs", [])]
    groups = ("/".join(path) for path in graph.children)
    return {group for group in groups if any(re.match(pattern, group) for pattern in patterns)}


def figures(graph, name):
    (found,) = (own for group, own in graph.json["groupNodeAttributes"].items() if group.endswith(name))
    return found


@pytest.mark.parametrize("check", [check_ops, check_model])
def test_a_fault_in_one_use_of_a_function_marks_only_that_layer(draw, model, check, tmp_path):
    def spoil(text, given, result):
        is_large = max(own.max() for own in given) > 100 and not any(0 < own.max() < 0.01 for own in given)
        return result * 2 if "stablehlo.tanh" in text and is_large else result

    options = {"occurrences": "all"} if check is check_ops else {}
    assert not check(*model, backend=backend_that(spoil), output=tmp_path / "report", **options)
    main = draw(model[0], graph_overlay=tmp_path / "report")[0]
    assert {re.sub(r"^.*?\bh\b", "h", group) for group in bordered(main)} >= {"h", "h/1", "h/1/act"}
    assert not [group for group in bordered(main) if re.search("h/[02]|proj|head", group)]


def test_a_layer_has_the_flops_that_inspect_counts_with_no_run(draw, model):
    main = draw(model[0], graph_color="flops")[0]
    cost = json.loads(translate(model[0], "inspect", cost=True, json=True).text)["cost"]
    assert len(cost["by_layer"]) == 4
    for layer in cost["by_layer"]:
        share = layer["flops"] / cost["flops"]
        assert figures(main, layer["name"])["flops"] == f"{quantity(layer['flops'], 'flop')}, {share:.1%}"
    assert figures(main, "head")["flops"].startswith(quantity(2 * 2 * 8 * 32, "flop"))


@pytest.mark.parametrize("by", ["op", "layer"])
def test_a_layer_has_the_time_that_the_report_gives_it(draw, model, by, tmp_path):
    translate(
        model[0], "benchmark", backend="spec", by=by, rounds=1, round_time=0, output=tmp_path / "report"
    )
    main = draw(model[0], graph_overlay=tmp_path / "report")[0]
    layers = read_report(tmp_path / "report").benchmark.layers
    assert len(layers) == 4
    for layer in layers:
        assert figures(main, layer.name)["time"].startswith(f"{duration(layer.seconds)}, ")
    calls = [node for node in main.nodes if "call" in node["label"]]
    assert [any(key.endswith(" time") for key in call["attrs"]) for call in calls] == [True] * 3
