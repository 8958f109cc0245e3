"""Takes printed attributes apart, where the bindings cannot: those of VHLO and of unknown ops."""

import re

from stablehlo_translate.matching.attribute_text import unquote

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_BRACKET_TOKEN = re.compile(rf"{_STRING}|->|[<>()\[\]{{}},]")
_SYMBOL = re.compile(rf"@?({_STRING})|@([\w$.-]+)")


def symbols_in(text: str) -> list[str]:
    """The names in a reference or a list of them. VHLO holds them as strings."""
    return [unquote(quoted or plain) for quoted, plain in _SYMBOL.findall(text)]


def items_in(text: str) -> list[str]:
    """The items of the list or dictionary that `text` starts with."""
    items = []
    depth, start = 0, 1
    for token in _BRACKET_TOKEN.finditer(text):
        depth += (token[0] in "<([{") - (token[0] in ">)]}")
        if depth == 0 or (depth == 1 and token[0] == ","):
            items.append(text[start : token.start()].strip())
            start = token.end()
        if depth == 0:
            break
    return [item for item in items if item]


def entries_in(text: str) -> dict[str, str]:
    """The entries of the dictionary that `text` starts with, as they are written."""
    found = (re.match(rf"({_STRING}|[^ ]+)(?: = (.*))?", item) for item in items_in(text))
    return {unquote(entry[1]): entry[2] or "unit" for entry in found if entry}
