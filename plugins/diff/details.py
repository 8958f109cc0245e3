"""Puts each change of an op into words."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from jaxlib.mlir import ir

from stablehlo_translate.ir import (
    attributes_of,
    element_count,
    first_elements,
    has_data,
    is_resource,
    resource_name,
    shorten,
)
from stablehlo_translate.matching.attribute_text import attribute_text, simplify
from stablehlo_translate.matching.changes import Change
from stablehlo_translate.program.dataflow import Node

from .amounts import Amount, amount_between, is_readable, is_splat

_LONGEST_WHOLE = 50
_CONTEXT = 30
_MOST_SHOWN_ELEMENTS = 8
_TENSOR = re.compile(r"tensor<((?:[\d?]+x)*)(.*)>")
_NUMBER = re.compile(r"(?<![\w.])(\d+)(?![\w.])")

Resize = tuple[str, str]
"""The old and the new size of a dimension."""


class Detail(NamedTuple):
    change: Change
    """The change, with `old` and `new` as a person reads them."""
    text: str
    gists: tuple[str, ...]
    """Phrases that it may share with changes of other ops. Changes with the same gist are folded together."""
    is_about_types: bool = False
    """Whether the gists hold for ops of any kind."""
    amount: Amount | None = None


class Narrator:
    """Describes the changes of ops in words.

    `resizes` has all the sizes that changed in any type, and `batch` the one that is the batch's.
    """

    def __init__(self, resizes: Collection[Resize], batch: Resize | None) -> None:
        self._resizes, self._batch = resizes, batch
        self._amounts: dict[tuple[ir.Attribute, ir.Attribute], Amount | None] = {}

    def details(self, before: Node, after: Node, changes: Sequence[Change]) -> Iterator[Detail]:
        for change in changes:
            if change.what == "attribute":
                yield from self._attribute(before, after, change)
            elif change.what == "type":
                yield self._type(after, change)
            else:
                yield _structural(change, after)

    def _type(self, node: Node, change: Change) -> Detail:
        subject = "type" if len(node.outputs) == 1 and change.name == "0" else f"result {change.name}"
        text = phrase(subject, change.old, change.new)
        old, new = _TENSOR.fullmatch(change.old), _TENSOR.fullmatch(change.new)
        if not (old and new) or old[1].count("x") != new[1].count("x"):
            return Detail(change, text, (text,))
        gists = [self._resized(resize) for resize in resizes_of(change.old, change.new)]
        if old[2] != new[2]:
            gists.append(phrase("", old[2], new[2]))
        return Detail(change, text, tuple(gists), is_about_types=True)

    def _resized(self, resize: Resize) -> str:
        return f"{'batch' if resize == self._batch else 'size'} {resize[0]} became {resize[1]}"

    def _attribute(self, before: Node, after: Node, change: Change) -> Iterator[Detail]:
        old, new = (attributes_of(node.op).get(change.name) if node.op else None for node in (before, after))
        shown = change._replace(old=_shown(old, change.old), new=_shown(new, change.new))
        if old is not None and new is not None and (after.role == "constant" or _is_data(change)):
            yield from self._data(shown, old, new)
            return
        if shown.old == shown.new or any(text.endswith("...") for text in (shown.old, shown.new)):
            # What differs was lost in making it short.
            shown = change
        text = phrase(change.name, shown.old, shown.new)
        resizes = _numbers_changed(shown.old, shown.new)
        if before.outputs != after.outputs and resizes and all(pair in self._resizes for pair in resizes):
            # Such as the limits of a slice, which follow the batch.
            yield Detail(shown, text, tuple(map(self._resized, resizes)), is_about_types=True)
        else:
            yield Detail(shown, text, (text,))

    def _data(self, change: Change, old: ir.Attribute, new: ir.Attribute) -> Iterator[Detail]:
        if has_data(old) != has_data(new):
            text = f"only the {'old' if has_data(old) else 'new'} program has its data"
            yield Detail(change, text, (text,))
            return
        if (old, new) not in self._amounts:
            self._amounts[old, new] = amount_between(old, new)
        amount = self._amounts[old, new]
        if amount and not amount.differing_elements and str(old.type) != str(new.type):
            if change.name != "value":
                text = phrase(f"the type of {change.name}", str(old.type), str(new.type))
                yield Detail(change, text, (text,))
            return
        is_short = (
            amount is None or (is_splat(old) and is_splat(new)) or amount.elements <= _MOST_SHOWN_ELEMENTS
        )
        if amount is None or (is_short and change.old != change.new and not is_resource(new)):
            is_told = change.old != change.new
            text = phrase(change.name, change.old, change.new) if is_told else f"{change.name} changed"
            yield Detail(
                change, text, (text if len(text) < 2 * _LONGEST_WHOLE else "data changed",), False, amount
            )
            return
        name = resource_name(new) if is_resource(new) else ""
        subject = f"weight '{name}'" if name else "weight" if change.name == "value" else change.name
        gist = "weights changed" if change.name == "value" else f"{change.name} changed"
        yield Detail(
            change._replace(what="weight"), f"{subject}: {_how_much(amount)}", (gist,), False, amount
        )


def resizes_of(old_type: str, new_type: str) -> list[Resize]:
    """The sizes that differ between two tensor types of one rank."""
    old, new = sizes_of(old_type), sizes_of(new_type)
    pairs = zip(old, new, strict=True) if len(old) == len(new) else ()
    return list(dict.fromkeys(pair for pair in pairs if pair[0] != pair[1]))


def sizes_of(type_: str) -> list[str]:
    tensor = _TENSOR.fullmatch(type_)
    return tensor[1].split("x")[:-1] if tensor else []


def phrase(subject: str, old: str, new: str) -> str:
    """Word one change, as in `dimension 0 became 1`. Of long texts, only the parts that differ are shown."""
    if not old or not new:
        return f"{subject} is new: {shorten(new, 100)}" if new else f"{subject} is gone: {shorten(old, 100)}"
    if max(len(old), len(new)) > _LONGEST_WHOLE:
        start = max(0, _shared_length(old, new) - _CONTEXT)
        start = max(start and old.rfind(" ", 0, start) + 1, start - _CONTEXT)
        tail = max(0, _shared_length(old[start:][::-1], new[start:][::-1]) - _CONTEXT // 3)
        old, new = (
            ("..." if start else "") + shorten(text[start : len(text) - tail], 100) + ("..." if tail else "")
            for text in (old, new)
        )
    return f"{subject} {old} became {new}".lstrip()


def _shared_length(old: str, new: str) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(old), len(new)))


def _structural(change: Change, node: Node) -> Detail:
    what, name, old, new = change
    if what == "operand" and name:
        text = f"operand {name} was {old}, and is now {new}"
        return Detail(change, text, (f"operand {name} is another value",))
    if what == "region":
        return Detail(change, f"moved from {old} to {new}", ("moved to another region",))
    if what == "order":
        text = f"moved among the {'arguments' if node.role == 'argument' else 'ops with side effects'}"
    elif what == "swap":
        text = f"operands {name} changed places"
    elif what == "operand":
        text = f"had {old} operand(s), and now has {new}"
    else:
        text = f"became {new}" if what == "op" else phrase(what, old, new)
    return Detail(change, text, (text,))


def _is_data(change: Change) -> bool:
    return all(text.startswith(("sha256<", "splat<")) for text in (change.old, change.new))


def _shown(attribute: ir.Attribute | None, spelled: str) -> str:
    """An attribute as text for a person, even one that the outline left out for having its default value."""
    if attribute is None:
        return simplify(spelled)
    if (
        is_readable(attribute)
        and (count := element_count(attribute.type))
        and (count == 1 or is_splat(attribute))
    ):
        # The printer's 9.99999997E-7 is numpy's 1e-06.
        return str(first_elements(attribute, 1)[0]) + (" (splat)" if count > 1 else "")
    return re.sub(r"^#[\w.]+<(.*)>$", r"<\1>", attribute_text(attribute)) or '""'


def _numbers_changed(old: str, new: str) -> list[Resize]:
    """The pairs of whole numbers that differ between two texts; empty if anything else differs."""
    before, after = _NUMBER.split(old), _NUMBER.split(new)
    if before[::2] != after[::2]:
        return []
    return list(
        dict.fromkeys(pair for pair in zip(before[1::2], after[1::2], strict=True) if pair[0] != pair[1])
    )


def _how_much(amount: Amount) -> str:
    if not amount.differing_elements:
        return "the bits of a NaN differ"
    verb = "differs" if amount.differing_elements == 1 else "differ"
    text = f"{amount.differing_elements:,} of {amount.elements:,} elements {verb}"
    if amount.differing_elements > amount.not_finite:
        text += f", by up to {amount.max_abs_difference:.3g}"
        text += f" (relative {amount.relative_difference:.2g})" if amount.relative_difference else ""
    return text + (f"; {amount.not_finite:,} in NaN or infinity" if amount.not_finite else "")
