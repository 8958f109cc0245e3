"""Describes the public interface of the installed package as plain data, and finds where a later one breaks it."""

import dataclasses
import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import stablehlo_translate
from stablehlo_translate import Call, Registry

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def public_modules():
    """Those with an `__all__`."""
    names = set()
    for package in ("stablehlo_translate", "stablehlo_translate.plugins", "stablehlo_translate.schemas"):
        root = Path(import_module(package).__file__).parent
        for path in root.rglob("*.py"):
            if re.search("^__all__", path.read_text(), re.MULTILINE):
                parts = path.relative_to(root).with_suffix("").parts
                names.add(".".join([package, *parts]).removesuffix(".__init__"))
    return list(map(import_module, sorted(names)))


def describe():
    registry = Registry()
    flags = registry.flags.values()
    return {
        "names": {
            f"{module.__name__}:{name}": describe_value(pkgutil.resolve_name(f"{module.__name__}:{name}"))
            for module in public_modules()
            for name in module.__all__
        },
        "flags": {flag.name: [flag.usage, repr(flag.default), flag.repeats] for flag in flags},
        "translations": {
            name: sorted(
                flag.name
                for flag in flags
                if any(issubclass(group, flag.group) for group in translation.options)
            )
            for name, translation in registry.translations.items()
        },
        "hooks": sorted(vars(registry._manager.hook)),
        "backends": sorted(registry.backends),
        "dialects": sorted(registry.dialects),
        "rewrites": sorted(registry.rewrites),
    }


def describe_value(value):
    if inspect.isclass(value) and value.__module__.startswith("stablehlo_translate"):
        return describe_class(value)
    if callable(value) and inspect.isfunction(inspect.unwrap(value)):
        return {"parameters": parameters_of(value)}
    if isinstance(value, frozenset | tuple):
        return {"items": sorted(map(str, value))}
    return {}


def describe_class(cls):
    members = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("stablehlo_translate"):
            initializer = vars(base).get("__init__")
            is_written = initializer and not dataclasses.is_dataclass(base)
            assigned = (
                re.findall(r"self\.(\w+)(?::| =)", inspect.getsource(initializer)) if is_written else []
            )
            members |= {name: {} for name in (*inspect.get_annotations(base), *assigned)}
            members |= {name: describe_value(member) for name, member in vars(base).items()}
    described = {
        "bases": [base.__name__ for base in cls.__mro__[1:] if base.__name__ in stablehlo_translate.__all__],
        "members": {name: member for name, member in sorted(members.items()) if not name.startswith("_")},
    }
    if issubclass(cls, tuple):
        # One more field would break the callers that unpack it.
        described["fields"] = " ".join(cls._fields)
    if not issubclass(cls, Call):  # Only the framework makes a call.
        described["parameters"] = parameters_of(cls)
    return described


def parameters_of(function):
    def default_of(parameter):
        if parameter.default is parameter.empty:
            return None
        return "a function" if callable(parameter.default) else repr(parameter.default)

    parameters = inspect.signature(function).parameters.values()
    return [
        f"{parameter.name} {parameter.kind.name} {default_of(parameter) or ''}".strip()
        for parameter in parameters
    ]


def breaks(old, new, where=""):
    """What `new` lacks of `old`, or has changed. Additions are no break."""
    if where.endswith("/parameters"):
        yield from signature_breaks(old, new, where)
    elif isinstance(old, dict):
        for key, value in old.items():
            yield from breaks(value, new[key], f"{where}/{key}") if key in new else [f"{where}/{key} is gone"]
    elif isinstance(old, list) and not where.startswith("/flags"):
        yield from (f"{where} lacks {item}" for item in old if item not in new)
    elif old != new and not (where.startswith("/flags") and has_more_choices(old, new)):
        yield f"{where} was {old}, and is {new}"


def has_more_choices(old, new):
    return "|" in old[0] and new[0].startswith(f"{old[0]}|") and old[1:] == new[1:]


def signature_breaks(old, new, where):
    for position, parameter in enumerate(old):
        same = new[position : position + 1] if parameter.split()[1] in POSITIONAL else new
        if not any(other == parameter or other.startswith(f"{parameter} ") for other in same):
            yield f"{where} lacks '{parameter}'"
    for parameter in new:
        _, kind, *default = parameter.split()
        if parameter not in old and not default and not kind.startswith("VAR_"):
            yield f"{where} newly demands '{parameter}'"
