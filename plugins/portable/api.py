"""What other plugins may use of this one."""

from .serializing import prepare, serialize
from .versions import Requirement, requirement_of

__all__ = ["Requirement", "prepare", "requirement_of", "serialize"]
