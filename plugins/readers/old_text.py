"""Upgrades old text: dimension lists that are `dense<>` and not `array<>`, and booleans packed in hex."""

import math
import re

import numpy as np

_LISTS = (
    "base_dilations|broadcast_dimensions|broadcast_sizes|dimensions|edge_padding_high|edge_padding_low"
    "|fft_length|interior_padding|known_expanding_dimensions|known_nonexpanding_dimensions|lhs_dilation"
    "|limit_indices|permutation|rhs_dilation|slice_sizes|start_indices|strides|window_dilations"
    "|window_dimensions|window_reversal|window_strides"
)
_TOKEN = re.compile(
    r'(?<![\w#!.])"?(?P<dialect>[a-z_]++)\.[a-z_0-9]++"?(?!\s*+=|\.)'
    r'|"(?:[^"\\\n]++|\\.)*+"|//[^\n]*+|(?P<brace>[{}])'
    rf"|(?<![\w.])(?P<name>{_LISTS})\s*+=\s*+dense<(?P<items>[^<>]*+)>\s*+:\s*+"
    r"tensor<(?:(?P<count>\d{1,3})x)?(?P<type>i64|i1)>"
)
_HEX_BOOLEANS = re.compile(r'(dense<\s*+"0x)((?:[0-9A-Fa-f]{2})++)("\s*+>\s*+:\s*+tensor<((?:\d++x)++)i1>)')


def unpack_booleans(text: str) -> tuple[str, int]:
    """The text with a byte for each boolean that was a bit, and how many constants changed."""
    unpacked = 0

    def visit(constant: re.Match[str]) -> str:
        nonlocal unpacked
        count, size = math.prod(map(int, constant[4].split("x")[:-1])), len(constant[2]) // 2
        if size != -(-count // 8) or size == count:
            return constant[0]
        unpacked += 1
        bits = np.unpackbits(
            np.frombuffer(bytes.fromhex(constant[2]), np.uint8), count=count, bitorder="little"
        )
        return f"{constant[1]}{bits.tobytes().hex()}{constant[3]}"

    return _HEX_BOOLEANS.sub(visit, text), unpacked


def upgrade(text: str) -> tuple[str, int]:
    """The upgraded text, with the same line numbers, and how many lists changed."""
    # The dialect of the latest op at each depth of braces: MHLO's lists are dense<> to this day.
    dialects = [""]
    upgraded = 0

    def visit(token: re.Match[str]) -> str:
        nonlocal upgraded
        if token["brace"] == "{":
            dialects.append("")
        elif token["brace"] and len(dialects) > 1:
            dialects.pop()
        elif token["dialect"]:
            dialects[-1] = token["dialect"]
        elif token["name"] and dialects[-2:-1] in (["stablehlo"], ["chlo"]):
            upgraded += 1
            return _as_array(token) + "\n" * token[0].count("\n")
        return token[0]

    return _TOKEN.sub(visit, text), upgraded


def _as_array(token: re.Match[str]) -> str:
    items = re.findall(r"[\w-]+", token["items"])
    if len(items) == 1:
        items *= int(token["count"] or 1)
    if token["type"] == "i1":
        items = [{"0": "false", "1": "true"}.get(item, item) for item in items]
    return f"{token['name']} = array<{token['type']}{': ' if items else ''}{', '.join(items)}>"
