"""The default engine beside the reference engine, and beside a bare JAX script."""

import sys
import tempfile
from pathlib import Path

from harness import HERE, TRANSLATE, bare, corpus, measure, row

sys.path.append(str(HERE.parent))

T = "tensor<256x256xf32>"
MATMUL = f"""
func.func @main(%a: {T}, %b: {T}) -> {T} {{
  %r = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : ({T}, {T}) -> {T}
  return %r : {T}
}}
"""


def main():
    from support import download

    with tempfile.TemporaryDirectory() as name:
        matmul, resnet = Path(name, "matmul.mlir"), corpus() / "models/resnet50.mlir"
        matmul.write_text(MATMUL)
        run = [*TRANSLATE, "--interpret", "--seed=0", f"--outputs={name}/out.npz"]
        ours, reference = measure([*run, matmul], [*run, "--engine=reference", matmul], runs=3, warm_up=False)
        row("interpret a 256-cube matmul; on the reference engine", ours.seconds, reference.seconds, 0.1)
        on_each = ([*run, f"--engine={engine}", resnet] for engine in ("spec", "xla"))
        spec, xla, baseline = measure(*on_each, bare("run", resnet, f"{name}/bare.npz"), runs=5)
        row("interpret ResNet-50 on XLA; bare JAX", xla.seconds, baseline.seconds, 1.5)
        row("interpret ResNet-50 on spec; on XLA", spec.seconds, xla.seconds, 1.2)
        stem, weights = (
            corpus() / "pretrained/smollm2_torchax",
            download("HuggingFaceTB/SmolLM2-135M-Instruct"),
        )
        run = [
            *TRANSLATE,
            "--interpret",
            f"{stem}.jaxexport",
            f"--weights={weights}",
            f"--inputs={stem}.inputs.npz",
        ]
        judged, plain = measure(
            [*run, f"--expected={stem}.outputs.npz"], [*run, f"--outputs={name}/out.npz"], runs=3
        )
        row("interpret the bf16 SmolLM2 with --expected; without", judged.seconds, plain.seconds, 2)


if __name__ == "__main__":
    main()
