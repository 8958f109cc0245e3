"""What other plugins may use of this one."""

from .boundary import flatten_signature, leaf_types
from .lookup import ChosenBackend, find_backend
from .reference import unsupported_by_reference

__all__ = [
    "ChosenBackend",
    "find_backend",
    "flatten_signature",
    "leaf_types",
    "unsupported_by_reference",
]
