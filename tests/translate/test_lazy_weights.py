"""Translations, plugins and errors are the same whether or not weights bypass the engine."""

import codecs
import gc
import io
import os
import subprocess
import sys
import weakref
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jaxlib.mlir import ir
from lazy_support import (
    T,
    as_if_eager,
    blobs_section,
    dense,
    engine_artifact,
    engine_context,
    engine_parse,
    laziness,
    lazy_from,
    outcome,
    random_bytes,
    returning,
    seen_by,
    values_in,
    with_plugin,
)

from stablehlo_translate import (
    FRONT_END_DIALECTS,
    FromSource,
    Reader,
    Transform,
    TranslateError,
    load,
    translate,
)
from stablehlo_translate.ir import (
    constant_value,
    first_elements,
    has_data,
    raw_bytes,
    resource_name,
    to_numpy,
    walk,
)
from stablehlo_translate.ir.formats.bytecode import read_varint, varints
from stablehlo_translate.ir.lazy.stand_ins import lazy_constants
from support import COMMAND, corpus


@pytest.fixture(autouse=True)
def _every_weight_is_large():
    with lazy_from(1):
        yield


A, B = random_bytes(1), random_bytes(2)
DECIMAL = f"dense<{np.frombuffer(A, np.int32).tolist()}>"
QUANTIZED = "tensor<512x!quant.uniform<i8:f32, 0.5>>"
TWO = returning([(dense(A), T), ("dense_resource<w>", T)]) + blobs_section({"w": B})
MODEL = f"""\
func.func private @scaled(%x: {T}) -> {T} {{
  %w = stablehlo.constant dense_resource<w> : {T}
  %r = stablehlo.multiply %x, %w : {T}
  return %r : {T}
}}
func.func @main(%x: {T}) -> {T} {{
  %a = stablehlo.constant {dense(A)} : {T}
  %b = stablehlo.constant dense_resource<w> : {T}
  %c = stablehlo.constant {dense(A)} : {T}
  %0 = stablehlo.add %x, %a : {T}
  %1 = stablehlo.subtract %0, %b : {T}
  %2 = stablehlo.maximum %a, %c : {T}
  %3 = stablehlo.composite "acme.scale" %1 {{decomposition = @scaled}} : ({T}) -> {T}
  %4 = stablehlo.tan %3 : {T}
  %5 = chlo.erf %4 : {T} -> {T}
  %6 = stablehlo.minimum %5, %2 : {T}
  return %6 : {T}
}}
{blobs_section({"w": B})}"""

# Each text, and which of its constants are lazy.
ODD_TEXTS = {
    "model": (MODEL, [True] * 4),
    "comment": (f"// {dense(B)} dense_resource<w>\n// v: \"0x04000000{A.hex()}\"\n{TWO}", [True, True]),
    "blob in a comment": (f'// w: "0x04000000{A.hex()}"\n{TWO}', [True, False]),
    "blob only in a comment": (f'// w: "0x04000000{B.hex()}"\n' + TWO.partition("{-#")[0], [True, False]),
    "string": (TWO.replace("constant dense<", f'constant {{a.b = "0x{B.hex()}"}} dense<'), [True, True]),
    "string that names a blob": (TWO.replace(T + "\n", T + ' loc("dense_resource<w>")\n', 1), [True, False]),
    "escaped name": (TWO.replace("<w>", '<"\\77">'), [True, False]),
    "line breaks": (TWO.replace("<w>", "<\nw>").replace('dense<"', 'dense<\n"'), [False, False]),
    "spaces": (TWO.replace("<w>", " < w >").replace('dense<"', 'dense < "').replace("w:", "w :"), [True, True]),
    "spelled location": (TWO.replace(T + "\n", T + ' loc("-":2:9999)\n', 1), [True, True]),
    "one line": (MODEL.replace("\n", " "), [True] * 4),
    "alias": (f"#w = {dense(A)} : {T}\n" + TWO.replace(f"{dense(A)} : {T}", "#w"), [True, True]),
    "twin in a list": (returning([(value, "tensor<128xi32>") for value in (dense(A), DECIMAL)]), [False] * 2),
    "twin in an attribute": (TWO.replace(") {", f") attributes {{a.b = [{dense(A)} : {T}]}} {{", 1), [True, True]),
    "blob in an attribute": (TWO.replace(") {", f") attributes {{a.b = [dense_resource<w> : {T}]}} {{", 1), [True, False]),
    "other blob in an attribute": (TWO.replace(") {", ") attributes {a.b = [dense_resource<v> : tensor<i8>]} {", 1).replace("  w:", '  v: "0x4000000007", w:'), [True, True]),
    "blob of two types": (returning([("dense_resource<w>", T), ("dense_resource<w>", "tensor<128xi32>")]) + blobs_section({"w": B}), [False] * 2),
    "blob of another size": (TWO.replace(B.hex(), B.hex() + "00"), [True, False]),
    "blob defined twice": (TWO.replace(f'{B.hex()}"', f'{B.hex()}", w: "0x0400000001"'), [True, False]),
    "blob defined twice, with an escape": (TWO.replace(f'{B.hex()}"', f'{B.hex()}", "\\77": "0x0400000001"'), [True, False]),
    "missing blob": (TWO.replace("<w>", "<v>"), [True, False]),
    "other dialects": (TWO.replace("stablehlo.constant", "mhlo.constant", 1), [False, True]),
    "folded": (TWO.replace("  return", f"  %s = mhlo.negate %0 : {T}\n  return"), [False, True]),
    "quantized": (f'func.func @main() -> {QUANTIZED} {{\n%0 = "stablehlo.constant"() {{value = {dense(A)} : tensor<512xi8>}} : () -> {QUANTIZED}\nreturn %0 : {QUANTIZED} }}', [True]),
}  # fmt: skip


@pytest.mark.parametrize("name", ODD_TEXTS)
def test_odd_texts_give_what_they_do_without_the_bypass(name, tmp_path):
    text, expected = ODD_TEXTS[name]
    path = tmp_path / "model.mlir"
    path.write_text(text)
    assert laziness(path) == expected
    assert isinstance(as_if_eager(path, "deserialize", mlir_print_debuginfo=True), bytes)
    as_if_eager(path, "inspect")
    as_if_eager(path, "serialize", allow_other_dialects=True)
    if isinstance(artifact := as_if_eager(path, "serialize"), bytes):
        assert isinstance(as_if_eager(artifact, "deserialize"), bytes)


def test_a_quantized_weight_stays_in_its_artifact():
    assert laziness(translate(ODD_TEXTS["quantized"][0], "serialize").data) == [True]


@pytest.mark.parametrize("is_artifact", [False, True], ids=["text", "artifact"])
@pytest.mark.parametrize(
    ("translations", "options"),
    [
        ("serialize", {"target": "oldest", "strip_debuginfo": True}),
        ("serialize", {"target": "1.0.0", "expand_new_ops": True}),
        ("serialize", {"shapes": "128", "drop_shardings": True}),
        ("serialize deserialize", {}),
        ("deserialize", {"mlir_print_op_generic": True, "mlir_print_local_scope": True}),
        ("deserialize", {"mlir_elide_elementsattrs_if_larger": 127}),
        ("deserialize", {"mlir_elide_elementsattrs_if_larger": 128}),
        ("deserialize", {"mlir_elide_resource_strings_if_larger": 0}),
        ("deserialize", {"mlir_elide_resource_strings_if_larger": 1035}),
        ("deserialize", {"mlir_elide_resource_strings_if_larger": 1036}),
        ("deserialize deserialize", {}),
        ("deserialize canonicalize", {}),
        ("deserialize legalize serialize", {}),
        ("inspect", {"json": True}),
        ("graph", {}),
        ("deserialize graph", {}),
        ("split", {}),
        ("split", {"max_constant_elements": 128}),
        ("split", {"max_constant_elements": 128, "bundle_format": "artifact"}),
        pytest.param("split", {"with_data": True}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_translations_give_what_they_do_without_the_bypass(translations, options, is_artifact):
    source = translate(MODEL, "serialize").data if is_artifact else MODEL
    assert any(laziness(source))
    assert isinstance(as_if_eager(source, *translations.split(), **options), bytes | dict)


@pytest.mark.parametrize("path", [*corpus("models/tiny_*.mlir"), *corpus("models/torch_mlir_*.mlir")])
def test_real_models(path):
    assert any(laziness(path))
    for source in (path, as_if_eager(path, "serialize")):
        for name in ("serialize", "deserialize", "inspect", "graph", "split"):
            assert isinstance(as_if_eager(source, name), bytes | dict)


def test_text_as_people_save_it(tmp_path):
    path = tmp_path / "model.mlir"
    for text in (MODEL.replace("\n", "\r\n"), MODEL.replace("\n", " ")):
        path.write_bytes(codecs.BOM_UTF8 + text.encode())
        assert all(laziness(path))
        assert isinstance(as_if_eager(path, "serialize"), bytes)
    path.write_text(f"{MODEL}// -----\n{TWO}")
    printed = as_if_eager(path, "deserialize", split_input_file="// -----", mlir_print_debuginfo=True)
    assert f'":{len(MODEL.splitlines()) + 4}:8)'.encode() in printed


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        (A.hex(), A.hex()[:-1] + "g", 2),
        (A.hex(), A.hex()[:-1], 2),
        (A.hex(), A.hex()[:-8], 2),
        (A.hex() + '"', A.hex(), 2),
        (f'"> : {T}', '"> : tensor<128xq32>', 2),
        (B.hex(), B.hex()[:-1] + " ", 7),
        ('"0x04', '"0x03', 7),
        ("return %0", "return %7", 4),
        ('">', '"0>', 2),
        ("<w>", '<"w"0>', 3),
    ],
    ids=[
        "digit",
        "odd",
        "short",
        "unclosed",
        "type",
        "blob",
        "alignment",
        "elsewhere",
        "stray",
        "stray in a name",
    ],
)
def test_damaged_text_gets_its_located_error(old, new, line):
    assert as_if_eager(TWO.replace(old, new), "inspect")[0].line == line


def test_a_damaged_artifact_gets_its_error():
    artifact = translate(TWO, "serialize").data
    for size in range(30, len(artifact), 41):
        assert "damaged or cut short" in as_if_eager(artifact[:size], "inspect")[0].hint


def test_a_lazy_weight_gives_its_true_data():
    def facts(module):
        return [
            (
                has_data(value),
                resource_name(value),
                to_numpy(value).tobytes(),
                first_elements(value, 2).tobytes(),
            )
            for value in values_in(module)
        ]

    def first_constant(module):
        return bytes(raw_bytes(constant_value(walk(module.operation)[2].result)))

    assert seen_by(facts, TWO) == [(True, "", A, A[:8]), (True, "w", B, B[:8])]
    assert seen_by(first_constant, TWO) == A


@pytest.mark.parametrize("before", [(), ("deserialize",)])
def test_whoever_does_not_declare_it_sees_the_data(before):
    expected = str(ir.Module.parse(TWO, engine_context()))
    assert seen_by(str, TWO, *before, lazy_weights=False) == expected
    assert str(load(TWO, *before)) == expected
    echo = FromSource("echo", "", lambda call: str(call.read()), FRONT_END_DIALECTS)
    assert translate(TWO, *before, "echo", registry=with_plugin(echo)).text == expected


def test_a_reader_that_does_not_declare_it_sees_the_data():
    def read(call):
        return [call.read(type(call.source)("inner", content=TWO.encode()))]

    for is_declared in (False, True):
        reader = Reader("wrapper", lambda source: source.head == b"wrapped", read, lazy_weights=is_declared)
        assert laziness(b"wrapped", readers=[reader]) == [is_declared] * 2


def test_vhlo_gets_its_data_back():
    artifact = translate(TWO, "serialize").data
    assert laziness(artifact, as_stored=True) == [True, True]
    keep = Transform("keep", "", lambda call: None, as_stored=True, lazy_weights=True)
    registry = with_plugin(keep)
    assert A.hex().upper().encode() in as_if_eager(artifact, "keep", registry=registry)
    assert A.hex().upper() in str(load(artifact, "keep", registry=registry))


def test_a_file_that_changes_is_an_error_and_leaves_no_output(tmp_path):
    path = tmp_path / "model.mlir"
    path.write_text(TWO)
    edit = Transform("edit", "", lambda call: path.write_text("\n" + TWO) and None, lazy_weights=True)
    with pytest.raises(TranslateError, match="was changed or replaced"):
        translate(path, "edit", registry=with_plugin(edit), output=tmp_path / "output")
    assert os.listdir(tmp_path) == ["model.mlir"]


def test_a_file_may_be_larger_than_memory_while_its_weights_stay_in_it(tmp_path):
    path = tmp_path / "model.mlir"
    path.write_text(returning([(dense(random_bytes(0, 40_000)), "tensor<10000xf32>")]))
    expected = engine_artifact(engine_parse(path))
    with mock.patch("os.sysconf", return_value=100):
        assert translate(path, "serialize").data == expected
        for chain in (["legalize"], ["deserialize", "legalize"]):
            assert "past the limit" in outcome(path, *chain)[0].message


def test_a_context_with_lazy_weights_is_freed():
    context = seen_by(lambda module: weakref.ref(module.context), TWO, "deserialize", lazy_weights=False)
    gc.collect()
    assert context() is None


@given(st.integers(0, 2**56 - 1))
def test_varints_read_back(number):
    assert read_varint(io.BytesIO(varints(number))) == number


def peak_mib(*arguments, stdin=None):
    """Through a small launcher, since a child inherits the peak of the process that starts it."""
    launcher = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    command = [sys.executable, "-c", launcher, *COMMAND, *map(str, arguments)]
    return int(subprocess.run(command, stdin=stdin, check=True, capture_output=True).stdout) / 1024


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the unit of the peak is Linux's")
def test_memory_does_not_follow_the_weights(tmp_path, negate):
    data = random_bytes(0, 48 << 20)
    type_ = f"tensor<{len(data) // 4}xf32>"
    text, artifact = tmp_path / "model.mlir", tmp_path / "model.mlirbc"
    text.write_text(
        returning([(dense(data), type_), ("dense_resource<w>", type_)]) + blobs_section({"w": data[::-1]})
    )
    most = peak_mib("--serialize", negate) + 24
    with text.open("rb") as stdin:
        assert peak_mib("--serialize", "-o", artifact, stdin=stdin) < most
    assert data in artifact.read_bytes()
    for flags in (
        ["--serialize", "--target=1.0.0"],
        ["--deserialize"],
        ["--inspect"],
        ["--graph"],
        ["--split"],
    ):
        most = peak_mib(*flags, negate, "-o", tmp_path / f"small{flags[0]}") + 24
        assert peak_mib(*flags, artifact, "-o", tmp_path / flags[0].strip("-")) < most, flags


def test_extract_leaves_the_weights_in_their_file(tmp_path):
    (path := tmp_path / "model.mlir").write_text(MODEL)
    seen = []
    look = Transform(
        "look", "", lambda call: seen.extend(lazy_constants(call.program.module)), lazy_weights=True
    )
    as_if_eager(path, "extract", op="add,subtract")
    translate(path, "extract", "look", op="add,subtract", registry=with_plugin(look))
    assert len(seen) == 2
