"""The fuzzer: its programs, what it finds on backends with planted faults, and its folder."""

import functools
import itertools
import os
import re
import shlex
import signal
import subprocess
import time
from html import unescape
from random import Random

import numpy as np
import pytest

from faults import backend_that
from stablehlo_translate import Registry, TranslateError, load, translate
from stablehlo_translate.api.checks import run_check
from stablehlo_translate.checking.fuzzing import campaign
from stablehlo_translate.checking.fuzzing.generator import Generator
from stablehlo_translate.execution.backends import find_backend
from stablehlo_translate.generating.random_cases import drawn_forms
from stablehlo_translate.ir import element_type_name, walk, working_on
from stablehlo_translate.reports import status_of
from stablehlo_translate.schemas import read_report
from support import COMMAND, NEGATE, ROOT, cli, wait_until

REGISTRY = Registry()
MLP = ROOT / "docs/examples/mlp.mlir"


def on_the_evaluator(module):
    return find_backend(REGISTRY, "spec").compile(module)


def drops_negation_of_a_result(compilation):
    """A wrong rewrite: it takes two ops, so no test of single ops can see it."""
    for op in list(walk(compilation.module.operation)):
        maker = op.operands[0].owner if op.name == "stablehlo.negate" else None
        if getattr(maker, "name", "stablehlo.constant") != "stablehlo.constant":
            op.result.replace_all_uses_with(op.operands[0])
    return on_the_evaluator(compilation.module)


def stops_at(name, how, compilation):
    if any(op.name == name for op in walk(compilation.module.operation)):
        how()
    return on_the_evaluator(compilation.module)


def lacks_f32_negate(compilation):
    for op in walk(compilation.module.operation):
        assert op.name != "stablehlo.negate" or element_type_name(op.result.type) != "f32", (
            "no <b>such</b> op"
        )
    return on_the_evaluator(compilation.module)


@pytest.fixture
def fuzz(monkeypatch, tmp_path):
    """Runs so many rounds, however long they take. The first has `size` programs."""
    run = campaign.Campaign.run

    def fuzz(backend, programs=(), rounds=1, size=4, **flags):
        def some_rounds(self, deadline):
            ended = 0
            for cause in run(self, deadline):
                yield cause
                if (ended := ended + (cause is None)) == rounds:
                    return

        monkeypatch.setattr(campaign, "_FIRST_ROUND", size)
        monkeypatch.setattr(campaign.Campaign, "run", some_rounds)
        return run_check("fuzz", list(programs), {}, backend, tmp_path / "f", None, {"budget": 3000, **flags})

    return fuzz


def programs_of(seeds):
    forms = drawn_forms()
    return filter(None, (Generator(Random(seed), forms, ()).program() for seed in seeds))


@pytest.mark.each_jaxlib
@pytest.mark.parametrize("seeds", [range(60), pytest.param(range(60, 600), marks=pytest.mark.slow)], ids=len)
def test_programs_are_valid_and_mostly_finite(seeds):
    is_finite, lengths = [], []
    with working_on(load(NEGATE).module):
        for program in programs_of(seeds):
            program.written()[0].operation.verify()
            lengths.append(len(program.steps))
            is_finite.append(all(np.isfinite(own.array.astype(complex)).all() for own in program.returned))
    assert len(lengths) > 0.9 * len(seeds)
    assert np.mean(is_finite) > 0.85
    assert np.mean(lengths) > 2


def test_a_seed_gives_the_same_programs():
    def written(seeds):
        pairs = (program.written() for program in programs_of(seeds))
        return [(str(module), [array.tobytes() for array in arrays]) for module, arrays in pairs]

    with working_on(load(NEGATE).module):
        assert written(range(10)) == written(range(10)) != written(range(10, 20))


@pytest.mark.slow
def test_a_backend_that_is_right_has_no_findings(fuzz):
    checked = fuzz("spec", rounds=4, size=16)
    assert checked
    assert checked.report.fuzzing.passed == checked.report.fuzzing.programs > 200


@pytest.mark.slow
def test_a_fault_between_two_ops_is_found_once_and_reduced(fuzz, tmp_path):
    checked = fuzz(drops_negation_of_a_result, op="negate")
    assert not checked
    assert checked.report.results
    for result in checked.report.results:
        assert (status_of(result), result.op_name) == ("MISMATCH", "stablehlo.negate")
        assert result.confirmed_by
        assert result.occurrences[0].location.count(",") == 1
        folder = tmp_path / "f" / result.id
        assert {"issue.md", "module.mlir", "inputs.npz", "outputs.npz"} <= set(os.listdir(folder))
        assert not run_check(
            "check-model", folder, {}, drops_negation_of_a_result, None, None, {"by": "model"}
        )
    assert len({result.occurrences[0].location for result in checked.report.results}) == len(
        checked.report.results
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "status"), [(os.abort, "CRASHED"), (functools.partial(time.sleep, 600), "TIMEOUT")]
)
def test_crashes_and_hangs_are_findings(fuzz, how, status):
    backend = functools.partial(stops_at, "stablehlo.tanh", how)
    report = fuzz(backend, op="tanh", size=1, timeout=2 if status == "TIMEOUT" else 60).report
    assert {(status_of(result), result.op_name) for result in report.results} == {(status, "stablehlo.tanh")}


@pytest.mark.slow
def test_what_is_refused_is_learned_and_is_no_finding(fuzz, tmp_path):
    checked = fuzz(lacks_f32_negate, op="negate", size=16)
    assert checked
    assert [list(form.features) for form in checked.report.fuzzing.unsupported] == [["f32", "negate"]]
    assert "no &lt;b&gt;such" in (tmp_path / "f/report.html").read_text()


@pytest.mark.slow
def test_pieces_of_a_model_are_mutated(fuzz):
    seen = fuzz(functools.partial(stops_at, "stablehlo.dot_general", os.abort), [MLP]).report
    assert [result.op_name for result in seen.results] == ["stablehlo.dot_general"]
    assert (list(seen.fuzzing.models), seen.fuzzing.passed > 0) == ([str(MLP)], True)


@pytest.mark.slow
def test_an_interrupted_run_keeps_its_findings_and_their_commands_run(tmp_path):
    (tmp_path / "die.sh").write_text("kill -SEGV $$")
    flags = ["--op=negate", "--backend-command=sh die.sh {module} {inputs} {outputs}", "--budget=3000"]
    with subprocess.Popen([*COMMAND, "--fuzz", *flags, "-o", "f"], cwd=tmp_path) as process:
        wait_until((tmp_path / "f/report.json").exists)
        process.send_signal(signal.SIGINT)
    assert process.returncode != 0
    result = read_report(tmp_path / "f").results[0]
    assert (tmp_path / "f" / result.id / "module.mlir").exists()
    command = re.search(r"<pre>translate (.*?)</pre>", (tmp_path / "f/report.html").read_text())[1]
    again = cli(*shlex.split(unescape(command)), cwd=tmp_path / "f")
    assert (again.returncode, "CRASHED" in again.out) == (1, True)


@pytest.mark.parametrize(
    ("programs", "flags", "message"),
    [
        ([], {"op": "convolutoin"}, "makes no such op.*convolution"),
        ([], {"location": "x"}, "was given none"),
        ([], {"args": "[1]"}, "makes its own inputs"),
        ([NEGATE], {"op": "add"}, "no op of the models can be mutated"),
    ],
)
def test_what_it_cannot_do_is_refused(programs, flags, message, tmp_path):
    with pytest.raises(TranslateError, match=message):
        translate(programs, "fuzz", output=tmp_path / "f", backend="spec", **flags)


@pytest.mark.slow
def test_a_constant_that_fails_by_itself_does_not_end_the_run(fuzz):
    checked = fuzz(
        backend_that(lambda text, given, result: np.ones_like(result) * (result == 0)), op="constant"
    )
    assert any("a constant of" in own.message for own in checked.diagnostics)


@pytest.mark.slow
def test_a_fault_of_our_own_costs_one_program(fuzz, monkeypatch):
    program, calls = Generator.program, itertools.count()
    monkeypatch.setattr(Generator, "program", lambda *given: program(*given) if next(calls) else [][0])
    checked = fuzz("spec")
    assert (checked.report.fuzzing.programs, checked.passed) == (3, True)
    assert any("program 0 failed in translate itself" in own.message for own in checked.diagnostics)
