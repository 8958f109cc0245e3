"""Tells our folders from the user's, since ours are replaced whole."""

import re
from collections.abc import Collection
from pathlib import Path

BUNDLE_ID = re.compile(r"[\w.]+-[0-9a-f]{10}(?:-\d+)?")


def holds_only_bundles(folder: Path, besides: Collection[str]) -> bool:
    return all(
        path.name in besides
        or path.name == ".DS_Store"
        or path.name.startswith(".translate-")
        or BUNDLE_ID.fullmatch(path.name)
        for path in folder.iterdir()
    )
