"""Commands that answer the same question give the same answer: which ops are selected, and what is right."""

import json
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from stablehlo_translate import (
    Registry,
    ToleranceOptions,
    TranslateError,
    check_model,
    check_ops,
    compare_arrays,
    load,
    run_program,
    translate,
)
from stablehlo_translate.api.arguments import named_backend
from stablehlo_translate.checking.judge import Criteria, Rounding, judge
from stablehlo_translate.ir import walk
from support import f32, main

REGISTRY = Registry()
TYPE = "tensor<4xf32>"
OPS = ["abs", "cbrt", "ceil", "cosine", "floor", "logistic", "negate", "sign", "sine", "tanh"]
SCOPES = ["first", "second", "third"]
WRAPPERS = ["plain", "call", "counted loop", "open loop", "branch", "composite", "sdy.constant"]


def program_of(steps):
    """A chain of distinct ops, each in a scope and within a wrapper."""
    lines, functions = [], []
    for index, (op, (scope, wrapper)) in enumerate(zip(OPS, steps, strict=False)):
        given, result = f"%v{index}", f"%v{index + 1}"
        name = f'loc("net/{scope}/{op}")'
        if wrapper in ("call", "composite"):
            inner = f'%r = stablehlo.{op} %x : {TYPE} loc("inner/{op}")\nreturn %r : {TYPE}'
            functions.append(f"func.func private @f{index}(%x: {TYPE}) -> {TYPE} {{\n{inner}\n}}")
            use = (
                f"func.call @f{index}({given})"
                if wrapper == "call"
                else f'stablehlo.composite "a.b" {given} {{decomposition = @f{index}}}'
            )
            lines.append(f'{result} = {use} : ({TYPE}) -> {TYPE} loc("net/{scope}/call")')
        elif "loop" in wrapper:
            stop = "%two" if wrapper == "counted loop" else "%n"
            lines.append(f"""%i{index}, {result} = stablehlo.while(%i = %zero, %x = {given}) : tensor<i32>, {TYPE} cond {{
              %more = stablehlo.compare LT, %i, {stop} : (tensor<i32>, tensor<i32>) -> tensor<i1>
              stablehlo.return %more : tensor<i1>
            }} do {{
              %next = stablehlo.add %i, %one : tensor<i32>
              %r = stablehlo.{op} %x : {TYPE} {name}
              stablehlo.return %next, %r : tensor<i32>, {TYPE}
            }}""")
        elif wrapper == "branch":
            inner = f"%r = stablehlo.{op} {given} : {TYPE} {name}\nstablehlo.return %r : {TYPE}"
            lines.append(f'{result} = "stablehlo.case"(%n) ({{\n{inner}\n}}) : (tensor<i32>) -> {TYPE}')
        else:
            lines += [f"%c{index} = sdy.constant dense<1.0> : {TYPE}"] if wrapper == "sdy.constant" else []
            lines.append(f"{result} = stablehlo.{op} {given} : {TYPE} {name}")
    numbers = [
        f"%{name} = stablehlo.constant dense<{n}> : tensor<i32>"
        for n, name in enumerate(["zero", "one", "two"])
    ]
    body = "\n".join([*numbers, *lines, f"return %v{len(steps)} : {TYPE}"])
    return f"func.func @main(%v0: {TYPE}, %n: tensor<i32>) -> {TYPE} {{\n{body}\n}}\n" + "\n".join(functions)


def ops_in_text(text):
    return set(re.findall(r"stablehlo\.(\w+)", text)).intersection(OPS)


@st.composite
def selections(draw):
    steps = draw(
        st.lists(st.tuples(st.sampled_from(SCOPES), st.sampled_from(WRAPPERS)), min_size=2, max_size=6)
    )
    index = draw(st.integers(0, len(steps) - 1))
    scope = steps[index][0]
    return steps, draw(
        st.sampled_from(
            [
                {"scope": scope},
                {"op": OPS[index]},
                {"location": f"net/{scope}/"},
                {"scope": scope, "op": OPS[index]},
            ]
        )
    )


@settings(max_examples=60)
@given(selections())
@example(([("first", "sdy.constant"), ("second", "plain"), ("third", "plain")], {"scope": "second"}))
@example(([("first", "plain"), ("second", "counted loop")], {"op": "cbrt"}))
def test_every_command_selects_the_same_ops(selection):
    steps, flags = selection
    text, options = program_of(steps), {**flags, "registry": REGISTRY}
    scope = flags.get("scope") or flags.get("location", "//").split("/")[1]
    wanted = {
        op
        for op, step in zip(OPS, steps, strict=False)
        if scope in ("", step[0]) and flags.get("op", op) == op
    }
    with tempfile.TemporaryDirectory() as folder:
        for by in ("op", "layer"):
            translate(text, "split", by=by, output=Path(folder, by), **options)
            assert (
                ops_in_text("".join(path.read_text() for path in Path(folder, by).glob("*/module.mlir")))
                == wanted
            )
    assert ops_in_text(translate(text, "extract", **options).text) == wanted
    assert translate(text, "list-layers", by="op", **options).text.count("\n") > len(wanted)
    if all(wrapper != "composite" for _, wrapper in steps):
        converted = load(text, "convert-types=f32:bf16", **options).module
        narrow = (
            op.name
            for op in walk(converted.operation)
            if len(op.results) == 1 and "bf16" in str(op.result.type)
        )
        assert ops_in_text(" ".join(narrow)) == wanted
    if list(flags) == ["scope"]:
        graphs = json.loads(translate(text, "graph", **options).text)["graphs"]
        assert ops_in_text(" ".join(node["label"] for graph in graphs for node in graph["nodes"])) == wanted


def test_one_iteration_can_be_selected_but_not_converted(tmp_path):
    text = program_of([("first", "plain"), ("second", "counted loop")])
    assert translate(text, "extract", scope="iteration 1", op="cbrt").text.count("stablehlo.cbrt") == 1
    assert translate(text, "extract", scope="second").text.count("stablehlo.cbrt") == 2
    assert (
        "wrote 2 bundle(s)" in translate(text, "split", scope="iteration 1", output=tmp_path / "out").printed
    )
    with pytest.raises(TranslateError, match="only some iterations"):
        translate(text, "convert-types=f32:bf16", scope="iteration 1")


X = f32(1, 2, 3, 4)
SUM = "stablehlo.reduce(%n init: %z) applies stablehlo.add across dimensions = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<f32>"
PROGRAMS = {
    "one op": (main(f"%r = stablehlo.multiply %x, %x : {TYPE}", f"%x: {TYPE}", TYPE), X * X),
    "two ops": (
        main(
            f"%n = stablehlo.multiply %x, %x : {TYPE}\n%r = stablehlo.negate %n : {TYPE}", f"%x: {TYPE}", TYPE
        ),
        -X * X,
    ),
    "one number": (
        main(
            f"%z = stablehlo.constant dense<0.0> : tensor<f32>\n%n = stablehlo.multiply %x, %x : {TYPE}\n%r = {SUM}",
            f"%x: {TYPE}",
            "tensor<f32>",
        ),
        np.float32(30),
    ),
}


def off_by(factor, shift):
    """A backend whose every result is wrong in the same way."""

    def compile(compilation):
        from stablehlo_translate.execution import find_backend

        run = find_backend(Registry(), "reference").compile(compilation.module)
        return lambda arrays: [
            np.asarray(result * np.float32(factor) + np.float32(shift)) for result in run(arrays)
        ]

    return compile


def raises(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except TranslateError as error:
        return str(error)
    return ""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "factor", "shift", "flags", "is_right"),
    [
        ("one number", 0, -777, {"pcc": 0.99}, False),
        ("one number", 0, -777, {"pcc": 0.99, "atol": np.inf}, False),
        ("one op", 2, 0, {"pcc": 0.99}, True),
        ("two ops", 2, 0, {"pcc": 0.99, "rtol": 0.1}, False),
        ("two ops", 1, 0.01, {"atol": 0.02}, True),
        ("one op", 1 + 3e-5, 0, {}, False),
        ("two ops", 1 + 3e-5, 0, {}, False),
        ("two ops", 1 + 3e-7, 0, {}, True),
    ],
)
def test_every_command_gives_the_same_verdict(tmp_path, program, factor, shift, flags, is_right):
    (text, truth), backend = PROGRAMS[program], off_by(factor, shift)
    np.savez(tmp_path / "expected.npz", result0=truth)
    np.savez(tmp_path / "inputs.npz", arg0=X)
    name, registry = named_backend(backend, None)
    options = {**flags, "backend": name, "registry": registry, "inputs": tmp_path / "inputs.npz"}
    verdicts = {
        "check-ops": check_ops(text, by="model", **options).passed,
        "check-model": check_model(text, by="model", **options).passed,
        "reduce": "does not fail" in raises(translate, text, "reduce", output=tmp_path / "small", **options),
        "interpret": not raises(run_program, text, expected=tmp_path / "expected.npz", **options),
    }
    if flags:
        found = np.asarray(truth * np.float32(factor) + np.float32(shift))
        verdicts["compare_arrays"] = compare_arrays([found], [truth], **flags).passed
    assert verdicts == dict.fromkeys(verdicts, is_right)


@given(
    st.sampled_from(list(PROGRAMS)),
    st.sampled_from([1, 1 + 1e-3, 2, -1, 0]),
    st.sampled_from([0, 1e-3, -777]),
    st.fixed_dictionaries(
        {"atol": st.sampled_from([0, 0.01]), "rtol": st.sampled_from([1e-6, 0.01])},
        optional={"pcc": st.just(0.99)},
    )
    | st.just({"pcc": 0.99}),
)
@settings(max_examples=25)
def test_a_run_and_a_comparison_of_its_arrays_agree(program, factor, shift, flags):
    text, truth = PROGRAMS[program]
    found = np.asarray(truth * np.float32(factor) + np.float32(shift))
    with tempfile.TemporaryDirectory() as folder:
        np.savez(expected := Path(folder, "expected.npz"), result0=truth)
        error = raises(run_program, text, [X], backend=off_by(factor, shift), expected=expected, **flags)
    assert compare_arrays([found], [truth], **flags).passed == (not error)
    if "atol" in flags and "pcc" not in flags:
        assert np.allclose(found, truth, flags["rtol"], flags["atol"]) == (not error)


def test_an_f64_result_that_was_computed_in_f32_may_be_a_step_of_f32_off():
    """Its noise happens to be a hundredth of such a step."""
    rounded = np.float32(0.367)
    rounding = Rounding([np.array([float(rounded) * (1 + 5e-10)])], [np.array([rounded], np.float64)])
    criteria = Criteria(rounding.values, None, rounding)
    near, far = (np.array([rounded * np.float32(1 + share)], np.float64) for share in (2e-7, 1e-3))
    assert [judge([own], criteria, ToleranceOptions()).verdict.status for own in (near, far)] == [
        "PASSED",
        "MISMATCH",
    ]
