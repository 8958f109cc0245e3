"""Parses the command line with LLVM's spellings, which argparse does not have."""

import os
import shlex
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..core.diagnostics import TranslateError, UsageError, did_you_mean
from ..core.driver_options import UNSUPPORTED_FLAGS
from ..core.options import Flag
from ..core.registry import Registry
from ..core.translation import Translation
from ..run.inputs import source_at

_QUERIES = {"h": "help", "help": "help", "list": "list", "list-passes": "list-passes", "version": "version"}


class Arguments:
    def __init__(self) -> None:
        self.translations: list[str] = []
        self.values: dict[str, object] = {}
        self.inputs: list[str] = []
        self.output = "-"
        self.query = ""


def parse_arguments(argv: Sequence[str], registry: Registry) -> Arguments:
    arguments = Arguments()
    words = deque(_with_response_files(argv, ()))
    # First, since an option may stand before the translation that has it.
    registry._prepare_for(word.lstrip("-").partition("=")[0] for word in words if word.startswith("-"))
    while words:
        word = words.popleft()
        if word == "--":
            arguments.inputs += words
            break
        if word == "-" or not word.startswith("-"):
            arguments.inputs.append(word)
            continue
        name, equals, text = word.removeprefix("-").removeprefix("-").partition("=")
        value = text if equals else None
        if name in _QUERIES:
            if value is not None:
                raise UsageError(f"--{name} takes no value, found '{value}'")
            arguments.query = _QUERIES[name]
        elif name == "o":
            arguments.output = _value("-o", value, words)
            if not arguments.output:
                raise UsageError("-o needs a value")
        elif isinstance(found := registry._named(name), Translation):
            # A flag never serves as the argument, so that `--name --help` explains it.
            if value is None and found.argument and words and words[0][:1] != "-":
                value = words.popleft()
            arguments.translations.append(name if value is None else f"{name}={value}")
        elif found:
            _set(arguments.values, found, value, words)
        elif name in UNSUPPORTED_FLAGS:
            raise UsageError(f"--{name} is not supported: {UNSUPPORTED_FLAGS[name]}")
        else:
            known = [*registry.translations, *registry.flags, "help", "list", "list-passes", "version"]
            near = "; did you mean '-o'?" if name in ("out", "output") else did_you_mean(name, known, "--")
            raise UsageError(f"unknown flag '{word.partition('=')[0]}'{near}", hint="see translate --help")
    return arguments


def _set(values: dict[str, object], flag: Flag, value: str | None, words: deque[str]) -> None:
    if value is None and (flag.is_switch or flag.bare is not None):
        value = flag.bare or ""
    value = _value(f"--{flag.name}", value, words)
    earlier = values.get(flag.keyword)
    values[flag.keyword] = [*(earlier if isinstance(earlier, list) else []), value] if flag.repeats else value


def _value(flag: str, attached: str | None, words: deque[str]) -> str:
    if attached is not None:
        return attached
    if not words:
        raise UsageError(f"{flag} needs a value")
    return words.popleft()


def _with_response_files(argv: Sequence[str], open_files: tuple[Path, ...]) -> Iterator[str]:
    for word in argv:
        if not (word.startswith("@") and os.path.isfile(word[1:])):
            yield word
            continue
        path = Path(word[1:]).resolve()
        if path in open_files:
            raise UsageError(f"the response file '{word[1:]}' includes itself")
        try:
            words = shlex.split(source_at(word[1:]).text())
        except (ValueError, TranslateError) as error:
            raise UsageError(f"cannot read the response file '{word[1:]}': {error}") from None
        yield from _with_response_files(words, (*open_files, path))
