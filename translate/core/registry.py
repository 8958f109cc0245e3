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

ON_DEMAND = f"{PROJECT}.on_demand"
"""The group of entry points that gives each translation of a plugin, so that no other command imports it."""

_AT_EVERY_START = ("register_readers", "register_dialects")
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

        self._translations: dict[str, Translation[Any, Any]] = {}

        entries, self._on_demand = _installed_plugins() if installed else ([], {})
        self._waiting = {_module_of(entry): entry for entry in entries}
        self._ranks = {name: rank for rank, name in enumerate(self._waiting)}
        self._load([name for name in self._waiting if self._given or name not in self._on_demand.values()])
        for plugin in self._given:
            name = getattr(plugin, "__name__", type(plugin).__name__)
            self._add(name, lambda plugin=plugin: plugin, lambda name=name: name)  # type: ignore[misc]
        readers = self._collect("register_readers", Reader).values()
        self.readers: list[Reader] = sorted(readers, key=lambda reader: -reader.priority)
        """The registered readers, highest priority first."""

    @cached_property
    def translations(self) -> Mapping[str, Translation[Any, Any]]:
        """The registered translations, by name."""
        self._load(self._waiting)
        return dict(
            sorted(self._translations.items(), key=lambda pair: self._rank(self._plugin_of[id(pair[1])]))
        )

    @cached_property
    def dialects(self) -> Mapping[str, Dialect]:
        """The registered dialects, by name."""
        return self._collect("register_dialects", Dialect)

    @cached_property
    def backends(self) -> Mapping[str, Backend]:
        """The registered backends, by name."""
        self._load(self._waiting)
        return self._collect("register_backends", Backend)

    @cached_property
    def custom_calls(self) -> Mapping[str, CustomCall]:
        """The registered meanings of custom calls, by target or pattern."""
        self._load(self._waiting)
        return self._collect("register_custom_calls", CustomCall)

    @cached_property
    def rewrites(self) -> Mapping[str, Named]:
        """The registered rules of `--canonicalize`, by name."""
        self._load(self._waiting)
        return self._collect("register_rewrites", object)

    @property
    def flags(self) -> Mapping[str, Flag]:
        """Every option flag, by name."""
        self._load(self._waiting)
        return self._flags

    def translation(self, name: str) -> Translation[Any, Any]:
        """The translation of this name; `UsageError` if there is none."""
        if not isinstance(found := self._named(name), Translation):
            near = did_you_mean(name, list(self.translations))
            raise UsageError(f"unknown translation '{name}'{near}")
        return found

    def _prepare_for(self, names: Iterable[str]) -> None:
        """Import the plugins that declare these translations."""
        self._load([self._on_demand[name] for name in names if name in self._on_demand])

    def _named(self, name: str) -> Translation[Any, Any] | Flag | None:
        """What a flag stands for. All plugins are imported only if none that is needed anyway has it."""
        self._prepare_for([name])
        if name not in self._translations and name not in self._flags:
            self._load(self._waiting)
        return self._translations.get(name) or self._flags.get(name)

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

    def _rank(self, plugin: str) -> int:
        return self._ranks.get(plugin, len(self._ranks))

    def _load(self, plugins: Iterable[str]) -> None:
        wanted = self._waiting.keys() & set(plugins)
        # Ours come first, so that installing a plugin never changes what a built-in flag does.
        if not all(map(_is_ours, wanted)):
            wanted.update(filter(_is_ours, self._waiting))
        for name in sorted(wanted, key=self._rank):
            entry = self._waiting.pop(name)
            self._add(name, entry.load, partial(getattr, entry.dist, "name"))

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
            if hook in _AT_EVERY_START and hook in implemented and name in self._on_demand.values():
                self._warn(name, f"has {hook}, which every command needs, so it must not be in {ON_DEMAND}")
        self._call("register_translations", Translation, name, self._translations)

    def _collect(self, hook: str, kind: type) -> dict[str, Any]:
        found: dict[str, Any] = {}
        plugins = (own.plugin_name for own in getattr(self._manager.hook, hook).get_hookimpls())
        for plugin in sorted(dict.fromkeys(plugins), key=self._rank):
            self._call(hook, kind, plugin, found)
        return found

    def _call(self, hook: str, kind: type, plugin: str, found: dict[str, Any]) -> None:
        """One plugin at a time: pluggy's own call would let one exception stop them all."""
        implementations = getattr(self._manager.hook, hook).get_hookimpls()
        try:
            for implementation in (own for own in implementations if own.plugin_name == plugin):
                for item in implementation.function() or ():
                    if not isinstance(item, kind):
                        raise TypeError(f"expected a {kind.__name__}, found {item!r}")
                    self._admit(item, plugin, found)
        except (Exception, SystemExit) as error:
            self._warn(plugin, f"failed in {hook}: {type(error).__name__}: {error}")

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


def _installed_plugins() -> tuple[list[metadata.EntryPoint], dict[str, str]]:
    """The plugins, with ours first; and for each translation that is loaded on demand, its plugin."""
    try:
        every = metadata.entry_points()
        entries, on_demand = (list(every.select(group=group)) for group in (PROJECT, ON_DEMAND))
    except (TypeError, ValueError) as error:
        raise TranslateError(f"an installed package has a damaged entry_points.txt: {error}") from None

    def order(entry: metadata.EntryPoint) -> str:
        return "" if _is_ours(entry.value) else entry.value

    index: dict[str, str] = {}
    for entry in sorted(on_demand, key=order):
        index.setdefault(entry.name, _module_of(entry))
    return sorted(entries, key=order), index


def _module_of(entry: metadata.EntryPoint) -> str:
    return entry.value.replace(" ", "")


def _is_ours(plugin: str) -> bool:
    return plugin.startswith(f"{PROJECT}.")
