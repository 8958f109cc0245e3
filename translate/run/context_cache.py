"""Shares a context between the small files of a batch, since making one costs more than translating one."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING

from ..core.source import Source

if TYPE_CHECKING:
    from jaxlib.mlir import ir

_SMALL_FILE = 1 << 20
_BYTES_PER_CONTEXT = 32 << 20
"""How much text one context reads before it is replaced, since a context never frees a constant."""


class ContextCache:
    def __init__(self) -> None:
        self._contexts: dict[Hashable, ir.Context] = {}
        self._bytes_seen = 0

    def __reduce__(self) -> tuple[type["ContextCache"], tuple[()]]:
        """A worker starts with an empty one."""
        return ContextCache, ()

    def context_for(self, source: Source, key: Hashable, make: Callable[[], "ir.Context"]) -> "ir.Context":
        size = source.size
        # A context renames a resource whose name it has seen, and outputs must not depend on their turn.
        if size > _SMALL_FILE or source.is_folder or source.is_binary or source.contains(b"resource"):
            return make()
        self._bytes_seen += size
        if self._bytes_seen > _BYTES_PER_CONTEXT:
            self._contexts, self._bytes_seen = {}, size
        if key not in self._contexts:
            self._contexts[key] = make()
        return self._contexts[key]
