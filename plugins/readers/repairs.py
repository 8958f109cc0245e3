"""Parses MLIR text that the engine refuses for its age, or because it was cut out of something."""

import re
from dataclasses import replace

from jaxlib.mlir import ir

from stablehlo_translate import SourceCall, TranslateError

from .aliases import without_lost_locations
from .fragments import is_fragment, parse_fragment
from .old_text import upgrade

_MENDABLE = "dense array attribute|in property conversion|alias"
_LARGEST_PASTE = 16 << 20
"""A larger text is read into memory only if its error is surely one that can be mended."""


def parse_mended(call: SourceCall, error: TranslateError) -> tuple[ir.Module, tuple[str, ...]]:
    """Mend and parse a text.

    Returns the module and notes for the user, or raises `error` if nothing helps.
    """
    if call.source.is_binary or (call.source.size > _LARGEST_PASTE and not re.search(_MENDABLE, str(error))):
        raise error
    text, notes = without_lost_locations(call.source.text())
    text, count = upgrade(text)
    if count:
        notes += (
            f"upgraded {count} old dense<> dimension list(s) to array<>; --deserialize prints the result",
        )
    if is_fragment(text):
        module, assumed = parse_fragment(call, text)
        return module, notes + assumed
    if not notes:
        raise error
    return call.parse(replace(call.source, content=text.encode())), notes
