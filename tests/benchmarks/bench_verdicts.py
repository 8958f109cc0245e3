"""How many wrong kernels a check catches, how many right ones it blames, and what it costs."""

import sys
import tempfile
from pathlib import Path

from harness import HERE, TRANSLATE, corpus, measure, row


def main():
    with tempfile.TemporaryDirectory() as name:
        folder, resnet = Path(name), corpus() / "models/resnet50.mlir"
        checking, running = measure(
            [*TRANSLATE, "--check-ops", resnet, "-o", folder / "resnet"],
            [
                *TRANSLATE,
                "--interpret",
                "--engine=xla",
                resnet,
                "--seed=0",
                f"--outputs={folder / 'out.npz'}",
            ],
            runs=3,
        )
        row("check ResNet-50 on XLA; interpret it on XLA", checking.seconds, running.seconds, 4)

        sys.path.append(str(HERE.parent))
        from kernels.planted import KERNELS, check
        from stablehlo_translate.schemas import report_pb2

        for flag, edge_cases in (("with --edge-cases", True), ("without --edge-cases", False)):
            results = check(KERNELS.values(), folder / "kernels", edge_cases=edge_cases)
            for kind, what, goal in (
                ("wrong", "wrong kernels caught", "95%"),
                ("different", "right but different kernels blamed", "0%"),
            ):
                statuses = [results[kernel.name].status for kernel in KERNELS.values() if kernel.kind == kind]
                failed = sum(status not in (report_pb2.PASSED, report_pb2.SKIPPED) for status in statuses)
                rate = failed / len(statuses)
                judged = goal if edge_cases or kind != "wrong" else ""
                print(
                    f"| {what}, {flag}; all | {failed} | {len(statuses)} | {rate:.0%} | {judged} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
