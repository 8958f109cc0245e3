"""Programs written against the library of release a427a7e, whose names have since moved or been replaced."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

from stablehlo_translate import (
    SELECTING_OPTIONS,
    BackendOptions,
    BundleOptions,
    OpFilters,
    Options,
    Registry,
    ToFolder,
    ToleranceOptions,
    hookimpl,
    load,
    translate,
)
from stablehlo_translate.analysis import Splitter, holds_scope, nearby_scopes, selects
from stablehlo_translate.execution import (
    Oracle,
    Piece,
    Probes,
    Runner,
    Store,
    Trial,
    TrialData,
    TrialRunner,
    by_tolerances,
    can_be_probed,
    find_backend,
    gather_bundles,
    gauge,
    is_in_scope,
    place_occurrences,
    top_choices,
)
from stablehlo_translate.ir import entry_function, signature_of, working_on
from stablehlo_translate.lowering import FlatProgram
from stablehlo_translate.tensors import compare, generate_inputs
from stablehlo_translate.testing import registry_with
from support import NEGATE, f32, main

LAYERS = Path(__file__).parent / "inputs/layers.mlir"


@pytest.fixture
def module():
    module = load(LAYERS).module
    with working_on(module):
        yield module


@pytest.mark.parametrize("name", ["analysis", "execution", "lowering", "tensors", "ir", "reports"])
def test_a_star_import_and_a_wrong_name(name):
    names = {}
    exec(f"from stablehlo_translate.{name} import *", names)
    assert len(names) > 14
    with pytest.raises(ImportError):
        exec(f"from stablehlo_translate.{name} import no_such_name")


def test_a_flat_program_is_cut_and_run(module):
    flat = FlatProgram(module, unrolling=True)
    assert "func.call" not in str(flat.main)
    assert "stablehlo.while" not in str(flat.main)
    layers = dict(flat.pieces("layer"))
    assert [node.op.name for node in layers["net/h/1"]] == ["stablehlo.multiply", "stablehlo.tanh"]
    assert flat.origins[layers["net/h/1"][1]] == ("block", "%1", "stablehlo.tanh", "act/tanh")
    assert flat.paths[layers["net/h/1"][1]] == ("net", "h", "1", "act")
    assert flat.selected(Options({"scope": "h/1"}, SELECTING_OPTIONS)) == layers["net/h/1"]
    assert flat.selected(Options({"from_": "h/1/scale", "to": "h/1"}, SELECTING_OPTIONS)) == layers["net/h/1"]
    assert nearby_scopes(flat.flow.nodes, "h/7") == ["h/0", "h/1"]

    cuts = [flat.cut(nodes) for nodes in layers.values()]
    pieces = [Piece(cut.inputs, cut.outputs, partial(flat.module_of, cut)) for cut in cuts]
    store, x = Store(), f32(1, 2, 3, 4)
    store.put(flat.arguments, [[x], [np.array(0, np.int32)]])
    runner = Runner(find_backend(Registry(), "reference"))
    ((result,),) = runner.run(pieces, store, flat.arguments, flat.results)
    expected = x + np.arange(4)
    for _ in range(6):
        expected = np.tanh(expected / 2)
    np.testing.assert_allclose(result, expected, rtol=1e-5)


def test_a_splitter_and_the_places_of_its_occurrences(module):
    splitter = Splitter(module, BundleOptions(), None)
    tanhs = splitter.selected(OpFilters(("tanh",)))
    assert {(each.site.name, each.site.function, each.site.op_id, each.site.location) for each in tanhs} == {
        ("stablehlo.tanh", "block", "%1", "act/tanh")
    }
    assert [each.calls[0] for each in tanhs[:2]] == ["net/h/0/block", "net/h/1/block"]
    assert splitter.trace.occurrences[tanhs[2].parent].site.op.name == "stablehlo.while"
    (bundle,) = {splitter.bundle_of(each).id: splitter.bundle_of(each) for each in tanhs}.values()
    assert [str(type_) for type_ in signature_of(entry_function(bundle.module)).inputs] == ["tensor<4xf32>"]
    placed = place_occurrences(module, None)
    assert [placed[each.index].runs for each in tanhs] == [1, 1, 2, 0, 0]
    assert placed[tanhs[1].index].layer == "net/h/1"


def test_the_parts_of_the_selector():
    assert selects(OpFilters(("tanh",), "act"), "stablehlo.tanh", ["act/tanh"])
    assert not selects(OpFilters(("tanh",), "mlp"), "stablehlo.tanh", ["act/tanh"])
    assert holds_scope(("model", "layers.3", "mlp"), "layers/3")
    assert is_in_scope("1/act", ["net/h/1/block (net.py:1:2)", "act/tanh"])
    assert not is_in_scope("0/act", ["net/h/1/block (net.py:1:2)", "act/tanh"])


def test_an_oracle_with_its_probes_and_the_gauge():
    module = load(main("%r = stablehlo.exponential %x : tensor<2xf32>")).module
    oracle = Oracle(module, Runner(find_backend(Registry(), "xla")), "key")
    with working_on(module):
        assert can_be_probed(oracle)
        given = generate_inputs(module, entry_function(module), 0)
        arrays = Probes(oracle, given, 0).generated()
    values, tolerances = oracle.expect(arrays, is_from_model=False)
    right, wrong = [np.exp(arrays[0])], [np.exp(arrays[0]) * np.float32(1.01)]
    assert not compare(right, values, None, tolerances).problem
    assert "values differ" in compare(wrong, values, None, tolerances).problem
    truth, noisy = oracle.unrounded(arrays), oracle.noisy(arrays)
    assert (truth[0].dtype, noisy[0].dtype) == (np.float64, np.float32)
    assert gauge(right, truth, noisy, ToleranceOptions()).problem == ""
    problem, error, noise, is_drowned = gauge(wrong, truth, noisy, ToleranceOptions())
    assert "where rounding gives" in problem
    assert (round(error.relative_error, 4), noise.relative_error < 1e-7, is_drowned) == (0.01, True, False)
    assert by_tolerances(wrong, right, ToleranceOptions(rtol=0.1)) == ""
    assert top_choices([np.eye(10)], [np.eye(10)]) == [(0, 10, 10)]


def check(call):
    with TrialRunner(call, load) as trials, call.new_folder() as folder:
        (stored,), runner = gather_bundles(call, "first", with_data=True)
        oracle = Oracle(load(stored.module).module, runner, stored.entry.id)
        expectation = oracle.expect([f32(1, 2)], is_from_model=True)
        np.savez(folder / "other.npz", arg0=f32(1, 3))
        runs = [
            TrialData(inputs).with_expectation(expectation, folder)
            for inputs in (stored.samples[0].path, folder / "other.npz")
        ]
        (verdicts,) = trials.verdicts([Trial(stored.module.read_bytes(), runs)])
    call.print(" ".join(f"{each.status} {each.comparison.max_abs_error}" for each in verdicts))


class Plugin:
    @hookimpl
    def register_translations(self):
        from stablehlo_translate import InputOptions

        return [ToFolder("check", "", check, options=[BackendOptions, InputOptions])]


@pytest.mark.slow
def test_a_check_made_of_trials(tmp_path):
    options = {
        "backend": "reference",
        "args": "[dense<[1.0, 2.0]> : tensor<2xf32>]",
        "output": tmp_path / "out",
    }
    result = translate(NEGATE, "check", registry=registry_with(Plugin()), **options)
    assert result.printed == "PASSED 0.0 MISMATCH 1.0\n"
