"""What other built-in plugins use of this one. It has no `__all__`: it is not public."""

from .formats import artifact_version as artifact_version
from .formats import version_numbers as version_numbers
