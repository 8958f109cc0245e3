"""Text that MLIR and XLA print, and do not parse."""

import numpy as np
import pytest
from jaxlib.mlir import ir

from stablehlo_translate import Source, TranslateError, load, run_program, translate
from support import main

LOCATED = """
#shared = loc("net.py":7:12)
func.func @main(%x: tensor<2xf32> {jax.name = "a:1:2"} loc("x"), %y: tensor<2xf32> loc("/My Models/net.py":1:1)) -> tensor<f32> {
  %c = stablehlo.constant dense<0.0> : tensor<f32> loc(unknown)
  %0 = stablehlo.add %x, %y : tensor<2xf32> loc("jit(f)/add \\22"(callsite("f"(#shared) at callsite("g"("<stdin>":2:3 to :9) at "h.py":4:5))))
  %1 = stablehlo.abs %0 : tensor<2xf32> loc(fused["a"(#shared), "b.py":3:4])
  %2 = stablehlo.sine %1 : tensor<2xf32> loc(#shared)
  %3 = "stablehlo.reduce"(%2, %c) ({
  ^bb0(%a: tensor<f32> loc("a"), %b: tensor<f32> loc(#shared)):
    %s = stablehlo.subtract %a, %b : tensor<f32> loc(callsite("in.py":1:2 at "out.py":3:4))
    stablehlo.return %s : tensor<f32> loc("done")
  }) {dimensions = array<i64: 0>} : (tensor<2xf32>, tensor<f32>) -> tensor<f32> loc(fused<"how">["c", "d"])
  return %3 : tensor<f32> loc("end")
} loc("main")
"""
HLO = """HloModule m, entry_computation_layout={(f32[2]{0})->f32[2]{0}}

inner {
  p = f32[2]{0} parameter(0)
  ROOT e = f32[2]{0} exponential(p), metadata={op_name="jit(f)/exp"}
}

ENTRY main {
  x = f32[2]{0} parameter(0)
  ROOT r = f32[2]{0} call(x), to_apply=inner
}
"""


@pytest.mark.parametrize("is_generic", [False, True])
@pytest.mark.parametrize("has_aliases", [False, True])
def test_pretty_locations_are_the_same_locations(is_generic, has_aliases):
    def printed(text, **flags):
        module: ir.Module = load(Source("m.mlir", content=text.encode())).module
        return module.body.operations[0].get_asm(
            enable_debug_info=True, use_local_scope=True, **flags
        ), module

    plain, module = printed(LOCATED)
    pretty = module.operation.get_asm(
        enable_debug_info=True,
        pretty_debug_info=True,
        print_generic_op_form=is_generic,
        use_local_scope=not has_aliases,
    )
    assert "loc(" not in pretty
    assert printed(pretty)[0] == plain


def test_an_error_among_pretty_locations_keeps_its_line():
    body = """%0 = stablehlo.abs %x : tensor<2xf32> "f"(a.py:1:2)
 at "g"(b.py:3:4)
  %r = stablehlo.abs %nothing : tensor<2xf32> [unknown]"""
    with pytest.raises(TranslateError, match=r":4:.*undeclared"):
        load(main(body))


@pytest.mark.parametrize("shape", [(101,), (12, 12), (3, 1, 37)])
def test_booleans_packed_eight_to_a_byte(shape):
    mask, type_ = np.random.default_rng(0).random(shape) < 0.5, f"tensor<{'x'.join(map(str, shape))}xi1>"
    digits = np.packbits(mask, bitorder="little").tobytes().hex().upper()
    program = main(f'%r = stablehlo.constant dense<"0x{digits}"> : {type_}', "", type_)
    np.testing.assert_array_equal(run_program(program, engine="spec")[0], mask)


@pytest.mark.parametrize(
    ("text", "last_words"),
    [
        (HLO, "parameter(0)\n"),
        (HLO, 'op_name="jit'),
        (HLO, 'exp"}\n}\n'),
        (HLO, "call(x"),
        (LOCATED, "loc(#shared)\n"),
        (LOCATED, '"jit(f)'),
        (LOCATED, "dense<0."),
    ],
)
def test_a_text_that_is_cut_off_is_called_so(text, last_words):
    with pytest.raises(TranslateError, match="cut off"):
        translate(text[: text.index(last_words) + len(last_words)], "inspect")


def test_a_flaw_in_the_last_line_is_no_cut():
    with pytest.raises(TranslateError, match="undeclared") as caught:
        load("func.func @main() -> tensor<f32> { return %x : tensor<f32> }\n")
    assert "cut off" not in str(caught.value)
