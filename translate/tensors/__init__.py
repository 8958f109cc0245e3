"""Tensors as numpy arrays: in files, generated, and compared. Importing this loads the engine."""

from typing import TYPE_CHECKING

from ..compat import older_names
from .binding import Parameter
from .comparison.deviations import Deviation, deviation, worst_deviation
from .comparison.elements import Comparison, compare, merge_comparisons
from .comparison.tolerances import Tolerance, general_tolerance
from .conversion import fits
from .dtypes import float_limits, integer_range, is_inexact, kind_of, widened, without_subnormals
from .files.checkpoints import fits_safetensors, write_safetensors
from .files.storage import load_tensors, open_tensors, save_tensors, storable, tensors_as_bytes
from .lazy import LazyTensor, read_all
from .names import name_parts

__all__ = [
    "Comparison",
    "Deviation",
    "LazyTensor",
    "Parameter",
    "Tolerance",
    "compare",
    "deviation",
    "fits",
    "fits_safetensors",
    "float_limits",
    "general_tolerance",
    "integer_range",
    "is_inexact",
    "kind_of",
    "load_tensors",
    "merge_comparisons",
    "name_parts",
    "open_tensors",
    "read_all",
    "save_tensors",
    "storable",
    "tensors_as_bytes",
    "widened",
    "without_subnormals",
    "worst_deviation",
    "write_safetensors",
]

if not TYPE_CHECKING:
    _older, __getattr__ = older_names(__name__)
    __all__ += _older
