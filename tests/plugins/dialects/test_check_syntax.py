from hypothesis import given
from hypothesis import strategies as st

from stablehlo_translate.plugins.dialects.check_syntax import to_generic

CHECK = "check.expect_almost_eq %a#1,\n %b, tolerance = 1.0e-3 : f64 : tensor<2xcomplex<f32>>"


def test_custom_syntax_becomes_generic():
    types = "tensor<2xcomplex<f32>>, tensor<2xcomplex<f32>>"
    assert (
        to_generic(CHECK)
        == f'"check.expect_almost_eq"(%a#1, %b) {{tolerance = 1.0e-3 : f64}} : ({types}) -> ()\n'
    )


def test_comments_strings_and_custom_calls_are_left_alone():
    one_line = CHECK.replace("\n", "")
    for text in (f"// {one_line}", f'loc("{one_line}")', "stablehlo.custom_call @check.expect_eq(%a, %b)"):
        assert to_generic(text) == text


PIECES = [
    CHECK,
    "check.expect_eq_const",
    " %x",
    ",",
    " dense<[1,\n2]>",
    " : ",
    "tensor<2xi8>",
    "{a = 1\n}",
    "\n",
    '"',
    "// c\n",
    "<",
    "iter =\n1",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_line_numbers_stay_true(text):
    assert to_generic(text).count("\n") == text.count("\n")
