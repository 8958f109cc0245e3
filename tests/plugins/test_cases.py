"""The right results of the corpus's cases/, from its README."""

import json

import numpy as np
import pytest

from stablehlo_translate import TranslateError, translate
from support import CORPUS, arrays, assert_close, f32, i32, needs_corpus

pytestmark = needs_corpus


@pytest.mark.parametrize("engine", ["reference", "xla"])
@pytest.mark.parametrize(
    ("name", "inputs", "expected"),
    [
        ("repeated_operand.mlir", [f32(1, 2, 3)], [[1, 4, 9, 1, 2, 3, 1, 4, 9]]),
        ("argmin_unused_result.mlir", [f32(4, 2, 9, -1, 3)], [3]),
        ("nested_capture.mlir", [np.int32(1), f32(1, 2), f32(10, 100)], [[31, 302]]),
        ("sdy_manual.mlir", [f32(1, 2, 3, 4)], [[10, 20]]),
        ("legacy_attrs.mlir", [f32(1, 2)], [[[6]]]),
        ("foreign_shape_ops.mlir", [f32(1, 2).reshape(1, 2)], [[[2, 3]]]),
        ("dense_resource.mlir", [f32(2, 2, 2)], [[2, 4, 6]]),
        ("chlo.mlir", [f32(0, 1, -1, 2)], [[0.99532, 0.8427], [3, 1]]),
        ("quantized.mlir", [f32(0.3, 1.1, 100)], [[0.5, 1, 62]]),
        ("mhlo_text.mlir", [f32(1, 2)], [[2, 2]]),
        ("vhlo_text.mlir", [f32(1, 2)], [[-1, -2]]),
        ("future_header_known_ops.mlirbc", [f32(1, 2)], [[-1, -2]]),
        ("polymorphic.mlir", [np.ones((3, 2), np.float32)], [np.full((3, 2), 2)]),
        ("export_two_platforms.jaxexport", [f32(0), f32(1, 2)], [[2, 4]]),
        ("torch_xla_dir", [f32(1, 2)], [[12, 26]]),
        ("canon_traps.mlir", [i32(2, 5, 6)], [[0, 1, 0], [3, 5, 7], [2, 5, 6]]),
    ],
)
def test_values(tmp_path, engine, name, inputs, expected):
    np.savez(tmp_path / "in.npz", *inputs)
    translate(
        CORPUS / "cases" / name,
        "interpret",
        engine=engine,
        inputs=tmp_path / "in.npz",
        outputs=tmp_path / "out.npz",
    )
    assert_close(arrays(tmp_path / "out.npz"), expected)


@pytest.mark.parametrize(
    ("name", "op", "facts"),
    [
        ("repeated_operand", "concatenate", {"argument_types": ["tensor<3xf32>"] * 2}),
        (
            "argmin_unused_result",
            "reduce",
            {"argument_types": ["tensor<5xf32>"], "result_types": ["tensor<i32>"]},
        ),
        ("nested_capture", "case", {"argument_types": ["tensor<i32>", "tensor<2xf32>", "tensor<2xf32>"]}),
        ("sdy_manual", "all_reduce", {"devices": 2, "has_collectives": True}),
        ("token_outfeed", "outfeed", {"has_side_effects": True}),
        ("huge_splat", "multiply", {"argument_types": ["tensor<671088640xf32>"]}),
    ],
)
def test_bundles(tmp_path, name, op, facts):
    translate(CORPUS / f"cases/{name}.mlir", "split", op=op, output=tmp_path)
    (bundle,) = json.loads((tmp_path / "manifest.json").read_text())["bundles"]
    assert facts.items() <= bundle.items()


@pytest.mark.parametrize(("name", "counts"), [("dedupe", [2, 1, 1]), ("deep_chain.mlir", [3000])])
def test_duplicates(tmp_path, name, counts):
    translate(CORPUS / "cases" / name, "split", output=tmp_path)
    assert [
        len(each["occurrences"]) for each in json.loads((tmp_path / "manifest.json").read_text())["bundles"]
    ] == counts


@pytest.mark.parametrize(
    ("name", "translation", "options", "message"),
    [
        (
            "type_too_new.mlir",
            "serialize",
            {"target": "1.5.0"},
            r":2:8: .*f8E3M4.*oldest target that works is 1\.7\.0",
        ),
        ("future_op.mlirbc", "inspect", {}, r"7\.17\.0.*vhlo\.negate_v8.*our 1\."),
        ("legacy_bytecode.mlirbc", "inspect", {}, "plain MLIR bytecode from MLIR18"),
        ("resource_missing.mlir", "serialize", {}, "'gain'"),
        ("vendor_attrs.mlir", "inspect", {}, "'acme'.*--allow-unregistered-dialect"),
        ("polymorphic.mlir", "legalize", {"shapes": "0x2"}, "Expected value >= 1 for dimension variable 'b'"),
        ("pass_dump.log", "serialize", {}, "holds 2 dumps"),
    ],
)
def test_refusals(name, translation, options, message):
    with pytest.raises(TranslateError, match=message):
        translate(CORPUS / "cases" / name, translation, **options)
