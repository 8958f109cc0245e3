"""As much of LLVM's lit as our files and upstream's need."""

import re
import shlex
import subprocess
import sys

from support import COMMAND

_TOOLS = f"""
set -o pipefail
FileCheck() {{ {shlex.quote(sys.executable)} -m filecheck "$@"; }}
not() {{ ! "$@"; }}
"""


def run_lines(path, scratch, wanted=lambda line: True):
    """Run each wanted RUN line, with our command for upstream's. Returns how many there were."""
    lines = [line for line in re.findall(r"// RUN: (.*)", path.read_text()) if wanted(line)]
    for line in lines:
        line = re.sub(r"(?<![\w-])(?:stablehlo-)?translate ", lambda _: shlex.join(COMMAND) + " ", line)
        line = line.replace("%s", shlex.quote(str(path))).replace("%t", shlex.quote(str(scratch / "t")))
        done = subprocess.run(["bash", "-c", _TOOLS + line], capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, f"{line}\n{done.stderr}"
    return len(lines)
