"""What other built-in plugins use of this one. It has no `__all__`: it is not public."""

from .boundary import leaf_types as leaf_types
from .lookup import ChosenBackend as ChosenBackend
from .lookup import find_backend as find_backend
from .reference import unsupported_by_reference as unsupported_by_reference
from .xla import is_python_callback as is_python_callback
