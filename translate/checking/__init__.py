"""Is a result right, and if not, where does it go wrong?"""

from collections.abc import Mapping
from functools import partial

from ..core.call import FolderCall
from ..core.source import Source

__all__ = ["check_programs"]


def check_programs(call: FolderCall, programs: Mapping[str, str]) -> None:
    """Check programs of your own making, given as texts by name, as `--check-ops --by=model` checks models.

    It writes the report's folder, prints the summary, and fails the run if a program fails. List
    `CHECK_OPTIONS` among your translation's options, and give it `own_files=report_files`.
    """
    # Not at the top, since --split imports this package and checks nothing.
    from .bundles.stored import bundles_of_programs
    from .ops.check import check_bundles

    sources = (Source(name, content=text.encode()) for name, text in programs.items())
    check_bundles(call, partial(bundles_of_programs, call, sources))
