"""Stores a release's interface, and files that it wrote. With that release installed: record.py COMMIT."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

from interface import describe  # noqa: E402
from stablehlo_translate.plugins.split import split  # noqa: E402
from support import COMMAND, ECHO_BACKEND, cli, wait_until  # noqa: E402

VALUES = "--args=[dense<[1.5, 2.0, 0.25, 3.0]> : tensor<4xf32>]"


def record(folder):
    def run(*words, status=0):
        done = cli(*words, cwd=folder)
        assert done.returncode == status, done.err

    run("--split", "--with-data", "models/chain.mlir", VALUES, "-o", "with_data")
    run("--split", "--with-data", "--target=1.0.0", "models", "-o", "as_artifacts")
    run("--check-ops", "with_data", ECHO_BACKEND, "-o", "report", status=1)
    run(
        "--serialize",
        "--target=1.0.0",
        "models",
        "-o",
        "batch",
        "--skip-up-to-date",
        "--summary=summary.json",
    )
    run("--inspect", "--json", "models/chain.mlir", "-o", "inspect.json")

    run("--check-model", "--by=op", "models/chain.mlir", VALUES, ECHO_BACKEND, "-o", "model_report", status=1)
    run("--reduce", "models/chain.mlir", VALUES, ECHO_BACKEND, "-o", "reduced")
    run("--benchmark", "--backend=reference", "--rounds=1", "models/chain.mlir", "-o", "benchmark_report")
    run("--split", "--by=layer", "--with-data", "layers.mlir", "-o", "by_layer")
    run("--split", "layers.mlir", "-o", "by_op")
    run("--diff", "--json", "models/chain.mlir", "models/narrow.mlir", "-o", "diff.json", status=1)

    words = [*COMMAND, "--check-ops", "models/chain.mlir", VALUES, ECHO_BACKEND, "-o", "interrupted"]
    with subprocess.Popen(words, cwd=folder, env={**os.environ, "STALL": "1"}) as process:
        log = folder / "interrupted/progress.jsonl"
        wait_until(lambda: log.exists() and log.read_text().count("inputs_hash") == 2)
        process.terminate()

    ids = {op.op_id + f" in @{op.function}": op.bundle_id for op in split(folder / "kinds.mlir")}
    for name, facts in (("bundle_ids.json", ids), ("interface.json", describe())):
        (folder / name).write_text(json.dumps(facts, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        work = Path(shutil.copytree(HERE / "inputs", Path(name, "inputs")))
        record(work)
        shutil.copytree(work, HERE / sys.argv[1], ignore=shutil.ignore_patterns(*os.listdir(HERE / "inputs")))
