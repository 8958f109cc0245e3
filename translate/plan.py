"""A checked request: which translations run, with which options."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .diagnostics import UsageError, did_you_mean
from .driver_options import Batching, Parsing, Printing, Workers
from .options import Options, flags_of
from .registry import Registry
from .translation import Translation


class Plan:
    """Raises `UsageError` for a chain or an option that cannot work, before anything is read."""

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
        self.stages: list[Translation[Any, Any]] = [registry.translation(name) for name in names]
        for stage in self.stages[:-1]:
            if stage.takes == "programs" or stage.is_final:
                raise UsageError(f"--{stage.name} gives no program, so it must be the last translation")

        groups: list[type] = [Parsing, Workers]
        groups += [group for each in (*self.stages, *registry.readers) for group in each.options]  # type: ignore[attr-defined]
        if not self.merges:
            groups.append(Batching)
        if self.stages and self.stages[-1].gives == "program":
            groups.append(Printing)
        accepted = {flag.keyword for group in groups for flag in flags_of(group)}
        for keyword in values:
            if keyword not in accepted:
                raise self._refusal(keyword)
        self.options = Options(values, groups)
        if self.merges and self.workers.scheduler:
            raise UsageError(f"--{self.stages[-1].name} makes one output here, so --scheduler does not apply")

    @property
    def merges(self) -> bool:
        """Whether all inputs go into one output."""
        return bool(self.stages) and self.stages[-1].takes == "programs"

    @property
    def workers(self) -> Workers:
        """The limits on the driver's own workers."""
        taken_over = any(Workers in stage.options for stage in self.stages)
        return Workers() if taken_over else self.options(Workers)

    @property
    def suffix(self) -> str:
        suffix = self.stages[-1].suffix
        return suffix if isinstance(suffix, str) else suffix(self.options)

    def __reduce__(self) -> tuple[Any, ...]:
        names = [stage.name for stage in self.stages]
        return (
            Plan,
            (self.registry, names, self.options.given, self.output),
            {"has_several_inputs": self.has_several_inputs},
        )

    def _refusal(self, keyword: str) -> UsageError:
        flag = self.registry.flags.get(keyword.replace("_", "-"))
        if flag is None or flag.keyword != keyword:
            known = [each.keyword for each in self.registry.flags.values()]
            return UsageError(f"unknown option '{keyword}'{did_you_mean(keyword, known)}")
        chosen = " ".join(f"--{stage.name}" for stage in self.stages) or "reading"
        takers = [
            f"--{each.name}" for each in self.registry.translations.values() if flag.group in each.options
        ]
        purpose = {
            Printing: "a chain that ends in a program",
            Batching: "a chain that gives one output for each input",
        }.get(flag.group, ", ".join(takers))
        return UsageError(f"--{flag.name} does not apply to {chosen}; it is for {purpose}")
