"""What --check-model costs, and whether it names the layer of a planted fault. It downloads two models."""

import sys
import tempfile
from pathlib import Path

from harness import HERE, TRANSLATE, corpus, measure, row

sys.path.append(str(HERE.parent))


def main():
    from kernels.layer_faults import FAULTS, REAL_MODELS, check_real_model
    from support import download

    with tempfile.TemporaryDirectory() as name:
        folder, stem = Path(name), corpus() / "pretrained/distilgpt2"
        model = [
            f"{stem}.jaxexport",
            f"--weights={download('distilbert/distilgpt2')}",
            f"--inputs={stem}.inputs.npz",
        ]
        checking, running = measure(
            [*TRANSLATE, "--check-model", *model, "-o", folder / "report"],
            [*TRANSLATE, "--interpret", "--engine=xla", *model, f"--outputs={folder / 'out.npz'}"],
            runs=3,
        )
        row("check distilgpt2 by layers on XLA; interpret it on XLA", checking.seconds, running.seconds, 3.5)

        checks = [
            check_real_model(model, fault, folder / "faults") for model in REAL_MODELS for fault in FAULTS
        ]
        named = sum(list(report.culprit_steps) == layers for report, layers in checks)
        print(
            f"| planted faults named by layer; all | {named} | {len(checks)} | {named / len(checks):.0%} | 100% |"
        )


if __name__ == "__main__":
    main()
