"""The memory of checking large models, and the time for many missing weights. It needs 20 GB of disk."""

import sys
import tempfile
from pathlib import Path

from harness import TRANSLATE, corpus, measure, once, row

# In a process of its own, since a child inherits the peak memory of the process that starts it.
WRITE_CHECKPOINT = """
import sys
from stablehlo_translate import load
from stablehlo_translate.ir import argument_names, entry_function
from stablehlo_translate.tensors import lazy_inputs, name_parts, write_safetensors
module = load(sys.argv[1]).module
main = entry_function(module)
named = zip(map(name_parts, argument_names(main)), lazy_inputs(module, main, 1))
with open(sys.argv[2], "wb") as stream:
    write_safetensors(stream, {".".join(parts[1:]): tensor for parts, tensor in named if parts[0] == "weights"})
"""


def missing_weights(path, count):
    lines = ['func.func @main(%x0: tensor<4xf32> {jax.arg_info = "x"}) -> tensor<4xf32> {']
    for n in range(count):
        lines.append(f"%w{n} = stablehlo.constant dense_resource<w{n}> : tensor<4xf32>")
        lines.append(f"%x{n + 1} = stablehlo.add %x{n}, %w{n} : tensor<4xf32>")
    path.write_text("\n".join([*lines, f"return %x{count} : tensor<4xf32>", "}"]))
    return [*TRANSLATE, "--legalize", "--missing-weights=arguments", path]


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, llama = Path(name), corpus() / "models/llama7b_torchax_bf16.mlir"
        few, many = measure(*(missing_weights(folder / f"{n}.mlir", n) for n in (4000, 40_000)), runs=3)
        row("make 40,000 missing weights arguments; 4,000", many.seconds, few.seconds, 12)

        check, table = [*TRANSLATE, "--check-ops", "-o", folder / "report"], "tensor<50257x768xf32>"
        (folder / "one.mlir").write_text(
            f"func.func @main(%x: {table}) -> {table} {{ %r = stablehlo.tanh %x : {table} return %r : {table} }}"
        )
        one = once([*check, folder / "one.mlir"])
        row("memory to check one op on 154 MB; the budget", one.peak_mib * 2**20 / 1e6, 900, 1, "MB")

        generated = once([*check, llama])
        row(
            "memory to check the 7B Llama, generated weights; the budget",
            generated.peak_mib / 1024,
            3,
            1,
            "GiB",
        )
        once([sys.executable, "-c", WRITE_CHECKPOINT, llama, folder / "model.safetensors"])
        stored = once([*check, llama, f"--weights={folder / 'model.safetensors'}"])
        row("memory to check the 7B Llama, 13 GB checkpoint; the budget", stored.peak_mib / 1024, 3, 1, "GiB")
        layers = once(
            [
                *TRANSLATE,
                "--check-model",
                llama,
                f"--weights={folder / 'model.safetensors'}",
                "-o",
                folder / "layers",
            ]
        )
        row("memory to check the 7B Llama by layers; the budget", layers.peak_mib / 1024, 3, 1, "GiB")


if __name__ == "__main__":
    main()
