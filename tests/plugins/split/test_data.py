import numpy as np
import pytest
from jaxlib.mlir import ir

from stablehlo_translate import load, translate
from stablehlo_translate.ir import CONSTANTS, functions_of, to_numpy, value_name, walk
from stablehlo_translate.schemas import bundle_pb2, read_manifest
from support import CORPUS, MODELS_WITH_DATA, arrays, assert_close, model_data, needs_corpus, run_on_xla

Bundle, Value = bundle_pb2.Bundle, bundle_pb2.Value

FLOW = """
func.func @main(%n: tensor<i32>, %x: tensor<2xbf16>) -> tensor<2xbf16> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %w:2 = stablehlo.while(%i = %n, %v = %x) : tensor<i32>, tensor<2xbf16>
  cond {
    %go = stablehlo.compare GT, %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %j = stablehlo.subtract %i, %one : tensor<i32>
    %d = stablehlo.add %v, %v : tensor<2xbf16>
    stablehlo.return %j, %d : tensor<i32>, tensor<2xbf16>
  }
  %r = "stablehlo.case"(%w#0) ({
    %a = stablehlo.abs %w#1 : tensor<2xbf16>
    stablehlo.return %a : tensor<2xbf16>
  }, {
    %b = stablehlo.negate %w#1 : tensor<2xbf16>
    stablehlo.return %b : tensor<2xbf16>
  }) : (tensor<i32>) -> tensor<2xbf16>
  return %r : tensor<2xbf16>
}
"""


def test_loops_get_an_iteration_and_untaken_branches_are_marked(tmp_path):
    translate(
        FLOW,
        "split",
        output=tmp_path / "s",
        with_data=True,
        args="[dense<3> : tensor<i32>, dense<[1.0, 2.0]> : tensor<2xbf16>]",
    )
    bundles = {each.op_name[10:]: each for each in read_manifest(tmp_path / "s").bundles}

    def stored(name, file):
        (bits,) = arrays(tmp_path / "s" / bundles[name].id / file)
        return (bits.astype(np.uint32) << 16).view(np.float32).tolist()

    assert (stored("add", "inputs.npz"), stored("add", "outputs.npz")) == ([1, 2], [2, 4])
    assert stored("negate", "outputs.npz") == [-4, -8]
    assert stored("abs", "outputs.npz") == list(map(abs, stored("abs", "inputs.npz")))
    assert [name for name, each in bundles.items() if each.data != Bundle.FROM_MODEL] == ["abs"]
    assert bundles["abs"].data == Bundle.GENERATED


@needs_corpus
@pytest.mark.parametrize("name", [each for each in MODELS_WITH_DATA if each != "sharded_sdy"])
def test_bundles_chained_along_the_manifests_edges_give_the_models_results(name, tmp_path):
    inputs, outputs = model_data(name)
    options = {"shapes": "3x7"} if "poly" in name else {}
    program = load(CORPUS / f"models/{name}.mlir", "legalize", **options)
    translate(program, "split", output=tmp_path, with_data=True, inputs=CORPUS / f"models/{name}.inputs.npz")
    manifest = read_manifest(tmp_path)
    constants, results = {}, {}
    for function_name, function in functions_of(program.module).items():
        state = ir.AsmState(function)
        for op in (op for op in walk(function) if op.name in CONSTANTS):
            constants.setdefault(
                (function_name, value_name(op.result, state)), to_numpy(op.attributes["value"])
            )

    def value(source):
        if source.kind == Value.RESULT:
            return results[source.occurrence, source.index]
        return (
            inputs[source.index]
            if source.kind == Value.ARGUMENT
            else constants[source.function, source.op_id]
        )

    steps = [
        (each, bundle)
        for bundle in manifest.bundles
        for each in bundle.occurrences
        if not each.HasField("parent")
    ]
    for occurrence, bundle in sorted(steps, key=lambda step: step[0].index):
        folder, arguments = tmp_path / bundle.id, list(map(value, occurrence.arguments))
        given = run_on_xla((folder / "module.mlir").read_text(), *arguments)
        results.update(
            ((occurrence.index, index), each) for index, each in zip(occurrence.results, given, strict=True)
        )
        if occurrence == bundle.occurrences[0]:
            assert bundle.data == Bundle.FROM_MODEL
            assert_close(arguments + given, arrays(folder / "inputs.npz") + arrays(folder / "outputs.npz"))
    assert_close(list(map(value, manifest.models[0].results)), outputs)
