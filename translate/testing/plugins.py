"""Loads a plugin in its own tests."""

from dataclasses import fields
from typing import Any

from ..core.registry import Registry
from ..core.translation import is_reference, resolve

_FUNCTION_FIELDS = (
    "function",
    "claims",
    "read",
    "load",
    "to_generic",
    "compile",
    "devices",
    "last_phase",
    "meaning",
)


def registry_with(*plugins: object) -> Registry:
    """The installed plugins and these modules or objects, to pass as `registry=`.

    Raises `AssertionError` for what would cost a user a warning or a failed run: a misspelt hook,
    a name clash, a hook that raises, an undeclared dialect, or a `"module:function"` that is not there.
    """
    registry = Registry(plugins)
    declaring: list[Any] = [*registry.translations.values(), *registry.readers]
    contributions = [
        *declaring,
        *registry.dialects.values(),
        *registry.backends.values(),
        *registry.custom_calls.values(),
    ]
    _ = registry.rewrites
    problems = [warning.message for warning in registry.warnings]
    for declarer in declaring:
        unknown = [name for name in declarer.dialects if name not in (*registry.dialects, "*")]
        problems += (f"'{declarer.name}' declares the unknown dialect '{name}'" for name in unknown)
    for contribution in contributions:
        for name in (field.name for field in fields(contribution) if field.name in _FUNCTION_FIELDS):
            try:
                if name not in ("last_phase", "meaning") or is_reference(getattr(contribution, name)):
                    resolve(getattr(contribution, name))
            except (ImportError, AttributeError, ValueError) as error:
                problems.append(f"cannot import {getattr(contribution, name)}: {error}")
    if problems:
        raise AssertionError("\n".join(problems))
    return registry
