"""The one file that imports jaxlib's private `_jax` module."""

from typing import Any

import jaxlib._jax

mlir: Any = jaxlib._jax.mlir
"""XLA's converters. They take text or bytecode, and report errors in the exception's string."""
