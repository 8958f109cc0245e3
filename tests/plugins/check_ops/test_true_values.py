"""Where the true values come from, who confirms them, and what the spec leaves open."""

import functools

import numpy as np
import pytest

from judging import verdict
from stablehlo_translate import (
    Backend,
    Registry,
    TranslateError,
    check_model,
    check_ops,
    compare_arrays,
    run_program,
    translate,
)
from stablehlo_translate.api.arguments import named_backend
from stablehlo_translate.execution.backends import find_backend
from stablehlo_translate.schemas import report_pb2
from support import f32, i32, main

REGISTRY = Registry()
RANDOM = np.random.default_rng(0)
T = "tensor<8xf32>"
X = f32(-2, -1.5, -0.5, 0.25, 1, 1.5, 2, 3)


def chain(*lines):
    return main("\n  ".join(lines), f"%x: {T}", T)


def faulty(op, change, compilation):
    """The evaluator, but with `change` applied to the first result of every module that has `op`."""
    has_it = all(f"stablehlo.{name} " in str(compilation.module) for name in op.split())
    run = find_backend(Registry(), "spec").compile(compilation.module)

    def execute(arrays):
        first, *others = run(arrays)
        return [change(first, arrays).astype(first.dtype) if has_it else first, *others]

    return execute


def backend(op, change):
    return functools.partial(faulty, op, change)


def off_by(array, ulps):
    return (array.view(f"i{array.itemsize}") + ulps).view(array.dtype)


LOG_OF_POWER = chain(
    f"%h = stablehlo.constant dense<0.5> : {T}",
    f'%e = stablehlo.add %x, %h : {T} loc("net/a/add")',
    f'%p = stablehlo.power %x, %e : {T} loc("net/b/pow")',
    f'%r = stablehlo.log %p : {T} loc("net/b/log")',
)
FOLDED_ZERO = chain(
    f"%a = stablehlo.compare GT, %x, %x : ({T}, {T}) -> tensor<8xi1>",
    "%b = stablehlo.xor %a, %a : tensor<8xi1>",
    f"%z = stablehlo.convert %b : (tensor<8xi1>) -> {T}",
    f"%t = stablehlo.atan2 %z, %z : {T}",
    f"%r = stablehlo.add %t, %x : {T}",
)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "function"),
    [(LOG_OF_POWER, lambda x: np.log(x ** (x + 0.5))), (FOLDED_ZERO, lambda x: x)],
    ids=["log", "atan2"],
)
def test_xla_fails_just_where_numpy_finds_it_wrong_and_reduce_agrees(text, function, tmp_path):
    with np.errstate(all="ignore"):
        expected = function(X)
    is_right = np.allclose(run_program(text, [X], backend="xla")[0], expected, 1e-4, 1e-6, equal_nan=True)
    check = check_model(text, [X], expected=[expected])
    assert (bool(check), check.report.expected.status) == (is_right, report_pb2.PASSED)
    assert check.report.confirmed_by == ("" if is_right else "StableHLO's interpreter")
    np.savez(tmp_path / "x.npz", X)
    try:
        outcome = translate(text, "reduce", inputs=tmp_path / "x.npz", output=tmp_path / "small").printed
    except TranslateError as error:
        outcome = str(error)
    assert ("does not fail" if is_right else "confirmed by") in outcome


TWO_LAYERS = chain(
    f'%s = stablehlo.sine %x : {T} loc("net/a/sin")', f'%r = stablehlo.negate %s : {T} loc("net/b/neg")'
)


@pytest.mark.slow
def test_a_wrong_reference_gets_no_one_blamed(tmp_path):
    reference, registry = named_backend(
        Backend("wrong", "", backend("sine", lambda result, _: result + 1)), None
    )
    options = {"backend": "reference", "reference": reference, "registry": registry}
    model = check_model(TWO_LAYERS, [X], expected=[-np.sin(X)], **options)
    assert (model.passed, model.report.is_disputed, model.report.culprit, model.failures) == (
        False,
        True,
        "",
        [],
    )
    assert "the evaluator does not give the reference's results" in model.summary
    assert "at fault" not in model.summary
    ops = check_ops(TWO_LAYERS, [X], **options)
    assert [result.status for result in ops.report.results] == [report_pb2.SKIPPED, report_pb2.PASSED]
    assert "no one is blamed" in ops.summary
    with pytest.raises(TranslateError, match="no one is blamed"):
        translate(TWO_LAYERS, "reduce", output=tmp_path / "small", **options)
    assert not (tmp_path / "small").exists()


@pytest.mark.slow
def test_unoptimized_xla_confirms_what_is_too_large_for_the_interpreter():
    kind = "tensor<700x700xf32>"
    text = main(f"%r = stablehlo.sine %x : {kind}", f"%x: {kind}", kind)
    (result,) = check_ops(text, backend=backend("sine", lambda result, _: -result)).failures
    assert result.confirmed_by == "unoptimized XLA"


@pytest.mark.slow
def test_the_fault_is_said_to_hardly_reach_the_results_only_if_it_does_not():
    def alone(compilation):
        is_alone = "stablehlo.negate" not in str(compilation.module)
        return faulty("sine", lambda result, _: result + is_alone, compilation)

    assert (
        "does not make this fault when it compiles the model whole"
        in check_model(TWO_LAYERS, [X], backend=alone).summary
    )
    muted = TWO_LAYERS.replace("negate %s", "subtract %s, %s")
    wrong = backend("sine", lambda result, _: result * 2)
    assert "the fault hardly reaches its results" in check_model(muted, [X], backend=wrong).summary


@pytest.mark.slow
def test_edge_cases_find_a_fault_between_ops(tmp_path):
    drops_signs = backend(
        "power log", lambda result, _: np.nan_to_num(result, nan=0, posinf=np.inf, neginf=-np.inf)
    )
    assert check_model(LOG_OF_POWER, [abs(X)], backend=drops_signs)
    check = check_model(LOG_OF_POWER, [abs(X)], backend=drops_signs, edge_cases="negative", output=tmp_path)
    report = check.report
    assert (check.passed, report.culprit, report.culprit_edge_case) == (False, "net/b", "negative")
    assert [op.op_name for op in report.culprit_ops] == ["stablehlo.power", "stablehlo.log"]
    culprit = tmp_path / report.culprit_bundle
    assert not check_model(culprit / "module.mlir", culprit / "inputs.npz", backend=drops_signs, by="model")


@pytest.mark.slow
def test_edge_cases_neither_trap_nor_hang_nor_blame_a_right_backend():
    kind = "tensor<i32>"
    text = main(
        f"""%one = stablehlo.constant dense<1> : {kind}
  %q = stablehlo.divide %one, %n : {kind}
  %i, %e = stablehlo.while(%a = %q, %b = %x) : {kind}, {T} cond {{
    %more = stablehlo.compare LT, %a, %n : ({kind}, {kind}) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  }} do {{
    %next = stablehlo.add %a, %one : {kind}
    %t = stablehlo.tanh %b : {T}
    stablehlo.return %next, %t : {kind}, {T}
  }}
  %r = stablehlo.divide %x, %e : {T}""",
        f"%x: {T}, %n: {kind}",
        T,
    )
    check = check_model(text, [X, np.int32(3)], backend="reference", by="model", edge_cases=True)
    assert check, check.summary
    assert check.report.steps[0].edge_runs > 10


UNSTABLE_SORT = main(
    f"""%i = stablehlo.iota dim = 0 : {T}
  %k, %v = "stablehlo.sort"(%x, %i) <{{dimension = 0}}> ({{
  ^bb0(%a: tensor<f32>, %b: tensor<f32>, %c: tensor<f32>, %d: tensor<f32>):
    %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }}) : ({T}, {T}) -> ({T}, {T})
  %r = stablehlo.negate %v : {T}""",
    f"%x: {T}",
    T,
)


@pytest.mark.slow
@pytest.mark.parametrize("check", [check_model, check_ops])
@pytest.mark.parametrize(
    ("order", "status"), [([1, 0, 2, 3, 4, 5, 6, 7], "SKIPPED"), ([1, 0, 3, 2, 4, 5, 6, 7], "MISMATCH")]
)
def test_several_ops_may_differ_only_in_what_follows_from_a_tie(check, order, status):
    swapping = backend("iota negate", lambda result, _: result[order])
    report = check(UNSTABLE_SORT, [f32(1, 1, 2, 3, 4, 5, 6, 7)], backend=swapping, by="model").report
    assert report_pb2.Status.Name(report.results[0].status) == status


@pytest.mark.slow
def test_a_long_sum_may_be_added_one_by_one():
    kind = "tensor<200000xf32>"
    body = f"""%z = stablehlo.constant dense<0.0> : tensor<f32>
  %s = stablehlo.reduce(%x init: %z) applies stablehlo.add across dimensions = [0] : ({kind}, tensor<f32>) -> tensor<f32>
  %r = stablehlo.negate %s : tensor<f32>"""
    one_by_one = backend("negate", lambda _, arrays: -np.cumsum(arrays[0], dtype=np.float32)[-1:].reshape(()))
    check = check_model(
        main(body, f"%x: {kind}", "tensor<f32>"),
        [np.full(200_000, 0.1, np.float32)],
        backend=one_by_one,
        by="model",
    )
    assert check.report.whole.isolated.relative_error > 1e-3
    assert (check.failures, "the order of a long sum" in check.summary) == ([], True)


def dot(sums, passes):
    algorithm = f"""<lhs_precision_type = bf16, rhs_precision_type = bf16, accumulation_type = {sums}, lhs_component_count = 1,
      rhs_component_count = 1, num_primitive_operations = {passes}, allow_imprecise_accumulation = false>"""
    types = "tensor<8x256xf32>", "tensor<256x8xf32>"
    body = f"%r = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0], algorithm = {algorithm} : ({types[0]}, {types[1]}) -> tensor<8x8xf32>"
    return main(body, f"%a: {types[0]}, %b: {types[1]}", "tensor<8x8xf32>")


@pytest.mark.parametrize(
    ("sums", "passes", "statuses"),
    [
        ("f32", 6, ["PASSED", "MISMATCH", "MISMATCH"]),
        ("f32", 3, ["PASSED", "MISMATCH", "MISMATCH"]),
        ("f32", 1, ["PASSED", "PASSED", "MISMATCH"]),
        ("bf16", 1, ["PASSED", "PASSED", "PASSED"]),
    ],
)
def test_a_dot_is_held_to_its_whole_algorithm(sums, passes, statuses):
    from ml_dtypes import bfloat16

    lhs, rhs = (
        RANDOM.uniform(0.5, 1, (8, 256)).astype(np.float32),
        RANDOM.uniform(0.5, 1, (256, 8)).astype(np.float32),
    )
    terms = lhs.astype(bfloat16).astype(np.float32)[:, :, None] * rhs.astype(bfloat16).astype(np.float32)
    in_bf16 = functools.reduce(np.add, terms.astype(bfloat16).swapaxes(0, 1)).astype(np.float32)
    found = [
        verdict(dot(sums, passes), [lhs, rhs], [own]).status for own in (lhs @ rhs, terms.sum(1), in_bf16)
    ]
    assert found == statuses


def exponential(bounds, then=""):
    asked = f"{{result_accuracy = #stablehlo.result_accuracy<{bounds}, mode = #stablehlo.result_accuracy_mode<TOLERANCE>>}}"
    return chain(f"%{'e' if then else 'r'} = stablehlo.exponential %x {asked if bounds else ''} : {T}", then)


EXP = np.exp(X.astype(np.float64)).astype(np.float32)


@pytest.mark.parametrize(
    ("bounds", "flags", "ulps", "passes"),
    [
        ("", {}, 400, True),
        ("ulps = 2", {}, 2, True),
        ("ulps = 2", {}, 3, False),
        ("rtol = 1.0e-2", {}, 20_000, True),
        ("atol = 1.0e-7, rtol = 1.0e-2", {}, 400_000, False),
        ("", {"ulps": 8}, 8, True),
        ("", {"ulps": 8}, 9, False),
        ("", {"ulps": 0}, 1, False),
        ("", {"ulps": 1, "atol": 1e-3}, 9, True),
        ("ulps = 2", {"ulps": 5000}, 5000, True),
    ],
)
def test_a_function_is_held_to_the_accuracy_that_is_asked(bounds, flags, ulps, passes):
    found = verdict(exponential(bounds), [X], [off_by(EXP, ulps)], **flags)
    assert (found.status == "PASSED", found.ulps) == (passes, ulps)
    if flags:
        assert bool(compare_arrays([off_by(EXP, ulps)], [EXP], **flags)) == passes


def test_a_loose_accuracy_holds_among_other_ops_too():
    negate, found = f"%r = stablehlo.negate %e : {T}", [-off_by(EXP, 20_000)]
    assert verdict(exponential("", negate), [X], found).status == "MISMATCH"
    assert verdict(exponential("rtol = 1.0e-2", negate), [X], found).status == "PASSED"
    assert verdict(exponential("", negate), [X], found, ulps=20_000).status == "PASSED"


def test_ulps_do_not_loosen_an_exact_op():
    large = f32(*[2**23 - 0.5] * 8)
    assert (
        verdict(chain(f"%r = stablehlo.floor %x : {T}"), [large], [np.ceil(large)], ulps=8).status
        == "MISMATCH"
    )


@pytest.mark.slow
@pytest.mark.parametrize("check", [check_ops, functools.partial(check_model, by="model")])
def test_every_report_gives_the_ulps_of_a_function_within_a_layer(check):
    text, sloppy = (
        exponential("", f"%r = stablehlo.negate %e : {T}"),
        backend("exponential", lambda result, _: off_by(result, 12)),
    )
    passed, failed = (check(text, [X], backend=sloppy, **flags) for flags in ({}, {"ulps": 8}))
    assert (passed.passed, failed.passed) == (True, False)
    for own in (passed, failed):
        assert [(one.op_name, one.max_ulps) for one in own.report.functions] == [
            ("stablehlo.exponential", 12)
        ]
        assert "largest errors in ULPs: exponential f32 12" in own.summary


APPROXIMATE = """
func.func private @greater(%a: tensor<f32>, %b: tensor<f32>, %c: tensor<i32>, %d: tensor<i32>) -> tensor<i1> {
  %r = stablehlo.compare GT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
  return %r : tensor<i1>
}
func.func @main(%x: tensor<8x256xf32>, %i: tensor<8x256xi32>) -> (tensor<8x20xf32>, tensor<8x20xi32>) {
  %low = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %none = stablehlo.constant dense<-1> : tensor<i32>
  %r:2 = stablehlo.custom_call @ApproxTopK(%x, %i, %low, %none) {called_computations = [@greater],
    mhlo.backend_config = {aggregate_to_topk = true, recall_target = 0.9 : f32, reduction_dim = 1 : i64, top_k = 20 : i64}}
    : (tensor<8x256xf32>, tensor<8x256xi32>, tensor<f32>, tensor<i32>) -> (tensor<8x20xf32>, tensor<8x20xi32>)
  return %r#0, %r#1 : tensor<8x20xf32>, tensor<8x20xi32>
}"""


@pytest.mark.parametrize(
    ("ranks", "shift", "passes"),
    [
        (range(2, 22), 0, True),
        (range(8, 28), 0, False),
        ([0, *range(19)], 0, False),
        (range(20)[::-1], 0, False),
        (range(20), 1, False),
    ],
    ids=["reaches it", "misses it", "repeats one", "wrong order", "wrong indices"],
)
def test_an_approximate_top_k_must_reach_its_recall_target(ranks, shift, passes):
    keys, positions = (
        RANDOM.standard_normal((8, 256), np.float32),
        np.tile(np.arange(256, dtype=np.int32), (8, 1)),
    )
    chosen = np.argsort(-keys)[:, list(ranks)].astype(np.int32)
    found = [np.take_along_axis(keys, chosen, 1), chosen + shift]
    assert (verdict(APPROXIMATE, [keys, positions], found).status == "PASSED") == passes


@pytest.mark.parametrize("is_stable", ["true", "false"])
def test_only_an_unstable_top_k_may_break_ties_as_it_likes(is_stable):
    results = "tensor<2xf32>, tensor<2xi32>"
    body = f"%v, %i = chlo.top_k(%x, k = 2, is_stable = {is_stable}) : tensor<4xf32> -> ({results})\n  return %v, %i : {results}"
    try:
        found = [
            verdict(
                main(body, "%x: tensor<4xf32>", results), [f32(5, 1, 5, 5)], [f32(5, 5), i32(*own)]
            ).status
            for own in ((3, 0), (3, 3), (0, 1))
        ]
    except TranslateError:
        pytest.skip("this jaxlib's top_k is always stable")
    assert found == ["MISMATCH" if is_stable == "true" else "PASSED", "MISMATCH", "MISMATCH"]
