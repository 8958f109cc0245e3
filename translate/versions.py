"""Our version and the engine's."""

from contextlib import suppress

from .events import Emit
from .registry import DISTRIBUTION


def package_versions(*others: str) -> dict[str, str]:
    from importlib import metadata

    versions = {}
    for name in (DISTRIBUTION, "jaxlib", *others):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def stablehlo_range(_task: None, _emit: Emit) -> tuple[str, str]:
    """The oldest and newest StableHLO versions that the engine reads and writes. Run it in a worker."""
    from jaxlib.mlir._mlir_libs import _stablehlo

    return _stablehlo.get_minimum_version(), _stablehlo.get_current_version()
