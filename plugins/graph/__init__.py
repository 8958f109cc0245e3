"""`--graph`: a program as a picture, or as a file for Model Explorer."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stablehlo_translate import (
    FRONT_END_DIALECTS,
    TEST_DIALECTS,
    FromPrograms,
    ScopeOptions,
    UsageError,
    hookimpl,
    option,
)

__all__: list[str] = []

_DEFAULT_RADIUS = 3


@dataclass(frozen=True)
class GraphOptions:
    """What is drawn, and in which format."""

    graph_format: Literal["json", "html", "dot", "svg"] | None = option(
        None, "what to write (default: by the suffix of -o, or json)"
    )
    graph_function: str | None = option(None, "draw only this function", metavar="NAME")
    graph_scope: str | None = option(None, "draw only this group, such as layers/3", metavar="PATH")
    graph_around: str | None = option(
        None, "draw only the neighbours of an op, given by its result, name or location", metavar="OP"
    )
    graph_radius: int = option(_DEFAULT_RADIUS, "how many edges --graph-around follows", metavar="N")
    graph_overlay: Path | None = option(None, "colour the ops by this report", metavar="REPORT", file="read")
    graph_color: Literal["status", "error", "time", "flops"] = option(
        "status", "what the colours show; for a benchmark, the default is time. flops needs no overlay"
    )

    def __post_init__(self) -> None:
        for name in ("function", "scope", "around"):
            value = getattr(self, f"graph_{name}")
            if value is not None and not value.strip("/"):
                raise UsageError(f"--graph-{name} needs a name")
        if self.graph_radius < 0:
            raise UsageError(f"--graph-radius must be 0 or more, not {self.graph_radius}")
        if self.graph_radius != _DEFAULT_RADIUS and self.graph_around is None:
            raise UsageError("--graph-radius needs --graph-around=OP")
        if self.graph_color in ("error", "time") and self.graph_overlay is None:
            raise UsageError(f"--graph-color={self.graph_color} needs --graph-overlay=REPORT")


@hookimpl
def register_translations() -> list[FromPrograms]:
    return [
        FromPrograms(
            "graph",
            "Draw programs: Model Explorer JSON, an offline page, DOT or SVG",
            f"{__name__}.command:run",
            (*FRONT_END_DIALECTS, *TEST_DIALECTS, "vhlo", "cf", "math", "memref", "scf"),
            [GraphOptions, ScopeOptions],
            as_stored=True,
            lazy_weights=True,
            job="Look inside",
        )
    ]
