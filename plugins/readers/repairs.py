"""Parses MLIR text that the engine refuses: old, printed for people, or cut out of something."""

import re
from dataclasses import replace

from jaxlib.mlir import ir

from stablehlo_translate import ForeignDialectError, Source, SourceCall, TranslateError
from stablehlo_translate.core.cut_off import as_cut_off

from .aliases import without_lost_locations
from .fragments import is_fragment, parse_fragment
from .old_text import unpack_booleans, upgrade
from .pretty_locations import may_be_pretty, with_plain_locations

_MENDABLE = "dense array attribute|in property conversion|alias|hex data size"
_LARGEST_PASTE = 16 << 20
"""A larger text is read into memory only if its error is surely one that can be mended or explained."""


def parse_mended(call: SourceCall, error: TranslateError) -> tuple[ir.Module, tuple[str, ...]]:
    """Mend and parse a text.

    Returns the module and notes for the user, or raises `error` if nothing helps.
    """
    source = call.source
    if source.is_binary or (source.size > _LARGEST_PASTE and not _is_worth_reading(source, error)):
        raise error
    original = source.text()
    try:
        return _parse_mended(call, original, error)
    except TranslateError as last:
        cut_off = as_cut_off(last.diagnostics[0], original)
        raise TranslateError(cut_off) if cut_off else last from None


def _parse_mended(call: SourceCall, text: str, error: TranslateError) -> tuple[ir.Module, tuple[str, ...]]:
    text, pretty = with_plain_locations(text)
    # The name of a file, such as net.py, reads as an op of an unknown dialect.
    if isinstance(error, ForeignDialectError) and not pretty:
        raise error
    text, notes = without_lost_locations(text)
    text, lists = upgrade(text)
    text, masks = unpack_booleans(text)
    changes = {
        f"read {pretty:,} location(s) in their pretty form": pretty,
        f"upgraded {lists} old dense<> dimension list(s) to array<>": lists,
        f"unpacked {masks} constant(s) with eight booleans to a byte": masks,
    }
    notes += tuple(f"{change}; --deserialize prints the result" for change, count in changes.items() if count)
    if is_fragment(text):
        module, assumed = parse_fragment(call, text)
        return module, notes + assumed
    if not notes:
        raise error
    return call.parse(replace(call.source, content=text.encode())), notes


def _is_worth_reading(source: Source, error: TranslateError) -> bool:
    is_in_a_constant = "in string literal" in str(error)
    return (
        bool(re.search(_MENDABLE, str(error)))
        or is_in_a_constant
        or may_be_pretty(source.head.decode(errors="replace"))
    )
