"""Integer ops give the same results in another width. Python's own integers are the judge."""

import itertools

import numpy as np
import pytest

from stablehlo_translate import TranslateError, run_program, translate
from support import main

_BITS = {
    "not": lambda width, a: ~a,
    "popcnt": lambda width, a: (a % 2**width).bit_count(),
    "count_leading_zeros": lambda width, a: width - (a % 2**width).bit_length(),
    "shift_left": lambda width, a, b: a << min(b % 2**width, width),
    "shift_right_logical": lambda width, a, b: a % 2**width >> b % 2**width,
    "shift_right_arithmetic": lambda width, a, b: wrapped(a, f"i{width}") >> b % 2**width,
}
_WRAPPING = {
    "negate": lambda width, a: -a,
    "add": lambda width, a, b: a + b,
    "subtract": lambda width, a, b: a - b,
    "multiply": lambda width, a, b: a * b,
}
_VALUES = [-128, -77, -2, -1, 0, 1, 2, 7, 8, 9, 15, 16, 24, 25, 31, 32, 100, 127, 128, 200, 255]


def width_of(name):
    return int(name.lstrip("ui"))


def wrapped(value, name):
    lowest = 0 if name.startswith("u") else -(2 ** (width_of(name) - 1))
    return (value - lowest) % 2 ** width_of(name) + lowest


def dtype(name):
    return np.dtype(name.replace("i", "int"))


@pytest.mark.parametrize("pair", ["i8:i32", "ui8:ui32", "ui8:ui64", "i32:i8", "ui32:ui8"])
@pytest.mark.parametrize("name", [*_BITS, *_WRAPPING])
def test_results_that_fit_stay_the_same(name, pair):
    (old, new), rule = pair.split(":"), (_BITS | _WRAPPING)[name]

    def fits(value):
        return value == wrapped(value, old) == wrapped(value, new)

    cases = {}
    for operands in itertools.product(filter(fits, _VALUES), repeat=rule.__code__.co_argcount - 1):
        exact = rule(width_of(old), *operands)
        overflows = name in _WRAPPING and old.startswith("i") and not fits(exact)
        if fits(wrapped(exact, old)) and not overflows:
            cases[operands] = wrapped(exact, old)
    columns = list(zip(*cases, strict=True)) or [()]
    type_, names = f"tensor<{len(cases)}x{old}>", ["%a", "%b"][: len(columns)]
    text = main(
        f"%r = stablehlo.{name} {', '.join(names)} : {type_}",
        ", ".join(f"{own}: {type_}" for own in names),
        type_,
    )
    converted = translate(text, f"convert-types={pair}")
    warned = any("depends on the width" in diagnostic.message for diagnostic in converted.diagnostics)
    assert warned == (not cases)
    assert f"x{old}>" not in converted.text
    (found,) = run_program(
        converted.text, [np.array(column, dtype(new)) for column in columns], backend="spec"
    )
    assert found.tolist() == list(cases.values())


def test_conversions_and_sums_still_wrap_and_clamp():
    text = main(
        """%cut = stablehlo.convert %i : (tensor<2xi32>) -> tensor<2xui8>
  %clamped = stablehlo.convert %f : (tensor<2xf32>) -> tensor<2xui8>
  %zero = stablehlo.constant dense<0> : tensor<ui8>
  %sum = stablehlo.reduce(%cut init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<2xui8>, tensor<ui8>) -> tensor<ui8>
  return %cut, %clamped, %sum : tensor<2xui8>, tensor<2xui8>, tensor<ui8>""",
        "%i: tensor<2xi32>, %f: tensor<2xf32>",
        "tensor<2xui8>, tensor<2xui8>, tensor<ui8>",
    )
    converted = translate(text, "convert-types=ui8:ui32").text
    found = run_program(converted, [np.int32([300, -1]), np.float32([300, 7])], backend="spec")
    assert [array.tolist() for array in found] == [[44, 255], [255, 7], 43]


@pytest.mark.parametrize("new", ["i16", "i64"])
def test_a_case_keeps_its_index(new):
    text = main(
        """%r = "stablehlo.case"(%i) ({ stablehlo.return %i : tensor<i32> }, {
    %n = stablehlo.negate %i : tensor<i32>
    stablehlo.return %n : tensor<i32> }) : (tensor<i32>) -> tensor<i32>""",
        "%i: tensor<i32>",
        "tensor<i32>",
    )
    (found,) = run_program(translate(text, f"convert-types=i32:{new}").text, [np.array(1, dtype(new))])
    assert (found.dtype, found) == (dtype(new), -1)


@pytest.mark.parametrize(
    ("body", "results"),
    [
        ("%r = stablehlo.iota dim = 0 : tensor<129xi32>", "tensor<129xi32>"),
        ("%r = stablehlo.get_dimension_size %x, dim = 0 : (tensor<129xf32>) -> tensor<i32>", "tensor<i32>"),
        (
            "%v, %r = chlo.top_k(%x, k = 1) : tensor<129xf32> -> (tensor<1xf32>, tensor<1xi32>)",
            "tensor<1xi32>",
        ),
    ],
)
def test_a_count_that_does_not_fit_is_refused(body, results):
    text = main(body, "%x: tensor<129xf32>", results)
    with pytest.raises(TranslateError, match=r"counts to 12[89], and i8 only to 127"):
        translate(text, "convert-types=i32:i8")
    translate(text.replace("129x", "127x"), "convert-types=i32:i8")


def test_an_iota_of_floats_that_skips_numbers_is_a_warning():
    text = main("%r = stablehlo.iota dim = 0 : tensor<258xf32>", "", "tensor<258xf32>")
    assert "bf16 only to 256 without gaps" in str(translate(text, "convert-types=f32:bf16").diagnostics)
