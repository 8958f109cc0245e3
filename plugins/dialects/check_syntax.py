"""Rewrites the `check` dialect's custom syntax in generic form, since the engine cannot parse it."""

import re

_GAP = r"(?:\s|//[^\n]*+)*+"
_VALUE = r"%[\w$.-]++(?:#\d++)?"
_TYPE = r"tensor<(?:[^<>]++|<(?:[^<>]++|<[^<>]*+>)*+>)*+>"
_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_KEYWORD = rf"\w++\s*+=\s*+(?:{_STRING}|[\w.+-]++(?:\s*+:\s*+(?:f|ui|i)\d++)?)"
_DICTIONARY = r"\{[^{}]*+\}"

_CHECK = re.compile(
    rf"""
    (?P<generic>"check\.\w++"\([^()]*+\)\s*+) <(?P<properties>{_DICTIONARY})>
    | {_STRING} | //[^\n]*+
    | (?<![\w@%.$#!-]) (?P<name>check\.expect_\w++) {_GAP} (?P<first>{_VALUE})
      (?: {_GAP},{_GAP} (?: (?P<second>{_VALUE}) | (?P<literal>dense(?:_resource)?<[^<>]*+>) ) )?
      (?P<keywords>(?:{_GAP},{_GAP}{_KEYWORD})*+) {_GAP} (?P<early>{_DICTIONARY})?
      {_GAP}:{_GAP} (?P<middle>{_DICTIONARY})? {_GAP}
      (?P<type>{_TYPE}) (?:{_GAP},{_GAP}(?P<second_type>{_TYPE}))?
      (?P<late_keywords>(?:{_GAP},{_GAP}{_KEYWORD})*+) (?:[ \t]*+(?P<late>{_DICTIONARY}))?
    """.replace("#", r"\#"),
    re.VERBOSE,
)


def to_generic(text: str) -> str:
    return _CHECK.sub(_generic, text)


def _generic(match: re.Match[str]) -> str:
    if match["generic"]:
        # The bindings cannot read the properties of an op that they do not know.
        return f"{match['generic']} {match['properties']} "
    if match["name"] is None:
        return match[0]
    operands, types = [match["first"]], [match["type"]]
    if match["second"]:
        operands.append(match["second"])
        types.append(match["second_type"] or match["type"])
    attributes = [f"value = {match['literal']} : {match['type']}"] if match["literal"] else []
    attributes += re.findall(_KEYWORD, match["keywords"] + match["late_keywords"])
    attributes += (match[name][1:-1] for name in ("early", "middle", "late") if match[name])
    listed = ", ".join(filter(str.strip, attributes))
    generic = f'"{match["name"]}"({", ".join(operands)}) {{{listed}}} : ({", ".join(types)}) -> ()'
    return generic + "\n" * (match[0].count("\n") - generic.count("\n"))
