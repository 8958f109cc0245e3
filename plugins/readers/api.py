"""What other plugins may use of this one."""

from .formats import artifact_version

__all__ = ["artifact_version"]
