"""--diff of the 12,628-op Llama and other versions of it, against the bare parse-and-serialize script."""

import tempfile
import timeit
from pathlib import Path

from harness import TRANSLATE, bare, corpus, measure, once, row

from stablehlo_translate import translate


def seconds_per_level(depth):
    def chain(op):
        type_ = "tensor<2xf32>"
        return "".join(
            f"func.func {'private' if level else ''} @{f'f{level}' if level else 'main'}(%x: {type_}) -> {type_} {{\n"
            f"%y = stablehlo.{op} %x : {type_}\n"
            + (
                f"%r = call @f{level + 1}(%y) : ({type_}) -> {type_}\nreturn %r"
                if level < depth
                else "return %y"
            )
            + f" : {type_} }}\n"
            for level in range(depth + 1)
        )

    programs = [chain("negate"), chain("abs")]
    return min(timeit.repeat(lambda: translate(programs, "diff"), number=1, repeat=3)) / depth


def main():
    model = corpus() / "models/llama70b_flax_bf16.mlir"
    with tempfile.TemporaryDirectory() as folder:
        versions = {
            "its artifact": Path(folder, "artifact.mlirbc"),
            "another epsilon": Path(folder, "epsilon.mlir"),
            "f16 for bf16": Path(folder, "f16.mlir"),
            "its canonical form": Path(folder, "canonical.mlir"),
        }
        artifact, epsilon, f16, canonical = versions.values()
        once([*TRANSLATE, "--serialize", model, "-o", artifact])
        epsilon.write_text(model.read_text().replace("dense<9.99999997E-7>", "dense<1.0E-5>"))
        f16.write_text(model.read_text().replace("xbf16>", "xf16>").replace("<bf16>", "<f16>"))
        once([*TRANSLATE, "--canonicalize", model, "-o", canonical])
        # The shell turns the exit status that each must have into success.
        commands = [
            [
                "sh",
                "-c",
                f'"$@"; test $? = {int(version != artifact)}',
                "sh",
                *TRANSLATE,
                "--diff",
                model,
                version,
            ]
            for version in versions.values()
        ]
        baseline, *ours = measure(bare("serialize", model, Path(folder, "model.mlirbc")), *commands, runs=5)
    for name, measured in zip(versions, ours, strict=True):
        row(f"--diff of 12,628 ops and {name}", measured.seconds, baseline.seconds, 8)
    short, long = (seconds_per_level(depth) for depth in (400, 4000))
    row(
        "--diff, time per level of calls that all changed: 4,000 against 400",
        long * 1e6,
        short * 1e6,
        1.5,
        "µs",
    )


if __name__ == "__main__":
    main()
