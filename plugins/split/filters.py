"""`--op` and `--location`."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from . import OpFilters


def selects(filters: OpFilters, op_name: str, locations: Iterable[str]) -> bool:
    patterns = [pattern.strip() for each in filters.op for pattern in each.split(",")]
    names = (op_name, op_name.partition(".")[2])
    if patterns and not any(fnmatchcase(name, pattern) for pattern in patterns for name in names):
        return False
    return filters.location is None or any(re.search(filters.location, each) for each in locations)
