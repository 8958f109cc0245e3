"""The baseline: deserialize and print with jaxlib alone. Usage: INPUT OUTPUT."""

import sys

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _stablehlo

with open(sys.argv[1], "rb") as artifact:
    module = _stablehlo.deserialize_portable_artifact(ir.Context(), artifact.read())
with open(sys.argv[2], "w") as text:
    text.write(str(module))
