"""Tells our folders from the user's, since ours are replaced whole."""

import re
from collections.abc import Collection
from pathlib import Path

BUNDLE_ID = r"[\w.]+-[0-9a-f]{10}(?:-\d+)?"


def is_bundle_set(folder: Path) -> bool:
    """Whether `--split` wrote this folder."""
    manifest = folder / "manifest.json"
    if not manifest.is_file():
        return False
    with manifest.open("rb") as stream:
        start = stream.read(4096)
    return b'"format_version"' in start and b'"bundles"' in start


def holds_only_bundles(folder: Path, besides: Collection[str]) -> bool:
    """Whether replacing the folder would lose nothing that the user put there."""
    ours = re.compile(rf"{BUNDLE_ID}|\.translate-.*|\.DS_Store")
    return all(path.name in besides or ours.fullmatch(path.name) for path in folder.iterdir())
