"""Only names of earlier releases. Their code is in `program` and `matching`."""

from .compat import older_names

__all__, __getattr__ = older_names(__name__)
