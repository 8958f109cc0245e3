"""StableHLO's spec in numpy: whole arrays at a time, with no compiler. It gives the checks their true values.

`evaluation` runs a module. `definitions` says how an op is defined, and `numbers` how values are held and
rounded. Each file in `ops` is one family of ops, with a short function for each, in the spec's own terms.
"""

from . import ops  # noqa: F401
