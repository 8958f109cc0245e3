"""The definitions of the ops, a file for each family."""

from . import (
    arithmetic,
    bits,
    collectives,
    contractions,
    control_flow,
    functions,
    indexing,
    linear_algebra,
    movement,
    random,
    reductions,
    sorting,
)

FAMILIES = (
    arithmetic,
    bits,
    collectives,
    contractions,
    control_flow,
    functions,
    indexing,
    linear_algebra,
    movement,
    random,
    reductions,
    sorting,
)
