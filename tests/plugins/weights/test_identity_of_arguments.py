"""No tensor fills an argument that its owner did not mean."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stablehlo_translate import TranslateError, run_program, translate
from stablehlo_translate.tensors import LazyTensor, Parameter
from stablehlo_translate.tensors.binding import bind_by_name
from support import f32

T = "tensor<2xf32>"
LAYERS = f"""func.func @main(%w0: {T}, %w1: {T}, %w2: {T}, %x: {T}) -> {T} {{
  %0 = stablehlo.multiply %x, %w0 : {T} loc("h/0/mul")
  %1 = stablehlo.subtract %0, %w1 : {T} loc("h/1/sub")
  %2 = stablehlo.multiply %1, %w2 : {T} loc("h/2/mul")
  return %2 : {T}
}}
"""
WEIGHTS = {"arg0": f32(2, 2), "arg1": f32(3, 3), "arg2": f32(5, 5)}
SIX = f32(6, 6)


def run(program, inputs=None, **options):
    return run_program(program, inputs, backend="spec", **options)[0].tolist()


@pytest.fixture
def weights(tmp_path):
    np.savez(tmp_path / "w.npz", **WEIGHTS)
    return tmp_path / "w.npz"


@pytest.mark.parametrize(
    "then", [[], ["serialize"], ["canonicalize"], ["legalize"], ["convert-types=i64:i32"]]
)
@pytest.mark.parametrize(("layer", "result"), [(0, 12), (1, 3), (2, 30)])
def test_a_layer_takes_its_own_numbered_weight(weights, layer, result, then):
    program = translate(LAYERS, "extract", *then, scope=f"h/{layer}").data
    assert run(program, [SIX], weights=weights) == [result] * 2


def test_numbers_outlive_a_second_cut_and_names(weights):
    named = LAYERS.replace(f"%w2: {T}", f'%w2: {T} loc("last")')
    once = translate(named, "extract", from_="%1", mlir_print_debuginfo=True).text
    assert run(translate(once, "extract", scope="h/2").text, [SIX], weights=weights) == [30, 30]


def test_binding_some_weights_keeps_the_numbers_of_the_rest(tmp_path):
    np.savez(tmp_path / "first.npz", arg0=WEIGHTS["arg0"])
    np.savez(tmp_path / "rest.npz", arg1=WEIGHTS["arg1"], arg2=WEIGHTS["arg2"])
    bound = translate(LAYERS, "bind-weights", weights=tmp_path / "first.npz").text
    for inputs in ([SIX], {"arg3": SIX}, {"arg0": SIX}):
        assert run(bound, inputs, weights=tmp_path / "rest.npz") == [45, 45]


def test_inputs_may_count_either_program_unless_both_readings_fit():
    first = translate(LAYERS, "extract", scope="h/0").text
    assert run(first, {**WEIGHTS, "arg3": SIX}) == run(first, {"arg0": f32(2, 2), "arg1": SIX}) == [12, 12]
    swapped = LAYERS.replace("subtract %0, %w1", "subtract %0, %w0")
    with pytest.raises(TranslateError, match=r"'arg0' in .* is ambiguous"):
        run(translate(swapped, "extract", scope="h/1").text, {"arg0": SIX, "arg1": SIX})


def test_hlo_says_that_it_loses_the_numbers():
    said = translate(LAYERS, "extract", "mlir-to-hlo", scope="h/2").diagnostics
    assert any("original numbers" in diagnostic.message for diagnostic in said)


def tensor(name, file="w"):
    return LazyTensor(np.dtype("f4"), (), lambda: None, name, file)


_PATHS = st.tuples(
    st.sampled_from(["h.0", "h.1", "h.10", "head.proj"]),
    st.sampled_from(["attn", "mlp", "norm"]),
    st.sampled_from(["weight", "bias"]),
).map(".".join)


@given(st.sampled_from(["", "params.", "args.0.params."]), st.sets(_PATHS, min_size=2), st.data())
def test_a_stray_name_fills_nothing(start, paths, data):
    paths = sorted(paths)
    stored = data.draw(st.lists(st.sampled_from(paths), min_size=1, unique=True))
    endings = {path.split(".", cut)[-1] for path in paths for cut in (1, 2, 3)}
    strays = data.draw(st.lists(st.sampled_from(sorted(endings)), max_size=len(stored), unique=True))
    parameters = [Parameter(None, path, (start + path,)) for path in paths]
    bound = bind_by_name(parameters, [tensor(name) for name in data.draw(st.permutations(stored + strays))])
    assert {parameter.label: own.name for parameter, own in bound.items()} == {name: name for name in stored}


def test_bare_names_and_a_file_of_its_own_may_still_lack_a_start():
    names = ["x", "mask", "a.b", "a.c", "params.w"]
    parameters = [Parameter(None, name, (name,)) for name in names]
    assert len(bind_by_name(parameters, [tensor("x"), tensor("mask"), tensor("w")])) == 3
    assert len(bind_by_name(parameters, [tensor("a.b"), tensor("a.c"), tensor("w", "other")])) == 3
