"""`--help`, `--list` and `--version`, all made from the registry."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from ..core.diagnostics import TranslateError
from ..core.driver_options import DRIVER_GROUPS, Workers
from ..core.options import Flag, flags_of
from ..core.registry import Registry
from ..core.translation import Translation
from ..core.versions import package_versions
from ..workers import run_tasks

T = TypeVar("T")

_WIDTH = 100
_JOBS = ("Run and check", "Look inside", "Rewrite", "Store and convert")
_USAGE = """\
usage: translate --TRANSLATION... [OPTION...] [INPUT...] [-o OUTPUT]

Translates StableHLO programs. Translations chain from left to right. An input is a file, a folder
of them, or standard input; its form is told by its content.
"""
_EXAMPLES = """\
Examples:
  translate --check-model --backend=iree model.mlir -o report
  translate --split model.mlir -o bundles
  translate --serialize --target=12-weeks model.mlir -o model.mlirbc
  translate --deserialize model.mlirbc

'translate --split --help' explains every flag that applies to --split. --list shows the backends,
the readers, and the dialects and package of each translation. --list-passes names the passes, and
--version gives the StableHLO versions that can be read.
"""


def answer(query: str, translations: Sequence[str], registry: Registry) -> str:
    if query == "version":
        return _version()
    if query == "list-passes":
        return "".join(f"{name}\n" for name in _from_engine(lambda: _pass_names(registry)))
    if query == "list":
        return _list(registry)
    return _help_on(translations, registry) if translations else _overview(registry)


def describe(flag: Flag) -> str:
    shown = flag.default not in (None, "", ()) and not flag.is_switch
    return f"{flag.help} (default: {flag.default})" if shown else flag.help


def shared_groups(registry: Registry) -> list[tuple[str, list[Flag]]]:
    """The flags that do not belong to a translation, under their titles."""
    of_readers = dict.fromkeys(group for reader in registry.readers for group in reader.options)
    titled = [(str(group.__doc__), flags_of(group)) for group in DRIVER_GROUPS]
    return [("Readers", [flag for group in of_readers for flag in flags_of(group)]), *titled]


def _overview(registry: Registry) -> str:
    jobs: dict[str, list[Translation[Any, Any]]] = {job: [] for job in _JOBS}
    for translation in registry.translations.values():
        jobs.setdefault(translation.job or f"From {registry.owner(translation)}", []).append(translation)
    sections = [_USAGE, *(f"{job}:\n{_rows(own)}" for job, own in jobs.items() if own)]
    for title, flags in shared_groups(registry):
        names = " ".join(f"--{flag.name}" for flag in flags)
        if names:
            sections.append(f"{title}:\n{_wrap(names, '  ', '  ')}\n")
    return "\n".join([*sections, _EXAMPLES])


def _rows(translations: list[Translation[Any, Any]]) -> str:
    rows = _table((own.usage, own.summary) for own in translations if not own.is_alias)
    aliases = [own.usage for own in translations if own.is_alias]
    folded = (
        f"  {len(aliases)} older names, such as {', '.join(aliases[:1])}, work too; --list has them all\n"
    )
    return rows + (folded if aliases else "")


def _help_on(names: Sequence[str], registry: Registry) -> str:
    sections = []
    for translation in map(registry.translation, dict.fromkeys(name.partition("=")[0] for name in names)):
        groups = (group for group in translation.options if group is not Workers)
        flags = [flag for group in groups for flag in flags_of(group)]
        sections.append((f"{translation.usage}: {translation.summary}", flags))
    sections += [(f"{title}:", flags) for title, flags in shared_groups(registry) if flags]
    return "\n".join(
        f"{title}\n" + _table((flag.usage, describe(flag)) for flag in flags) for title, flags in sections
    )


def _list(registry: Registry) -> str:
    rows = [
        (
            translation.usage,
            f"{translation.summary}\ndialects: {', '.join(translation.dialects) or 'those of the reader'}"
            f"\npackage: {registry.owner(translation)}",
        )
        for translation in registry.translations.values()
    ]
    backends = [
        (backend.name, f"{backend.summary} ({registry.owner(backend)})")
        for backend in registry.backends.values()
    ]
    readers = [(reader.name, registry.owner(reader)) for reader in registry.readers]
    return f"Translations:\n{_table(rows)}\nBackends:\n{_table(backends)}\nReaders:\n{_table(readers)}"


def _from_engine(question: Callable[[], T]) -> T:
    """Ask the engine a question in a worker, since loading the engine may crash."""
    (outcome,) = run_tasks(lambda _task, _emit: question(), [None], Workers(), isolation="fork")
    if outcome.value is None:
        raise TranslateError(f"the engine {outcome.failure} while loading: {outcome.stderr.strip()}")
    return outcome.value


def _version() -> str:
    lines = [f"{name} {version}" for name, version in package_versions().items()]
    return "\n".join([*lines, "StableHLO {} to {}\n".format(*_from_engine(_stablehlo_range))])


def _table(rows: Iterable[tuple[str, str]], column: int = 30) -> str:
    lines = []
    for name, text in rows:
        lead = f"  {name}".ljust(column)
        if len(name) + 4 > column:
            lines.append(lead)
            lead = " " * column
        for paragraph in text.split("\n"):
            lines.append(_wrap(paragraph, lead, " " * column) or lead)
            lead = " " * column
    return "".join(f"{line.rstrip()}\n" for line in lines)


def _wrap(text: str, first: str, rest: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False)


def _pass_names(registry: Registry) -> list[str]:
    from ..ir import pass_names
    from ..ir.context import new_context

    return pass_names(new_context([registry.dialects["func"]]))


def _stablehlo_range() -> tuple[str, str]:
    """The oldest and newest StableHLO versions that the engine reads and writes. Run it in a worker."""
    from jaxlib.mlir._mlir_libs import _stablehlo

    return _stablehlo.get_minimum_version(), _stablehlo.get_current_version()
