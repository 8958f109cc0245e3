"""What --check-ops adds to each op, and the memory of --with-data."""

import json
import tempfile
from pathlib import Path

from bench_core import chain
from harness import TRANSLATE, corpus, measure, once, row


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        commands, counts = [], []
        for ops in (100, 10_000):
            bundles = folder / f"bundles-{ops}"
            once([*TRANSLATE, "--split", "--with-data", chain(folder / "model.mlir", ops), "-o", bundles])
            counts.append(len(json.loads((bundles / "manifest.json").read_text())["bundles"]))
            commands.append(
                [*TRANSLATE, "--check-ops", "--backend=reference", bundles, "-o", folder / "report"]
            )
        few, many = measure(*commands, runs=3)
        # The reference engine's own work on these small ops is included, so this is an upper bound.
        each = (many.seconds - few.seconds) / (counts[1] - counts[0])
        row("check one more op on the reference backend; the budget", each * 1000, 20, 1, "ms")
        resnet = once(
            [*TRANSLATE, "--split", "--with-data", corpus() / "models/resnet50.mlir", "-o", folder / "r"]
        )
        row("memory of --with-data on ResNet-50; the budget", resnet.peak_mib / 1024, 2, 1, "GiB")


if __name__ == "__main__":
    main()
