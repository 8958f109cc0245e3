"""A checked request: which translations run, with which options."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..core.diagnostics import UsageError, did_you_mean
from ..core.driver_options import Batching, Parsing, Printing, Workers
from ..core.options import Options, flags_of
from ..core.registry import Registry
from ..core.shared_options import ForeignOptions
from ..core.translation import Translation


class Stage(NamedTuple):
    """One use of a translation in a chain."""

    translation: Translation[Any, Any]
    argument: str


class Plan:
    """A chain of translations with its options. It raises `UsageError` at once if they cannot work.

    Each of `names` is a translation's, with `=ARGUMENT` after it if it takes one.
    """

    def __init__(
        self,
        registry: Registry,
        names: Sequence[str],
        values: Mapping[str, object],
        output: str | os.PathLike[str] | None = None,
    ) -> None:
        self.registry = registry
        self.output = None if output is None else Path(output)
        self.output_is_folder = str(output).endswith("/") or (
            self.output is not None and self.output.is_dir()
        )
        self.has_several_inputs = False
        self.wants_arrays = False
        self.names = list(names)
        self.stages = [_stage(registry, name) for name in names]
        self.translations = [stage.translation for stage in self.stages]
        for early in self.translations[:-1]:
            if early.takes == "programs" or early.is_final:
                raise UsageError(f"--{early.name} gives no program, so it must be the last translation")

        groups: list[type] = [Parsing, Workers]
        groups += [group for translation in self.translations for group in translation.options]
        groups += [group for reader in registry.readers for group in reader.options]
        if not self.merges:
            groups.append(Batching)
        if self.stages and self.last.gives == "program":
            groups.append(Printing)
        accepted = {flag.keyword for group in groups for flag in flags_of(group)}
        for keyword in values:
            if keyword not in accepted:
                raise self._refusal(keyword)
        if Options(values, groups)(ForeignOptions).drop_foreign:
            # What is to be dropped must be read first.
            values = {**values, "allow_unregistered_dialect": True}
        self.options = Options(values, groups)
        if self.merges and self.workers.scheduler:
            raise UsageError(f"--{self.last.name} makes one output here, so --scheduler does not apply")

    @property
    def last(self) -> Translation[Any, Any]:
        return self.translations[-1]

    @property
    def merges(self) -> bool:
        """Whether all inputs go into one output."""
        return bool(self.stages) and self.last.takes == "programs"

    @property
    def needs_input(self) -> bool:
        return self.translations[0].needs_input or self.translations[0].takes != "programs"

    @property
    def workers(self) -> Workers:
        """The limits on the driver's own workers."""
        workers = self.options(Workers)
        if any(Workers in translation.options for translation in self.translations):
            # The other flags are for that translation's own workers, but memory is capped in all of them.
            return Workers(memory_limit=workers.memory_limit)
        return workers

    @property
    def suffix(self) -> str:
        suffix = self.last.suffix
        return suffix if isinstance(suffix, str) else suffix(self.options)

    def __reduce__(self) -> tuple[Any, ...]:
        return (
            Plan,
            (self.registry, self.names, self.options.given, self.output),
            {"has_several_inputs": self.has_several_inputs, "wants_arrays": self.wants_arrays},
        )

    def _refusal(self, keyword: str) -> UsageError:
        flag = self.registry.flags.get(keyword.rstrip("_").replace("_", "-"))
        if flag is None or flag.keyword != keyword:
            known = [flag.keyword for flag in self.registry.flags.values()]
            return UsageError(f"unknown option '{keyword}'{did_you_mean(keyword, known)}")
        chosen = " ".join(f"--{translation.name}" for translation in self.translations) or "reading"
        takers = [
            f"--{translation.name}"
            for translation in self.registry.translations.values()
            if any(issubclass(group, flag.group) for group in translation.options)
            and not translation.is_alias
        ]
        hint = (
            "--interpret calls its backend --engine"
            if (keyword, chosen) == ("backend", "--interpret")
            else ""
        )
        purpose = {
            Printing: "a chain that ends in a program",
            Batching: "a chain that gives one output for each input",
        }.get(flag.group, ", ".join(takers))
        return UsageError(f"--{flag.name} does not apply to {chosen}; it is for {purpose}", hint=hint)


def _stage(registry: Registry, text: str) -> Stage:
    name, equals, argument = text.partition("=")
    translation = registry.translation(name)
    if translation.argument and not argument:
        raise UsageError(f"--{name} needs a value: {translation.usage}")
    if equals and not translation.argument:
        raise UsageError(f"--{name} takes no value, found '{argument}'")
    return Stage(translation, argument)
