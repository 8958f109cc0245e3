"""What a rule's function receives, for annotations. Importing it loads the engine."""

from .match import Match

__all__ = ["Match"]
