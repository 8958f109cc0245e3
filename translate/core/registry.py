"""Finds the plugins, and collects what they contribute."""

import re
import types
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from importlib import import_module, metadata
from typing import Any

import pluggy

from .contributions import Backend, CustomCall, Dialect, Reader
from .diagnostics import Diagnostic, TranslateError, UsageError, did_you_mean
from .driver_options import DRIVER_GROUPS
from .hooks import PROJECT, Hooks, Named
from .options import Flag, flags_of
from .translation import Translation

DISTRIBUTION = "stablehlo-translate"

_HOOKS = [name for name in vars(Hooks) if name.startswith("register_")]
_RESERVED_FLAGS = ("o", "h", "help", "list", "list-passes", "version", "output", "isolated", "registry")


class Registry:
    """The installed plugins, and any more that are given as modules or objects, with all that they register.

    A plugin that is broken, or that takes a name in use, raises nothing: it gets an entry in `warnings`.
    """

    def __init__(self, plugins: Iterable[object] = (), *, installed: bool = True) -> None:
        self.warnings: list[Diagnostic] = []
        """The problems found with plugins so far."""
        self._given = list(plugins)
        self._installed = installed
        self._manager = pluggy.PluginManager(PROJECT)
        self._manager.add_hookspecs(Hooks)
        self._packages: dict[str, Callable[[], str]] = {}
        self._plugin_of: dict[int, str] = {}
        self._flags = {flag.name: flag for group in DRIVER_GROUPS for flag in flags_of(group)}
        self._flag_plugins: dict[str, str] = {}

        for entry in _installed_plugins() if installed else ():
            self._add(entry.value.replace(" ", ""), entry.load, partial(getattr, entry.dist, "name"))
        for plugin in self._given:
            name = getattr(plugin, "__name__", type(plugin).__name__)
            self._add(name, lambda plugin=plugin: plugin, lambda name=name: name)  # type: ignore[misc]

        self.translations: Mapping[str, Translation[Any, Any]] = self._collect(
            "register_translations", Translation
        )
        """The registered translations, by name."""
        readers = self._collect("register_readers", Reader).values()
        self.readers: list[Reader] = sorted(readers, key=lambda reader: -reader.priority)
        """The registered readers, highest priority first."""

    @cached_property
    def dialects(self) -> Mapping[str, Dialect]:
        """The registered dialects, by name."""
        return self._collect("register_dialects", Dialect)

    @cached_property
    def backends(self) -> Mapping[str, Backend]:
        """The registered backends, by name."""
        return self._collect("register_backends", Backend)

    @cached_property
    def custom_calls(self) -> Mapping[str, CustomCall]:
        """The registered meanings of custom calls, by target or pattern."""
        return self._collect("register_custom_calls", CustomCall)

    @cached_property
    def rewrites(self) -> Mapping[str, Named]:
        """The registered rules of `--canonicalize`, by name."""
        return self._collect("register_rewrites", object)

    @property
    def flags(self) -> Mapping[str, Flag]:
        """Every option flag, by name."""
        return self._flags

    def translation(self, name: str) -> Translation[Any, Any]:
        """The translation of this name; `UsageError` if there is none."""
        if name not in self.translations:
            near = did_you_mean(name, list(self.translations))
            raise UsageError(f"unknown translation '{name}'{near}")
        return self.translations[name]

    def owner(self, contribution: object) -> str:
        """The package that a translation, reader, dialect, backend or rule comes from."""
        return self._packages[self._plugin_of[id(contribution)]]()

    def is_given(self, contribution: object) -> bool:
        """Whether it comes from a plugin that was handed over from Python, which the command would lack."""
        return any(self._manager.get_plugin(self._plugin_of[id(contribution)]) is own for own in self._given)

    def owner_of_module(self, module: str) -> str:
        """The package of the plugin that a Python module belongs to; empty if it is ours, or no plugin's."""
        for name, plugin in self._manager.list_name_plugin():
            home = plugin.__name__ if isinstance(plugin, types.ModuleType) else type(plugin).__module__
            if home.partition(".")[0] == module.partition(".")[0] != PROJECT:
                return self._packages[name]()
        return ""

    def with_plugin(self, plugin: object) -> "Registry":
        """A new registry with the same plugins and one more."""
        return Registry([*self._given, plugin], installed=self._installed)

    def __reduce__(self) -> tuple[Any, ...]:
        # A spawned worker loads the plugins again, since their functions need not pickle.
        given = [
            plugin.__name__ if isinstance(plugin, types.ModuleType) else plugin for plugin in self._given
        ]
        return _reload, (given, self._installed)

    def _add(self, name: str, load: Callable[[], object], package: Callable[[], str]) -> None:
        self._packages[name] = package
        try:
            plugin = load()
            if self._manager.is_registered(plugin):
                return
            self._manager.register(plugin, name)
        except (Exception, SystemExit) as error:
            self._manager.unregister(name=name)
            self._warn(name, f"failed to load: {type(error).__name__}: {error}")
            return
        implemented = [hook.name for hook in self._manager.get_hookcallers(plugin) or ()]
        for hook in implemented:
            if hook not in _HOOKS:
                self._warn(name, f"has the unknown hook '{hook}'{did_you_mean(hook, _HOOKS)}")
        for hook in _HOOKS:
            if hasattr(plugin, hook) and hook not in implemented:
                self._warn(name, f"defines {hook} without @hookimpl, so it is not called")

    def _collect(self, hook: str, kind: type) -> dict[str, Any]:
        found: dict[str, Any] = {}
        # One plugin at a time: pluggy's own call would let one exception stop them all.
        for implementation in getattr(self._manager.hook, hook).get_hookimpls():
            plugin = implementation.plugin_name
            try:
                for item in implementation.function() or ():
                    if not isinstance(item, kind):
                        raise TypeError(f"expected a {kind.__name__}, found {item!r}")
                    self._admit(item, plugin, found)
            except (Exception, SystemExit) as error:
                self._warn(plugin, f"failed in {hook}: {type(error).__name__}: {error}")
        return found

    def _admit(self, item: Any, plugin: str, found: dict[str, Any]) -> None:
        flags = [flag for group in getattr(item, "options", ()) for flag in flags_of(group)]
        names: list[tuple[str, type | None]] = [(flag.name, flag.group) for flag in flags]
        if isinstance(item, Translation):
            if not hasattr(item, "takes") or not re.fullmatch(r"\w[\w.-]*", item.name):
                raise TypeError(f"{item.name!r} needs a kind, such as FromProgram, and a plain name")
            names.append((item.name, None))
        if item.name in found:
            other = self._describe(self._plugin_of[id(found[item.name])])
            self._warn(plugin, f"is left without '{item.name}': that name is taken by {other}")
            return
        for name, group in names:
            if name in self._flags and self._flags[name].group is group:
                continue
            if name in self._flags or name in self._flag_plugins or name in _RESERVED_FLAGS:
                other = self._describe(self._flag_plugins.get(name))
                self._warn(plugin, f"is left without '{item.name}': --{name} is taken by {other}")
                return
        for flag in flags:
            self._flags.setdefault(flag.name, flag)
        for name, _ in names:
            self._flag_plugins.setdefault(name, plugin)
        self._plugin_of[id(item)] = plugin
        found[item.name] = item

    def _describe(self, plugin: str | None) -> str:
        if plugin is None:
            return DISTRIBUTION
        package = self._packages[plugin]()
        return plugin if package == plugin else f"{plugin} (from {package})"

    def _warn(self, plugin: str, problem: str) -> None:
        self.warnings.append(Diagnostic(f"plugin {self._describe(plugin)} {problem}", "warning"))


def _reload(given: list[object], installed: bool) -> Registry:
    plugins = [import_module(value) if isinstance(value, str) else value for value in given]
    return Registry(plugins, installed=installed)


def _installed_plugins() -> list[metadata.EntryPoint]:
    try:
        entries = metadata.entry_points(group=PROJECT)
    except (TypeError, ValueError) as error:
        raise TranslateError(f"an installed package has a damaged entry_points.txt: {error}") from None
    # Ours come first, so that installing a plugin never changes what a built-in flag does.
    return sorted(entries, key=lambda entry: "" if entry.value.startswith(f"{PROJECT}.") else entry.value)
