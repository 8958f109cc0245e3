"""The conformance suite: what it covers, what it catches, and its pages."""

import functools
import re
import shlex
import shutil
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from jaxlib.mlir.dialects import stablehlo

from faults import backend_that
from stablehlo_translate import OpFilters, Registry, TranslateError, load, translate
from stablehlo_translate.api.checks import run_check
from stablehlo_translate.execution.backends import find_backend
from stablehlo_translate.generating.forms import FORMS
from stablehlo_translate.generating.ops import LEFT_OUT
from stablehlo_translate.generating.suite import suite
from stablehlo_translate.generating.sweeps import sweep_inputs
from stablehlo_translate.ir import walk, working_on
from stablehlo_translate.plugins.conformance.outcomes import outcome_of
from stablehlo_translate.schemas import read_report
from support import NEGATE, cli

REGISTRY = Registry()


def misreading(pattern, replacement, compilation):
    """The evaluator, on a module in which one thing is read as another."""
    module = load(re.sub(pattern, replacement, str(compilation.module)), registry=REGISTRY).module
    return find_backend(REGISTRY, "spec").compile(module)


def patchy_floor(compilation):
    text = str(compilation.module)
    assert "f16" not in text, "no <b>halves</b>"
    if "f64" in text:
        return lambda arrays: [np.trunc(arrays[0])]
    return lambda arrays: [np.where(np.isnan(arrays[0]), 0, np.floor(arrays[0])).astype(arrays[0].dtype)]


def conformance(backend, output=None, **flags):
    return run_check("conformance", [], {}, backend, output, None, flags)


def outcomes(report):
    return {result.occurrences[0].location: outcome_of(result) for result in report.results}


FLOORS = {"op": "floor", "location": "5x7x(f16|f32|f64)$"}


@pytest.fixture(scope="module")
def floors(tmp_path_factory):
    folder = tmp_path_factory.mktemp("floors")
    conformance(patchy_floor, folder / "patchy", **FLOORS)
    conformance("spec", folder / "spec", op="floor", location="5x7x(bf16|f16|f32|f64)$")
    return folder


@pytest.mark.each_jaxlib
def test_each_op_of_the_dialect_has_a_form_or_a_reason():
    in_dialect = {
        op.OPERATION_NAME.removeprefix("stablehlo.")
        for op in vars(stablehlo).values()
        if hasattr(op, "OPERATION_NAME")
    }
    with_form, left_out = {form.op for form in FORMS}, set(" ".join(LEFT_OUT.values()).split())
    assert in_dialect - with_form == left_out


@pytest.mark.each_jaxlib
@pytest.mark.parametrize("thorough", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_each_case_is_valid_and_holds_its_op(thorough):
    ids = []
    with working_on(load(NEGATE).module):
        for case, module in suite(OpFilters(), thorough=thorough):
            module.operation.verify()
            assert case.op_name in {op.name for op in walk(module.operation)}, case.description
            ids.append(case.id)
    assert len(set(ids)) == len(ids) > 4000


def test_an_id_keeps_its_meaning():
    with working_on(load(NEGATE).module):
        ((case, module),) = suite(
            OpFilters(("pad",), r"5x7xf32 interior=\(2,1\) low=\(0,-2\)$"), thorough=False
        )
        assert "low = [0, -2], high = [1, 0], interior = [2, 1]" in str(module)
    # The first digits of the SHA-256 of the description.
    assert (case.description, case.id) == ("pad 5x7xf32 interior=(2,1) low=(0,-2)", "pad-cb2035c786")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("op", "among", "pattern", "replacement", "needs"),
    [
        ("convolution", "xf32 .*reversal=.True,F", r"reverse = \[true, false\](?=.*batch_group_count = 2)", "reverse = [false, false]", "batch_groups=2"),
        ("pad", r"xf32 .*low=\(0,-2", r"low = \[0, -2\], high = \[1, 0\](?=, interior = \[0, 1)", "low = [0, -1], high = [1, -1]", "interior=(0,1)"),
        ("compare", "xf16", "TOTALORDER", "FLOAT", "total_order=True"),
        ("triangular_solve", "complex<f32>", r"(transpose\W+)ADJOINT", r"\1TRANSPOSE", "transpose_a=ADJOINT"),
        ("shift_right_arithmetic", "5x7xu?i", r"arithmetic(?=.*xui16)", "logical", "xui16"),
        ("gather", "xf32( swaps_indices=True)?$", r"start_index_map = \[1, 0\]", "start_index_map = [0, 1]", "swaps_indices"),
    ],
)  # fmt: skip
def test_a_fault_that_needs_a_rare_attribute_or_type(op, among, pattern, replacement, needs):
    found = outcomes(
        conformance(functools.partial(misreading, pattern, replacement), op=op, location=among).report
    )
    failed = {name for name, outcome in found.items() if outcome != "right"}
    assert 0 < len(failed) < len(found)
    assert all(needs in name and found[name] in ("wrong", "edge") for name in failed), failed


def test_wrong_results_are_told_from_refusals_and_from_edge_cases(floors):
    assert outcomes(read_report(floors / "patchy")) == {
        "floor 5x7xf16": "refused",
        "floor 5x7xf32": "edge",
        "floor 5x7xf64": "wrong",
    }


@pytest.mark.parametrize(
    "dtype", [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.float4_e2m1fn]
)
def test_a_sweep_has_every_value_of_a_narrow_type(dtype):
    count = 2 ** ml_dtypes.finfo(dtype).bits
    (values,) = sweep_inputs("sine", np.dtype(dtype), count)
    with np.errstate(invalid="ignore"):
        every = np.arange(count, dtype=f"u{values.itemsize}").view(dtype).astype(np.float64)
    assert np.array_equal(np.sort(values.astype(np.float64)), np.sort(every), equal_nan=True)


def off_at_one_value(_):
    def run(arrays):
        result = np.tanh(arrays[0].astype(np.float64)).astype(np.float16)
        result.view(np.uint16)[arrays[0] == np.float16(0.337)] += 40
        return [result]

    return run


def test_a_sweep_measures_the_error_at_a_single_value():
    report = conformance(off_at_one_value, op="tanh", location="xf16 sweep").report
    assert [(own.element_type, own.max_ulps) for own in report.functions] == [("f16", 40)]
    assert list(outcomes(report).values()) == ["edge"]


@pytest.mark.slow
def test_known_failures_baselines_and_resuming(floors, tmp_path):
    assert not conformance(patchy_floor, **FLOORS)
    assert conformance(patchy_floor, known_failures=floors / "patchy/failures.txt", **FLOORS)
    assert conformance(patchy_floor, baseline=floors / "patchy", **FLOORS)
    assert not conformance(patchy_floor, baseline=floors / "spec", **FLOORS)
    shutil.copytree(floors / "spec", tmp_path / "r")
    resumed = conformance("spec", tmp_path / "r", resume=True, op="ceil", location="5x7xf32")
    assert len(resumed.report.results) == 5
    assert (tmp_path / "r/junit.xml").read_text().count("<testcase") == 5


@pytest.mark.slow
def test_a_failure_runs_again_from_its_report(tmp_path):
    flags = ["--op=negate", "--location=5x7xi8", "--backend-command=false {module} {inputs} {outputs}"]
    done = cli("--conformance", *flags, "-o", tmp_path / "r")
    assert (done.returncode, "1 case(s) failed" in done.err) == (1, True)
    command = re.search(r"<pre>translate (.*?)</pre>", (tmp_path / "r/report.html").read_text())[1]
    again = cli(*shlex.split(command.replace("&#39;", "'")), cwd=tmp_path / "r")
    assert "1 distinct op(s): 1 RUN_ERROR" in again.out


@pytest.mark.parametrize(
    ("programs", "flags", "message"),
    [
        ([], {"op": "convolutoin"}, "no case of the suite matches the filters.*convolution"),
        ([], {"op": "rng"}, "leaves out .*rng.*: the spec leaves their results"),
        ([], {"op": "abs", "id": "abs-0"}, "no case has the id abs-0"),
        ([NEGATE], {}, "makes its own programs"),
    ],
)
def test_what_it_cannot_run_is_refused(programs, flags, message, tmp_path):
    with pytest.raises(TranslateError, match=message):
        translate(programs, "conformance", output=tmp_path / "r", backend="spec", **flags)


@pytest.mark.slow
def test_a_pytest_test_for_each_case(tmp_path, monkeypatch):
    (tmp_path / "test_vendor.py").write_text(
        "from stablehlo_translate.testing import op_tests\n"
        "test_case = op_tests(backend=lambda _: lambda x: [-x[0]], op=['negate', 'abs'], location='5x7xf(32|64)')"
    )
    for name in ("PYTEST_ADDOPTS", "PYTEST_XDIST_WORKER"):
        monkeypatch.delenv(name, raising=False)
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path}/base"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "2 failed, 2 passed" in printed.splitlines()[-1], printed


def test_a_scoreboard_counts_only_the_cases_that_all_ran(floors):
    result = translate([floors / "patchy", floors / "spec"], "scoreboard")
    assert "3 cases of 1 ops" in result.text
    assert re.findall(r">(\d/\d)<", result.text)[:2] == ["0/3", "3/3"]
    assert "1 case(s) are not in every report" in result.diagnostics[0].message


def test_a_scoreboard_refuses_reports_that_have_no_score(floors, tmp_path):
    translate(NEGATE, "check-ops", backend="spec", output=tmp_path / "ops")
    conformance("spec", tmp_path / "compiled", compile_only=True, **FLOORS)
    conformance("spec", tmp_path / "other", op="ceil", location="5x7xf32")
    for name, message in (
        ("ops", "of --check-ops"),
        ("compiled", "no numbers"),
        ("other", "no case in common"),
    ):
        with pytest.raises(TranslateError, match=message):
            translate([floors / "spec", tmp_path / name], "scoreboard")


@pytest.mark.slow
def test_a_cell_of_the_matrix_leads_to_its_failure(browser, floors):
    with browser.new_page() as page:
        page.goto((floors / "patchy/report.html").as_uri())
        cells = page.locator(".matrix td").all()
        assert [cell.get_attribute("class") for cell in cells] == ["refused", "edge", "wrong"]
        page.click("td.refused a")
        assert page.locator(
            "details[open]:has-text('floor 5x7xf16') pre:has-text('no <b>halves</b>')"
        ).is_visible()


def test_the_evaluator_gathers_floats_that_numpy_lacks():
    assert set(outcomes(conformance("xla", op="gather", location="xf8E5M2$").report).values()) == {"right"}


def test_ordinary_values_of_a_float_without_a_sign_are_no_nans():
    def spoil(text, given, result):
        return np.ones_like(result) if any(np.isnan(own.astype(float)).any() for own in given) else result

    report = conformance(backend_that(spoil), op="dot_general", location="xf8E8M0FNU$").report
    assert set(outcomes(report).values()) <= {"right", "edge"}
