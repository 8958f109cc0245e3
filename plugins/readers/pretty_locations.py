"""Rewrites the locations of `--mlir-pretty-debuginfo`, which MLIR prints but cannot parse."""

import json
import re
from typing import NamedTuple

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_NAME = re.compile(_STRING)
_POSITION = r":(\d++:\d++(?: to \d*+:\d++)?)"
_FILE = re.compile(rf'((?:\.{{0,2}}/[^"\n]*?|<[^<>"\n]*+>|[^\s"()\[\],]+?)){_POSITION}')
_ENCLOSED_FILE = re.compile(rf'([^"\n\[#][^"\n]*?){_POSITION}')
"""Where a location must follow, the name of its file may have spaces."""
_ALIAS = re.compile(r"#loc\d*+")
_CALLER = re.compile(r"\n?[ \t]++at ")
_FUSED = re.compile(rf"(<(?:{_STRING}|[^<>\n])*+>)?\[")
_START = re.compile(
    rf'{_STRING}|//[^\n]*+|(?P<alias>^#loc\d* = )(?!loc\()|(?P<space>(?<=[\w>}})\]"]) )', re.MULTILINE
)
_END = re.compile(r"[ \t]*+(?://[^\n]*+)?$|, %|\)(?: *+(?:->|[{:(]|attributes|$))", re.MULTILINE)
_SIGNS = re.compile(
    r'\[unknown\]|[^\s"]:\d+:\d+\)*$|^#loc\d* = (?!loc)|" *\(#loc\d*\)$|> "[^"\n]*"$', re.MULTILINE
)


class _Location(NamedTuple):
    text: str
    end: int


def may_be_pretty(text: str) -> bool:
    return _SIGNS.search(text) is not None


def with_plain_locations(text: str) -> tuple[str, int]:
    """The text with each pretty location as `loc(...)`, on the same lines; and how many there were."""
    if not may_be_pretty(text):
        return text, 0
    pieces, aliases, copied, count = [], dict[str, str](), 0, 0
    position = 0
    while start := _START.search(text, position):
        position = start.end()
        found = _location(text, position, is_enclosed=bool(start["alias"])) if start.lastgroup else None
        if found is None or not _END.match(text, found.end):
            continue
        plain = found.text
        if not start["alias"]:
            # Only a whole location may name an alias that is defined further down.
            plain = aliases.setdefault(plain, f"#pretty{len(aliases)}")
        pieces += [text[copied:position], f"loc({plain})", "\n" * text.count("\n", position, found.end)]
        copied = position = found.end
        count += 1
    definitions = (f"\n{alias} = loc({plain})" for plain, alias in aliases.items())
    return "".join([*pieces, text[copied:], *definitions]), count


def _location(text: str, start: int, *, is_enclosed: bool = True) -> _Location | None:
    frames = [_frame(text, start, is_enclosed)]
    while frames[-1] and (caller := _CALLER.match(text, frames[-1].end)):
        frames.append(_frame(text, caller.end(), True))
    if (last := frames[-1]) is None:
        return None
    callees = "".join(f"callsite({frame.text} at " for frame in frames[:-1] if frame)
    return _Location(callees + last.text + ")" * (len(frames) - 1), last.end)


def _frame(text: str, start: int, is_enclosed: bool) -> _Location | None:
    if text.startswith("[unknown]", start):
        return _Location("unknown", start + len("[unknown]"))
    if alias := _ALIAS.match(text, start):
        return _Location(alias[0], alias.end())
    if name := _NAME.match(text, start):
        if not text.startswith("(", name.end()):
            return _Location(name[0], name.end())
        inner = _location(text, name.end() + 1)
        is_closed = inner and text.startswith(")", inner.end)
        return _Location(f"{name[0]}({inner.text})", inner.end + 1) if inner and is_closed else None
    if fused := _FUSED.match(text, start):
        parts = [_location(text, fused.end())]
        while parts[-1] and text.startswith(", ", parts[-1].end):
            parts.append(_location(text, parts[-1].end + 2))
        if (last := parts[-1]) is None or not text.startswith("]", last.end):
            return None
        return _Location(
            f"fused{fused[1] or ''}[{', '.join(own.text for own in parts if own)}]", last.end + 1
        )
    file = (_ENCLOSED_FILE if is_enclosed else _FILE).match(text, start)
    return _Location(f"{json.dumps(file[1], ensure_ascii=False)}:{file[2]}", file.end()) if file else None
