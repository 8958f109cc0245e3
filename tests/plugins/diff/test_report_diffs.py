import json

import pytest

from stablehlo_translate.reports import compare_reports, comparison_text
from stablehlo_translate.schemas import report_pb2
from stablehlo_translate.schemas.report import write_report
from support import ROOT, cli

RELEASED = ROOT / "tests/released/7dcfe1e/report"


def ops(**fields):
    """A report of one op."""
    result = {"id": "add-0123456789", "status": "PASSED", "phase": "compare", "element_type": "f32"}
    last_phase = fields.pop("last_phase", "compare")
    return report_pb2.Report(results=[result | fields], last_phase=last_phase)


def erring(error, **fields):
    return ops(max_abs_error=error, max_rel_error=error, **fields)


def steps(error, noise, status="PASSED"):
    step = {"name": "h/0", "status": status, "isolated": {"relative_error": error}}
    return report_pb2.Report(steps=[step | {"noise": {"relative_error": noise}}])


def timed(*rounds):
    report = ops(run_seconds=sorted(rounds)[len(rounds) // 2], round_seconds=rounds)
    report.benchmark.by = "op"
    return report


def on_edges(**statuses):
    runs = [{"edge_case": name, "status": status} for name, status in statuses.items()]
    return ops(status=min(statuses.values()), runs=runs)


CASES = {
    "the same failure": (ops(status="MISMATCH"), ops(status="MISMATCH"), None),
    "a new failure": (ops(), ops(status="CRASHED"), "NEW_FAILURE!"),
    "a known one": (ops(), ops(status="CRASHED", known_failure=True), "NEW_FAILURE"),
    "a new op that fails": (report_pb2.Report(), ops(status="TIMEOUT"), "NEW_FAILURE!"),
    "a new op": (report_pb2.Report(), ops(), "ADDED"),
    "an op that is gone": (ops(status="MISMATCH"), report_pb2.Report(), "REMOVED"),
    "an input that is lost": (
        report_pb2.Report(),
        report_pb2.Report(failures=[{"model": "a.mlir", "error": "bad"}]),
        "NEW_FAILURE!",
    ),
    "another failure": (ops(status="MISMATCH"), ops(status="CRASHED"), "NEW_FAILURE!"),
    "another message": (
        ops(status="COMPILE_ERROR", message="no kernel for add"),
        ops(status="COMPILE_ERROR", message="out of registers"),
        "NEW_FAILURE!",
    ),
    "the same message with other numbers": (
        ops(status="RUN_ERROR", message="bad address 0x7f10"),
        ops(status="RUN_ERROR", message="bad address 0x7e88"),
        None,
    ),
    "a failing op that got worse": (
        erring(0.0012, status="MISMATCH"),
        erring(0.63, status="MISMATCH"),
        "LARGER_ERROR!",
    ),
    "a failing step that got worse": (
        steps(0.0012, 1e-7, "MISMATCH"),
        steps(0.63, 1e-7, "MISMATCH"),
        "LARGER_ERROR!",
    ),
    "a failing step that got better": (
        steps(0.63, 1e-7, "MISMATCH"),
        steps(0.0012, 1e-7, "MISMATCH"),
        "SMALLER_ERROR",
    ),
    "skipped now": (ops(), ops(status="SKIPPED"), "NO_LONGER_JUDGED!"),
    "a skip is no fix": (ops(status="MISMATCH"), ops(status="SKIPPED"), "OTHER"),
    "a fix": (ops(status="MISMATCH"), ops(), "FIXED"),
    "compiling fixes no mismatch": (ops(status="MISMATCH"), ops(last_phase="compile"), "OTHER"),
    "compiling fixes the compiler": (
        ops(status="COMPILE_ERROR", phase="compile"),
        ops(last_phase="compile"),
        "FIXED",
    ),
    "the edge case was left out": (on_edges(nan="MISMATCH"), on_edges(inf="PASSED"), "OTHER"),
    "the edge case passes": (on_edges(nan="MISMATCH"), on_edges(nan="PASSED"), "FIXED"),
    "one more edge case fails": (
        on_edges(nan="MISMATCH", inf="PASSED"),
        on_edges(nan="MISMATCH", inf="MISMATCH"),
        "NEW_FAILURE!",
    ),
    "one rounding step": (erring(0), erring(2.0**-23), None),
    "one rounding step of bf16": (erring(0, element_type="bf16"), erring(2.0**-7, element_type="bf16"), None),
    "twice the error": (erring(1e-5), erring(2e-5), None),
    "ten times the error": (erring(1e-6), erring(1e-5), "LARGER_ERROR!"),
    "a tenth of it": (erring(1e-5), erring(1e-6), "SMALLER_ERROR"),
    "on other inputs": (erring(1e-6, inputs_hash="a"), erring(1e-5, inputs_hash="b"), None),
    "a step within its noise": (steps(1e-8, 1e-6), steps(2e-6, 1e-6), None),
    "a step beyond it": (steps(1e-6, 1e-6), steps(1e-5, 1e-6), "LARGER_ERROR!"),
    "twice the time": (timed(1.0, 1.1, 1.2), timed(2.0, 2.2, 2.4), "SLOWER!"),
    "half of it": (timed(2.0, 2.2, 2.4), timed(1.0, 1.1, 1.2), "FASTER"),
    "rounds that overlap": (timed(1.0, 1.1, 2.1), timed(2.0, 2.2, 2.4), None),
    "within the margin": (timed(1.0, 1.0, 1.0), timed(1.2, 1.2, 1.2), None),
    "a few microseconds": (timed(4e-6, 4e-6, 4e-6), timed(9e-6, 9e-6, 9e-6), None),
}


@pytest.mark.parametrize(("old", "new", "wanted"), CASES.values(), ids=CASES)
def test_what_counts_as_a_change(old, new, wanted):
    """An exclamation mark stands for a regression."""
    changes = compare_reports(old, new, "old", 0.25).changes
    found = [report_pb2.Change.Kind.Name(change.kind) + "!" * change.is_regression for change in changes]
    assert found == ([wanted] if wanted else [])


def test_the_text_names_what_differs_between_the_runs():
    old, new = ops(), ops(status="MISMATCH", message="values \x1b[31mdiffer\nmore")
    old.versions["iree"], new.versions["iree"] = "3.1", "3.2"
    new.flags.append("--atol=0")
    assert comparison_text(compare_reports(old, new, "old", 0.25)).splitlines() == [
        "1 regression(s) since old; 1 result(s) are in both",
        "  note: the flags differ: nothing became --atol=0",
        "  note: iree 3.1 became 3.2",
        "new failures (1):",
        "  add-0123456789: PASSED became MISMATCH: values differ",
    ]


def test_a_failure_is_placed_where_it_failed():
    places = [{"location": "layer0"}, {"location": "layer1"}]
    new = ops(status="MISMATCH", message="values differ; at layer1", occurrences=places, failed_occurrence=1)
    (change,) = compare_reports(ops(), new, "old", 0.25).changes
    assert (change.location, change.detail) == ("layer1", "PASSED became MISMATCH: values differ")


def test_a_peak_that_moved_is_noted():
    old, new = timed(1.0), timed(1.0)
    old.benchmark.backends.add(peak_flops=80e9)
    new.benchmark.backends.add(peak_flops=40e9)
    (note,) = compare_reports(old, new, "old", 0.25).notes
    assert "80 Gflop/s became 40 Gflop/s" in note
    assert not compare_reports(old, old, "old", 0.25).notes


@pytest.mark.slow
def test_the_command(tmp_path):
    reports = {"fast": timed(1.0, 1.0), "slow": timed(2.0, 2.0)}
    for name, report in reports.items():
        (tmp_path / name).mkdir()
        write_report(tmp_path / name, report, [])
    assert cli("--diff", "fast", "slow", cwd=tmp_path).returncode == 1
    assert cli("--diff", "fast", "slow", "--time-margin=150", cwd=tmp_path).returncode == 0
    faster = cli("--diff", "slow", "fast", "--json", cwd=tmp_path)
    facts = json.loads(faster.out)
    assert (faster.returncode, facts["equal"], facts["added"], facts["changed"][0]["after"]) == (
        0,
        False,
        [],
        1.0,
    )

    assert "no change since" in cli("--diff", RELEASED, RELEASED / "report.json").out
    mixed = cli("--diff", RELEASED, tmp_path / "fast")
    assert (mixed.returncode, "--check-ops with one of --benchmark" in mixed.err) == (2, True)
    (tmp_path / "other.json").write_text('{"a": 1}')
    assert "other.json: error:" in cli("--diff", RELEASED, tmp_path / "other.json").err
    not_a_report = cli("--diff", RELEASED, RELEASED / "manifest.json")
    assert "not a report" in not_a_report.err
