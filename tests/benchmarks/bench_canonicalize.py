"""`--canonicalize` against a bare parse and serialize, and against itself on a longer program."""

import tempfile
import time
from pathlib import Path

import harness

from stablehlo_translate import load

LAYER = """\
%a{n} = stablehlo.negate %x{n} : tensor<2x3xf32>
%b{n} = stablehlo.negate %a{n} : tensor<2x3xf32>
%c{n} = stablehlo.transpose %b{n}, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
%d{n} = stablehlo.transpose %c{n}, dims = [1, 0] : (tensor<3x2xf32>) -> tensor<2x3xf32>
%k{next} = stablehlo.add %k{n}, %k0 : tensor<f32>
%e{n} = stablehlo.broadcast_in_dim %k{next}, dims = [] : (tensor<f32>) -> tensor<2x3xf32>
%f{n} = stablehlo.multiply %e{n}, %d{n} : tensor<2x3xf32>
%g{n} = stablehlo.tanh %f{n} : tensor<2x3xf32>
%h{n} = stablehlo.tanh %f{n} : tensor<2x3xf32>
%x{next} = stablehlo.maximum %g{n}, %h{n} : tensor<2x3xf32>
"""


def seconds_per_op(layers):
    """Timed in this process: the start of a command would hide a quadratic term."""
    text = (
        "func.func @main(%x0: tensor<2x3xf32>) -> tensor<2x3xf32> {\n"
        "%k0 = stablehlo.constant dense<1.0> : tensor<f32>\n"
        + "".join(LAYER.format(n=n, next=n + 1) for n in range(layers))
        + f"return %x{layers} : tensor<2x3xf32>\n}}"
    )
    started = time.process_time()
    load(text, "canonicalize")
    return (time.process_time() - started) / (layers * LAYER.count("\n"))


def main():
    llama = harness.corpus() / "models/llama70b_flax_bf16.mlir"
    with tempfile.TemporaryDirectory() as folder:
        ours, bare = harness.measure(
            [*harness.TRANSLATE, "--canonicalize", llama, "-o", Path(folder, "ours.mlir")],
            harness.bare("serialize", llama, Path(folder, "bare.mlirbc")),
            runs=5,
        )
    harness.row("canonicalize the Llama, against bare parse and serialize", ours.seconds, bare.seconds, 5)

    rounds = [(seconds_per_op(4000), seconds_per_op(500)) for _ in range(3)]
    long, short = (1e6 * min(each) for each in zip(*rounds, strict=True))
    harness.row("canonicalize, time per op: 40,000 ops against 5,000", long, short, 1.5, "µs")


if __name__ == "__main__":
    main()
