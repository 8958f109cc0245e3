"""What other built-in plugins use of this one. It has no `__all__`: it is not public."""

from .serializing import serialize as serialize
from .versions import requirement_of as requirement_of
