"""Whether --check-model fails just the backends that get the corpus's real miscompilations wrong."""

from collections import Counter

import numpy as np
from harness import corpus

from stablehlo_translate import TranslateError, check_model, run_program

ULPS = 8


def is_wrong(path, backend, inputs):
    """Judged by numpy alone, against numpy's results."""
    found = run_program(path, inputs, backend=backend)
    expected = np.load(path.with_suffix(".outputs.npz")).values()
    limits = {"float32": 1e-3, "float64": 32 * 2.0**-52}
    return not all(
        np.allclose(own, wanted, limits[own.dtype.name], limits[own.dtype.name] / 10, equal_nan=True)
        for own, wanted in zip(found, expected, strict=True)
    )


def main():
    counts = Counter()
    for path in sorted((corpus() / "miscompiles").glob("*.mlir")):
        if not (inputs := path.with_suffix(".inputs.npz")).exists():
            continue
        # Lost digits are a fault only for someone who asks for them.
        flags = {"ulps": ULPS} if "f64" in path.name else {}
        for backend in ("xla", "iree"):
            try:
                wrong = is_wrong(path, backend, inputs)
            except TranslateError:
                print(f"{backend} cannot run {path.stem}")
                continue
            for how, given in (
                ("with its inputs", {"inputs": inputs}),
                ("with only --edge-cases", {"edge_cases": True}),
            ):
                if not wrong and "edge_cases" in given:
                    continue  # It may be truly wrong on other inputs.
                check = check_model(path, backend=backend, **given, **flags)
                counts[how, wrong, "all"] += 1
                counts[how, wrong, "failed"] += not check
                if bool(check) == wrong:
                    print(f"{path.stem} on {backend}, {how}:\n{check.summary}")
    for how, wrong in sorted({key[:2] for key in counts}, key=lambda key: (key[0], not key[1])):
        what = "real miscompilations caught" if wrong else "right backends blamed"
        failed, total = counts[how, wrong, "failed"], counts[how, wrong, "all"]
        print(f"| {what}, {how}; all | {failed} | {total} | {failed / total:.0%} | |", flush=True)


if __name__ == "__main__":
    main()
