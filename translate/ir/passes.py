"""Runs the engine's passes."""

from functools import cache

from jaxlib.mlir import ir, passmanager
from jaxlib.mlir._mlir_libs import _mlirHlo, _stablehlo

from .errors import engine_diagnostics, engine_error


def run_passes(module: ir.Module, *passes: str) -> None:
    """Run passes on a module, in place. Nest one that works on functions: `func.func(cse)`."""
    _register_passes()
    manager = passmanager.PassManager.parse(f"builtin.module({','.join(passes)})", module.context)
    try:
        with engine_diagnostics(module.context):
            manager.run(module.operation)
    except ir.MLIRError as error:
        raise engine_error(error) from None


@cache
def _register_passes() -> None:
    _stablehlo.register_stablehlo_passes()
    _mlirHlo.register_mhlo_passes()
