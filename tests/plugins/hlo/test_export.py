import re

import numpy as np
import pytest
from google.protobuf import text_format

from stablehlo_translate import TranslateError, UsageError, load, translate
from stablehlo_translate.plugins.hlo import exporter
from stablehlo_translate.schemas.xla import message_class
from support import NEGATE, assert_close, cli, f32, main, run_on_xla

TEXT_NAMES = ["mlir-to-hlo", "stablehlo-to-hlo-text", "mlir-hlo-to-hlo-text"]

TWELVE = """\
func.func @main(%x: tensor<12xf32>) -> tensor<12xf32> {
  %w = stablehlo.constant dense<[1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12.]> : tensor<12xf32>
  %r = stablehlo.add %x, %w : tensor<12xf32>
  return %r : tensor<12xf32>
}
"""
ALIASED = """\
func.func @main(%x: tensor<2xf32> loc("x"), %y: tensor<2xf32> {tf.aliasing_output = 0 : i32}) -> tensor<2xf32> {
  %r = stablehlo.add %x, %y : tensor<2xf32>
  return %r : tensor<2xf32>
}
"""
BLOB = """\
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %w = arith.constant dense_resource<gain> : tensor<2xf32>
  %p = stablehlo.multiply %x, %w : tensor<2xf32>
  %r = chlo.erf %p : tensor<2xf32> -> tensor<2xf32>
  return %r : tensor<2xf32>
}
"""
BLOB_DATA = '{-# dialect_resources: {builtin: {gain: "0x040000000000803F00000040"}} #-}\n'


def hlo(program, **options):
    return translate(program, "mlir-to-hlo", **options).text


def run(exported, *inputs):
    return run_on_xla(load(exported, "legalize"), *inputs)


def test_the_older_names_give_the_same():
    assert len({translate(NEGATE, name).text for name in TEXT_NAMES}) == 1
    for name in ("stablehlo-to-hlo", "mlir-hlo-to-hlo"):
        assert translate(NEGATE, name).text == hlo(NEGATE, emit_proto=True)


def test_both_protos_are_one_hlo_proto():
    binary = message_class("HloProto").FromString(
        translate(NEGATE, "mlir-to-hlo", emit_binary_proto=True).data
    )
    assert [each.opcode for each in binary.hlo_module.computations[0].instructions] == ["parameter", "negate"]
    text = text_format.Parse(hlo(NEGATE, emit_proto=True), message_class("HloProto")())
    assert text == binary


@pytest.mark.parametrize(
    ("options", "signature"),
    [
        ({}, "(Arg_0.1: f32[2]) -> f32[2] {"),
        ({"emit_use_tuple_args": True}, "(arg_tuple.1: (f32[2])) -> f32[2] {"),
        ({"emit_return_tuple": True}, "(Arg_0.1: f32[2]) -> (f32[2]) {"),
    ],
)
def test_tuple_flags(options, signature):
    assert signature in hlo(NEGATE, **options)


def test_layouts_are_printed_on_request():
    assert "= f32[2] negate" in hlo(NEGATE)
    assert "= f32[2]{0} negate" in hlo(NEGATE, print_layouts=True)


def test_the_layout_that_a_custom_call_demands_is_always_printed():
    program = """func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
      %r = stablehlo.custom_call @columns(%x) {
        operand_layouts = [dense<[0, 1]> : tensor<2xindex>], result_layouts = [dense<[0, 1]> : tensor<2xindex>]
      } : (tensor<2x2xf32>) -> tensor<2x2xf32>
      return %r : tensor<2x2xf32>
    }"""
    back = translate(hlo(program), "hlo-to-mlir").text
    assert "operand_layouts = [dense<[0, 1]>" in back
    assert "result_layouts = [dense<[0, 1]>" in back


@pytest.mark.slow
def test_losing_a_constant_is_warned_of():
    result = translate(TWELVE, "mlir-to-hlo")
    (warning,) = result.diagnostics
    assert "constant({...})" in result.text
    assert (warning.severity, "--print-large-constants" in warning.hint) == ("warning", True)
    whole = translate(TWELVE, "mlir-to-hlo", print_large_constants=True)
    assert not whole.diagnostics
    assert_close(run(whole.data, np.ones(12, np.float32)), [np.arange(2, 14)])


def test_dots_in_a_name_are_no_loss():
    assert not translate(
        NEGATE.replace("%x : tensor<2xf32>", '%x : tensor<2xf32> loc("a{...}")'), "mlir-to-hlo"
    ).diagnostics


def test_alias_comments():
    assert hlo(ALIASED).endswith("// OutputIndex {} aliases with input 1 at {}\n")
    tupled = hlo(ALIASED, emit_use_tuple_args=True, emit_return_tuple=True)
    assert tupled.endswith("// OutputIndex {0} aliases with input 0 at {1}\n")


def test_via_builder_makes_a_bare_entry():
    result = translate(ALIASED, "mlir-to-hlo", via_builder=True, emit_return_tuple=True)
    assert "(Arg_0.1: f32[2], Arg_1.1: f32[2]) -> f32[2] {" in result.text
    assert "alias" not in result.text
    assert "tuple flags" in result.diagnostics[0].message


def test_node_names():
    named = NEGATE.replace("%x : tensor<2xf32>", '%x : tensor<2xf32> loc("/jit(f)/a-b c")')
    assert 'op_name="/jit(f)/a-b c"' in hlo(named)
    assert 'op_name=".jit.f./a-b.c"' in hlo(named, legalize_node_names=True)


@pytest.mark.slow
@pytest.mark.parametrize("element", [("f32", "f32", "."), ("bf16", "bf16", "."), ("i8", "s8", "")])
def test_with_layouts_keeps_the_values(element):
    mlir, xla, point = element
    values = re.sub(r"\d", rf"\g<0>{point}", "[[1, 2, 3], [4, 5, 6]]")
    program = f"""
    func.func @main() -> tensor<2x3xf32> {{
      %c = stablehlo.constant {{xla_shape = "{xla}[2,3]{{0,1}}"}} dense<{values}> : tensor<2x3x{mlir}>
      %n = stablehlo.negate %c : tensor<2x3x{mlir}>
      %r = stablehlo.abs %n {{xla_shape = "{xla}[2,3]{{0,1:T(2,2)}}"}} : tensor<2x3x{mlir}>
      %f = stablehlo.convert %r : (tensor<2x3x{mlir}>) -> tensor<2x3xf32>
      return %f : tensor<2x3xf32>
    }}"""
    assert "{0,1" not in hlo(program, print_layouts=True)
    text = hlo(program, with_layouts=True, print_layouts=True)
    assert f"{xla}[2,3]{{0,1}} constant(" in text
    assert f"{xla}[2,3]{{0,1:T(2,2)}} abs(" in text
    assert "copy" not in text
    assert "frontend_attributes" not in text
    proto = translate(program, "mlir-to-hlo", with_layouts=True, emit_binary_proto=True).data
    for exported in (text, proto):
        assert_close(run(exported), [[[1, 2, 3], [4, 5, 6]]])


@pytest.mark.parametrize("shape", ["f32[3]{0}", "nonsense"])
def test_a_wrong_xla_shape_is_located(shape):
    with pytest.raises(TranslateError, match=r":2:8: error: the xla_shape"):
        hlo(NEGATE.replace("negate %x", f'negate %x {{xla_shape = "{shape}"}}'), with_layouts=True)


def test_flags_that_cannot_be_honoured_are_refused():
    with pytest.raises(UsageError, match="a proto always has"):
        hlo(NEGATE, emit_proto=True, print_layouts=True)
    with pytest.raises(UsageError, match="choose one"):
        hlo(NEGATE, emit_proto=True, emit_binary_proto=True)
    asynchronous = """HloModule m
    f { p = f32[2] parameter(0)
        ROOT n = f32[2] negate(p) }
    ENTRY e { x = f32[2] parameter(0)
        s = ((f32[2]), f32[2]) async-start(x), calls=f
        ROOT d = f32[2] async-done(s) }"""
    with pytest.raises(UsageError, match="--print-sugar=false cannot be honoured"):
        hlo(asynchronous, print_sugar=False)
    assert hlo(NEGATE, print_sugar=False) == hlo(NEGATE)


def test_blobs_arith_and_chlo_export_as_they_come():
    assert_close(run(hlo(BLOB + BLOB_DATA), f32(1, 1)), [f32(0.842701, 0.995322)])


def test_missing_weights():
    with pytest.raises(TranslateError, match="'gain'"):
        hlo(BLOB)
    assert_close(run(hlo(BLOB, missing_weights="arguments"), f32(1, 1), f32(2, 0)), [f32(0.995322, 0)])


def test_quantized_types_are_lowered():
    program = """
    func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %q = stablehlo.uniform_quantize %x : (tensor<2xf32>) -> tensor<2x!quant.uniform<i8:f32, 0.5:3>>
      %r = stablehlo.uniform_dequantize %q : (tensor<2x!quant.uniform<i8:f32, 0.5:3>>) -> tensor<2xf32>
      return %r : tensor<2xf32>
    }"""
    assert_close(run(hlo(program), f32(0.3, 100)), [f32(0.5, 62)])


def test_dynamic_shapes_are_located_and_can_be_given():
    program = """\
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %n = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?xf32>) -> tensor<i32>
  %s = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
  %r = stablehlo.dynamic_iota %s, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}"""
    with pytest.raises(TranslateError, match=r"(?s)<string>:4:8: error: .*dynamic_iota.*--shapes"):
        hlo(program)
    assert_close(run(hlo(program, shapes="3"), f32(7, 7, 7)), [f32(0, 1, 2)])


def test_the_size_limit_is_checked_first(monkeypatch):
    monkeypatch.setattr(exporter, "_SIZE_LIMIT", 47)
    monkeypatch.setattr(exporter.engine, "to_hlo", None)
    with pytest.raises(TranslateError, match=r"(?s):2:8: error: .*2 GiB.*weights as arguments"):
        hlo(TWELVE)


def test_a_huge_splat_stays_small():
    program = """func.func @main() -> tensor<100000000000xf32> {
      %w = stablehlo.constant dense<0.25> : tensor<100000000000xf32>
      return %w : tensor<100000000000xf32>
    }"""
    assert "f32[100000000000] broadcast(" in hlo(program)


@pytest.mark.parametrize("options", [{}, {"emit_binary_proto": True}])
def test_device_counts_survive(options):
    program = f"module attributes {{mhlo.num_partitions = 4 : i32, mhlo.num_replicas = 2 : i32}} {{{NEGATE}}}"
    back = translate(program, "mlir-to-hlo", "hlo-to-mlir", **options).text
    assert "mhlo.num_partitions = 4 : i32, mhlo.num_replicas = 2 : i32" in back


def test_a_batch_names_its_files_by_format(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.mlir").write_text(NEGATE)
    for index, options in enumerate([{}, {"emit_proto": True}, {"emit_binary_proto": True}]):
        translate(tmp_path / "in", "mlir-to-hlo", output=tmp_path / "out" / str(index), **options)
    assert sorted(each.name for each in tmp_path.glob("out/*/a.*")) == ["a.hlo", "a.pb", "a.pbtxt"]
    translate(tmp_path / "out", "deserialize", output=tmp_path / "back")
    assert ["stablehlo.negate" in each.read_text() for each in tmp_path.glob("back/*/a.mlir")] == [True] * 3


@pytest.mark.slow
def test_the_warning_goes_to_standard_error():
    done = cli("--mlir-to-hlo", stdin=TWELVE)
    assert (done.returncode, done.out.startswith("HloModule")) == (0, True)
    assert "warning: the text has lost data" in done.err


def test_a_function_without_a_body():
    declared = "func.func private @outside(tensor<2xf32>) -> tensor<2xf32>\n"
    assert "negate" in translate(declared + NEGATE, "mlir-to-hlo").text
    with pytest.raises(TranslateError, match=r":1:.*has no body"):
        translate(declared + main("%r = call @outside(%x) : (tensor<2xf32>) -> tensor<2xf32>"), "mlir-to-hlo")


def test_attributes_of_other_dialects_are_left_out_and_their_ops_are_named():
    body = "%r = stablehlo.abs %x {acme.fact = [#acme<known TRUE>]} : tensor<2xf32>"
    result = translate(main(body), "mlir-to-hlo", allow_unregistered_dialect=True)
    assert ("abs(" in result.text, "acme.fact" in result.diagnostics[0].message) == (True, True)
    foreign = main('%r = "acme.abs"(%x) : (tensor<2xf32>) -> tensor<2xf32>')
    with pytest.raises(TranslateError, match=r":2:.*'acme\.abs'"):
        translate(foreign, "mlir-to-hlo", allow_unregistered_dialect=True)
