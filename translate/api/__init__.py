"""The Python API. `stablehlo_translate` offers its public names."""

from .arrays import Agreement, compare_arrays, run_program
from .checks import CheckResult, check_model, check_ops
from .translations import Loadable, Result, as_source, load, translate

__all__ = [
    "Agreement",
    "CheckResult",
    "Loadable",
    "Result",
    "as_source",
    "check_model",
    "check_ops",
    "compare_arrays",
    "load",
    "run_program",
    "translate",
]
