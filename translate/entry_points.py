"""Lists the installed plugins.

`importlib.metadata.entry_points` would do it, but importing and calling it makes a small run a
quarter slower than the engine alone, which is more than the goal for start-up leaves.
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path


def entry_points(group: str) -> Iterator[tuple[str, str]]:
    """Each `module[:object]` in the group, with the metadata folder of its package."""
    section = re.compile(rf"^\[{group}\]\s*$(.*?)(?=^\[|\Z)", re.MULTILINE | re.DOTALL)
    seen = set()
    for folder in filter(os.path.isdir, (each or "." for each in sys.path)):
        for name in sorted(os.listdir(folder)) if os.access(folder, os.R_OK) else ():
            package = name.partition("-")[0].removesuffix(".egg").lower()
            if not name.endswith((".dist-info", ".egg-info")) or package in seen:
                continue
            seen.add(package)
            metadata = os.path.join(folder, name)
            try:
                with open(os.path.join(metadata, "entry_points.txt"), encoding="utf-8") as file:
                    found = section.search(file.read())
            except (OSError, UnicodeDecodeError):
                continue
            for target in re.findall(r"^[^#=\n]+=\s*([\w.:]+)", found[1] if found else "", re.MULTILINE):
                yield target, metadata


def package_name(metadata: str) -> str:
    from importlib.metadata import PathDistribution

    return PathDistribution(Path(metadata)).name
