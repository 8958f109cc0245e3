import json

import numpy as np
import pytest

from faults import backend_that, layers, off_by
from stablehlo_translate import check_model, check_ops
from stablehlo_translate.schemas import read_report, report_pb2
from support import cli


@pytest.mark.slow
def test_only_a_new_failure_fails_a_run_with_a_baseline(faulty, chain, tmp_path):
    model = chain(["floor", "sine", "negate"])

    def check(output, faults, *flags):
        flags = ("--check-ops", model, "--backend=faulty", "--jobs=1", "-o", tmp_path / output, *flags)
        return cli(*flags, env=faulty(faults))

    assert check("old", "floor").returncode == 1
    same = check("same", "floor", f"--baseline={tmp_path / 'old'}")
    assert (same.returncode, "no change since" in same.out) == (0, True)

    worse = check("new", "sine", f"--baseline={tmp_path / 'old'}")
    assert worse.returncode == 1
    assert "1 regression(s) since" in worse.err
    changes = {
        change.id.partition("-")[0]: change.kind for change in read_report(tmp_path / "new").baseline.changes
    }
    assert changes == {"sine": report_pb2.Change.NEW_FAILURE, "floor": report_pb2.Change.FIXED}
    page = (tmp_path / "new/report.html").read_text()
    assert "PASSED became MISMATCH" in page
    assert "<i>sine" not in page

    compared = cli("--diff", tmp_path / "old", tmp_path / "new/report.json", "--json")
    assert (compared.returncode, json.loads(compared.out)["regressions"]) == (1, 1)


@pytest.mark.slow
def test_a_model_is_compared_step_by_step(faulty, chain, tmp_path):
    flags = ("--check-model", chain(["sine", "negate"]), "--by=op", "--backend=faulty")
    assert cli(*flags, "-o", tmp_path / "old", env=faulty("sine")).returncode == 1
    mended = cli(*flags, "-o", tmp_path / "new", f"--baseline={tmp_path / 'old'}", env=faulty())
    assert mended.returncode == 0
    assert "fixed (2):" in mended.out
    assert 'id="baseline"' in (tmp_path / "new/report.html").read_text()

    wrong_kind = cli("--check-ops", flags[1], "-o", tmp_path / "ops", f"--baseline={tmp_path / 'old'}")
    assert (wrong_kind.returncode, "a report of --check-model, not of --check-ops" in wrong_kind.err) == (
        2,
        True,
    )
    over_itself = cli(*flags, "-o", tmp_path / "old", f"--baseline={tmp_path / 'old'}", env=faulty())
    assert "would destroy the input" in over_itself.err


def changes_of(checked):
    return [
        (report_pb2.Change.Kind.Name(own.kind), own.is_regression) for own in checked.report.baseline.changes
    ]


@pytest.mark.slow
@pytest.mark.parametrize("check", [check_ops, check_model])
def test_a_failure_that_grows_or_changes_is_a_regression(check, tmp_path):
    model, old = layers("tanh", "sine", "negate"), tmp_path / "old"
    assert not check(model, backend=off_by(0.0012), output=old)
    assert check(model, backend=off_by(0.0013), baseline=old)
    worse = check(model, backend=off_by(0.63), baseline=old)
    assert (worse.passed, set(changes_of(worse))) == (False, {("LARGER_ERROR", True)})
    refused = check(model, backend=backend_that(lambda *own: own[2], refuses="sine"), baseline=old)
    assert (refused.passed, set(changes_of(refused))) == (False, {("NEW_FAILURE", True)})


@pytest.mark.slow
def test_an_occurrence_is_found_again_in_a_model_that_moved_and_gained_a_line(tmp_path):
    def check(folder, top, is_wrong, **options):
        path = tmp_path / folder / "model.mlir"
        path.parent.mkdir(exist_ok=True)
        path.write_text(top + layers("sine", "negate", "sine", named=False))
        backend = backend_that(lambda text, given, result: result + ("sine" in text and is_wrong(given[0])))
        return check_ops(path, [np.ones(8, np.float32)], backend=backend, occurrences="all", **options)

    def at_first(x):
        return (x == 1).all()

    def at_both(x):
        return (x == x[0]).all()

    old = tmp_path / "report"
    assert not check("monday", "", at_first, output=old)
    assert changes_of(check("tuesday", "// A comment\n", at_first, baseline=old)) == []
    assert changes_of(check("tuesday", "// A comment\n", lambda x: False, baseline=old)) == [("FIXED", False)]
    assert changes_of(check("tuesday", "// A comment\n", at_both, baseline=old)) == [("NEW_FAILURE", True)]
