"""`--legalize`, and the steps towards plain StableHLO that other translations reuse."""

from dataclasses import dataclass
from typing import Literal

from stablehlo_translate import Transform, hookimpl, option

from ..dialects import FRONT_END_DIALECTS

__all__ = ["ShapeOptions", "ShardingOptions", "WeightOptions"]


@dataclass(frozen=True)
class LegalizeOptions:
    """The steps that `--legalize` takes only on request."""

    inline: bool = option(False, "inline calls and composites")
    lower_quantized: bool = option(False, "replace quantized types with integer arithmetic")


@dataclass(frozen=True)
class ShapeOptions:
    """Static shapes for a polymorphic program."""

    shapes: tuple[str, ...] = option(
        (), "make it static: a shape for each argument, or for each dynamic one", metavar="3x7,..."
    )


@dataclass(frozen=True)
class ShardingOptions:
    """What becomes of shardings."""

    drop_shardings: bool = option(False, "make it a program for one device, with the same results")


@dataclass(frozen=True)
class WeightOptions:
    """What becomes of constants that lack their data."""

    missing_weights: Literal["error", "arguments"] = option(
        "error", "refuse constants that lack their data, or make them trailing arguments"
    )


@hookimpl
def register_translations() -> list[Transform]:
    return [
        Transform(
            "legalize",
            "Lower a program to plain StableHLO",
            f"{__name__}.command:run",
            FRONT_END_DIALECTS,
            [LegalizeOptions, ShapeOptions, ShardingOptions, WeightOptions],
        )
    ]
