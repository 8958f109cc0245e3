"""Option groups: frozen dataclasses whose fields are both flags and Python keywords."""

import dataclasses
import os
import types
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from .diagnostics import UsageError

T = TypeVar("T")
FileUse = Literal["read", "written"]

_BOOLEANS = {"": True, "true": True, "1": True, "false": False, "0": False}
_EXPECTED = {bool: "true or false", int: "an integer", float: "a number", Path: "a path", str: "text"}


def option(
    default: T, help: str, *, metavar: str = "", bare: str | None = None, file: FileUse | None = None
) -> T:
    """Declare a field of an option group. The field `dry_run` becomes the flag `--dry-run`.

    Its type is bool, int, float, str, Path or a Literal of strings; one of those or None; or a
    tuple of one of those, which makes the flag repeatable. With `bare`, the flag may stand without
    `=value`, and then has that value. Raise `UsageError` in `__post_init__` to refuse a value.

    For a Path, `file` says whether it is "read" or "written", so that no run overwrites what it reads.
    If such a flag is repeatable, it also takes several paths with commas between them.
    """
    metadata = {"help": help, "metavar": metavar, "bare": bare, "file": file}
    return dataclasses.field(default=default, metadata=metadata)


class Flag:
    """One field of an option group."""

    def __init__(self, group: type, field: dataclasses.Field[Any]) -> None:
        self.group = group
        self.keyword = field.name
        self.name = field.name.rstrip("_").replace("_", "-")
        self.default = field.default
        self.help: str = field.metadata.get("help", "")
        self.bare: str | None = field.metadata.get("bare")
        self.file: FileUse | None = field.metadata.get("file")
        self._metavar: str = field.metadata.get("metavar", "")

    @property
    def _annotation(self) -> Any:
        annotation = get_type_hints(self.group)[self.keyword]
        if get_origin(annotation) in (Union, types.UnionType):
            return next(kind for kind in get_args(annotation) if kind is not type(None))
        return annotation

    @property
    def is_switch(self) -> bool:
        return self._annotation is bool

    @property
    def repeats(self) -> bool:
        return get_origin(self._annotation) is tuple

    @property
    def usage(self) -> str:
        if self.is_switch:
            return f"--{self.name}"
        choices = get_args(self._annotation) if get_origin(self._annotation) is Literal else ()
        value = self._metavar or "|".join(choices) or "VALUE"
        return f"--{self.name}={value}" if self.bare is None else f"--{self.name}[={value}]"

    def convert(self, value: object) -> object:
        """Check a Python value, or parse a command-line string, as this field's type."""
        if value is None:
            return self.default
        if self.bare is not None and isinstance(value, bool):
            value = self.bare if value else self.default
            return self.convert(value)
        if not self.repeats:
            return self._convert_one(value, self._annotation)
        if isinstance(value, Mapping) and "=" in self._metavar:
            value = [f"{key}={text}" for key, text in value.items()]
        values = value if isinstance(value, list | tuple) else [value]
        converted = tuple(self._convert_one(one, get_args(self._annotation)[0]) for one in values)
        return tuple(path for one in converted for path in _paths_in(str(one))) if self.file else converted

    def _convert_one(self, value: object, kind: Any) -> object:
        if get_origin(kind) is Literal:
            if value in get_args(kind):
                return value
            expected = "one of " + ", ".join(get_args(kind))
        else:
            expected = _EXPECTED.get(kind, str(kind))
            try:
                if isinstance(value, str):
                    return _BOOLEANS[value.lower()] if kind is bool else kind(value)
                if type(value) is kind or (kind, type(value)) == (float, int):
                    return kind(value)
                if isinstance(value, os.PathLike) and kind in (Path, str):
                    return kind(os.fspath(value))
            except (KeyError, ValueError):
                pass
        raise UsageError(f"--{self.name} takes {expected}, not {value!r}")


def files_behind(path: Path) -> list[Path]:
    """The path; and for a checkpoint's folder or index, its shards too."""
    folder = path if path.is_dir() else path.parent if path.suffix.lower() == ".json" else None
    return [path, *(sorted(folder.glob("*.safetensors*")) if folder else ())]


def _paths_in(text: str) -> list[Path]:
    """Split a list of paths at its commas, unless the whole text names a file."""
    return [Path(text)] if os.path.exists(text) else [Path(part) for part in text.split(",")]


def flags_of(group: type) -> list[Flag]:
    """The flags of an option group. Raises TypeError if it is not one."""
    if not (dataclasses.is_dataclass(group) and group.__dataclass_params__.frozen):  # type: ignore[attr-defined]
        raise TypeError(f"the option group {group!r} is not a frozen dataclass")
    # A group may extend another, whose flags stay that one's.
    owners = {name: base for base in group.__mro__ for name in getattr(base, "__dataclass_fields__", ())}
    flags = [Flag(owners[field.name], field) for field in dataclasses.fields(group)]
    for flag in flags:
        if flag.default is dataclasses.MISSING:
            raise TypeError(f"the option {group.__name__}.{flag.keyword} has no default")
    return flags


class Options:
    """The option values of one run. `options(Group)` gives that group, filled in."""

    def __init__(self, values: Mapping[str, object], groups: Iterable[type]) -> None:
        self.given: dict[str, object] = {}
        """The values that the user set, by keyword."""
        self._groups: dict[type, object] = {}
        for group in dict.fromkeys(groups):
            own = {
                flag.keyword: flag.convert(values[flag.keyword])
                for flag in flags_of(group)
                if flag.keyword in values
            }
            self._groups[group] = group(**own)
            self.given.update(own)

    def __call__(self, group: type[T]) -> T:
        return cast(T, self._groups[group]) if group in self._groups else group()

    def without(self, group: type) -> "Options":
        """The same options, but with that group at its defaults."""
        return Options(self.given, (other for other in self._groups if other is not group))

    def files(self, use: FileUse) -> list[Path]:
        """The paths that the options name, and that the run will read, or write."""
        flags = (flag for group in self._groups for flag in flags_of(group) if flag.file == use)
        values = (self.given.get(flag.keyword) or () for flag in flags)
        return [
            path for value in values for path in (value if isinstance(value, tuple) else [cast(Path, value)])
        ]
