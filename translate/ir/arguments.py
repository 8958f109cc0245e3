"""The names and numbers of arguments, which must outlive printing, stripping and a change of their order."""

import re
from collections.abc import Mapping, Sequence
from itertools import accumulate

from jaxlib.mlir import ir

from .locations import location_name
from .types import leaf_types
from .walking import body_of, entries_of, signature_of

_NAME = "translate.name"
_KEY = "translate.key"
_OLD_JAX_NAME = "jax.arg_info"


def argument_names(function: ir.Operation) -> list[str]:
    """The name of each argument of a function, from its attributes or its location; empty if it has none."""
    names = []
    for argument, attributes in zip(body_of(function).arguments, _attributes(function), strict=True):
        stored = attributes.get(_NAME, attributes.get(_OLD_JAX_NAME))
        name = stored.value if isinstance(stored, ir.StringAttr) else location_name(argument.location)
        names.append(name or _key(attributes))
    return names


def store_argument_names(function: ir.Operation, names: Mapping[int, str]) -> None:
    """Store names in the attributes of a function's arguments. `names` is keyed by the argument's index."""
    _store(function, _NAME, names)


def argument_numbers(function: ir.Operation) -> list[int | None]:
    """For each argument, the N of the key `argN` of its first tensor in the program as it was exported.

    None for an argument that this program did not have.
    """
    attributes = _attributes(function)
    if not any(_KEY in own for own in attributes):
        return list(_positions(function))
    keys = (re.fullmatch(r"arg([0-9]{1,9})", _key(own)) for own in attributes)
    return [key and int(key[1]) for key in keys]


def store_argument_numbers(function: ir.Operation, numbers: Sequence[int | None]) -> None:
    """Keep the numbers that the arguments had before some were dropped, added or moved."""
    if list(numbers) != argument_numbers(function):
        _store(
            function, _KEY, {index: "" if own is None else f"arg{own}" for index, own in enumerate(numbers)}
        )


def is_renumbered(function: ir.Operation) -> bool:
    return argument_numbers(function) != _positions(function)


def number_by_position(function: ir.Operation) -> None:
    store_argument_numbers(function, _positions(function))


def _positions(function: ir.Operation) -> list[int]:
    counts = (len(leaf_types(argument.type)) for argument in body_of(function).arguments)
    return list(accumulate(counts, initial=0))[:-1]


def _key(attributes: Mapping[str, ir.Attribute]) -> str:
    return key.value if isinstance(key := attributes.get(_KEY), ir.StringAttr) else ""


def _store(function: ir.Operation, name: str, texts: Mapping[int, str]) -> None:
    attributes = _attributes(function)
    for index, text in texts.items():
        attributes[index][name] = ir.StringAttr.get(text)
    if texts:
        function.attributes["arg_attrs"] = ir.ArrayAttr.get([ir.DictAttr.get(own) for own in attributes])


def _attributes(function: ir.Operation) -> list[dict[str, ir.Attribute]]:
    if "arg_attrs" not in function.attributes:
        return [{} for _ in body_of(function).arguments]
    dictionaries = map(ir.DictAttr, ir.ArrayAttr(function.attributes["arg_attrs"]))
    return [{own[index].name: own[index].attr for index in range(len(own))} for own in dictionaries]


def result_names(function: ir.Operation) -> list[str]:
    """What the framework calls each result of a function; empty if that says no more than its number."""
    entries = function.attributes.get("res_attrs")
    stored = [entries_of(entry).get("jax.result_info") for entry in ir.ArrayAttr(entries)] if entries else []
    names = [own.value if isinstance(own, ir.StringAttr) else "" for own in stored]
    names += [""] * (len(signature_of(function).results) - len(names))
    return ["" if re.fullmatch(r"(result)?(\[\d+\])?", name) else name for name in names]
