"""Weights that bypass the engine give what its own serializer and printer give, byte for byte."""

import math
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lazy_support import (
    CURRENT,
    as_if_eager,
    blobs_section,
    dense,
    engine_artifact,
    engine_parse,
    engine_read,
    laziness,
    lazy_from,
    random_bytes,
    returning,
    seen_by,
    values_in,
)

from stablehlo_translate import translate
from stablehlo_translate.ir import is_lazy, raw_bytes

BITS = {
    **{f"{sign}i{bits}": bits for sign in ("", "u") for bits in (2, 4, 8, 16, 32, 64)},
    **{
        f"f8E{kind}": 8
        for kind in ("3M4", "4M3", "4M3FN", "4M3FNUZ", "4M3B11FNUZ", "5M2", "5M2FNUZ", "8M0FNU")
    },
    **{"i1": 1, "f4E2M1FN": 4, "f6E2M3FN": 6, "f6E3M2FN": 6, "bf16": 16, "f16": 16, "f32": 32, "f64": 64},
    **{"complex<f32>": 64, "complex<f64>": 128},
}
TARGETS = [CURRENT, "0.9.0", "0.14.0", "0.15.0", "1.0.0", "1.8.0"]


@pytest.fixture(autouse=True)
def _every_weight_is_large():
    with lazy_from(1):
        yield


@st.composite
def weights(draw):
    """(data, type, bits), from so few choices that many are equal, start alike or share a type."""
    elements = draw(st.lists(st.sampled_from(list(BITS)), min_size=1, max_size=2))
    found = []
    for _ in range(draw(st.integers(1, 6))):
        element, shape = (
            draw(st.sampled_from(elements)),
            draw(st.sampled_from([(100,), (101,), (3, 100), (300,)])),
        )
        width, count = -(-BITS[element] // 8), math.prod(shape)
        data = random_bytes(draw(st.integers(0, 1)), width * count)
        if draw(st.booleans()):
            data = data[:width] * count
        if draw(st.booleans()):
            data = data[:-1] + bytes([data[-1] ^ 1])
        if element == "i1" or draw(st.booleans()):
            data = masked(data, BITS[element])
        found.append((data, f"tensor<{'x'.join(map(str, shape))}x{element}>", BITS[element]))
    return found


def masked(data, bits):
    return bytes(byte & (1 << bits) - 1 for byte in data)


def check_against_the_engine(path, target):
    artifact = engine_artifact(engine_parse(path), target)
    printed = engine_parse(path).operation.get_asm(enable_debug_info=True)
    assert translate(path, "deserialize", mlir_print_debuginfo=True).text == printed
    if artifact is None:
        assert "needs StableHLO" in as_if_eager(path, "serialize", target=target)[0].message
        return
    assert translate(path, "serialize", target=target).data == artifact
    assert translate(artifact, "deserialize").text == str(engine_read(artifact))
    assert translate(artifact, "serialize").data == engine_artifact(engine_read(artifact))


@pytest.mark.slow
@settings(max_examples=max(150, settings().max_examples // 10))
@given(weights(), st.sampled_from(TARGETS), st.sampled_from(["\n", "\r\n", " "]))
def test_hex_constants_and_artifacts_give_the_engines_bytes(drawn, target, separator):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.mlir")
        path.write_bytes(returning([(dense(data), type_) for data, type_, _ in drawn], separator).encode())
        check_against_the_engine(path, target)


@pytest.mark.slow
@settings(max_examples=max(150, settings().max_examples // 10))
@given(weights(), st.sampled_from(TARGETS), st.data())
def test_blobs_give_the_bytes_of_the_constants_that_they_spell(drawn, target, data):
    blobs, constants = {}, []
    for number, (content, type_, bits) in enumerate(drawn):
        name = data.draw(st.sampled_from([None, f"w{number}", f'"w.{number}"', f'"layer {number}/w"']))
        constants.append((f"dense_resource<{name}>" if name else dense(masked(content, bits)), type_))
        blobs |= {name: content} if name else {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.mlir")
        path.write_text(returning([(dense(masked(content, bits)), type_) for content, type_, bits in drawn]))
        artifact = engine_artifact(engine_parse(path), target)
        path.write_text(returning(constants) + blobs_section(blobs, data.draw(st.sampled_from([1, 4, 64]))))
        assert translate(path, "deserialize").text == str(engine_parse(path))
        assert artifact is None or translate(path, "serialize", target=target).data == artifact


@pytest.mark.parametrize("element", BITS)
def test_every_element_type_but_booleans_stays_in_its_file(element, tmp_path):
    data = masked(random_bytes(0, 128 * -(-BITS[element] // 8)), BITS[element])
    path = tmp_path / "model.mlir"
    path.write_text(returning([(dense(data), f"tensor<128x{element}>")]))
    for source in (path, engine_artifact(engine_parse(path))):
        found = seen_by(lambda module: [(is_lazy(v), bytes(raw_bytes(v))) for v in values_in(module)], source)
        assert found == [(element != "i1", data)]
    check_against_the_engine(path, CURRENT)


@pytest.mark.parametrize("element", ["i8", "ui2", "f4E2M1FN"])
def test_more_weights_of_one_type_than_it_has_values(element, tmp_path):
    path = tmp_path / "model.mlir"
    contents = [*(random_bytes(seed, 128) for seed in range(300)), b"\0", b"\1", b"\3"]
    path.write_text(returning([(dense(data), f"tensor<128x{element}>") for data in contents]))
    assert laziness(path) == [True] * 300 + [False] * 3
    check_against_the_engine(path, CURRENT)


def test_types_of_one_shape_and_their_splats_are_kept_apart(tmp_path):
    path = tmp_path / "model.mlir"
    widths = {element: -(-bits // 8) for element, bits in BITS.items() if element != "i1"}
    constants = [
        (dense(data), f"tensor<{shape}x{element}>")
        for element, width in widths.items()
        for shape in ("128", "1x128")
        for data in (random_bytes(0, 128 * width), (1).to_bytes(width, "little"))
    ]
    path.write_text(returning(constants))
    check_against_the_engine(path, CURRENT)


def test_weights_of_several_blocks_that_differ_only_at_their_ends(tmp_path):
    path, size = tmp_path / "model.mlir", 600_000
    contents = [bytes(size - 1) + b"\1", bytes(size - 1) + b"\2", bytes(size), bytes(size - 1) + b"\1"]
    path.write_text(returning([(dense(data), f"tensor<{size // 4}xf32>") for data in contents]))
    assert laziness(path) == [True, True, False, True]
    check_against_the_engine(path, CURRENT)
