"""`--serialize` and `--deserialize`: portable artifacts."""

import re
from dataclasses import dataclass

from stablehlo_translate import FromProgram, ToProgram, UsageError, hookimpl, option

from ..dialects import FRONT_END_DIALECTS
from ..legalize import ShardingOptions, WeightOptions

__all__ = ["SerializeOptions"]

_NAMED_TARGETS = ("current", "minimum", "4-weeks", "12-weeks", "oldest")


@dataclass(frozen=True)
class SerializeOptions:
    """How an artifact is written."""

    target: str = option(
        "current",
        "#.#.#, current, minimum, 4-weeks, 12-weeks, or the oldest that can express the program",
        metavar="VERSION",
    )
    expand_new_ops: bool = option(False, "rewrite ops that are newer than the target as older ones")
    strip_debuginfo: bool = option(False, "drop all locations")
    allow_other_dialects: bool = option(False, "keep other dialects as they are, which is not portable")

    def __post_init__(self) -> None:
        if self.target not in _NAMED_TARGETS and not re.fullmatch(
            r"([0-9]{1,9}\.){2}[0-9]{1,9}", self.target
        ):
            raise UsageError(
                f"Invalid target version argument '{self.target}'. "
                f"Target version must be of the form `#.#.#`, or one of {', '.join(_NAMED_TARGETS)}."
            )


@dataclass(frozen=True)
class DeserializeOptions:
    """What `--deserialize` prints besides the program."""

    print_stablehlo_version: bool = option(False, "first print the version in the artifact's header")


SERIALIZE_GROUPS = (SerializeOptions, ShardingOptions, WeightOptions)
"""The option groups that `api.serialize` reads."""


@hookimpl
def register_translations() -> list[FromProgram | ToProgram]:
    return [
        FromProgram(
            "serialize",
            "Write a program as a portable artifact",
            f"{__name__}.commands:run_serialize",
            FRONT_END_DIALECTS,
            SERIALIZE_GROUPS,
            suffix=".mlirbc",
        ),
        ToProgram(
            "deserialize",
            "Print a portable artifact, or any other form, as StableHLO",
            f"{__name__}.commands:run_deserialize",
            FRONT_END_DIALECTS,
            [DeserializeOptions],
        ),
    ]
