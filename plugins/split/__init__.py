"""`--split`: one standalone module for each distinct op, to bring a compiler up op by op."""

import re
from dataclasses import dataclass
from typing import Literal

from stablehlo_translate import Loadable, ToFolder, UsageError, hookimpl, option

from ..dialects import FRONT_END_DIALECTS
from ..interpret import EntryOptions, InputOptions
from ..legalize import ShapeOptions
from ..portable import SERIALIZE_GROUPS
from .folders import holds_only_bundles as holds_only_bundles
from .folders import is_bundle_set as is_bundle_set

__all__ = ["StableHLOOp", "split"]


@dataclass(frozen=True)
class SplitOptions:
    """What a bundle set holds."""

    keep_duplicates: bool = option(False, "write a bundle for each occurrence, not each distinct op")
    with_data: bool = option(False, "store inputs and expected outputs from a run of the model")
    bundle_format: Literal["text", "artifact"] | None = option(
        None, "how modules are stored (default: text, or artifacts if --target is given)"
    )


@dataclass(frozen=True)
class BundleOptions:
    """What stays inside a bundle."""

    max_constant_elements: int = option(
        16, "constants with more elements, unless splats, become arguments", metavar="N"
    )


@dataclass(frozen=True)
class OpFilters:
    """Which ops are wanted."""

    op: tuple[str, ...] = option((), "only ops of these names, such as add or chlo.*", metavar="NAME,...")
    location: str | None = option(None, "only ops whose location, or a caller's, matches", metavar="REGEX")

    def __post_init__(self) -> None:
        try:
            re.compile(self.location or "")
        except re.error as error:
            raise UsageError(f"--location takes a regular expression: {error}") from None


@dataclass(frozen=True)
class StableHLOOp:
    """One occurrence of an op in a program."""

    op_id: str
    """The printer's name for its result, such as `%33`."""
    op: str
    """Its text."""
    module: str
    """The text of a standalone module whose `@main` runs it."""
    op_name: str
    function: str
    location: str
    bundle_id: str


def split(program: Loadable, **options: object) -> list[StableHLOOp]:
    """Every op of a program, in order of execution. Nothing is written.

    The keywords are `op`, `location`, `entry`, `max_constant_elements`, and those of `load`.
    """
    from .in_memory import split_in_memory

    return split_in_memory(program, options)


@hookimpl
def register_translations() -> list[ToFolder]:
    return [
        ToFolder(
            "split",
            "Split programs into a folder with a standalone module for each distinct op",
            f"{__name__}.command:run",
            FRONT_END_DIALECTS,
            [
                SplitOptions,
                OpFilters,
                BundleOptions,
                EntryOptions,
                ShapeOptions,
                InputOptions,
                *SERIALIZE_GROUPS,
            ],
            owns_folder=lambda folder: (
                is_bundle_set(folder) and holds_only_bundles(folder, ["manifest.json"])
            ),
        )
    ]
