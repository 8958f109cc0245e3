"""`--legalize` on what XLA's optimizations leave."""

import itertools
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stablehlo_translate import TranslateError, load, translate
from support import assert_close, f32, run_on_xla

MATRIX = f32([1, 2, 3], [4, 5, 6])


def bitcast(source, target):
    return f"HloModule m\nENTRY e {{\n  x = {source} parameter(0)\n  ROOT y = {target} bitcast(x)\n}}\n"


def legalized(source):
    text = translate(source, "legalize").text
    assert "mhlo" not in text.partition("\n")[2].replace("mhlo.frontend_attributes", "")
    return text


def position(index, sizes, minor_to_major, tiles):
    """Where an element lies in memory, by the formula in XLA's description of tiled layouts."""
    index, sizes = ([each[axis] for axis in reversed(minor_to_major)] for each in (index, sizes))
    for tile in tiles:
        outer = len(sizes) - len(tile)
        pairs = [divmod(at, edge) for at, edge in zip(index[outer:], tile, strict=True)]
        index = [*index[:outer], *(pair[0] for pair in pairs), *(pair[1] for pair in pairs)]
        sizes = [
            *sizes[:outer],
            *(-(-size // edge) for size, edge in zip(sizes[outer:], tile, strict=True)),
            *tile,
        ]
    return np.ravel_multi_index(index, sizes), math.prod(sizes)


def shape_text(sizes, minor_to_major, tiles):
    tiled = ":T" + "".join(f"({','.join(map(str, tile))})" for tile in tiles) if tiles else ""
    return f"f32[{','.join(map(str, sizes))}]{{{','.join(map(str, minor_to_major))}{tiled}}}"


def check_bitcast(source, target):
    values = np.arange(1, math.prod(source[0]) + 1, dtype=np.float32).reshape(source[0])
    memory = {position(index, *source): values[index] for index in np.ndindex(*source[0])}
    expected = [memory.get(position(index, *target)) for index in np.ndindex(*target[0])]
    text = bitcast(shape_text(*source), shape_text(*target))
    if None in expected:
        with pytest.raises(TranslateError, match=r":4:8: error: cannot lower this 'mhlo\.bitcast'"):
            legalized(text)
    else:
        assert_close(run_on_xla(legalized(text), values), [np.reshape(expected, target[0])])
    return None not in expected


@st.composite
def storages(draw):
    sizes = draw(
        st.sampled_from([(24,), (4, 6), (6, 4), (2, 3, 4), (1, 24), (2, 1, 12), (2, 2, 6), (2, 2, 2, 3)])
    )
    tiles = [[], [], [(2,)], *([[(2, 2)], [(1, 4)], [(2, 2), (2, 1)]] if len(sizes) > 1 else [])]
    return sizes, draw(st.permutations(range(len(sizes)))), draw(st.sampled_from(tiles))


@pytest.mark.slow
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(storages(), storages())
def test_a_bitcast_reads_the_same_memory(source, target):
    check_bitcast(source, target)


@pytest.mark.parametrize(
    ("source", "target", "works"),
    [
        (((2, 2), (0, 1), []), ((2, 2), (1, 0), []), True),
        (((3, 5), (1, 0), [(2, 4)]), ((5, 3), (0, 1), [(2, 4)]), True),
        (((5,), (0,), [(8,)]), ((1, 5), (1, 0), [(1, 8)]), True),
        (((2, 3, 5), (2, 1, 0), [(2, 4)]), ((1, 2, 3, 5), (3, 2, 1, 0), [(2, 4)]), True),
        (((4, 4), (1, 0), [(2, 2)]), ((16,), (0,), []), True),
        (((5,), (0,), [(8,)]), ((8,), (0,), []), False),
        (((6,), (0,), []), ((5,), (0,), []), False),
    ],
)
def test_tiles_and_their_padding(source, target, works):
    assert check_bitcast(source, target) == works


@pytest.mark.parametrize(
    ("old", "new"), list(itertools.permutations([("s32", np.int32), ("u8", np.uint8), ("u32", np.uint32)], 2))
)
def test_a_bitcast_may_change_the_element_type(old, new):
    values = np.arange(24, dtype=np.uint8).view(old[1]).reshape(-1, 2)
    expected = np.ascontiguousarray(values.T).reshape(-1).view(new[1])
    text = bitcast(f"{old[0]}[{len(values)},2]{{0,1}}", f"{new[0]}[{expected.size}]{{0}}")
    np.testing.assert_array_equal(run_on_xla(legalized(text), values)[0], expected)


@pytest.mark.parametrize(
    ("source", "target"), [("s4[4]", "s8[2]"), ("c64[2]", "f32[4]"), ("f32[<=4]", "f32[2,2]")]
)
def test_bitcasts_without_an_equal_are_refused(source, target):
    with pytest.raises(TranslateError, match=r"cannot lower this 'mhlo\.bitcast'"):
        legalized(bitcast(source, target))


def test_simple_bitcasts_are_one_op():
    for target, op in (("f32[3,2]{0,1}", "transpose"), ("f32[3,2]{1,0}", "reshape")):
        text = legalized(bitcast("f32[2,3]{1,0}", target))
        assert (text.count("stablehlo."), f"stablehlo.{op}" in text) == (1, True)


DUMP = """HloModule m
inner { p = f32[2,3]{0,1} parameter(0)
  ROOT b = f32[6]{0} bitcast(p) }
outer { p = f32[2,3]{1,0} parameter(0)
  c = f32[2,3]{0,1} copy(p)
  f = f32[6]{0} fusion(c), kind=kLoop, calls=inner
  ROOT t = (f32[6]{0}, f32[2,3]{1,0}) tuple(f, p) }
ENTRY e { x = f32[2,3]{1,0} parameter(0)
  k = token[] after-all()
  d = f32[2,3]{1,0} add-dependency(x, k)
  f = (f32[6]{0}, f32[2,3]{1,0}) fusion(d), kind=kLoop, calls=outer
  ROOT c = (f32[6]{0}, f32[2,3]{1,0}) copy(f) }
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "chain",
    [
        ["deserialize"],
        ["hlo-to-mlir"],
        ["hlo-to-mlir-hlo"],
        ["mlir-to-hlo"],
        ["stablehlo-to-hlo"],
        ["serialize"],
        ["canonicalize"],
    ],
    ids="+".join,
)
def test_fusions_copies_and_bitcasts_keep_their_values_on_every_way(chain):
    results = run_on_xla(legalized(translate(DUMP, *chain).data), MATRIX)
    assert_close(results, [f32(1, 4, 2, 5, 3, 6), MATRIX])


def test_the_tiles_of_a_removed_copys_operand_do_not_count():
    text = """HloModule m
    ENTRY e { x = f32[2,4]{1,0} parameter(0)
      n = f32[2,4]{1,0:T(2,2)} negate(x)
      c = f32[2,4]{1,0} copy(n)
      ROOT b = f32[8]{0} bitcast(c) }"""
    imported = re.sub(r"(%\d) = mhlo.copy (%\d).*", "", translate(text, "hlo-to-mlir").text)
    values = np.arange(8, dtype=np.float32)
    program = legalized(imported.replace("bitcast %1", "bitcast %0"))
    assert_close(run_on_xla(program, values.reshape(2, 4)), [-values])


def test_a_layout_may_come_from_xla_shape_alone():
    program = """func.func @main(%x: tensor<2x3xf32>) -> tensor<6xf32> {
      %c = mhlo.copy %x {xla_shape = "f32[2,3]{0,1}"} : tensor<2x3xf32>
      %r = mhlo.bitcast %c : (tensor<2x3xf32>) -> tensor<6xf32>
      return %r : tensor<6xf32>
    }"""
    assert_close(run_on_xla(legalized(program), MATRIX), [f32(1, 4, 2, 5, 3, 6)])


def test_asynchronous_ops_become_calls():
    text = """HloModule m
    ENTRY e { x = f32[2,3] parameter(0)
      cs = (f32[2,3], f32[2,3], u32[]) copy-start(x)
      cd = f32[2,3] copy-done(cs)
      s = ((f32[2,3]), f32[2,3]) negate-start(cd)
      ROOT d = f32[2,3] negate-done(s) }"""
    assert_close(run_on_xla(load(legalized(text)), MATRIX), [-MATRIX])


def test_a_bitcast_of_a_scalar_stays_on_scalars():
    """A comparator with any other shape in it would be run once for each pair."""
    hlo = "HloModule m\nENTRY e {\n  x = f32[] parameter(0)\n  ROOT b = s32[] bitcast(x)\n}\n"
    text = translate(hlo, "legalize").text
    assert ("reshape" in text, run_on_xla(text, np.float32(1))[0]) == (False, np.float32(1).view(np.int32))
