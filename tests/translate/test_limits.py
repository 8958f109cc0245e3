"""Every translation works at the stated limits."""

from itertools import pairwise

import numpy as np
import pytest

from stablehlo_translate import Registry
from stablehlo_translate.core.limits import MAX_NESTING
from support import cli

T = "tensor<2xf32>"


def nested_branches(depth):
    opening = (f'%r{level} = "stablehlo.if"(%p) ({{' for level in range(depth))
    closing = (
        f"stablehlo.return %r{level} : {T} }}, {{ stablehlo.return %x : {T} }}) : (tensor<i1>) -> {T}"
        for level in range(depth, 0, -1)
    )
    lines = [*opening, f"%r{depth} = stablehlo.negate %x : {T}", *closing, f"return %r0 : {T} }}"]
    return "\n".join([f"func.func @main(%x: {T}, %p: tensor<i1>) -> {T} {{", *lines])


def chain_of_calls(length):
    names = ["main", *(f"f{number}" for number in range(length))]
    callers = (
        f"func.func {'private' if name != 'main' else ''} @{name}(%x: {T}) -> {T} {{\n"
        f"%r = call @{callee}(%x) : ({T}) -> {T}\nreturn %r : {T} }}\n"
        for name, callee in pairwise(names)
    )
    last = f"func.func private @{names[-1]}(%x: {T}) -> {T} {{\n%r = stablehlo.negate %x : {T}\nreturn %r : {T} }}"
    return "".join([*callers, last])


_ON_SPEC = "--backend=spec --op=negate"
FLAGS = {
    "benchmark": _ON_SPEC,
    "bind-weights": "--weights=w.npz",
    "canonicalize": "",
    "check-model": "--backend=spec",
    "check-ops": _ON_SPEC,
    "convert-types=f32:bf16": "",
    "diff": "in.mlir",
    "extract": "--op=negate",
    "extract-weights=w.safetensors": "",
    "graph": "--graph-format=json",
    "inspect": "--cost",
    "interpret": "--seed=0",
    "legalize": "--drop-shardings --lower-custom-calls",
    "list-layers": "",
    "mlir-to-hlo": "",
    "pass-pipeline=cse": "",
    "reduce": "",
    "serialize": "--deserialize",
    "split": "--op=negate",
}
# They take no StableHLO text, but for the last, which needs XLA to compile the program.
_OTHERS = {
    "conformance",
    "fuzz",
    "scoreboard",
    "deserialize",
    "hlo-to-mlir",
    "list-dumps",
    "hlo-text-to-lhlo",
}


def test_no_translation_is_forgotten():
    known = {name for name, translation in Registry().translations.items() if not translation.is_alias}
    assert known == {name.partition("=")[0] for name in FLAGS} | _OTHERS


@pytest.mark.slow
@pytest.mark.parametrize("name", FLAGS)
@pytest.mark.parametrize("program", ["branches", "calls"])
def test_the_deepest_programs(tmp_path, name, program):
    # Each branch opens two brackets.
    text = nested_branches(MAX_NESTING // 2 - 2) if program == "branches" else chain_of_calls(1500)
    (tmp_path / "in.mlir").write_text(text)
    np.savez(tmp_path / "w.npz", arg0=np.zeros(2, "f4"))
    flags = ["--backend-command=false {module}"] if name == "reduce" else FLAGS[name].split()
    done = cli(f"--{name}", *flags, "in.mlir", "-o", "out", cwd=tmp_path)
    assert done.returncode == 0, done.err
