"""`analysis.Splitter`, over today's `Division`."""

from functools import cache
from types import SimpleNamespace
from typing import Any

from jaxlib.mlir import ir

from ..core.options import Options
from ..core.shared_options import BundleOptions, EntryOptions, OpFilters
from ..program.bundles import Bundle, Division
from ..program.fingerprints import bundle_id
from ..program.pieces import origin_of
from ..program.selection import select


class Splitter:
    """Finds each occurrence of an op in a program, and makes its bundle.

    Use it within `working_on(module)`. With `calls_are`, each call is one op of that name.
    """

    def __init__(
        self, module: ir.Module, options: BundleOptions, entry: str | None, calls_are: str = ""
    ) -> None:
        self.calls_are = calls_are
        given = Options({**vars(options), "entry": entry}, [BundleOptions, EntryOptions])
        self._division = Division(module, given, follows_calls=not calls_are)
        edge = cache(lambda link: SimpleNamespace(type=link.type, source=self._division.source_of(link)))
        occurrences = []
        for piece in self._division.pieces:
            (node,), described = piece.nodes, self._division.described(piece)
            site = SimpleNamespace(op=node.op, name=node.label, **origin_of(node)._asdict())
            links = {"inputs": node.takes, "arguments": piece.inputs, "outputs": node.results}
            edges = {name: list(map(edge, own)) for name, own in links.items()}
            place = {"index": node.index, "parent": described.get("parent"), "calls": node.frame.calls}
            occurrences.append(_Occurrence(site=site, returned=described["results"], **place, **edges))
        self.trace = SimpleNamespace(occurrences=occurrences)

    def selected(self, filters: OpFilters) -> list[Any]:
        """The occurrences that `--op` and `--location` keep."""
        ops = select(self._division.graph, Options(vars(filters), [OpFilters])).ops
        return [self.trace.occurrences[node.index] for node in ops]

    def bundle_of(self, occurrence: Any) -> Bundle:
        """The bundle for an occurrence."""
        bundle = self._division.bundle_of(self._division.pieces[occurrence.index])
        return bundle._replace(id=bundle_id(self.calls_are, bundle.module)) if self.calls_are else bundle


class _Occurrence(SimpleNamespace):
    __hash__, __eq__ = object.__hash__, object.__eq__  # type: ignore[assignment]
