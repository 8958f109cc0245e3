"""Runs programs, whole or in pieces, on any backend, and judges nothing. Importing this loads the engine."""

from typing import TYPE_CHECKING

from ..compat import older_names
from .backends import (
    AdapterError,
    ChosenBackend,
    ProcessFailedError,
    UnusableBackendError,
    adapting,
    find_backend,
)

__all__ = [
    "AdapterError",
    "ChosenBackend",
    "ProcessFailedError",
    "UnusableBackendError",
    "adapting",
    "find_backend",
]

if not TYPE_CHECKING:
    _older, __getattr__ = older_names(__name__)
    __all__ += _older
