"""A folder of small files, beside a loop in one process."""

import tempfile

from harness import TRANSLATE, bare, corpus, measure, row


def main():
    folder = corpus() / "stablehlo/testdata"
    files = sorted(folder.glob("*.mlir"))
    with tempfile.TemporaryDirectory() as ours_go, tempfile.TemporaryDirectory() as theirs_go:
        ours, baseline = measure(
            [*TRANSLATE, "--serialize", folder, "-o", ours_go], bare("serialize", *files, theirs_go), runs=5
        )
    row(f"serialize {len(files)} files; a bare loop", ours.seconds, baseline.seconds, 1.5)


if __name__ == "__main__":
    main()
