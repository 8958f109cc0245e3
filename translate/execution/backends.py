"""Finds a backend by `NAME[:VARIANT]`, and calls it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple, cast

from jaxlib.mlir import ir

from ..core.call import Call
from ..core.contributions import Backend, Compilation, CustomCall, DeviceExecutable, Executable, Phase
from ..core.diagnostics import TranslateError, UsageError
from ..core.registry import Registry
from ..core.shared_options import BackendOptions, BackendSettings, DotPrecision
from ..core.translation import is_reference, resolve
from ..ir import working_on
from ..lowering import lower_custom_calls
from .boundary import flatten_signature

SPEC = "spec"
"""The name of the evaluator among the backends."""


class UnusableBackendError(TranslateError):
    """The backend cannot work at all, whatever the program."""


class ProcessFailedError(TranslateError):
    """A process that a backend started has ended badly. What it wrote to standard error says why."""

    crashed = False
    """Whether the process crashed, rather than exiting with an error status."""


class AdapterError(TranslateError):
    """The code between us and a backend has failed. That says nothing of the backend, so no op fails."""


@contextmanager
def adapting(doing: str) -> Iterator[None]:
    """Turn an exception within a `with` block into an `AdapterError`, which says what it was `doing`.

    A backend's plugin puts this around its own work, such as converting arrays.
    """
    try:
        yield
    except (UsageError, UnusableBackendError):
        raise
    except TranslateError as error:
        raise AdapterError(*error.diagnostics) from None
    except Exception as error:
        raise AdapterError(f"{doing} failed: {type(error).__name__}: {error}") from error


class ChosenBackend(NamedTuple):
    """A backend with the variant and options that the user chose, as `find_backend` gives it."""

    backend: Backend
    variant: str
    options: Mapping[str, str] = MappingProxyType({})
    meanings: Mapping[str, CustomCall] = MappingProxyType({})
    """The known meanings of custom calls, by target or pattern."""

    def devices(self) -> int:
        """How many devices it has. Raises `TranslateError` if it cannot be used."""
        self.facts()
        return int(_answer(self.backend.devices, 1, self.variant))

    def facts(self) -> Mapping[str, str]:
        """What a report should record of it. This opens its device."""
        return cast(Mapping[str, str], _answer(self.backend.open, {}, self.variant, self.options))

    def last_phase(self) -> Phase:
        """How far it can take a program: "compile", "run" or "compare"."""
        return cast(Phase, _answer(self.backend.last_phase, "compare", self.variant))

    def is_shareable(self) -> bool:
        """Whether several processes may use it at once."""
        return bool(_answer(self.backend.is_shareable, False, self.variant, self.options))

    def dot_precision(self) -> DotPrecision:
        """The type to which it rounds the operands of an f32 dot."""
        return cast(DotPrecision, _answer(self.backend.dot_precision, "f32", self.variant))

    def custom_calls(self) -> Sequence[str]:
        """The targets of the custom calls that it runs itself, as patterns."""
        own = self.backend.custom_calls
        return own(self.variant) if callable(own) else [own] if isinstance(own, str) else own

    def with_options(self, more: Iterable[tuple[str, str]]) -> "ChosenBackend":
        """The same backend with more options, which take the place of the user's."""
        return self._replace(options={**self.options, **dict(more)})

    def passes(self, module: ir.Module) -> dict[str, dict[str, str]]:
        """The optimizations that may touch a module, each with the options that turn it off."""
        if self.backend.passes is None:
            return {}
        with working_on(module):
            flatten_signature(module)
            lower_custom_calls(module, self.meanings, keep=self.custom_calls())
            found = resolve(self.backend.passes)(Compilation(module, self.variant, options=self.options))
        return {str(name): dict(options) for name, options in found.items()}

    def compile(
        self,
        module: ir.Module,
        stored: bytes | None = None,
        *,
        compile_only: bool = False,
        is_timed: bool = False,
        on_replaced: Callable[[list[str]], None] = lambda _: None,
        report: Callable[[str], object] = lambda _: None,
    ) -> Executable:
        """Compile a module, which the backend may change.

        `on_replaced` is told the targets of the custom calls that reach the backend as plain ops.
        """
        with working_on(module):
            flatten_signature(module)
            if replaced := lower_custom_calls(
                module, self.meanings, keep=self.custom_calls(), keep_chlo=self.backend.name == SPEC
            ):
                stored = None
                on_replaced(replaced)
            compilation = Compilation(
                module, self.variant, stored, compile_only, self.options, is_timed, report
            )
            executable = resolve(self.backend.compile)(compilation)
        if isinstance(executable, DeviceExecutable):
            return replace(executable, execute=partial(_keeping, module, executable.execute))
        return partial(_keeping, module, executable)


def _keeping(module: ir.Module, function: Callable[..., Any], *arguments: object) -> Any:
    """Call a function, with its module kept alive. A backend may look at the ops while it runs."""
    return function(*arguments)


def _answer(field: Any, default: object, *arguments: object) -> Any:
    """The value of a `Backend` field, which may hold a function of the variant, or such a one's name."""
    if field is None:
        return default
    return resolve(field)(*arguments) if callable(field) or is_reference(field) else field


def find_backend(registry: Registry, wanted: str, settings: BackendSettings | None = None) -> ChosenBackend:
    """The backend that `NAME[:VARIANT]` names; `UsageError` if there is none."""
    name, _, variant = wanted.partition(":")
    if name not in registry.backends:
        hint = "connect your own with --backend-command, with --backend=pjrt:PATH, or with a plugin"
        raise UsageError(f"unknown backend '{name}'; there are {', '.join(registry.backends)}", hint=hint)
    backend, settings = registry.backends[name], settings or BackendSettings()
    if settings.backend_python is not None:
        if backend.in_python is None:
            able = ", ".join(own.name for own in registry.backends.values() if own.in_python)
            raise UsageError(f"the backend '{name}' cannot run in another Python; {able} can")
        backend = resolve(backend.in_python)(backend, settings.backend_python)
    return ChosenBackend(backend, variant, settings.by_key, registry.custom_calls)


def reference_backend(call: Call) -> ChosenBackend:
    """The backend that gives the true values: the one that `--reference` names, or else the evaluator."""
    name = call.options(BackendOptions).reference or SPEC
    backend = find_backend(call.registry, name)
    if backend.last_phase() != "compare":
        raise UsageError(f"the reference '{name}' gives no results; a command needs {{outputs}}")
    backend.devices()
    return backend
