import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from stablehlo_translate import check_model
from support import ROOT


@pytest.mark.slow
def test_the_tutorial_works_as_it_is_written(tmp_path):
    pytest.importorskip("iree.compiler")
    blocks = re.findall(r"```(\w*)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    printed = ""
    for language, code in blocks:
        if not language:
            # What the block before it prints, but for the figures and paths, which differ between machines.
            shown, found = (re.sub(r"\(\S+:\d+:\d+\)|\d[\d.e+-]*| +", "", text) for text in (code, printed))
            assert shown.rstrip() in found
            continue
        (tmp_path / "step").write_text(code)
        command = [sys.executable, "step"] if language == "python" else ["sh", "-e", "step"]
        done = subprocess.run(
            command, cwd=tmp_path, env={**os.environ, "PATH": path}, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{code}\n{done.stdout}\n{done.stderr}"
        printed = done.stdout
    assert (tmp_path / "model.mlirbc").exists()


@pytest.mark.slow
@pytest.mark.each_jaxlib
def test_the_readmes_bug_is_found_on_the_jaxlib_that_has_it():
    report = check_model(ROOT / "docs/examples/pooling.mlir", backend="xla").report
    found = (report.culprit, [op.op_name for op in report.culprit_ops], list(report.culprit_passes))
    if version("jaxlib") == "0.10.2":
        assert found == ("pool", ["stablehlo.pad", "stablehlo.reduce_window"], ["algsimp"])
    elif tuple(map(int, version("jaxlib").split(".")[:3])) >= (0, 12, 2):
        assert found == ("", [], [])
    else:
        pytest.skip("we do not know which release between those two mended it")
