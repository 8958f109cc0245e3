"""Finds the reader for a source, and gives it a call that parses in the right context."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from ..core import limits
from ..core.call import SourceCall
from ..core.contributions import Dialect, Reader
from ..core.diagnostics import Diagnostic, TranslateError, did_you_mean
from ..core.driver_options import Parsing
from ..core.options import flags_of
from ..core.source import Program, Source
from ..core.translation import resolve
from .context_cache import ContextCache
from .plan import Plan
from .reporter import Reporter

if TYPE_CHECKING:
    from jaxlib.mlir import ir

_IF_IT_CRASHES = Diagnostic("the file is probably damaged, or nested too deeply")


class Readers:
    """Opens the sources of one task. If `supervised`, this process may be killed for an input's sake."""

    def __init__(
        self,
        plan: Plan,
        reporter: Reporter,
        contexts: ContextCache | None = None,
        *,
        supervised: bool = False,
    ) -> None:
        self.reporter, self.contexts, self.supervised = reporter, contexts, supervised
        self._plan = plan
        self._groups_used = {group for translation in plan.translations for group in translation.options}
        self._reading = False

    def read_one(self, source: Source, *, as_stored: bool, lazy: bool) -> Program:
        programs = self.read(source, as_stored=as_stored, lazy=lazy, takes_many=False)
        if len(programs) != 1:
            message = f"expected one program, found {len(programs)}"
            raise TranslateError(Diagnostic(message, file=source.name))
        return programs[0]

    def read(
        self, source: Source, *, as_stored: bool, lazy: bool, takes_many: bool, by: str | None = None
    ) -> list[Program]:
        """Read a source's programs, with lazy weights if `lazy`.

        `by` names a reader, which need not claim it.
        """
        nested, self._reading = self._reading, True
        self.reporter.announce("reading", source.name, _IF_IT_CRASHES)
        try:
            reader = self._reader_for(source, by)
            self._groups_used.update(reader.options)
            lazy = lazy and reader.lazy_weights
            call = ParsingCall(
                self, source, reader.dialects, as_stored=as_stored, lazy=lazy, takes_many=takes_many
            )
            with self.reporter.blaming(reader):
                programs = [
                    replace(
                        program,
                        name=program.name or source.name,
                        part=program.part or source.part,
                        form=program.form or reader.name,
                    )
                    for program in resolve(reader.read)(call)
                ]
        finally:
            self._reading = nested
        if not nested:
            for note in dict.fromkeys(note for program in programs for note in program.notes):
                self.reporter.report(Diagnostic(note, "note", source.name))
            self._report_idle_reader_flags(reader)
        return programs

    def dialects(self, of_reader: Sequence[str]) -> list[Dialect]:
        known = self._plan.registry.dialects
        names = [
            *of_reader,
            *(name for translation in self._plan.translations for name in translation.dialects),
        ]
        if "*" in names:
            names = [*(name for name in names if name != "*"), *known]
        if not self._plan.stages or self._plan.options(Parsing).allow_unregistered_dialect:
            names += [name for name, dialect in known.items() if dialect.load]
        for name in names:
            if name not in known:
                near = did_you_mean(name, list(known))
                raise TranslateError(f"no plugin registers the declared dialect '{name}'{near}")
        return [known[name] for name in dict.fromkeys(names)]

    def _reader_for(self, source: Source, name: str | None) -> Reader:
        for reader in self._plan.registry.readers:
            with self.reporter.blaming(reader):
                if reader.name == name if name else resolve(reader.claims)(source):
                    return reader
        raise TranslateError(Diagnostic("no reader recognises this input", file=source.name))

    def _report_idle_reader_flags(self, used: Reader) -> None:
        groups = {group for reader in self._plan.registry.readers for group in reader.options}
        for group in groups - self._groups_used:
            for flag in flags_of(group):
                if flag.keyword in self._plan.options.given:
                    message = f"--{flag.name} has no effect on this input ({used.name})"
                    self.reporter.report(Diagnostic(message, "warning"))


class ParsingCall(SourceCall):
    def __init__(
        self,
        readers: Readers,
        source: Source,
        dialects: Sequence[str] = (),
        argument: str = "",
        *,
        as_stored: bool,
        lazy: bool,
        takes_many: bool = False,
    ) -> None:
        super().__init__(readers.reporter, argument)
        self.source, self.as_stored, self.takes_many, self.op_names = source, as_stored, takes_many, set()
        self._readers, self._lazy = readers, lazy
        self._dialects = readers.dialects(dialects)

    def read(self, source: Source | None = None) -> Program:
        return self._readers.read_one(source or self.source, as_stored=self.as_stored, lazy=self._lazy)

    def read_all(self, source: Source | None = None, reader: str | None = None) -> list[Program]:
        return self._readers.read(
            source or self.source,
            as_stored=self.as_stored,
            lazy=self._lazy,
            takes_many=self.takes_many,
            by=reader,
        )

    @cached_property
    def context(self) -> "ir.Context":  # type: ignore[override]
        return self._new_context()

    def _new_context(self) -> "ir.Context":
        from ..ir.context import new_context

        return new_context(self._dialects, self.options(Parsing).allow_unregistered_dialect)

    def parse(self, source: Source | None = None) -> "ir.Module":
        source = source or self.source
        cache, is_first = self._readers.contexts, "context" not in vars(self)
        if is_first and self._lazy and source.size >= limits.SMALLEST_LAZY_SOURCE:
            from ..ir.lazy.reader import parse_lazily

            if module := parse_lazily(source, lambda hollow: self._parse(hollow, self._new_context())):
                self.context = module.context
                return module
        if is_first and cache:
            names = tuple(dialect.name for dialect in self._dialects)
            key = (names, self.options(Parsing).allow_unregistered_dialect)
            self.context = cache.context_for(source, key, lambda: self.context)
        try:
            return self._parse(source, self.context)
        except TranslateError:
            # A reader may mend the text and try again, and this context would rename its resources.
            if is_first:
                del self.context
            raise

    def _parse(self, source: Source, context: "ir.Context") -> "ir.Module":
        from ..ir import walk
        from ..ir.formats.parser import parse_module, refuse_other_dialects

        limits.check_size(source.size)
        parsing = self.options(Parsing)
        generic = [
            dialect for dialect in self._dialects if dialect.load is None and _mentions(source, dialect.name)
        ]
        for dialect in generic:
            if dialect.to_generic and not source.is_binary:
                source = replace(source, content=resolve(dialect.to_generic)(source.text()).encode())
        # The engine cannot admit one unregistered dialect without all, so it admits none unless needed.
        admitted = context.allow_unregistered_dialects
        context.allow_unregistered_dialects = parsing.allow_unregistered_dialect or bool(generic)
        is_guarded = source.is_binary and self._readers.supervised
        try:
            with limits.bytecode_deadline(source.size) if is_guarded else nullcontext():
                module = parse_module(source, context, explicit=parsing.no_implicit_module)
        finally:
            context.allow_unregistered_dialects = admitted
        self.op_names = {op.name for op in walk(module.operation)}
        if not parsing.allow_unregistered_dialect:
            refuse_other_dialects(module, self.op_names, {dialect.name for dialect in self._dialects})
        return module


def _mentions(source: Source, dialect: str) -> bool:
    return source.contains(dialect.encode() + (b"\0" if source.is_binary else b"."))
