"""The baseline: parse and serialize with jaxlib alone. Usage: INPUT... OUTPUT (a folder for several)."""

import os
import sys

from jaxlib.mlir import ir, passmanager
from jaxlib.mlir._mlir_libs import _chlo, _jax_mlir_ext, _stablehlo

*inputs, output = sys.argv[1:]
registry = ir.DialectRegistry()
_jax_mlir_ext.register_dialects(registry)
context = ir.Context()
context.append_dialect_registry(registry)
_stablehlo.register_dialect(context)
_chlo.register_dialect(context)
for path in inputs:
    with open(path) as source:
        text = source.read()
    module = ir.Module.parse(text, context)
    if len(inputs) > 1 and "chlo." in text:
        _stablehlo.register_stablehlo_passes()
        lowering = "builtin.module(func.func(chlo-legalize-to-stablehlo))"
        passmanager.PassManager.parse(lowering, context).run(module.operation)
    del text
    destination = os.path.join(output, os.path.basename(path) + "bc") if len(inputs) > 1 else output
    with open(destination, "wb") as artifact:
        artifact.write(_stablehlo.serialize_portable_artifact(module, _stablehlo.get_current_version()))
