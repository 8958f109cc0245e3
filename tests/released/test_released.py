"""The two promises: what was written against a release still runs, and what it stored still opens."""

import json
import shutil
from pathlib import Path

import pytest

from interface import breaks, describe
from stablehlo_translate import TranslateError, translate
from stablehlo_translate.plugins.split import split
from stablehlo_translate.reports import kind_of
from stablehlo_translate.schemas import read_manifest, read_report
from stablehlo_translate.schemas.messages import as_fields
from support import ECHO_BACKEND, arrays, cli

HERE = Path(__file__).parent
VALUES = "--args=[dense<[1.5, 2.0, 0.25, 3.0]> : tensor<4xf32>]"


@pytest.fixture(params=[path.parent.name for path in HERE.glob("*/interface.json")])
def release(request, tmp_path, monkeypatch):
    """A copy of what a release wrote, beside its inputs, as the working directory."""
    for folder in ("inputs", request.param):
        shutil.copytree(HERE / folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def with_folder(name):
    """Runs a test on the releases that wrote this folder or file."""
    return pytest.mark.parametrize(
        "release", [path.parent.name for path in HERE.glob(f"*/{name}")], indirect=True
    )


def stored(name):
    return json.loads(Path(name).read_text())


def statuses(folder):
    return [result["status"] for result in stored(f"{folder}/report.json")["results"]]


def test_names_signatures_hooks_and_flags(release):
    assert list(breaks(stored("interface.json"), describe())) == []


@pytest.mark.parametrize(
    ("new", "is_break"),
    [
        ({}, True),
        ({"f": {"parameters": ["b POSITIONAL_OR_KEYWORD 1"]}}, True),
        ({"f": {"parameters": ["a POSITIONAL_OR_KEYWORD 2"]}}, True),
        ({"f": {"parameters": ["b POSITIONAL_OR_KEYWORD 0", "a POSITIONAL_OR_KEYWORD 1"]}}, True),
        ({"f": {"parameters": ["a POSITIONAL_OR_KEYWORD 1", "b KEYWORD_ONLY"]}}, True),
        ({"f": {"parameters": ["a POSITIONAL_OR_KEYWORD 1", "b KEYWORD_ONLY 0"]}, "g": {}}, False),
    ],
)
def test_what_counts_as_a_break(new, is_break):
    assert any(breaks({"f": {"parameters": ["a POSITIONAL_OR_KEYWORD 1"]}}, new)) == is_break


def test_bundle_ids(release):
    ids = {op.op_id + f" in @{op.function}": op.bundle_id for op in split("kinds.mlir")}
    assert ids == stored("bundle_ids.json")
    assert len({id_.partition("-")[0] for id_ in ids.values()}) > 40


def is_within(old, new):
    """Whether `new` has all of `old`. It may have more fields."""
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


@pytest.mark.parametrize(
    ("read", "path"),
    [
        (read_manifest, "with_data/manifest.json"),
        (read_manifest, "as_artifacts/manifest.json"),
        (read_manifest, "report/manifest.json"),
        (read_report, "report/report.json"),
    ],
)
def test_every_stored_field_is_read(release, read, path):
    assert is_within(stored(path), as_fields(read(Path(path))))


@with_folder("model_report")
@pytest.mark.parametrize(
    ("folder", "kind"),
    [("report", "check-ops"), ("model_report", "check-model"), ("benchmark_report", "benchmark")],
)
def test_each_kind_of_report_opens_whole_and_is_known(release, folder, kind):
    report = read_report(Path(folder))
    assert is_within(stored(f"{folder}/report.json"), as_fields(report))
    assert kind_of(report) == kind
    assert "no change" in translate([folder, folder], "diff").text


@pytest.mark.slow
@with_folder("model_report")
@pytest.mark.parametrize(
    ("folder", "words"),
    [
        ("report", ["--check-ops", "with_data", ECHO_BACKEND]),
        ("model_report", ["--check-model", "--by=op", "models/chain.mlir", VALUES, ECHO_BACKEND]),
        (
            "benchmark_report",
            ["--benchmark", "--backend=reference", "--time-margin=1e9", "models/chain.mlir"],
        ),
    ],
)
def test_each_kind_of_report_is_a_baseline_and_can_be_replaced(release, folder, words):
    shutil.copytree(folder, "old")
    done = cli(*words, "--baseline=old", "-o", folder)
    assert (done.returncode, "no change since old" in done.out) == (0, True), done.out + done.err


@pytest.mark.slow
@with_folder("reduced")
def test_a_culprit_is_reduced_and_a_reduced_program_fails_again(release):
    assert cli("--reduce", "model_report", ECHO_BACKEND, "-o", "small").returncode == 0
    assert "MISMATCH" in cli("--check-model", "--by=model", "reduced", ECHO_BACKEND, "-o", "again").out


@with_folder("by_layer")
@pytest.mark.parametrize("by", ["op", "layer"])
def test_a_manifest_keeps_its_ids_and_its_wiring(release, by):
    translate("layers.mlir", "split", by=by, with_data=by == "layer", output="new")
    assert is_within(stored(f"by_{by}/manifest.json"), stored("new/manifest.json"))


@with_folder("diff.json")
def test_a_diff_keeps_its_fields(release):
    result = translate(["models/chain.mlir", "models/narrow.mlir"], "diff", json=True)
    assert is_within(stored("diff.json"), json.loads(result.text))


@pytest.mark.slow
@pytest.mark.parametrize(("folder", "count"), [("with_data", 4), ("as_artifacts", 5), ("report", 3)])
def test_bundles_are_checked_and_their_folder_can_be_replaced(release, folder, count):
    assert f"{count} PASSED" in cli("--check-ops", folder, "--backend=reference", "-o", "new").out
    translation = "--check-ops" if folder == "report" else "--split"
    assert cli(translation, "models/narrow.mlir", "-o", folder).returncode == 0


@pytest.mark.slow
def test_stored_data_is_what_a_backend_gets(release):
    with pytest.raises(TranslateError, match="3 op"):
        translate("with_data", "check-ops", backend_command=ECHO_BACKEND.partition("=")[2], output="new")
    assert statuses("new") == statuses("report") == ["PASSED", "MISMATCH", "MISMATCH", "MISMATCH"]
    (floor,) = Path("new").glob("floor-*")
    assert arrays(floor / "outputs.npz")[0].tolist() == [2, 4, 0, 9]


@pytest.mark.slow
def test_an_interrupted_check_resumes(release):
    done = cli("--check-ops", "models/chain.mlir", VALUES, ECHO_BACKEND, "-o", "interrupted", "--resume")
    assert "resuming: 2 of 4" in done.err
    assert statuses("interrupted") == statuses("report")


def test_a_report_colours_a_graph(release):
    assert translate("models/chain.mlir", "graph", graph_overlay="report").text.count("MISMATCH") == 3


def test_a_journal_spares_its_outputs_and_the_summary_keeps_its_fields(release, monkeypatch):
    old = stored("summary.json")
    # Another version of the package or of the engine rightly makes every output stale.
    monkeypatch.setattr("importlib.metadata.version", old["versions"].__getitem__)
    translate(
        "models", "serialize", target="1.0.0", output="batch", skip_up_to_date=True, summary="summary.json"
    )
    for file in old["files"]:
        file.update(status="skipped", seconds=0.0)
    assert is_within(old, stored("summary.json"))


def test_artifacts_run(release):
    result = translate("batch/chain.mlirbc", "interpret", args=VALUES.partition("=")[2])
    assert "[2.000000e+00, 4.000000e+00, 0.000000e+00, 9.000000e+00]" in result.text


def test_inspect_keeps_its_fields(release):
    assert is_within(
        stored("inspect.json"), json.loads(translate("models/chain.mlir", "inspect", json=True).text)
    )
