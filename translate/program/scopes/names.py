"""Scopes as names: the name stacks in locations, and the paths that users type."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache, reduce

from jaxlib.mlir import ir

from ...ir import location_name
from ..dataflow import Scope


@lru_cache(maxsize=4096)
def split_path(path: str) -> Scope:
    """Split a scope's path at each slash outside brackets: `vmap(a/b)/c` has two parts."""
    parts, depth = [""], 0
    for piece in re.split(r"([/()])", path):
        depth += (piece == "(") - (piece == ")" and depth > 0)
        if piece == "/" and depth == 0:
            parts.append("")
        else:
            parts[-1] += piece
    return tuple(filter(None, parts))


def name_stack(name: str) -> Scope:
    """The scope in a location's name, without the op's own part: `net/mlp` for `net/mlp/add`."""
    # XLA joins the names of ops that it merged with semicolons. The last part is the op itself.
    first = name.partition(";")[0]
    return split_path((first if "/" in first else name).rpartition("/")[0])


def common_prefix(scopes: Iterable[Scope]) -> Scope:
    """The innermost scope that holds all of `scopes`."""
    distinct = set(scopes)
    first, last = min(distinct, default=()), max(distinct, default=())
    length = next((n for n, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), len(first))
    return first[:length]


def whole_name(location: ir.Location, memo: dict[ir.Attribute, str] | None = None) -> str:
    """The name of an op, after those of the calls that led to it. `memo` keeps the calls' own."""
    memo, callers = {} if memo is None else memo, []
    while isinstance(location, ir.CallSiteLoc) and not isinstance(location.caller, ir.FileLineColLoc):
        if (key := location.caller.attr) not in memo:
            memo[key] = whole_name(location.caller, memo)
        callers.append(memo[key])
        location = location.callee
    return joined_name([*callers, location_name(location)])


def joined_name(names: Sequence[str]) -> str:
    """One name of those of some calls, outermost first, and of the op that they lead to."""
    if len(names) == 1:
        return names[0]
    return "/".join([*reduce(_continued, map(name_stack, names)), names[-1].rpartition("/")[2]])


def _continued(outer: Scope, inner: Scope) -> Scope:
    if not outer or inner[:1] != outer[:1]:
        return outer + inner
    # The inner name starts at the top again: in a loop's body, or as a function's first call had it.
    shared = len(common_prefix([outer, inner]))
    return (
        outer
        + inner[max([shared, *(index + 1 for index, part in enumerate(inner) if part.startswith("jit("))]) :]
    )


def holds_scope(scope: Scope, path: str) -> bool:
    """Whether `path` names consecutive parts of `scope`. `layers.3` and `layers/3` are the same."""
    wanted = split_path(path)
    dotted = [tuple(piece for part in parts for piece in part.split(".")) for parts in (wanted, scope)]
    return bool(_end_of(wanted, scope) or _end_of(*dotted))


def scopes_near(scopes: Collection[Scope], path: str) -> list[str]:
    wanted = split_path(path)
    for length in reversed(range(len(wanted))):
        start = wanted[:length]
        ends = ((scope, _end_of(start, scope)) for scope in scopes)
        if names := [
            "/".join((*start, scope[end])) for scope, end in ends if end is not None and end < len(scope)
        ]:
            return list(dict.fromkeys(names))
    return []


def _end_of(wanted: Scope, scope: Scope) -> int | None:
    """Where the first run of `wanted` within `scope` ends."""
    ends = range(len(wanted), len(scope) + 1)
    return next((end for end in ends if scope[end - len(wanted) : end] == wanted), None)
