import numpy as np
import pytest
from jaxlib.mlir import ir

from stablehlo_translate import load
from stablehlo_translate.ir import (
    byte_size,
    dense_from_numpy,
    describe_location,
    entry_function,
    expanded_size,
    to_numpy,
    working_on,
)
from support import NEGATE


@pytest.fixture(autouse=True)
def context():
    with working_on(load(NEGATE).module):
        yield


@pytest.mark.parametrize(
    ("literal", "element", "values"),
    [
        ("[1.5, -2.0, 0.25]", "bf16", [1.5, -2, 0.25]),
        ("[1.5, -2.0, 0.25]", "f8E4M3FN", [1.5, -2, 0.25]),
        ("[1.5, -2.0, 0.5]", "f4E2M1FN", [1.5, -2, 0.5]),
        ("1.5", "bf16", [1.5] * 3),
        ("[7, -8, -1]", "i4", [7, -8, -1]),
        ("[3, 0, 2]", "ui2", [3, 0, 2]),
        ("[true, false, true]", "i1", [True, False, True]),
        ("true", "i1", [True] * 3),
        ("[(1.0, 2.0), (3.0, -4.0), (0.0, 0.0)]", "complex<f64>", [1 + 2j, 3 - 4j, 0]),
        ("[18446744073709551615, 0, 1]", "ui64", [2**64 - 1, 0, 1]),
    ],
)
def test_constants_to_numpy_and_back(literal, element, values):
    attribute = ir.Attribute.parse(f"dense<{literal}> : tensor<3x{element}>")
    array = to_numpy(attribute)
    assert array.tolist() == values
    assert dense_from_numpy(np.array(array), attribute.type) == attribute


def test_a_splat_is_not_expanded():
    attribute = ir.Attribute.parse("dense<2.0> : tensor<1000000x1000000xbf16>")
    assert (to_numpy(attribute).strides, byte_size(attribute.type)) == ((0, 0), 2 * 10**12)
    assert dense_from_numpy(to_numpy(attribute), attribute.type) == attribute


def test_locations():
    frame = ir.Location.callsite(
        ir.Location.name("f", ir.Location.file("m.py", 3, 4)), [ir.Location.file("n.py", 1, 1)]
    )
    assert (
        describe_location(ir.Location.name("add:", ir.Location.name("net/add", frame)))
        == "net/add (m.py:3:4)"
    )
    assert describe_location(ir.Location.unknown()) == "unknown"


def test_expanded_size_counts_each_call_without_following_it():
    functions = [
        f"func.func @f{n}() {{ call @f{n + 1}() : () -> ()\n call @f{n + 1}() : () -> ()\n return }}"
        for n in range(40)
    ]
    module = load("\n".join([*functions, "func.func @f40() { return }"])).module
    assert expanded_size(module, entry_function(module, "f0")) == 6 * 2**40 - 4
