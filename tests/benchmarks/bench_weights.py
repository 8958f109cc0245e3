"""Time and memory with 200 MB and 2 GB of weights. It needs 20 GiB of memory and 15 GB of disk."""

import os
import tempfile
from pathlib import Path

from harness import TRANSLATE, bare, once, row

WEIGHT_BYTES = 20_000_000
T = f"tensor<{WEIGHT_BYTES // 4}xf32>"


def write_model(path, megabytes):
    count = megabytes * 10**6 // WEIGHT_BYTES
    with path.open("w") as text:
        text.write(f"func.func @main(%v0: {T}) -> {T} {{\n")
        for index in range(count):
            text.write(
                f'  %w{index} = stablehlo.constant dense<"0x{os.urandom(WEIGHT_BYTES).hex()}"> : {T}\n'
            )
            text.write(f"  %v{index + 1} = stablehlo.add %v{index}, %w{index} : {T}\n")
        text.write(f"  return %v{count} : {T}\n}}\n")


def settled(command):
    """Or it would pay for writing back the gigabytes that came before it."""
    os.sync()
    return once(command)


def measured(megabytes):
    """For each job: ours, and the bare script's. Each output goes at once, to spare the disk."""
    with tempfile.TemporaryDirectory() as name:
        model, artifact, output = (Path(name, each) for each in ("model.mlir", "model.mlirbc", "output"))
        write_model(model, megabytes)
        baseline = settled(bare("serialize", model, artifact))
        artifact.unlink()
        serialized = settled([*TRANSLATE, "--serialize", model, "-o", artifact])
        split = settled([*TRANSLATE, "--split", model, "-o", Path(name, "bundles")])
        model.unlink()
        printed = settled(bare("deserialize", artifact, output))
        output.unlink()
        deserialized = settled([*TRANSLATE, "--deserialize", artifact, "-o", output])
    return {
        "serialize": (serialized, baseline),
        "deserialize": (deserialized, printed),
        "split": (split, baseline),
    }


def main():
    small, large = measured(200), measured(2000)
    for job in small:
        row(f"{job} 2 GB of weights; 200 MB", large[job][0].seconds, small[job][0].seconds, 12)
        row(f"{job} 2 GB of weights; the bare script", large[job][0].seconds, large[job][1].seconds, 1.1)
        for size, (ours, baseline) in (("200 MB", small[job]), ("2 GB", large[job])):
            row(
                f"memory to {job} {size}; the bare script's",
                ours.peak_mib / 1024,
                baseline.peak_mib / 1024,
                1.1,
                "GiB",
            )


if __name__ == "__main__":
    main()
