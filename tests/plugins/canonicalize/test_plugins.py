"""Rules from other plugins, with the TTIR example."""

import importlib.util
import subprocess
import sys
from types import SimpleNamespace

import pytest

from stablehlo_translate import Registry, TranslateError, hookimpl, translate
from stablehlo_translate.plugins.canonicalize import Folder, Pattern, Trait
from support import NEGATE, ROOT

from .reference import canonical, rule_counts

EXAMPLE = ROOT / "docs/examples/ttir_rules.py"
T = "tensor<2x2x2xf32>"


@pytest.fixture(scope="module")
def ttir():
    spec = importlib.util.spec_from_file_location("ttir_rules", EXAMPLE)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return {"registry": Registry([module])}


def chain(*steps):
    """Each step is an op's name, then any other inputs, then any attributes."""
    lines = [f'%one = "ttir.constant"() <{{value = dense<1.0> : {T}}}> : () -> {T}']
    for index, step in enumerate(steps):
        name, _, attributes = step.partition(" ")
        name, _, inputs = name.partition(":")
        operands = [*(inputs or "_").replace("_", f"%v{index}").split(","), f"%out{index}"]
        lines.append(f"%out{index} = tensor.empty() : {T}")
        lines.append(
            f'%v{index + 1} = "ttir.{name}"({", ".join(operands)}) {attributes} : ({", ".join([T] * len(operands))}) -> {T}'
        )
    return "\n".join([f"func.func @main(%v0: {T}) -> {T} {{", *lines, f"return %v{len(steps)} : {T} }}"])


def counts(text, *words):
    return [text.count(word) for word in words]


def with_rules(*rules):
    return Registry([SimpleNamespace(__name__="mine", register_rewrites=hookimpl(lambda: rules))])


def test_relu_twice_is_once(ttir):
    assert counts(canonical(chain("relu", "relu"), **ttir), "ttir.", "ttir.relu", "tensor.empty") == [1, 1, 1]


@pytest.mark.parametrize("steps", [("neg", "neg"), ("maximum:_,_",), ("multiply:%one,_",)])
def test_what_does_nothing_goes_with_its_buffers(ttir, steps):
    after = canonical(chain(*steps), **ttir)
    assert counts(after, "ttir.", "tensor.empty", "return %arg0") == [0, 0, 1]


@pytest.mark.parametrize("form", ["<{{permutation = array<i64: {}>}}>", "{{permutation = array<i64: {}>}}"])
def test_permutes_merge(ttir, form):
    first, second = (f"permute {form.format(each)}" for each in ("1, 0, 2", "0, 2, 1"))
    after = canonical(chain(first, second), **ttir)
    assert counts(after, "ttir.permute", form.format("1, 2, 0"), "tensor.empty") == [1, 1, 1]
    assert counts(canonical(chain(first, first), **ttir), "ttir.", "tensor.empty") == [0, 0]


def test_the_buffer_is_not_an_input(ttir):
    before = chain("neg", "neg:%v0").replace("(%v0, %out1)", "(%v0, %v1)")
    assert canonical(before, **ttir).count("ttir.neg") == 2


def test_a_law_needs_equal_attributes_and_types(ttir):
    assert canonical(chain("relu <{cap = 1}>", "relu <{cap = 6}>"), **ttir).count("ttir.relu") == 2
    narrowing = """func.func @main(%x: tensor<f32>, %a: tensor<bf16>, %b: tensor<f32>) -> tensor<f32> {
      %y = "ttir.neg"(%x, %a) : (tensor<f32>, tensor<bf16>) -> tensor<bf16>
      %z = "ttir.neg"(%y, %b) : (tensor<bf16>, tensor<f32>) -> tensor<f32>
      return %z : tensor<f32> }"""
    assert canonical(narrowing, **ttir).count("ttir.neg") == 2


@pytest.mark.parametrize(("name", "other", "left"), [("relu", 1, 1), ("relu", 2, 2), ("sample", 1, 2)])
def test_only_equal_pure_ops_are_merged(ttir, name, other, left):
    before = chain(f"{name} <{{a = 1}}>", f"{name}:%v0 <{{a = {other}}}>", "add:%v1,%v2")
    assert canonical(before, **ttir).count(f"ttir.{name}") == left


def test_without_rules_unknown_ops_stay():
    assert canonical(chain("neg", "neg"), allow_unregistered_dialect=True).count("ttir.") == 3


def test_a_plugins_rule_is_counted_and_can_be_disabled(ttir):
    before = chain("neg", "neg")
    assert (
        rule_counts(translate(before, "canonicalize", print_rule_counts=True, **ttir))["ttir.neg.involution"]
        == 1
    )
    assert canonical(before, disable_rule="ttir.neg.*", **ttir).count("ttir.neg") == 2


def test_a_pattern_makes_ops_that_other_rules_then_see():
    def doubled(match):
        return match.replacement("stablehlo.maximum", match.operands * 2)

    assert "return %arg0" in canonical(
        NEGATE, registry=with_rules(Pattern("doubled", "stablehlo.negate", doubled))
    )


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (
            lambda match: 1 / 0,
            r"<string>:2:\d+: error: the rule 'bad' \(from mine\) failed: ZeroDivisionError",
        ),
        (lambda match: True, "expected it to return values, a dense attribute or None, found bool"),
        (lambda match: match.operands * 2, r"expected 1 value\(s\), found 2"),
        (
            lambda match: match.create("stablehlo.is_finite", match.operands, None).result,
            "of type tensor<2xf32>, found tensor<2xi1>",
        ),
        (
            lambda match: match.replacement("stablehlo.negate", match.operands),
            "never settle: 'bad' has fired",
        ),
        (lambda match: match.op.result, "never settle: 'bad' has fired"),
        ("no_such_module:function", r"the rule 'bad' \(from mine\) failed: ModuleNotFoundError"),
    ],
)
def test_a_faulty_rule_is_named(function, message):
    with pytest.raises(TranslateError, match=message):
        translate(NEGATE, "canonicalize", registry=with_rules(Pattern("bad", "stablehlo.negate", function)))


@pytest.mark.parametrize("rule", [SimpleNamespace(name="odd"), Folder("cse", "stablehlo.negate", print)])
def test_an_unusable_rule_costs_a_warning(rule):
    (warning,) = translate(NEGATE, "canonicalize", registry=with_rules(rule)).diagnostics
    assert f"the rule '{rule.name}' (from mine) is left out" in warning.message


@pytest.mark.parametrize("arguments", [("involutive",), ("identity",), ("identity", 0), ("pure", "one")])
def test_a_malformed_trait_is_refused(arguments):
    with pytest.raises(ValueError, match=r"expected one of|takes no element"):
        Trait("my.op", *arguments)


def test_declaring_rules_does_not_load_the_engine():
    script = (
        "import runpy, sys, stablehlo_translate.plugins.canonicalize as ours; ours.register_rewrites();"
        "runpy.run_path(sys.argv[1])['register_rewrites'](); print({'jaxlib', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, EXAMPLE], text=True) == "set()\n"
